"""Keeping the record of unsaved work: from edits, from the effect of shell commands, and from what git says later."""

import re
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress

from sulcusd import errors, limits
from sulcusd.bus.presence import are_rivals
from sulcusd.bus.records import HOST, Blindness, Change, File, Session, ShellCall, Stash, Window
from sulcusd.bus.state import Beat, Bus
from sulcusd.checkout import survey
from sulcusd.checkout.repository import Checkout, find_checkout, identity
from sulcusd.checkout.survey import Known, Survey
from sulcusd.engine.call import Call
from sulcusd.errors import SulcusError
from sulcusd.harness.action import Action

Mark = tuple[int, str]  # A file's stamp, and its checkout's head.


def is_in_git(file: File) -> bool:
    return file.checkout not in (None, HOST)


def file_in(checkout: Checkout, path: str) -> File:
    return File(path, checkout.repository, identity(checkout.root, checkout.folds), checkout.folds)


def marks(call: Call, key: str, files: Iterable[File]) -> dict[File, Mark]:
    """A cheap sign of whether anything has happened to each file. One whose checkout is gone is left out."""
    wanted = list(dict.fromkeys(filter(is_in_git, files)))

    def find() -> dict[File, Mark]:
        checkouts = {root: find_checkout(root or "/") for root in {file.checkout for file in wanted}}
        heads = {root: checkout.head for root, checkout in checkouts.items() if checkout}
        return {f: (survey.stamp(f"{f.checkout}/{f.path}"), heads[f.checkout]) for f in wanted if f.checkout in heads}

    return call.look(key, find, [file.checkout for file in wanted]) if wanted else {}


def note_edits(call: Call, session: Session, files: list[File]) -> None:
    bus = call.bus
    for file, (stamp, head) in marks(call, "edited", files).items():
        if (change := bus.work.get(file)) and change.is_from_shell and change.stamp == stamp:
            # A peer's command ended between this write and its hook, and was credited with it.
            for author in [author for author, (at, _) in change.authors.items() if call.now - at < limits.HOOK_SECONDS]:
                if author != session.session_id:
                    del change.authors[author]
        change = bus.work.credit(file, session.session_id, stamp, head, call.now, is_certain=True)
        change.is_from_shell, change.noted = False, time.time()
        _recall_elsewhere(bus, session, file, call.now)


def look(checkout: Checkout, changes: list[Known], deadline: float, *, is_whole: bool) -> Survey | None:
    try:
        return survey.survey(checkout, changes, deadline, is_whole=is_whole)
    except SulcusError as error:
        if error.code not in (errors.TIMEOUT, errors.GIT_FAILED):
            raise
        return None


def known(changes: Iterable[Change]) -> list[Known]:
    return [Known(change.path, change.stamp, change.head) for change in changes]


def reconcile(bus: Bus, checkout: Checkout, found: Survey) -> None:
    """Forget what git says is committed or reverted."""
    head = found.snapshot.head
    for path, stamp in found.stamps.items():
        file = file_in(checkout, path)
        change = bus.work.get(file)
        if change is None or change.noted > found.snapshot.at:
            continue
        if path not in found.gone:
            if not change.is_real or change.checked != (stamp, head) or path not in found.snapshot.dirty:
                change.is_real, change.head, change.checked = True, head, (stamp, head)
                change.is_ignored = not checkout.folds and path not in found.snapshot.dirty
                bus.work.put(file, change)
        # An edit that has left no trace at all may be on its way: an editor can hold it in a buffer.
        elif change.is_real or (change.stamp, change.head) != (stamp, head):
            bus.settle(file)


def may_survey(bus: Bus, checkout: Checkout) -> bool:
    """Where git is too slow ever to answer, agents are not made to wait for it at every command."""
    blind = bus.work.blindness.get(identity(checkout.root, checkout.folds))
    return not (blind and blind.misses >= 2 and 0 <= time.time() - blind.missed_at < limits.SURVEY_REST_SECONDS)


def open_call(
    call: Call, action: Action, session: Session, checkout: Checkout, found: Survey | None, stashes: list[str]
) -> None:
    work = call.bus.work
    own = [key for key, each in work.calls.rows.items() if each.session_id == session.session_id]
    for key in own[: 1 - limits.SHELL_CALLS_PER_SESSION]:
        work.calls.drop(key)
    before = found.snapshot if found else None
    work.calls.put(
        _call_key(action), ShellCall(session.session_id, checkout.root, call.now, time.time(), before, stashes)
    )


def count_survey(bus: Bus, checkout: Checkout, found: Survey | None) -> None:
    key = identity(checkout.root, checkout.folds)
    blind = bus.work.blindness.get(key) or Blindness([])
    if found is None or blind.misses:
        blind.misses, blind.missed_at = (blind.misses + 1, time.time()) if found is None else (0, 0.0)
        bus.work.blindness.put(key, blind)


