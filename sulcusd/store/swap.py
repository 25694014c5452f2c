"""Putting a restored store in the place of the present one, so that a crash leaves one or the other and no mixture.

One rename, of the new files' directory to `restore/ready`, decides. From then on, whoever is about to open a file
under its lock first brings in the one that waits for it.
"""

import os
from contextlib import suppress

from sulcusd.locks import DirectoryLock

BUS, GRAPH = "bus.db", "graph/graph.db"
FILES = (GRAPH, BUS)
WORKSHOP = "restore"


def waiting(store: str, name: str) -> str:
    return f"{store}/{WORKSHOP}/ready/{name}"


def replace(store: str, draft: str) -> str:
    """Hold both files' locks, and have called `finish`. Returns the directory that keeps the old files."""
    import shutil
    import tempfile
    import time

    workshop = f"{store}/{WORKSHOP}"
    ready = f"{workshop}/ready"
    shutil.rmtree(ready, ignore_errors=True)
    aside = tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=workshop)
    os.mkdir(f"{aside}/graph", 0o700)
    os.symlink(f"../{os.path.basename(aside)}", f"{draft}/aside")
    for path in (*(f"{draft}/{name}" for name in FILES), f"{draft}/graph", draft, aside):
        sync(path)
    os.rename(draft, ready)
    finish(store)
    shutil.rmtree(ready)
    return aside


def finish(store: str) -> None:
    """Hold both files' locks."""
    for name in FILES:
        _bring_in(store, name)


def finish_for(path: str) -> None:
    """Hold the lock of the file at this path."""
    if path.endswith(f"/{GRAPH}"):
        _bring_in(path.removesuffix(f"/{GRAPH}"), GRAPH)
    elif os.path.exists(waiting(store := os.path.dirname(path), BUS)):
        # The bus reads memories from the graph's file without its lock, and would keep the old one open.
        graph_lock = DirectoryLock(f"{store}/graph")
        try:
            if graph_lock.acquire():
                _bring_in(store, GRAPH)
        finally:
            graph_lock.release()
        _bring_in(store, BUS)


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _bring_in(store: str, name: str) -> None:
    new, path = waiting(store, name), f"{store}/{name}"
    if not os.path.exists(new):
        return
    sync(f"{store}/{WORKSHOP}")
    kept = waiting(store, f"aside/{name}")
    os.makedirs(os.path.dirname(os.path.realpath(kept)), 0o700, exist_ok=True)
    for suffix in ("", "-wal", "-shm", "-journal"):
        with suppress(FileNotFoundError):
            os.rename(path + suffix, kept + suffix)
    sync(os.path.dirname(path))  # The old log must never be found beside the new file.
    os.rename(new, path)
    sync(os.path.dirname(path))
