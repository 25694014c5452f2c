import os
import shutil

import pytest

from sulcusd.bus.beat import Beat
from sulcusd.bus.records import File
from sulcusd.bus.state import Bus
from sulcusd.checkout import origin, placement, repository
from sulcusd.config import Config
from support.git import add_worktree, git, make_repository


@pytest.fixture
def meet(bus):
    """The conflict, as (path, kind), between two sessions that each touch (root, path[, repository])."""

    def meet(one, other):
        for session_id, (root, path, *origins) in (("s1", one), ("s2", other)):
            client = bus.client(session_id)
            client.heartbeat(status="offline")
            reply = client.heartbeat(workspace_root=root, files_touched=[path], repository=next(iter(origins), None))
        assert reply["territory_conflicts"] == bus.client().status()["territory_conflicts"]
        return next(((conflict["path"], conflict["kind"]) for conflict in reply["territory_conflicts"]), None)

    return meet


def test_every_way_to_one_file(meet, shop, tmp_path):
    (tmp_path / "link").symlink_to(shop)
    (shop / "alias.py").symlink_to("src/cart.py")
    (shop / "docs").mkdir()
    (shop / "docs/source").symlink_to("../src")
    for way in [
        (shop / "src", "cart.py"),
        (shop / "docs", "../src/./cart.py"),
        (tmp_path / "link", "src//cart.py"),
        (shop, "alias.py"),
        (shop, "docs/source/../src/cart.py"),
        (tmp_path, shop / "src/cart.py"),
        ("/elsewhere", tmp_path / "link/src/cart.py"),
    ]:
        assert meet((shop, "src/cart.py"), way) == ("src/cart.py", "same_checkout"), way


def test_a_file_that_does_not_exist_yet(meet, shop, tmp_path):
    (tmp_path / "link").symlink_to(shop)
    assert meet((shop, "new/deep/a.py"), (tmp_path, tmp_path / "link/new/deep/a.py")) == (
        "new/deep/a.py",
        "same_checkout",
    )


def test_the_working_directory_is_the_default_root(bus, shop, monkeypatch):
    monkeypatch.chdir(shop / "src")
    peer = bus.client("s1").heartbeat(files_touched=["cart.py"])["session"]
    assert (peer["files_touched"], peer["namespace"], peer["git_branch"]) == (["src/cart.py"], "shop", "main")


def test_worktrees_and_clones_are_one_repository(meet, shop, tmp_path):
    add_worktree(shop, tmp_path / "worktree")
    add_worktree(shop, shop / ".claude/worktrees/inner", "inner")
    git(tmp_path, "clone", shop, "clone")
    git(tmp_path, "clone", "--bare", shop, "bare.git")
    git(tmp_path, "clone", f"file://{tmp_path}/bare.git", "of-bare")
    for other in ("worktree", "shop/.claude/worktrees/inner", "clone", "of-bare"):
        assert meet((shop, "src/cart.py"), (tmp_path / other, "src/cart.py")) == ("src/cart.py", "other_checkout")


def test_clones_of_one_origin_however_it_is_spelt(meet, tmp_path):
    one = make_repository(tmp_path / "one", "git@example.com:acme/shop.git")
    other = make_repository(tmp_path / "other", "https://user:token@Example.com/acme/shop/")
    fork = make_repository(tmp_path / "fork", "https://example.com/someone/shop")
    assert meet((one, "src/cart.py"), (other, "src/cart.py")) == ("src/cart.py", "other_checkout")
    assert meet((one, "src/cart.py"), (fork, "src/cart.py")) is None


def test_unrelated_repositories_never_collide(meet, shop, tmp_path):
    assert meet((shop, "src/main.py"), (make_repository(tmp_path / "elsewhere/shop"), "src/main.py")) is None


def test_a_submodule_is_its_own_repository(meet, shop, tmp_path):
    library = make_repository(tmp_path / "library")
    git(shop, "submodule", "add", library, "vendor/library")
    inside = (shop, "vendor/library/src/cart.py")
    assert meet(inside, (shop / "vendor/library", "src/cart.py")) == ("src/cart.py", "same_checkout")
    assert meet(inside, (library, "src/cart.py")) == ("src/cart.py", "other_checkout")
    assert meet(inside, (shop, "src/cart.py")) is None


