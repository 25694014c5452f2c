"""The files named by a patch in the `*** Begin Patch` format, which Codex and Copilot edit with."""

import re

from sulcusd import limits

# A file's own lines start with a space, `+` or `-`. Only a context line can look like an indented heading.
_HEADING = re.compile(r"(?m)^([ \t]*)\*\*\* (Add File|Update File|Delete File|Move to): (.+)$")


def patched_paths(patch: object) -> tuple[str, ...]:
    """Every path that is added, updated or deleted, and both ends of a move."""
    if not isinstance(patch, str):
        return ()
    paths, is_updating = [], False
    for indent, verb, path in _HEADING.findall(patch):
        if not (indent and is_updating):
            is_updating = verb in ("Update File", "Move to")
            paths.append(path.strip().encode(errors="replace").decode())
    usable = (path for path in paths if 0 < len(path) <= limits.PATH_CHARS and "\0" not in path)
    return tuple(dict.fromkeys(usable))[-limits.PATHS_PER_CALL :]
