"""What a heartbeat costs in a larger crowd, and in one that all want the same thing."""

from collections.abc import Callable, Iterator
from pathlib import Path

import msgpack
from heartbeat import REPOSITORIES, crowd, sender
from measure import Amount, Figure, daemon, medians, repository, verify

from sulcusd_client import Client

ROUNDS = 1000


def figures(scratch: Path) -> Iterator[Figure | Amount]:
    roots = [repository(scratch / f"project-{number}") for number in range(REPOSITORIES)]
    with daemon(scratch / "large") as large, daemon(scratch / "small") as small:
        clients = crowd(large, roots, 10_000), crowd(small, roots, 1000)
        seconds, baseline = medians(*map(sender, clients), rounds=ROUNDS, warm_up=50)
        yield Figure("heartbeat among 10,000 sessions", seconds, "among 1,000", baseline, 1.5)
    for name, shared in (("file", {"files_touched": ["src/a.py"]}), ("intent", {"current_intent": "Verify webhooks"})):
        with daemon(scratch / f"many-{name}") as many, daemon(scratch / f"few-{name}") as few:
            replies: list[object] = []
            runs = [
                _all_on_one(Client(home.path), size, roots[0], shared, replies)
                for home, size in ((many, 1000), (few, 20))
            ]
            seconds, baseline = medians(*runs, rounds=ROUNDS, warm_up=50)
            yield Figure(f"heartbeat with 1,000 sessions on one {name}", seconds, "with 20", baseline, 1.5)
            yield Amount("  its events", Client(many.path).status(limit=0)["next"], "events", 1000)
            yield Amount("  its largest reply", max(len(msgpack.packb(each)) for each in replies) / 1024, "KiB", 4)


def _all_on_one(client: Client, size: int, root: Path, shared: dict, replies: list[object]) -> Callable[[int], None]:
    for number in range(size):
        client.heartbeat(session_id=f"session-{number}", workspace_root=root, **shared)

    def send(number: int) -> None:
        replies.append(reply := client.heartbeat(session_id=f"session-{number % size}", **shared))
        verify(reply["territory_conflicts"] or reply["intent_overlaps"], "the session was told of the others")

    return send
