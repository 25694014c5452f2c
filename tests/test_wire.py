import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sulcusd import limits, wire
from sulcusd.errors import SulcusError

FRAMES = [
    msgpack.packb([0, 1, "status", []]),
    msgpack.packb([2, "heartbeat", [{"session_id": "é", "files_touched": ["a", "b"], "expires_at": 1.5}]]),
    msgpack.packb([0, 2**32 - 1, "hook", [{"payload": bytes(3000)}]]),
]


def cut(chunks):
    framer = wire.Framer()
    return [frame for chunk in chunks for frame in framer.feed(chunk)], framer.mid_frame


@pytest.mark.parametrize("frame", FRAMES, ids=["request", "notification", "long"])
def test_a_frame_is_found_whole_byte_by_byte_and_with_the_next_attached(frame):
    assert cut([frame]) == ([frame], False)
    assert cut(bytes([byte]) for byte in frame) == ([frame], False)
    assert cut([frame + frame]) == ([frame, frame], False)
    assert cut([frame + frame[:-1]]) == ([frame], True)


@given(st.lists(st.sampled_from(FRAMES), max_size=5), st.integers(1, 4000))
def test_it_does_not_matter_where_the_stream_is_cut(frames, size):
    data = b"".join(frames)
    assert cut(data[n : n + size] for n in range(0, len(data), size)) == (frames, False)


def test_frames_go_on_after_a_large_one():
    large = msgpack.packb([0, 1, "hook", [bytes(2 * limits.WRITE_BUFFER_BYTES)]])
    assert cut([large, FRAMES[0], large + FRAMES[1]]) == ([large, FRAMES[0], large, FRAMES[1]], False)


def test_the_size_limit_is_per_frame_and_exact(monkeypatch):
    monkeypatch.setattr(limits, "FRAME_BYTES", 2000)
    largest = msgpack.packb(bytes(1997))
    assert cut([largest] * 5) == ([largest] * 5, False)
    with pytest.raises(SulcusError) as caught:
        cut([msgpack.packb(bytes(1998))])
    assert caught.value.code == "limit_exceeded"


@given(st.sampled_from([b"", b"\x94\x00", b"\x94\x00\x01", b"\x93\x02"]), st.binary(max_size=40))
def test_any_bytes_are_calls_or_a_named_error(start, rest):
    try:
        calls = [wire.read_call(frame) for frame in wire.Framer().feed(start + rest)]
    except SulcusError as error:
        assert error.code == "bad_frame"
    else:
        assert all(isinstance(method, str | None) for _, method, _ in calls)


def test_what_is_sent_is_standard_messagepack_rpc():
    assert msgpack.unpackb(wire.request(1, "m", wire.encode_params({"a": 1}))) == [0, 1, "m", [{"a": 1}]]
    assert msgpack.unpackb(wire.response(1, wire.encode({"a": 1}))) == [1, 1, None, {"a": 1}]
    assert msgpack.unpackb(wire.notification("event", {"a": 1})) == [2, "event", [{"a": 1}]]
    failure = wire.response(1, SulcusError("busy", "caf\udce9"))
    assert msgpack.unpackb(failure) == [1, 1, {"code": "busy", "message": "caf?"}, None]


@pytest.mark.parametrize("value", [object(), 2**64, "\udce9"], ids=["object", "huge", "surrogate"])
def test_what_cannot_be_sent_is_refused(value):
    with pytest.raises(SulcusError) as caught:
        wire.encode_params({"a": value})
    assert caught.value.code == "invalid_params"


@pytest.mark.parametrize(("older", "newer"), [("0.9.0", "0.10.0"), ("0.1.0", "0.1.1"), ("0.99.9", "1.0.0")])
def test_versions_compare_as_numbers(older, newer):
    assert (wire.is_newer(newer, older), wire.is_newer(older, newer), wire.is_newer(newer, newer)) == (1, 0, 0)
