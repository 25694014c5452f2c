"""A heartbeat that touches a new file, among 1,000 live sessions and among 10, and beside Redis."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Figure, daemon, medians, redis_server, repository, verify

from sulcusd.home import Home
from sulcusd_client import Client

ROUNDS = 2000
SENDERS = 10
REPOSITORIES = 20
VERBS = "Fix Add Refactor Update Remove Investigate Document Simplify".split()
WORDS = """
account adapter address alert analytics archive audit avatar backup badge balance banner batch billing bookmark
browser bucket budget bundle cache calendar callback campaign cart catalog certificate channel chart checkout
cluster comment compiler consent contact cookie counter coupon crawler currency cursor customer dashboard
database deadline delivery deploy device dialog digest discount domain download draft editor email encoding
endpoint export feed filter folder footer format gallery gateway header history image import inbox index
inventory invite invoice journal keyboard label latency layout ledger licence locale login manifest markdown
member menu metrics migration modal network notification onboarding order pagination parser password payment
permission pipeline playlist plugin policy preview pricing profile proxy queue quota rating receipt redirect
refund region registry replica report retry review router sandbox scheduler schema search session shipping
sidebar signature signup sitemap snapshot socket storage subscription template tenant theme thumbnail timeline
timezone token toolbar tracing upload vendor video wallet webhook widget worker
""".split()
PATHS = [f"src/{word}/{part}.py" for word in WORDS for part in "api cli config forms jobs model store view".split()]


def figures(scratch: Path) -> Iterator[Figure]:
    roots = [repository(scratch / f"project-{number}") for number in range(REPOSITORIES)]
    with daemon(scratch / "many") as many, daemon(scratch / "few") as few, redis_server(scratch / "redis") as kv:
        crowds = {1000: crowd(many, roots, 1000), 10: crowd(few, roots, 10)}
        senders = [*map(sender, crowds.values()), lambda n: kv.hset(f"session:{n % SENDERS}", f"src/new_{n}.py", n)]
        seconds, baseline, hset = medians(*senders, rounds=ROUNDS, warm_up=50)
        for size, client in crowds.items():
            state = client.status()
            verify([peer["liveness"] for peer in state["peers"]] == ["live"] * size, f"{size} sessions were live")
            verify(client.mode == "daemon", "a daemon answered")
            verify(size == 10 or (state["territory_conflicts"] and state["intent_overlaps"]), "the crowd had hazards")
    yield Figure("heartbeat among 1,000 sessions", seconds, "among 10", baseline, 1.5)
    yield Figure("heartbeat among 1,000 sessions", seconds, "HSET", hset, 2)


def crowd(home: Home, roots: list[Path], size: int) -> Client:
    chance = random.Random(0)
    client = Client(home.path, timeout=60)
    for number in range(size):
        client.heartbeat(
            session_id=f"session-{number}",
            harness="claude",
            workspace_root=roots[number % len(roots)],
            current_intent="{} the {} {} for {} in {}".format(chance.choice(VERBS), *chance.sample(WORDS, 4)),
            files_touched=chance.sample(PATHS, chance.randint(5, 25)),
        )
    return client


def sender(client: Client) -> Callable[[int], None]:
    def send(number: int) -> None:
        path = f"src/new_{number}.py"
        reply = client.heartbeat(session_id=f"session-{number % SENDERS}", files_touched=[path])
        verify(reply["session"]["files_touched"][0] == path, "the file became territory")

    return send
