"""Which checkout and repository a real path is in, read from git's own files."""

import os
import sys
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from sulcusd.checkout import origin

_READ_BYTES = 1024 * 1024
_CLONE_DEPTH = 8


class Checkout(NamedTuple):
    root: str
    git_dir: str
    common_dir: str  # Shared by the worktrees of one clone.
    repository: str  # The origin or, with none, the clone's own place.
    name: str
    folds: bool

    @property
    def branch(self) -> str | None:
        kind, _, name = read_text(f"{self.git_dir}/HEAD").strip().partition("ref: refs/heads/")
        return None if kind or name in ("", ".invalid") else text(name)  # A reftable's HEAD is a placeholder.

    @property
    def head(self) -> str:
        """The commit's id or, where git keeps that in a form that only it reads, something that changes with it."""
        content = read_text(f"{self.git_dir}/HEAD").strip()
        kind, _, ref = content.partition("ref: ")
        if kind:
            return text(content[:64])
        if loose := read_text(f"{self.common_dir}/{ref}").strip():
            return text(loose[:64])
        before, is_packed, _ = read_text(f"{self.common_dir}/packed-refs").partition(f" {ref}\n")
        tables = f"{self.common_dir}/reftable/tables.list"
        return text(before.rpartition("\n")[2][:64]) if is_packed else f"{text(ref[:200])} {_stamp(tables)}"


def find_checkout(real_path: str) -> Checkout | None:
    """The innermost checkout that holds the path, which need not exist."""
    directory = real_path
    while True:
        if git_dir := _git_dir(directory):
            common_dir = _common_dir(git_dir)
            return _describe(directory, git_dir, common_dir, _stamp(f"{common_dir}/config"))
        if directory == "/":
            return None
        directory = directory.rpartition("/")[0] or "/"


def folds_case(path: str) -> bool:
    """Whether the file system ignores letter case there, tried on the nearest existing name that has letters."""
    while path != "/":
        parent, name = os.path.split(path)
        if name != name.swapcase() and os.path.lexists(path):
            try:
                return os.path.samestat(os.lstat(path), os.lstat(f"{parent}/{name.swapcase()}"))
            except OSError:
                return False
        path = parent
    return False


def spelling(path: str, folds: bool) -> str:
    """The path in one Unicode form, where the file system treats the forms as one. Every macOS one does."""
    path = text(path)
    return unicodedata.normalize("NFC", path) if folds or sys.platform == "darwin" else path


def identity(path: str, folds: bool) -> str:
    return spelling(path.casefold() if folds else path, folds)


def text(path: str) -> str:
    """A name that is not UTF-8 cannot be stored or sent as it is."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def _git_dir(directory: str) -> str | None:
    dot_git = f"{directory.rstrip('/')}/.git"
    if not os.access(dot_git, os.F_OK):
        return None
    if not os.path.isdir(dot_git):
        marker, _, target = read_text(dot_git).partition(":")
        if marker != "gitdir":
            return None
        dot_git = os.path.realpath(os.path.join(directory, target.strip()))
    return dot_git if os.access(f"{dot_git}/HEAD", os.F_OK) else None


def _common_dir(git_dir: str) -> str:
    if not os.access(f"{git_dir}/commondir", os.F_OK):
        return git_dir
    return os.path.realpath(os.path.join(git_dir, read_text(f"{git_dir}/commondir").strip()))


@lru_cache(maxsize=1024)
def _describe(root: str, git_dir: str, common_dir: str, config_stamp: object) -> Checkout:
    repository, name = _repository(os.path.realpath(common_dir), _CLONE_DEPTH)
    return Checkout(root, git_dir, common_dir, repository, text(name), folds_case(f"{root}/.git"))


def _repository(common_dir: str, depth: int) -> tuple[str, str]:
    """The repository's identity and name. A clone of a local repository is whatever that one is."""
    place = common_dir.removesuffix("/.git")
    url = origin.read_origin(read_text(f"{common_dir}/config"))
    if url and (path := origin.local_path(url)) is None:
        return text(origin.normalize(url)), url.rstrip("/").removesuffix(".git").replace(":", "/").rpartition("/")[2]
    if url and path and depth:
        place = os.path.realpath(os.path.join(place, os.path.expanduser(path)))
        for source in (_git_dir(place), place, f"{place}.git"):
            if source and os.access(f"{source}/HEAD", os.F_OK):
                return _repository(_common_dir(source), depth - 1)
    return identity(place, folds_case(place)), os.path.basename(place).removesuffix(".git")


def repository_at(url: str) -> str:
    """The identity that clones of this origin have."""
    if (path := origin.local_path(url.strip())) and path.startswith("/"):
        place = os.path.realpath(path)
        return _repository(_common_dir(_git_dir(place) or place), _CLONE_DEPTH)[0]
    return origin.normalize(url)


def _stamp(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns, found.st_size


def read_text(path: str) -> str:
    """Agents can write these files, so one may be huge or a FIFO."""
    try:
        with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            content = file.read(min(os.fstat(file.fileno()).st_size, _READ_BYTES)) or b""
            return content.decode("utf-8-sig", "surrogateescape").replace("\0", "")
    except OSError:
        return ""
