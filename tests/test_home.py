import errno
import os
import socket
import stat
import sys
from pathlib import Path

import platformdirs
import pytest

from sulcusd import limits, locks
from sulcusd.errors import SulcusError
from sulcusd.home import Home
from sulcusd_client import Client


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_an_argument_beats_the_variable_which_beats_the_state_directory(tmp_path, monkeypatch):
    assert Home("here").path == str(tmp_path / "work/here")
    assert Home().path == str(tmp_path / "home")
    monkeypatch.delenv("SULCUS_HOME")
    expected = platformdirs.user_state_dir("sulcusd")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    assert Home().path == expected


def test_the_home_is_made_private_unless_it_holds_other_things(tmp_path):
    for name, entry, expected in [("ours", "config.toml", 0o700), ("shared", "notes.txt", 0o755)]:
        home = Home(tmp_path / name)
        os.mkdir(home.path)
        os.chmod(home.path, 0o755)
        Path(home.path, entry).touch()
        home.create()
        assert (mode(home.path), mode(home.store), mode(home.run)) == (expected, 0o700, 0o700)


def test_another_users_home_is_refused(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(SulcusError, match="another user"):
        Home().create()


def test_a_file_is_no_home(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(SulcusError) as caught:
        Client().status()
    assert caught.value.code == "home_unusable"


def test_a_sandbox_that_denies_the_socket_is_reported_and_nothing_is_touched(tmp_path, monkeypatch):
    def deny(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Home, "reach_socket", deny)
    monkeypatch.delenv("SULCUS_AUTOSTART")
    with pytest.raises(SulcusError, match="sandbox") as caught:
        Client(autostart=True).broadcast("note", "Hello")
    assert caught.value.code == "permission_denied"
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("platform", sorted({sys.platform, "darwin"}))
def test_the_socket_of_a_long_home_is_reached_by_an_alias_that_does_not_last(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    home, used = Home(tmp_path / ("d" * 200)), []
    home.create()
    with socket.socket(socket.AF_UNIX) as listener:
        home.reach_socket(lambda address: (used.append(address), listener.bind(address)))
    assert Path(home.socket).is_socket()
    assert not os.path.exists(used[0])


def test_the_log_rotates_and_keeps_the_newest_lines(monkeypatch):
    monkeypatch.setattr(limits, "LOG_BYTES", 1000)
    home = Home()
    for number in range(300):
        home.note("test", f"line {number}")
    files = sorted(Path(home.path).iterdir(), reverse=True)
    assert [file.name for file in files][:3] == ["sulcusd.log.3", "sulcusd.log.2", "sulcusd.log.1"]
    assert all(file.stat().st_size < 1100 and mode(file) == 0o600 for file in files)
    numbers = [int(line.split()[-1]) for file in files for line in file.read_text().splitlines()]
    assert numbers == list(range(300 - len(numbers), 300))


def test_a_note_cannot_forge_an_entry_or_carry_escapes():
    Home().note("test", "one\ntwo\x1b[2J\udce9")
    first, second = Path(Home().log).read_text().splitlines()
    assert (first.endswith(": one"), second) == (True, "  two?[2J?")


def test_a_lock_admits_one_and_a_copied_descriptor_does_not_keep_it(tmp_path):
    first, second = locks.DirectoryLock(str(tmp_path)), locks.DirectoryLock(str(tmp_path))
    assert first.acquire()
    assert (second.acquire(), locks.is_held(str(tmp_path))) == (False, True)
    assert not os.get_inheritable(first._descriptor)
    as_in_a_forked_child = os.dup(first._descriptor)
    first.release()
    assert not locks.is_held(str(tmp_path))
    os.close(as_in_a_forked_child)
