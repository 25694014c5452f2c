import asyncio
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from sulcusd_client import AsyncClient
from support import wait_for


def publish(bus, count, summary="hello"):
    return bus.client().broadcast("note", summary, target_namespace=",".join(f"n{n}" for n in range(count)))["events"]


def ids(stream, count):
    return [event["id"] for event in islice(stream, count)]


def test_replay_meets_live_with_no_hole_or_repeat(bus):
    publish(bus, 450)
    with ThreadPoolExecutor(3) as pool:
        written = pool.map(lambda _: publish(bus, 5), range(30))
        with bus.client().stream(10) as stream:
            assert ids(stream, 590) == list(range(11, 601))
            list(written)
            assert publish(bus, 1) == [next(stream)]


def test_from_now_on_means_from_the_call(bus):
    publish(bus, 3)
    stream = bus.client().stream(None)
    publish(bus, 2)
    assert ids(stream, 2) == [4, 5]


@pytest.mark.parametrize("kill", [False, True])
def test_a_stream_outlives_daemons(daemon_bus, kill):
    client, seen = daemon_bus.client(), []
    stream = client.stream()
    for change in (lambda: None, lambda: daemon_bus.restart(kill), lambda: daemon_bus.stop(kill), daemon_bus.start):
        change()
        publish(daemon_bus, 2)
        seen.append((ids(stream, 2), client.mode))
    assert seen == [([1, 2], "daemon"), ([3, 4], "daemon"), ([5, 6], "direct"), ([7, 8], "daemon")]


def test_a_reader_behind_the_ring_or_ahead_of_it_is_told(bus):
    bus.configure("[events]\nring_size = 5")
    publish(bus, 8)
    gap, *rest = islice(bus.client().stream(1), 6)
    assert (gap["event_type"], gap["id"]) == ("bus.gap", 3)
    assert [event["id"] for event in rest] == [4, 5, 6, 7, 8]
    ahead = bus.client().stream(99)
    assert next(ahead)["event_type"] == "bus.gap"
    assert publish(bus, 1) == [next(ahead)]


def test_events_for_others_are_neither_delivered_nor_a_gap(bus):
    bus.configure("[events]\nring_size = 8")
    client = bus.client("s1")
    client.heartbeat(namespace="quiet")
    stream = client.stream()
    for through in (6, 12):
        publish(bus, 6)
        wait_for(lambda: stream.wait() or stream._params["since_id"] == through)  # noqa: B023
    bus.restart()
    assert client.broadcast("note", "for us")["events"] == [next(stream)]


def test_a_stalled_reader_is_cut_off_and_nobody_loses_anything(daemon_bus):
    daemon_bus.configure("[events]\nstream_stall_seconds = 0.1")
    stalled, reading = daemon_bus.client().stream(), daemon_bus.client().stream()
    publish(daemon_bus, 1)
    assert ids(stalled, 1) == ids(reading, 1) == [1]
    for start in range(2, 402, 100):
        publish(daemon_bus, 100, "x" * 8000)
        assert ids(reading, 100) == list(range(start, start + 100))
    hung_up = select.poll()
    hung_up.register(stalled._connection._socket.fileno(), select.POLLHUP)
    assert hung_up.poll(60_000)
    assert ids(stalled, 400) == list(range(2, 402))


def test_closing_from_another_thread_ends_the_loop(bus, monkeypatch):
    stream, waiting, closed = bus.client().stream(), threading.Event(), threading.Event()
    fetch = stream._fetch
    monkeypatch.setattr(stream, "_fetch", lambda: (waiting.set(), closed.wait(), fetch()))
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(list, stream)
        waiting.wait()
        stream.close()
        closed.set()
        assert read.result() == []


def test_an_async_stream_replays_goes_live_and_can_be_cancelled(bus):
    async def play():
        client = AsyncClient(bus.home.path, timeout=30)
        client._client._transport.clock = bus.clock
        stream = client.stream()
        replayed = await anext(stream)
        live, _ = await asyncio.gather(anext(stream), client.broadcast("note", "live"))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
        from_now = client.stream(None)
        await client.broadcast("note", "later")
        assert (await anext(from_now))["summary"] == "later"
        await from_now.aclose()
        return [replayed["summary"], live["summary"]]

    publish(bus, 1, "replayed")
    assert asyncio.run(play()) == ["replayed", "live"]
    wait_for(lambda: not any(thread.name.startswith("sulcus-stream") for thread in threading.enumerate()))
