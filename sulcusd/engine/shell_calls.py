"""What a shell command has changed, from a look at the checkout before it and one after."""

import re
import time
import zlib
from contextlib import suppress

from sulcusd import limits
from sulcusd.bus.beat import Beat
from sulcusd.bus.presence import are_rivals
from sulcusd.bus.records import Blindness, Session, ShellCall, Snapshot, Stash, Window
from sulcusd.bus.state import Bus
from sulcusd.checkout import survey
from sulcusd.checkout.repository import Checkout, find_checkout, identity
from sulcusd.checkout.survey import Survey
from sulcusd.engine.call import Call
from sulcusd.engine.unsaved import file_in, known, look, recall_elsewhere, reconcile
from sulcusd.errors import SulcusError
from sulcusd.harness.action import Action


def may_survey(bus: Bus, checkout: Checkout) -> bool:
    """Where git is too slow ever to answer, agents are not made to wait for it at every command."""
    blind = bus.work.blindness.get(identity(checkout.root, checkout.folds))
    return not (blind and blind.misses >= 2 and 0 <= time.time() - blind.missed_at < limits.SURVEY_REST_SECONDS)


def count_survey(bus: Bus, checkout: Checkout, found: Survey | None) -> None:
    key = identity(checkout.root, checkout.folds)
    blind = bus.work.blindness.get(key) or Blindness([])
    if found is None or blind.misses:
        blind.misses, blind.missed_at = (blind.misses + 1, time.time()) if found is None else (0, 0.0)
        bus.work.blindness.put(key, blind)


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


def close_call(call: Call, action: Action, deadline: float) -> None:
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
    _note_stashes(call, action, opened, checkout, stashes)
    if before:
        count_survey(bus, checkout, found)
    if before is None or found is None:
        blind = bus.work.blindness.get(place) or Blindness([])
        blind.windows = [*blind.windows, Window(opened.session_id, call.now, opened.started, time.time())][
            -limits.BLIND_WINDOWS :
        ]
        bus.work.blindness.put(place, blind)
        return
    reconcile(bus, checkout, found)
    _credit(call, action, opened, checkout, found.snapshot, committed, untouched)


def _note_stashes(call: Call, action: Action, opened: ShellCall, checkout: Checkout, stashes: list[str]) -> None:
    """Worktrees share the stack, so a command that merely ran meanwhile is not taken for a stash's author."""
    work = call.bus.work
    for stash in stashes if "stash" in (action.command or "") else ():
        if stash not in opened.stashes and work.stashes.get(stash) is None:
            left = {path: work.get(file_in(checkout, path)) for path in (opened.before.dirty if opened.before else ())}
            authors = {path: dict(change.authors) if change else {} for path, change in left.items()}
            work.stashes.put(stash, Stash(opened.session_id, call.now, authors))


def _credit(
    call: Call,
    action: Action,
    opened: ShellCall,
    checkout: Checkout,
    after: Snapshot,
    committed: list[str],
    untouched: set[str],
) -> None:
    bus, before, root = call.bus, opened.before, opened.root
    session = bus.sessions.rows[opened.session_id]
    assert before is not None
    is_popping = re.search(r"\bstash\s+(?:pop|apply)\b", action.command or "")
    popped = [bus.work.stashes.get(stash) for stash in opened.stashes] if is_popping else []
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
            recall_elsewhere(bus, session, file, call.now)
        for file in settled:
            bus.settle(file)


def _overlaps(bus: Bus, session: Session, other: ShellCall, now: float) -> bool:
    peer = bus.active.get(other.session_id)
    return peer is not None and are_rivals(session, peer) and 0 <= now - other.at < limits.SHELL_CALL_SECONDS


def _call_key(action: Action) -> str:
    return f"{action.own_id}\n{action.call_id or zlib.crc32((action.command or '').encode())}"
