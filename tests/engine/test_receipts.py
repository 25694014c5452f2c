import time

import apsw
import pytest

from sulcusd import limits
from sulcusd.errors import SulcusError


def note(bus, key, **params):
    return bus.call("broadcast", event_type="note", summary="Hello", idempotency_key=key, **params)


def test_a_key_is_applied_once_across_a_kill_and_a_change_of_mode(bus):
    first = note(bus, "k")
    assert note(bus, "k") == first
    bus.restart(kill=True)
    assert note(bus, "k") == first
    bus.stop() if bus.daemon else bus.start()
    assert note(bus, "k") == first
    assert note(bus, "other") != first
    assert len(bus.events()) == 2


def test_a_late_copy_of_a_heartbeat_does_not_undo_a_release(bus):
    beat = {"session_id": "a", "files_touched": ["src/a.py"], "idempotency_key": "k"}
    bus.call("heartbeat", **beat)
    bus.call("release", session_id="a", resources=["src/a.py"])
    bus.call("heartbeat", **beat)
    assert bus.peers()["a"]["files_touched"] == []


def test_an_expiry_must_lie_in_the_near_future_unless_there_is_a_receipt(bus):
    far = time.time() + 2 * limits.RECEIPT_MAX_SECONDS
    for expires_at, code in [(time.time() - 1, "expired"), (far, "invalid_params"), (float("nan"), "invalid_params")]:
        with pytest.raises(SulcusError) as caught:
            note(bus, "k", expires_at=expires_at)
        assert caught.value.code == code
    assert bus.events() == []
    assert note(bus, "k") == note(bus, "k", expires_at=time.time() - 1)


def test_expired_receipts_are_pruned_with_no_daemon(direct_bus, monkeypatch):
    note(direct_bus, "old")
    note(direct_bus, "lasting", expires_at=time.time() + 1000)
    later = time.time() + 500
    monkeypatch.setattr(time, "time", lambda: later)
    note(direct_bus, "new")
    db = apsw.Connection(f"{direct_bus.home.store}/bus.db")
    assert db.execute("SELECT key FROM receipts ORDER BY key").get == ["lasting", "new"]
