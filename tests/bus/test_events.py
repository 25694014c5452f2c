import sqlite3
from contextlib import closing

import pytest

from sulcusd_client import SulcusError


def send(bus, count, **fields):
    client = bus.client()
    return [client.broadcast("note", f"n{n}", **fields)["events"][0]["id"] for n in range(count)]


def stored_ids(bus):
    bus.stop()
    with closing(sqlite3.connect(f"{bus.home.store}/bus.db")) as db:
        return [event_id for (event_id,) in db.execute("SELECT id FROM events")]


def test_a_broadcast_makes_one_event_per_target(bus):
    client = bus.client("s1", agent="checkout-web")
    events = client.broadcast("milestone", "Published v2", "web", " api, ops,api,", ["proto/v2.proto"])["events"]
    assert [(event["id"], event["namespace"]) for event in events] == [(1, "api"), (2, "ops")]
    expected = {
        "event_type": "milestone.reached",
        "agent_label": "checkout-web",
        "session_id": "s1",
        "summary": "Published v2",
        "files_touched": ["proto/v2.proto"],
        "created_at": bus.clock(),
        "source_namespace": "web",
    }
    assert events[0] | expected == events[0]
    assert bus.events() == bus.client().status()["recent_events"] == events


def test_with_no_target_it_stays_in_the_source_namespace(bus, shop, monkeypatch):
    bus.client("s1").heartbeat(namespace="web")
    bus.client("s1").broadcast("note", "the session's")
    bus.client("s1").broadcast("note", "named", namespace="api")
    bus.client().broadcast("note", "outside git")
    monkeypatch.chdir(shop)
    bus.client().broadcast("note", "the repository's")
    assert [event["namespace"] for event in bus.events()] == ["web", "api", "default", "shop"]


def test_all_means_every_namespace_with_a_reader(bus):
    bus.client("s1").heartbeat(namespace="api", subscribed_namespaces=["ops"])
    bus.client("s2").heartbeat(namespace="gone", status="offline")
    events = bus.client().broadcast("note", "hello", "web", "All")["events"]
    assert [event["namespace"] for event in events] == ["api", "ops", "web"]


def test_aliases(bus):
    for name in ("milestone", "on_milestone", "Solution", "conflict", "deploy.done"):
        bus.client().broadcast(name, "text")
    assert [event["event_type"] for event in bus.events()] == [
        "milestone.reached",
        "milestone.reached",
        "solution.discovered",
        "territory.conflict",
        "deploy.done",
    ]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("bus.gap", "text"), "invalid_params"),
        (("two words", "text"), "invalid_params"),
        (("note", ""), "invalid_params"),
        (("note", "x" * 8001), "limit_exceeded"),
        (("note", "text", "web", "api,\x1b[2J"), "invalid_params"),
        (("note", "text", "web", ",".join(f"n{n}" for n in range(501))), "limit_exceeded"),
    ],
)
def test_a_refused_broadcast_makes_no_event(bus, arguments, code):
    with pytest.raises(SulcusError) as refusal:
        bus.client().broadcast(*arguments)
    assert refusal.value.code == code
    assert send(bus, 1) == [1]


def test_replay_comes_in_pages_and_the_ring_keeps_1000(bus):
    client = bus.client()
    for _ in range(3):
        client.broadcast("note", "text", "web", ",".join(f"n{n}" for n in range(400)))
    page = client.events(since_id=0, limit=5000)
    assert [event["id"] for event in page["events"]] == list(range(201, 401))
    assert (page["next"], page["more"], page["gap"]) == (400, True, True)
    assert not client.events(since_id=200)["gap"]
    last = client.events(since_id=1000)
    assert (len(last["events"]), last["next"], last["more"], last["gap"]) == (200, 1200, False, False)


def test_ids_are_never_reused_even_when_the_ring_is_empty(bus):
    send(bus, 3)
    bus.clock.advance(86400)
    assert len(bus.events()) == 3
    bus.clock.advance(1)
    assert bus.client().events(since_id=1) == {"events": [], "next": 3, "more": False, "gap": True}
    bus.client("s1").heartbeat()
    assert stored_ids(bus) == []
    assert send(bus, 1) == [4]
    bus.restart()
    assert send(bus, 1) == [5]


def test_storage_is_pruned_every_five_minutes(bus):
    bus.configure("[events]\nring_size = 5\n")
    send(bus, 7)
    assert stored_ids(bus) == list(range(1, 8))
    bus.restart()
    bus.clock.advance(301)
    send(bus, 1)
    assert stored_ids(bus) == list(range(4, 9))


def test_a_cursor_past_the_newest_event_is_told_so(bus):
    send(bus, 2)
    assert bus.client().events(since_id=99) == {"events": [], "next": 2, "more": False, "gap": True}


def test_status_gives_the_newest_events_or_those_after_a_cursor(bus):
    send(bus, 5)
    assert [event["id"] for event in bus.client().status(limit=2)["recent_events"]] == [4, 5]
    assert [event["id"] for event in bus.client().status(since_id=1, limit=2)["recent_events"]] == [2, 3]


def test_a_session_receives_its_namespaces_and_its_own_hazards(bus):
    reader = bus.client("reader")
    reader.heartbeat(namespace="web", subscribed_namespaces=["api"], files_touched=["mine.py"])
    bus.client().broadcast("note", "text", "ops", "web,api,ops")
    bus.client("far").heartbeat(namespace="ops", files_touched=["mine.py", "theirs.py"])
    bus.client("farther").heartbeat(namespace="ops", files_touched=["theirs.py"])
    page = reader.events()
    assert [(event["id"], event["namespace"]) for event in page["events"]] == [(1, "web"), (2, "api"), (4, "ops")]
    assert page["next"] == 5
    assert [event["id"] for event in bus.client().events(namespace="ops")["events"]] == [3, 4, 5]


def test_status_is_scoped_by_namespace_or_session(bus):
    for name in ("web", "api", "ops"):
        bus.client(name).heartbeat(namespace=name, workspace_root=f"/elsewhere/{name}")
    bus.client("web").subscriptions("subscribe", ["api"])
    assert set(bus.peers()) == {"web", "api", "ops"}
    assert set(bus.peers(namespace="ops")) == {"ops"}
    assert set(bus.peers(session_id="web")) == {"web", "api"}


def test_subscriptions(bus):
    client = bus.client("s1")
    client.heartbeat(namespace="web")
    bus.client().broadcast("note", "text", "ops")
    assert client.subscriptions("subscribe", ["api", "db", "api"])["subscribed"] == ["api", "db"]
    assert client.subscriptions("unsubscribe", ["db", "never"])["subscribed"] == ["api"]
    bus.restart(kill=True)
    assert client.subscriptions("list") == {"subscribed": ["api"], "available": ["api", "ops", "web"]}
    assert len(client.subscriptions("set", [f"n{n}" for n in range(25)])["subscribed"]) == 25
    with pytest.raises(SulcusError) as refusal:
        client.subscriptions("subscribe", ["one-more"])
    assert refusal.value.code == "limit_exceeded"
    assert len(client.subscriptions()["subscribed"]) == 25
    assert client.subscriptions("set", [])["subscribed"] == []
