"""Who made each uncommitted change, for any number of files, and what merging two checkouts would give."""

import zlib
from collections.abc import Container, Iterator

from sulcusd import limits
from sulcusd.bus.records import (
    Authorship,
    Blindness,
    Change,
    Changes,
    File,
    Holding,
    Shard,
    ShellCall,
    Stash,
    Table,
    Verdict,
)
from sulcusd.bus.territory import fold, kind

# One record a file would make a script's 50,000 changes as many rows, and one a checkout would be rewritten whole.
_SHARDS = 32


class Work:
    def __init__(self, changes: Changes) -> None:
        self.shards = Table("work", Shard, changes)
        self.calls = Table("shell call", ShellCall, changes)  # The shell commands that are running.
        self.blindness = Table("blindness", Blindness, changes)  # By checkout.
        self.stashes = Table("stash", Stash, changes)  # By commit id.
        self.verdicts = Table("verdict", Verdict, changes)
        self._checkouts: dict[str | None, dict[str, None]] = {}

    def restore(self) -> None:
        for shard in self.shards.values():
            self._checkouts.setdefault(shard.repository, {})[shard.checkout] = None

    def checkouts_of(self, repository: str | None) -> list[str]:
        return list(self._checkouts.get(repository, ()))

    def get(self, file: File) -> Change | None:
        key, name = _address(file)
        return shard.changes.get(name) if (shard := self.shards.get(key)) else None

    def in_checkout(self, checkout: str) -> Iterator[Change]:
        for number in range(_SHARDS):
            if shard := self.shards.get(f"{number} {checkout}"):
                yield from shard.changes.values()

    def put(self, file: File, change: Change) -> None:
        key, name = _address(file)
        shard = self.shards.get(key) or Shard(file.checkout or "", file.repository, {})
        shard.repository, shard.changes[name] = file.repository, change
        self._checkouts.setdefault(shard.repository, {})[shard.checkout] = None
        self.shards.put(key, shard)

    def drop(self, file: File) -> None:
        key, name = _address(file)
        if (shard := self.shards.get(key)) and shard.changes.pop(name, None):
            self._save(key, shard)

    def credit(self, file: File, session_id: str, stamp: int, head: str, now: float, *, is_certain: bool) -> Change:
        change = self.get(file) or Change(file.path, now, {}, stamp, head)
        earlier = change.authors.get(session_id)
        change.authors[session_id] = Authorship(now, is_certain or bool(earlier and earlier.is_certain))
        change.is_real |= stamp != change.stamp
        change.stamp, change.head, change.checked = stamp, head, (stamp, head)
        self.put(file, change)
        return change

    def verdict(self, ours: File, theirs: File) -> Verdict | None:
        return self.verdicts.get(verdict_key(ours, theirs))

    def is_hazard(self, own: Holding, held: Holding) -> bool:
        """What was committed or reverted is none in its checkout, nor in another that has nothing left to merge."""
        if not (own.is_settled or held.is_settled):
            return True
        if (found := kind(own.file, held.file)) != "other_checkout":
            return found == "unplaced"
        verdict = self.verdict(own.file, held.file) or self.verdict(held.file, own.file)
        # A session that only declared the file may not have changed it yet.
        is_declared = any(not each.is_settled and self.get(each.file) is None for each in (own, held))
        return is_declared or verdict is None or verdict.verdict != "one-sided"

    def end_calls(self, session_id: str) -> None:
        """A call that was refused, interrupted or left running never reports back."""
        for key in [key for key, call in self.calls.rows.items() if call.session_id == session_id]:
            self.calls.drop(key)

    def prune(self, sessions: Container[str], now: float, *, has_lost_sessions: bool) -> None:
        for key, shard in list(self.shards.rows.items()) if has_lost_sessions else ():
            kept = {name: each for name, each in shard.changes.items() if any(one in sessions for one in each.authors)}
            if len(kept) < len(shard.changes):
                shard.changes = kept
                self._save(key, shard)
        self.stashes.drop_where(lambda stash: stash.session_id not in sessions)
        self.blindness.drop_where(lambda blind: not any(window.session_id in sessions for window in blind.windows))
        self.calls.drop_where(lambda call: not 0 <= now - call.at < limits.SHELL_CALL_SECONDS)
        self.verdicts.drop_where(lambda verdict: not 0 <= now - verdict.at < limits.VERDICT_SECONDS)

    def _save(self, key: str, shard: Shard) -> None:
        if shard.changes:
            self.shards.put(key, shard)
        else:
            self.shards.drop(key)


def verdict_key(ours: File, theirs: File) -> str:
    return f"{ours.checkout}\n{theirs.checkout}\n{ours.path}"


def _address(file: File) -> tuple[str, str]:
    name = fold(file.path) if file.folds else file.path
    return f"{zlib.crc32(name.encode()) % _SHARDS} {file.checkout}", name
