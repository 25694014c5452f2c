"""The forecast, as sessions are told it."""

import json

import pytest

from support import run, wait_for
from support.git import add_worktree, git
from support.harness import FIRST, SECOND, Worker


def text(**changed):
    return "".join(f"{changed.get(f'l{number}', number)}\n" for number in range(1, 21))


@pytest.fixture
def pair(bus, shop, tmp_path):
    (shop / "list.txt").write_text(text())
    git(shop, "add", ".")
    git(shop, "commit", "-m", "List")
    return Worker(bus, shop, FIRST), Worker(bus, add_worktree(shop, tmp_path / "feature"), SECOND)


def heard(worker, lines):
    """What is not ready comes with a later hook."""
    return lines or wait_for(worker.read)


def test_a_clean_merge_is_one_quiet_line_and_is_promoted(bus, pair):
    ann, bob = pair
    ann.write("list.txt", text(l2="ann"))
    shared = "- [SHARED] `list.txt` is also changed by claude-3f2a in another checkout (branch main); "
    shared += "it merges cleanly so far"
    assert heard(bob, bob.write("list.txt", text(l18="bob"))) == [shared]
    assert bob.write("list.txt", text(l17="bob")) == []
    assert bus.client().status()["territory_conflicts"][0]["forecast"] == {"verdict": "clean", "lines": []}
    ann.write("list.txt", text(l2="ann", l17="<mine>"))
    ann.shell("git commit -am Mine")
    conflict, peer = heard(bob, bob.read())
    assert conflict.startswith(
        "- [CONFLICT] `list.txt` will not merge at line 17: also edited by claude-3f2a in another"
    )
    assert (conflict.endswith('| theirs: "‹mine›"'), peer[:8], bob.read()) == (True, "- [PEER]", [])
    assert bus.client().status()["territory_conflicts"][0]["forecast"] == {"verdict": "conflict", "lines": [[17, 17]]}
    listed = run("sulcus", "forecast", "--json", cwd=bob.checkout)
    assert (listed.returncode, [each["path"] for each in json.loads(listed.stdout)]) == (1, ["list.txt"])


@pytest.mark.parametrize("how", ["merged", "reverted"])
def test_it_is_a_hazard_until_the_other_branch_has_the_commit(bus, shop, pair, how):
    ann, bob = pair
    ann.write("list.txt", text(l2="ann"))
    if how == "merged":
        git(shop, "commit", "-am", "Mine")
        git(bob.checkout, "merge", "main")
    else:
        git(shop, "checkout", "--", ".")
    assert (bob.write("list.txt", text(l2="bob")), ann.read(), bob.read()) == ([], [], [])
    assert bus.client().status()["territory_conflicts"] == []


def test_a_script_is_foreseen_beyond_the_territory_and_through_its_commit(bus, pair):
    ann, bob = pair
    ann.shell("echo ann > list.txt; for i in $(seq 30); do echo $i > z$i; done")
    assert "`list.txt` will not merge" in heard(bob, bob.write("list.txt", text(l2="bob")))[0]
    bob.write("src/cart.py", "bob\n")
    lines = ann.shell("echo ann > src/cart.py && git commit -m Cart src/cart.py")
    wait_for(lambda: any("`src/cart.py` will not merge" in line for line in lines) or lines.extend(ann.read()))


def test_sequence_numbers(pair):
    ann, bob = pair
    assert ann.write("migrations/0007_a.py") == ann.write("notes/2026-01-01-a.md") == []
    assert bob.write("migrations/0008_b.py") == bob.write("notes/2026-01-01-b.md") == []
    line = "- [CONFLICT] `migrations/0007_{}.py` has the same number as `migrations/0007_{}.py`, added by claude-{}"
    assert bob.write("migrations/0007_b.py") == [line.format("b", "a", "3f2a in another checkout (shop)")]
    assert ann.read() == [line.format("a", "b", "b71c in another checkout (feature)")]
    assert bob.write("migrations/0007_b.py") == ann.write("migrations/0007_a.py") == []
