"""`sulcus-hook` against a Python that does nothing. Each call edits a file that a peer holds, and is told so."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Figure, daemon, medians, repository, verify

from sulcusd.home import Home
from sulcusd_client import Client
from sulcusd_client.programs import program

ROUNDS = 60
WARM_UP = 3
FILES = [f"src/module_{number}.py" for number in range(WARM_UP + ROUNDS)]


def figures(scratch: Path) -> Iterator[Figure]:
    shop = repository(scratch / "shop")
    with daemon(scratch / "served") as served:
        seconds, baseline = _measure(served, shop, "daemon")
    yield Figure("sulcus-hook with a daemon", seconds, "python -c pass", baseline, 1.5)
    seconds, baseline = _measure(Home(scratch / "direct"), shop, "direct")
    yield Figure("sulcus-hook in direct mode", seconds, "python -c pass", baseline, 6, is_due=False)


def _measure(home: Home, shop: Path, mode: str) -> list[float]:
    script = program("sulcus-hook")
    verify(Path(script).read_text().startswith(f"#!{Path(sys.executable).parent}/"), "the hook runs on this Python")
    client = Client(home.path)
    for start in range(0, len(FILES), 25):
        client.heartbeat(session_id=f"peer-{start}", workspace_root=shop, files_touched=FILES[start : start + 25])
    payloads = [_payload(shop, path) for path in FILES]
    outputs: list[bytes] = []

    def process(command: list[str], said: list[bytes]) -> Callable[[int], None]:
        return lambda number: said.append(
            subprocess.run(command, input=payloads[number], capture_output=True, check=True).stdout
        )

    hook = process([script, "claude", "--home", home.path], outputs)
    times = medians(hook, process([sys.executable, "-c", "pass"], []), rounds=ROUNDS, warm_up=WARM_UP)
    for path, output in zip(FILES, outputs, strict=True):
        verify(f"[CONFLICT] `{path}`".encode() in output, f"the hook reported the conflict on {path}")
    verify(client.mode == mode, f"the home was in {mode} mode")
    return times


def _payload(shop: Path, path: str) -> bytes:
    edit = {"file_path": str(shop / path), "old_string": "sum(items)", "new_string": "sum(items) - discount"}
    return json.dumps(
        {
            "session_id": "3f2a9c1e-5d47-4b0a-9e36-7c1d2b8f4a60",
            "cwd": str(shop),
            "hook_event_name": "PostToolUse",
            "tool_name": "Edit",
            "tool_input": edit,
            "tool_response": {**edit, "originalFile": "def total(items):\n    return sum(items)\n" * 200},
        }
    ).encode()