def test_outside_git_it_is_the_real_path(meet, tmp_path):
    for name in ("one", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "one")
    real = os.path.realpath(tmp_path / "one/src/a.py")
    assert meet((tmp_path / "one", "src/a.py"), (tmp_path / "link", "src/a.py")) == (real, "same_checkout")
    assert meet((tmp_path / "one", "src/a.py"), (tmp_path / "other", "src/a.py")) is None


def test_letter_case_counts_as_the_file_system_has_it(meet, shop):
    found = meet((shop, "src/cart.py"), (shop, "SRC/Cart.py"))
    assert (found is not None) == (shop / "SRC/Cart.py").exists()


def test_case_and_unicode_form_fold_where_the_file_system_does(shop):
    if not (shop / ".GIT").exists():
        (shop / ".GIT").mkdir()
        assert not repository.folds_case(f"{shop}/.git")
    assert repository.spelling("cafe\u0301.py", folds=True) == "café.py"
    bus = Bus(Config())
    for session_id, path in (("s1", "src/Café.py"), ("s2", "SRC/CAFE\u0301.PY")):
        bus.heartbeat(Beat(session_id, files=[File(path, "shop", "/shop", folds=True)]), 0)
    assert [event.sessions for event in bus.ring] == [("s1", "s2")]


def test_an_unplaced_path_matches_anyone_unless_it_names_its_repository(meet, tmp_path):
    local = (make_repository(tmp_path / "shop", "git@example.com:acme/shop.git"), "src/cart.py")
    found = ("src/cart.py", "unplaced")
    assert meet(local, ("/container/app", "src/cart.py")) == found
    assert meet(local, ("/container/app", "/container/app/src/cart.py", "https://example.com/acme/shop")) == found
    assert meet(local, ("/container/app", "src/cart.py", "https://example.com/acme/blog")) is None


@pytest.mark.parametrize(
    ("path", "root", "expected"),
    [
        ("/remote/app/docs/a.md", "/remote/app/", "docs/a.md"),
        ("./docs/../a.md", "/remote/app", "a.md"),
        ("/remote/apple/docs/a.md", "/remote/app", "/remote/apple/docs/a.md"),
        ("/remote/x/packages/ui/src/a.ts", "/remote/app", "packages/ui/src/a.ts"),
        ("/remote/mysrc/a.py", None, "/remote/mysrc/a.py"),
        ("tools/src/a.py", None, "tools/src/a.py"),
        ("C:\\work\\shop\\src\\a.py", None, "src/a.py"),
        ("docs\\a.md", "C:\\work\\shop", "docs/a.md"),
        *(
            (f"/remote/x/{folder}/a", None, f"{folder}/a")
            for folder in ("crates", "src", "packages", "apps", "plugins", "services", "lib", "tests")
        ),
    ],
)
def test_unplaced_paths(path, root, expected):
    assert placement.place(path, root) == File(expected, None, None)


@pytest.mark.parametrize(
    "config",
    [
        '[remote "origin"]\n\turl = git@example.com:acme/shop.git\n',
        '[remote "fork"]\r\n url=x\r\n\r\n[Remote "origin"] #c\r\n URL = "ssh://git@example.com:22/acme/shop" ;c\r\n',
        "[remote.origin] url = https://example.com/Acme/Shop.git/",
    ],
)
def test_the_origin_is_read_as_git_reads_it(config, tmp_path):
    (tmp_path / "config").write_text(config, newline="")
    url = origin.read_origin(config)
    assert url == git(tmp_path, "config", "--file", "config", "remote.origin.url").strip()
    assert origin.normalize(url) == "example.com/acme/shop"


def test_odd_git_files_neither_hang_nor_fail(bus, shop, tmp_path):
    orphan = add_worktree(make_repository(tmp_path / "gone"), tmp_path / "orphan")
    shutil.rmtree(tmp_path / "gone")
    (shop / ".git/config").unlink()
    os.mkfifo(shop / ".git/config")
    (shop / "loop").symlink_to("loop")
    peer = bus.client("s1").heartbeat(files_touched=[orphan / "a.py", shop / "loop/b.py"])["session"]
    assert peer["files_touched"] == ["loop/b.py", os.path.realpath(orphan / "a.py")]