def close_call(call: Call, action: Action, session: Session, deadline: float) -> None:
    """Credit the session with whatever differs from before its command."""
    bus, key = call.bus, _call_key(action)
    if (opened := bus.work.calls.get(key)) is None:
        return
    before, root = opened.before, opened.root
    checkout = call.look("shell's checkout", lambda: find_checkout(root), [root])
    if checkout is None:
        bus.work.calls.drop(key)
        return
    place = identity(checkout.root, checkout.folds)
    changes = known(bus.work.in_checkout(place))

    def find() -> tuple[Survey | None, list[str], set[str], list[str]]:
        from sulcusd.checkout.danger import stash_ids

        found = look(checkout, changes, deadline, is_whole=True) if before else None
        committed, untouched = [], set()
        if before and found:
            untouched = survey.untouched(checkout, before, found.snapshot, opened.started)
            with suppress(SulcusError):
                committed = survey.committed(checkout, before, found.snapshot, deadline)
        return found, committed, untouched, stash_ids(checkout)

    found, committed, untouched, stashes = call.fact("after the command", find, slow=True)
    bus.work.calls.drop(key)
    # Worktrees share the stack, so a command that merely ran meanwhile is not taken for a stash's author.
    is_stashing = "stash" in (action.command or "")
    for stash in stashes if is_stashing else ():
        if stash not in opened.stashes and bus.work.stashes.get(stash) is None:
            left = {path: bus.work.get(file_in(checkout, path)) for path in (before.dirty if before else ())}
            authors = {path: dict(change.authors) if change else {} for path, change in left.items()}
            bus.work.stashes.put(stash, Stash(session.session_id, call.now, authors))
    is_popping = is_stashing and re.search(r"\bstash\s+(?:pop|apply)\b", action.command or "")
    popped = [bus.work.stashes.get(stash) for stash in opened.stashes] if is_popping else []
    if before:
        count_survey(bus, checkout, found)
    if before is None or found is None:
        blind = bus.work.blindness.get(place) or Blindness([])
        blind.windows = [*blind.windows, Window(session.session_id, call.now, opened.started, time.time())][
            -limits.BLIND_WINDOWS :
        ]
        bus.work.blindness.put(place, blind)
        return
    reconcile(bus, checkout, found)
    after = found.snapshot
    running = [
        each for each in bus.work.calls.values() if each.root == root and _overlaps(bus, session, each, call.now)
    ]
    certain = [file_in(checkout, path) for path in committed if path not in after.dirty]
    settled = list(certain)
    for path, (stamp, _) in after.dirty.items():
        if path in untouched or not survey.differs(before, after, path):
            continue
        file = file_in(checkout, path)
        if (change := bus.work.get(file)) and (change.stamp == stamp or change.noted > after.at):
            continue  # A peer's edit or command has accounted for it.
        # What comes out of a stash is whose it was. One that we never saw being made is a person's.
        if sources := [each.authors[path] if each else {} for each in popped if not each or path in each.authors]:
            for author, (at, is_certain) in sources[0].items():
                bus.work.credit(file, author, stamp, after.head, at, is_certain=is_certain).is_real = True
            continue
        suspects = [
            each.session_id for each in running if each.before is None or survey.differs(each.before, after, path)
        ]
        for author in (session.session_id, *suspects):
            change = bus.work.credit(file, author, stamp, after.head, call.now, is_certain=not suspects)
            change.is_real, change.is_from_shell, change.noted = True, True, after.at
        if not suspects:
            certain.append(file)
    if certain:
        bus.heartbeat(Beat(session.session_id, files=certain), call.now)
        for file in certain[-bus.config.territory.max_files :]:
            _recall_elsewhere(bus, session, file, call.now)
        for file in settled:
            bus.settle(file)


def _overlaps(bus: Bus, session: Session, other: ShellCall, now: float) -> bool:
    peer = bus.active.get(other.session_id)
    return peer is not None and are_rivals(session, peer) and 0 <= now - other.at < limits.SHELL_CALL_SECONDS


def _recall_elsewhere(bus: Bus, session: Session, file: File, now: float) -> None:
    """A peer's change to this file in another checkout may have left its territory. Bring it back."""
    for checkout in bus.work.checkouts_of(file.repository):
        twin = File(file.path, file.repository, checkout, file.folds)
        if checkout != file.checkout and (change := bus.work.get(twin)) and change.is_real:
            for author, (_, is_certain) in change.authors.items():
                peer = bus.active.get(author)
                if is_certain and peer and are_rivals(session, peer):
                    bus.hold_again(peer, twin, now)


def _call_key(action: Action) -> str:
    return f"{action.own_id}\n{action.call_id or zlib.crc32((action.command or '').encode())}"
