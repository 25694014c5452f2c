"""Real repositories."""

import subprocess


def git(directory, *arguments):
    settings = [
        "user.name=Test",
        "user.email=test@example.com",
        "init.defaultBranch=main",
        "protocol.file.allow=always",
    ]
    command = ["git", *(part for setting in settings for part in ("-c", setting)), *map(str, arguments)]
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stdout


def make_repository(root, origin=None):
    (root / "src").mkdir(parents=True)
    (root / "src/cart.py").write_text("def total(items):\n    return sum(items)\n")
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    if origin:
        git(root, "remote", "add", "origin", origin)
    return root


def add_worktree(repository, root, branch="feature"):
    git(repository, "worktree", "add", "-b", branch, root)
    return root
