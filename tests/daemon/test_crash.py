"""SIGKILL under load. One storm must find nothing wrong with the product, and must notice each missing safeguard."""

import json
import signal
from collections import Counter
from itertools import count

import pytest

from support import wait_for
from support.altered import start_altered
from support.bus import Bus


class Storm:
    def __init__(self, directory, fault):
        self.bus = Bus(directory / "home", "direct")
        self.bus.configure("[events]\nring_size = 1000000\nmax_age_seconds = 1e9\n")
        self.bus.events()
        self.fault = fault
        self.ledger = directory / "ledger"
        self.ledger.touch()
        self.names = count()

    def start(self, role, **settings):
        name, ledger = f"w{next(self.names)}", str(self.ledger)
        return start_altered(role, self.bus.home.path, fault=self.fault, name=name, ledger=ledger, **settings)

    def answers(self):
        return [json.loads(line) for line in self.ledger.read_text().split("\n")[:-1]]

    def let_write(self, mode, writers=2):
        """Wait until several writers have each had some answers."""
        before = len(self.answers())

        def is_done():
            tally = Counter(summary.split("-")[0] for summary, _, by in self.answers()[before:] if by == mode)
            return sum(n >= 8 for n in tally.values()) >= writers

        wait_for(is_done, 60)

    def blow(self, rounds):
        writers = [self.start("writer") for _ in range(3)]
        for _ in range(rounds):
            self.let_write("direct")
            if self.fault == "store lock":
                break  # Rivals may keep a daemon from starting at all.
            for moment in ("before", "after"):
                assert self.start("daemon", die=moment, at=20).wait(60) == -signal.SIGKILL
                assert self.start("writer", die=moment, at=2).wait(60) == -signal.SIGKILL
            daemon = self.start("daemon")
            self.let_write("daemon")
            kill(daemon)
            self.let_write("direct")
            kill(writers.pop(0))
            writers.append(self.start("writer"))
        for writer in writers:
            kill(writer)

    def findings(self):
        events, answers = self.bus.events(), self.answers()
        stored = {event["summary"]: event["id"] for event in events}
        acknowledged = {summary: answer for summary, answer, _ in answers if isinstance(answer, int)}
        found = {
            "refused": len(acknowledged) < len(answers),
            "lost": not acknowledged.keys() <= stored.keys(),
            "doubled": len(stored) < len(events),
            "renumbered": any(stored.get(summary, given) != given for summary, given in acknowledged.items())
            or len(set(acknowledged.values())) < len(acknowledged)
            or [event["id"] for event in events] != list(range(1, len(events) + 1)),
        }
        return {name for name, is_found in found.items() if is_found}


def kill(process):
    process.kill()
    assert process.wait(60) == -signal.SIGKILL


def test_killed_daemons_and_writers_lose_double_and_renumber_nothing(tmp_path):
    storm = Storm(tmp_path, None)
    storm.blow(rounds=2)
    assert storm.findings() == set()


@pytest.mark.parametrize(
    ("safeguard", "finding"),
    [
        ("store lock", "refused"),  # Two writers pick one id, and the table's key then refuses the second.
        ("commit before reply", "lost"),
        ("receipts", "doubled"),
    ],
)
def test_the_storm_notices_a_missing_safeguard(tmp_path, safeguard, finding):
    storm = Storm(tmp_path, safeguard)
    storm.blow(rounds=1)
    assert finding in storm.findings()


def test_acknowledged_territory_and_subscriptions_survive_a_kill(daemon_bus, shop):
    client = daemon_bus.client("a")
    client.heartbeat(workspace_root=shop, files_touched=["one.py", "two.py"], current_intent="Verify webhooks")
    client.release(["one.py"])
    client.subscriptions("subscribe", ["api"])
    before = daemon_bus.peers()
    daemon_bus.stop(kill=True)
    assert daemon_bus.peers() == before
    assert (before["a"]["files_touched"], before["a"]["subscribed_namespaces"]) == (["two.py"], ["api"])
