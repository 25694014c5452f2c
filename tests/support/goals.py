"""Goals whose runners are shell scripts."""

import json
from pathlib import Path

import pytest

from sulcusd import process
from sulcusd.errors import SulcusError
from support import wait_for

# Three that outlive their parent: one in the runner's group, one in a session of its own, and one deaf to SIGTERM.
FAMILY = """
sleep 300 & echo $! >> pids
(setsid env -i sleep 300 & echo $! >> pids)
(trap '' TERM; setsid sleep 300 & echo $! >> pids)
echo $$ >> pids
echo working
"""


def runners(**scripts):
    return "".join(f"[runners.{name}]\ncommand = {json.dumps(['sh', '-c', text])}\n" for name, text in scripts.items())


def reaches(client, goal, status, seconds=20):
    def look():
        found = client.goal(goal["goal_id"])
        assert found["status"] in (status, "pending", "running"), client.goal_steps(goal["goal_id"])
        return found if found["status"] == status else None

    return wait_for(look, seconds)


def steps(client, goal):
    found = client.goal_steps(goal["goal_id"])["steps"]
    return [(step["iteration"], step["kind"], step["exit_code"], step["output"]) for step in found]


def living():
    return [pid for pid in map(int, Path("pids").read_text().split()) if process.started(pid) is not None]


def refusal(call, *arguments, **options):
    with pytest.raises(SulcusError) as caught:
        call(*arguments, **options)
    return caught.value.code
