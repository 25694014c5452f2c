import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sulcusd import limits
from sulcusd_client import Client
from sulcusd_client.cli import main
from sulcusd_client.install import git_hook
from support.git import add_worktree, git


@pytest.fixture(autouse=True)
def inside(scratch, shop, monkeypatch):
    monkeypatch.chdir(shop)


def sulcus(*arguments):
    return CliRunner().invoke(main, [*arguments, "--git-hook"], catch_exceptions=False)


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def wire(tmp_path, body):
    """With a stand-in for sulcus."""
    program = script(tmp_path / "it's sulcus", f"#!/bin/sh\n{body}\n")
    git_hook.carry_out(git_hook.plan_install(str(program), str(tmp_path / "home")))
    return program


def commit(root, *options, **variables):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "x", "--allow-empty"]
    done = subprocess.run([*command, *options], cwd=root, env=os.environ | variables, capture_output=True, text=True)
    return done.returncode, done.stderr


def tree(root):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in root.rglob("*")}


def test_a_claimed_file_is_refused_except_to_its_holder(shop):
    sulcus("install")
    assert Client(session_id="a", agent="ann").claim(["src/**"], reason="Tax")["granted"]
    (name,) = [peer["name"] for peer in Client().status()["peers"]]
    (shop / "src/cart.py").write_text("changed")
    assert commit(shop, "-a") == (
        1,
        "sulcus: this commit includes files that another session has claimed.\n"
        f"  {name} holds src/** (Tax):\n    src/cart.py\n"
        "Leave them out with `git restore --staged PATH`, or commit anyway with `git commit --no-verify`.\n",
    )
    (shop / "free").touch()
    git(shop, "add", "free")
    assert commit(shop) == commit(shop, "-a", SULCUS_SESSION_ID="a") == (0, "")


@pytest.mark.parametrize("place", ["none", "own", "tracked", "global", "link"])
def test_it_is_idempotent_and_undone_exactly(shop, tmp_path, place):
    if place == "own":
        script(shop / ".git/hooks/pre-commit", "#!/bin/sh\n")
    elif place == "link":
        (shop / ".git/hooks").rename(shop / "hooks")
        (shop / ".git/hooks").symlink_to("../hooks")
    elif place != "none":
        git(shop, "config", "--global" if place == "global" else "--local", "core.hooksPath", "hooks")
    before, status = tree(tmp_path), git(shop, "--no-optional-locks", "status", "-suall")
    assert sulcus("install", "--dry-run").output.endswith("Nothing was written.\n")
    assert tree(tmp_path) == before
    assert sulcus("install").output.endswith("Git hook: installed\n")
    assert sulcus("install").output == "Git hook: already installed\n"
    assert git(shop, "--no-optional-locks", "status", "-suall") == status
    sulcus("uninstall")
    assert tree(tmp_path) == before
    assert sulcus("uninstall").output == "Git hook: not installed\n"


@pytest.mark.parametrize(
    "text",
    [
        '#!/bin/sh\n. "$(dirname "$0")/shared"\necho "$(basename "$0")" >&2\nexec sh -c "exit $STATUS"',
        f"#!{sys.executable}\nimport os\nprint(os.path.basename(__file__))\nexit(int(os.environ['STATUS']))",
        "echo pre-commit; exit $STATUS",
    ],
    ids=["exec", "python", "no interpreter"],
)
def test_an_existing_hook_runs_first_under_its_own_name(shop, tmp_path, text):
    script(shop / ".git/hooks/pre-commit", text)
    wire(tmp_path, "echo refused; exit $VERDICT")
    script(shop / ".git/hooks/shared", "")
    assert commit(shop, STATUS="0", VERDICT="0") == (0, "pre-commit\n")
    assert commit(shop, STATUS="3", VERDICT="77") == (1, "pre-commit\n")
    worktree = add_worktree(shop, tmp_path / "tree")
    assert commit(worktree, STATUS="0", VERDICT="77") == (1, "pre-commit\nrefused\n")


def test_tracked_hooks_run_in_every_worktree_and_after_a_move(shop, tmp_path):
    for name in ("pre-commit", "commit-msg"):
        script(shop / ".husky" / name, '#!/bin/sh\necho "$0" $#')
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Hooks")
    git(shop, "config", "core.hooksPath", ".husky")
    wire(tmp_path, "echo refused; exit $VERDICT")
    git(shop, "config", "core.hooksPath", ".husky")  # As husky does at each `npm install`.
    theirs = (0, ".husky/pre-commit 0\n.husky/commit-msg 1\n")
    for root in (shop, add_worktree(shop, tmp_path / "tree")):
        assert commit(root, VERDICT="0") == theirs
        assert commit(root, VERDICT="77") == (1, ".husky/pre-commit 0\nrefused\n")
    assert commit(shop.rename(tmp_path / "moved"), VERDICT="77") == theirs


@pytest.mark.parametrize("body", ["echo Traceback >&2; exit 1", "kill -9 $$", "sleep 100", "removed"])
def test_a_sulcus_that_fails_blocks_nothing(shop, tmp_path, monkeypatch, body):
    monkeypatch.setattr(limits, "PRE_COMMIT_SECONDS", 1)
    program = wire(tmp_path, body)
    if body == "removed":
        program.unlink()
    assert commit(shop) == (0, "")


def test_outside_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "work")
    assert "Run this inside its working tree" in sulcus("install").output
