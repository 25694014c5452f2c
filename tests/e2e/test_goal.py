"""A goal with each built-in runner: the real CLI, wired by `sulcus install`, on the scripted model."""

import subprocess
from types import SimpleNamespace

import pytest

from sulcusd.home import Home
from sulcusd_client import Client
from support import BIN
from support.goals import reaches, steps


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_a_real_harness_meets_a_goal_after_it_is_shown_the_failure(wired, shop, name):
    (cli,) = wired(name)
    # The runner inherits the daemon's environment, so that is as empty as any other run's.
    environment = cli.environment() | {"SULCUS_HOME": Home().path, "GEMINI_MODEL": "gemini-2.5-pro"}
    subprocess.run([BIN / "sulcusd", "start"], env=environment, check=True, capture_output=True)
    client = Client()
    check = "grep -qs 42 total.txt || { echo the total is wrong; exit 1; }"
    goal = client.create_goal("Write the cart's total", shop, runner=name, validation_cmd=check, max_iterations=2)
    cli.process = SimpleNamespace(poll=lambda: client.goal(goal["goal_id"])["reason"])
    cli.output = lambda: steps(client, goal)
    try:
        assert "Write the cart's total" in cli.wait()
        cli.model.steps.put("Done.")
        assert "Its output:\n\nthe total is wrong" in cli.wait()
        cli.write("total.txt", "42\n")
        (peer,) = client.status(include_offline=True)["peers"]
        assert (peer["session_id"], peer["current_intent"]) == (goal["session_id"], "Write the cart's total")
        if name != "codex":  # It runs no hook that a user has not approved in its terminal.
            assert peer["files_touched"] == ["total.txt"]
        cli.model.steps.put("Done.")
        assert reaches(client, goal, "completed", 60)["iterations"] == 2
    finally:
        cli.process = None
    assert [step[1:3] for step in steps(client, goal)] == [
        ("runner", 0),
        ("validation", 1),
        ("runner", 0),
        ("validation", 0),
    ]
    assert [peer["session_id"] for peer in client.status(include_offline=True)["peers"]] == [goal["session_id"]]
