"""The socket, as a client in another language would use it. One daemon meets all of this file's bad input."""

import socket
from contextlib import suppress

import msgpack
import pytest

from sulcusd import __version__, limits
from support.bus import Bus
from support.rpc import Rpc, frame


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    bus = Bus(tmp_path_factory.mktemp("server") / "home", "daemon")
    bus.start()
    yield bus
    bus.stop(kill=True)


@pytest.fixture
def rpc(shared):
    """A connection. Another one, which is in the middle of a frame all the while, must come to no harm."""
    bystander, request = Rpc(shared.home), frame(7, "hello")
    bystander.send(request[:3])
    yield Rpc(shared.home)
    bystander.send(request[3:])
    assert bystander.receive()[:3] == [1, 7, None]
    assert "Traceback" not in shared.log()


def note(call_id, summary, namespace="web"):
    return frame(call_id, "broadcast", event_type="note", summary=summary, namespace=namespace)


def test_hello_says_who_answers(rpc, shared):
    about = rpc.call("hello")
    assert (about["version"], about["pid"], about["home"]) == (__version__, shared.daemon.pid, shared.home.path)


def test_parameters_may_be_left_out(rpc):
    rpc.send(msgpack.packb([0, 2**32 - 1, "status", []]))
    kind, call_id, error, result = rpc.receive()
    assert (kind, call_id, error, "peers" in result) == (1, 2**32 - 1, None, True)


def test_a_pipeline_longer_than_the_queue_is_answered_in_order(rpc):
    total = 2 * limits.QUEUED_REQUESTS
    rpc.send(b"".join(frame(n, "nothing") if n == 40 else note(n, str(n)) for n in range(total)))
    replies = [rpc.receive() for _ in range(total)]
    assert [reply[1] for reply in replies] == list(range(total))
    assert replies.pop(40)[2]["code"] == "unknown_method"
    ids = [reply[3]["events"][0]["id"] for reply in replies]
    assert ids == list(range(ids[0], ids[0] + total - 1))


def test_a_request_that_leaves_the_event_loop_keeps_its_place(rpc):
    paths = [f"src/{n}.py" for n in range(limits.INLINE_PATHS + 1)]
    rpc.send(
        frame(1, "heartbeat", session_id="slow", files_touched=paths)
        + frame(2, "release", session_id="slow", resources=paths[-1:])
    )
    assert rpc.receive()[:3] == [1, 1, None]
    assert rpc.receive()[3]["released"] == paths[-1:]


def test_a_frame_may_come_byte_by_byte(rpc):
    for byte in note(5, "héllo"):
        rpc.send(bytes([byte]))
    assert rpc.receive()[3]["events"][0]["summary"] == "héllo"


def test_a_notification_is_run_and_not_answered(rpc):
    rpc.send(msgpack.packb([2, "broadcast", [{"event_type": "note", "summary": "Hello", "namespace": "quiet"}]]))
    assert len(rpc.call("events", namespace="quiet")["events"]) == 1


def test_a_client_that_has_finished_sending_is_still_answered(rpc):
    rpc.send(note(1, "Hello"))
    rpc.socket.shutdown(socket.SHUT_WR)
    assert [reply[:3] for reply in iter(rpc.receive, None)] == [[1, 1, None]]


def test_events_come_as_notifications(rpc, shared):
    rpc.call("stream", namespace="news")
    event = Rpc(shared.home).call("broadcast", event_type="note", summary="Hello", namespace="news")["events"][0]
    assert rpc.receive() == [2, "event", [event]]


@pytest.mark.parametrize(
    ("method", "params", "code", "named"),
    [
        ("nothing", [{}], "unknown_method", "heartbeat"),
        (17, [{}], "bad_frame", "string"),
        ("heartbeat", [{}], "invalid_params", "session_id"),
        ("heartbeat", [{"session_id": 1}], "invalid_params", "session_id"),
        ("heartbeat", [{"session_id": "a", "files_touched": "a.py"}], "invalid_params", "files_touched"),
        ("heartbeat", [{"session_id": "a", "files_touched": ["a\0"]}], "invalid_params", "NUL"),
        ("heartbeat", [{"session_id": "a", "status": "asleep"}], "invalid_params", "compacting"),
        ("heartbeat", [{"session_id": "a", "tenant": "other"}], "invalid_params", "tenant"),
        ("heartbeat", [{"session_id": "a" * 257}], "limit_exceeded", "session_id"),
        ("subscriptions", [{"action": "drop"}], "invalid_params", "unsubscribe"),
        ("events", [{"since_id": -1}], "invalid_params", "since_id"),
        ("events", [{"since_id": 2**64 - 1}], "invalid_params", "since_id"),
        ("events", [{"since_id": msgpack.ExtType(5, b"x")}], "invalid_params", "since_id"),
        ("events", [{1: 2}], "invalid_params", "events"),
        ("events", {}, "invalid_params", "one map"),
        ("events", [{}, {}], "invalid_params", "one map"),
        ("events", None, "invalid_params", "one map"),
    ],
)
def test_a_bad_request_gets_a_clear_error_and_the_connection_lives_on(rpc, method, params, code, named):
    rpc.send(msgpack.packb([0, 9, method, params]))
    kind, call_id, error, result = rpc.receive()
    assert (kind, call_id, error["code"], result) == (1, 9, code, None)
    assert named in error["message"]
    assert rpc.call("hello")


def test_text_that_is_not_utf8_is_refused(rpc):
    rpc.send(note(1, "????").replace(b"????", b"\xff\xfe\xfd\xfc"))
    assert rpc.receive()[2]["code"] == "invalid_params"


BROKEN = {
    "reserved byte": (b"\xc1", "bad_frame"),
    "http": (b"GET / HTTP/1.1\r\n\r\n", "bad_frame"),
    "json": (b'{"method": "status"}', "bad_frame"),
    "response": (msgpack.packb([1, 1, None, None]), "bad_frame"),
    "text id": (msgpack.packb([0, "1", "status", []]), "bad_frame"),
    "short": (msgpack.packb([0, 1]), "bad_frame"),
    "cut off": (frame(1, "status")[:-1], "bad_frame"),
    "vast array": (b"\xdd\xff\xff\xff\xff", "bad_frame"),
    "nested": (b"\x94\x00\x01\xa6status" + b"\x91" * 1010 + b"\xc0", None),
    "deeply nested": (b"\x94\x00\x01\xa6status" + b"\x91" * 100_000 + b"\xc0", "limit_exceeded"),
}


@pytest.mark.parametrize(("data", "code"), BROKEN.values(), ids=BROKEN)
def test_a_broken_frame_is_refused_after_what_came_before_it(rpc, data, code):
    with suppress(OSError):  # The refusal may come before all of it has been sent.
        rpc.send(note(3, "Hello") + data)
        rpc.socket.shutdown(socket.SHUT_WR)
    answer, refusal = iter(rpc.receive, None)
    assert answer[:3] == [1, 3, None]
    # How deep Python can follow a value depends on its version.
    assert refusal[2]["code"] in ([code] if code else ["limit_exceeded", "invalid_params"])


def test_an_oversized_frame_is_refused_before_it_ends(rpc):
    with suppress(ConnectionError):
        rpc.send(b"\x94\x00\x01\xa4hook\xc6\x7f\xff\xff\xff" + bytes(limits.FRAME_BYTES))
    (refusal,) = iter(rpc.receive, None)
    assert refusal[2]["code"] == "limit_exceeded"
