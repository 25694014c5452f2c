import pytest

from sulcusd_client import SulcusError

FIELDS = {
    "harness": "codex",
    "namespace": "web",
    "subscribed_namespaces": ["api"],
    "git_branch": "feature",
    "status": "compacting",
    "current_intent": "Verify webhook signature",
    "files_touched": ["src/a.py"],
    "workspace_root": "/elsewhere/web",
}


def test_an_omitted_field_keeps_its_value(bus):
    client = bus.client("s1")
    client.heartbeat(**FIELDS)
    bus.restart(kill=True)
    client.heartbeat()
    peer = bus.peers()["s1"]
    assert {name: peer[name] for name in FIELDS} == FIELDS


def test_an_empty_value_clears_a_field(bus):
    client = bus.client("s1")
    client.heartbeat(**FIELDS)
    peer = client.heartbeat(current_intent="", git_branch="", subscribed_namespaces=[], files_touched=[])["session"]
    assert (peer["current_intent"], peer["git_branch"], peer["subscribed_namespaces"]) == (None, None, [])
    assert peer["files_touched"] == ["src/a.py"]


def test_liveness_follows_the_clock(bus):
    bus.client("s1").heartbeat()
    seen = []
    for step in (120, 0.5, 779.5, 0.5):
        bus.clock.advance(step)
        peer = bus.peers(include_offline=True)["s1"]
        seen.append((peer["age_seconds"], peer["liveness"], "s1" in bus.peers()))
    assert seen == [(120, "live", True), (120.5, "idle", True), (900, "idle", True), (900.5, "offline", False)]


def test_the_windows_come_from_the_config(bus):
    bus.configure("[presence]\nlive_seconds = 5\nidle_seconds = 10\n")
    bus.client("s1").heartbeat()
    bus.clock.advance(6)
    assert bus.peers()["s1"]["liveness"] == "idle"
    bus.clock.advance(5)
    assert bus.peers() == {}


def test_silence_suspends_the_territory_and_a_heartbeat_brings_it_back(bus):
    sleeper, other = bus.client("sleeper"), bus.client("other")
    sleeper.heartbeat(files_touched=["a.py"])
    bus.clock.advance(8 * 3600)
    assert other.heartbeat(files_touched=["a.py"])["territory_conflicts"] == []
    assert bus.events() == []
    bus.restart()
    (conflict,) = sleeper.heartbeat()["territory_conflicts"]
    assert conflict["sessions"] == ["other", "sleeper"]
    assert len(bus.events("territory.conflict")) == 1


def test_status_offline_clears_the_territory(bus):
    client = bus.client("s1")
    client.heartbeat(files_touched=["a.py"])
    assert client.heartbeat(status="offline")["session"]["liveness"] == "offline"
    assert bus.peers() == {}
    assert client.heartbeat(status="working")["session"]["files_touched"] == []


def test_work_revives_an_offline_session_and_a_bare_heartbeat_does_not(bus):
    client = bus.client("s1")
    client.heartbeat(status="offline")
    assert client.heartbeat()["session"]["liveness"] == "offline"
    assert client.heartbeat(files_touched=["a.py"])["session"]["status"] == "working"


def test_long_gone_sessions_are_pruned(bus):
    bus.client("gone").heartbeat()
    bus.clock.advance(6 * 86400)
    bus.client("recent").heartbeat()
    bus.clock.advance(2 * 86400)
    bus.client("here").heartbeat()
    bus.restart(kill=True)
    assert set(bus.peers(include_offline=True)) == {"recent", "here"}


def test_a_clock_that_is_set_back_loses_nobody(bus):
    bus.client("s1").heartbeat()
    bus.clock.advance(-3600)
    peer = bus.peers()["s1"]
    assert (peer["liveness"], peer["age_seconds"]) == ("live", 0)


def test_sessions_get_distinct_short_names(bus):
    ids = ["3f2a0000-0000-4000-8000-000000000001", "3f2a0000-0000-4000-8000-000000000002"]
    names = [bus.client(session_id).heartbeat(harness="claude")["session"]["name"] for session_id in ids]
    assert names[0] == "claude-3f2a"
    assert names[1].startswith("claude-") and names[1] != names[0]
    assert bus.client("s3", agent="checkout web").heartbeat()["session"]["name"] == "checkout-web"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"status": "busy"}, "working"),
        ({"namespace": "a,b"}, "comma"),
        ({"namespace": "ALL"}, "reserved"),
        ({"files_touched": "src/a.py"}, "files_touched"),
        ({"files_touched": ["a\0b"]}, "NUL"),
    ],
)
def test_a_refused_heartbeat_says_why_and_changes_nothing(bus, fields, named):
    with pytest.raises(SulcusError) as refusal:
        bus.client("s1").heartbeat(**fields)
    assert refusal.value.code == "invalid_params"
    assert named in refusal.value.message
    assert bus.peers(include_offline=True) == {}
