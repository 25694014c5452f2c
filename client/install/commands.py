"""The commands that go into settings: writing them, and knowing them again."""

import os
import re
import shlex
from collections.abc import Iterable
from typing import Any, NamedTuple

from sulcusd import errors
from sulcusd.errors import SulcusError

from ..programs import program

_HOOK_ARGUMENTS = re.compile(r"\w+( \w+)?( 2>/dev/null)?( \|\| true)?")
_VARIABLE = re.compile(r"\$[\w{]")
_VERSIONED = re.compile(r"\d\.\d|^/nix/store/")


class Command(NamedTuple):
    program: str
    home: str | None


def hook_line(command: Command, *arguments: str) -> str:
    return f"{_shell_line(command, *arguments)} 2>/dev/null || true"


def server_entry(command: Command) -> dict[str, object]:
    line = _shell_line(command, "mcp")
    if _VARIABLE.search(f"{command.program} {command.home}"):
        # Harnesses expand variables in a server's arguments and have no escape for it. A shell has one.
        return {"command": "/bin/sh", "args": ["-c", f"exec {line}"]}
    return {"command": command.program, "args": ["mcp", "--home", command.home]}


def read_hook(handler: Any) -> Command | None:
    """None for another tool's handler, and for a user's own script around ours."""
    words = _words(handler.get("command") or handler.get("bash")) if isinstance(handler, dict) else []
    home = _take_home(words)
    if words and os.path.basename(words[0]) == "sulcus-hook" and _HOOK_ARGUMENTS.fullmatch(" ".join(words[1:])):
        return Command(words[0], home)
    return None


def read_server(entry: Any) -> Command | None:
    if not isinstance(entry, dict) or not isinstance(entry.get("args"), list):
        return None
    words = [str(word) for word in (entry.get("command"), *entry["args"])]
    if words[:2] == ["/bin/sh", "-c"] and (line := _words(words[-1]))[:1] == ["exec"]:
        words = line[1:]
    home = _take_home(words)
    return Command(words[0], home) if words[1:] == ["mcp"] and os.path.basename(words[0]) == "sulcus" else None


def lasting_path(name: str, written: Iterable[str] = ()) -> str:
    """A path to this installation's program that an upgrade will not change, if it has one."""
    real = program(name)
    homebrew = re.sub(r"/Cellar/([^/]+)/[^/]+/", r"/opt/\1/", real)
    links = (os.path.join(folder, name) for folder in (os.path.expanduser("~/.local/bin"), *os.get_exec_path()))
    for path in (*written, real, homebrew, *links):
        if os.path.isabs(path) and not is_versioned(path) and os.path.exists(path) and os.path.samefile(path, real):
            return path
    return real


def is_versioned(path: str) -> bool:
    return bool(_VERSIONED.search(path.removeprefix(os.path.expanduser("~") + "/")))


def check_path(path: str) -> None:
    if not path.isprintable():
        raise SulcusError(
            errors.INVALID_PARAMS,
            f"{path!a} holds a control character or is not UTF-8, so it cannot be written into settings. "
            "Use a directory with a plainer name.",
        )


def _shell_line(command: Command, *arguments: str) -> str:
    assert command.home
    # Gemini expands $NAME before any shell sees the quotes. Closing and reopening them parts the two.
    return shlex.join([command.program, *arguments, "--home", command.home]).replace("$", "$''")


def _words(line: object) -> list[str]:
    try:
        return shlex.split(line) if isinstance(line, str) else []
    except ValueError:
        return []


def _take_home(words: list[str]) -> str | None:
    if "--home" not in words[1:-1]:
        return None
    position = words.index("--home", 1)
    del words[position]
    return words.pop(position)
