"""Before an edit: the reason to deny it, or a note, or nothing."""

import posixpath
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from sulcusd import limits
from sulcusd.bus import claims, guard
from sulcusd.bus.guard import Stake
from sulcusd.bus.presence import are_rivals
from sulcusd.bus.records import File, Session
from sulcusd.checkout import placement, survey
from sulcusd.checkout.repository import Checkout, find_checkout
from sulcusd.checkout.survey import Known, Survey
from sulcusd.engine import unsaved
from sulcusd.engine.call import Call
from sulcusd.errors import SulcusError
from sulcusd.harness import warnings
from sulcusd.harness.action import Action

if TYPE_CHECKING:
    pass

Lines = list[tuple[int, int]]


def before_edit(call: Call, action: Action, session: Session, deadline: float) -> str | None:
    bus, now, cwd = call.bus, call.now, action.cwd
    paths = [posixpath.join(cwd or "", path) for path in action.will_write]
    files = call.look("to be written", lambda: [placement.place(path, cwd) for path in paths], paths)
    blind = [file for file in files if bus.work.blindness.get(file.checkout or "")]
    times = call.look("times", lambda: {f: survey.changed_at(f"{f.checkout}/{f.path}") for f in blind}, paths)

    def at_stake() -> dict[File, list[Stake]]:
        return {file: found for file in files if (found := guard.stakes(bus, session, file, times.get(file), now))}

    dirty = _verify(call, session, at_stake(), deadline)
    found: list[tuple[Session, str, str, bool]] = []  # A peer, what is said once, the line, and whether it may deny.
    for file, stakes in at_stake().items():
        for stake in stakes if file in dirty else ():
            others = _other_changes(call, stake.peer, file)
            line = warnings.unsaved(session, file, stake, dirty[file], others, now)
            found.append((stake.peer, guard.warning_key(bus, file, stake.peer), line, stake.standing == "active"))
    for holder, claim in bus.claims.held(now):
        if are_rivals(session, holder) and (
            inside := [file for file in files if claims.covers(holder, claim, session, file)]
        ):
            line = warnings.claimed(session, inside[0], holder, claim, now)
            key = f"claim {claim.resource.text} {holder.session_id}"
            found.append((holder, key, line, guard.standing(bus, holder, now) == "active"))
    if time.monotonic() > deadline + limits.GIT_MARGIN_SECONDS:
        return None  # The hook has given up, and the edit goes ahead.
    firm = {peer.session_id: peer for peer, _, _, may_deny in found if may_deny}
    # No commit could lift a block on a file that git ignores.
    is_lasting = not all((change := bus.work.get(file)) and change.is_ignored for file in files)
    denying = [
        name for name, peer in firm.items() if guard.denies(bus, session, name, [peer], now, is_lasting=is_lasting)
    ]
    if not denying:
        for _, key, line, _ in found:
            bus.note(session, key, line)
        return None
    shown = sorted(found, key=lambda each: each[0].session_id not in denying)[: limits.DENIAL_LINES]
    for _, key, _, _ in shown:
        bus.note(session, key, None)
    return warnings.denial(
        [line for _, _, line, _ in shown], "edit", is_final=is_lasting and bus.config.guard.mode == "block"
    )


def _verify(call: Call, session: Session, stakes: dict[File, list[Stake]], deadline: float) -> dict[File, Lines]:
    """The files that git confirms are still uncommitted, with their changed lines. In doubt, none."""
    bus = call.bus
    marks = unsaved.marks(call, "guarded", stakes)
    by_checkout: dict[str, list[Known]] = {}
    for file, (stamp, head) in marks.items():
        change = bus.work.get(file)
        is_news = any(
            not bus.has_noted(session, guard.warning_key(bus, file, peer))
            or (standing == "active" and guard.may_deny(bus, session, peer.session_id, [peer], call.now))
            for peer, _, standing in stakes[file]
        )
        if is_news or (change and change.checked != (stamp, head)):
            known = unsaved.known([change]) if change else [Known(file.path, stamp, head)]
            by_checkout.setdefault(file.checkout or "/", []).extend(known)

    def find() -> list[tuple[Checkout, Survey, dict[str, Lines]]]:
        results = []
        for root, changes in by_checkout.items():
            if (checkout := find_checkout(root)) and (
                found := unsaved.look(checkout, changes, deadline, is_whole=False)
            ):
                lines: dict[str, Lines] = {each.path: [] for each in changes if each.path not in found.gone}
                with suppress(SulcusError):
                    for path in list(lines)[: limits.DENIAL_LINES]:
                        lines[path] = survey.changed_lines(checkout, path, deadline)
                results.append((checkout, found, lines))
        return results

    dirty: dict[File, Lines] = {}
    for checkout, found, lines in call.fact("verified", find, slow=True) if by_checkout else ():
        unsaved.reconcile(bus, checkout, found)
        dirty |= {unsaved.file_in(checkout, path): each for path, each in lines.items()}
    return dirty


def _other_changes(call: Call, peer: Session, file: File) -> list[str]:
    latest: dict[str, float] = {}
    for change in call.bus.work.in_checkout(file.checkout or ""):
        authorship = change.authors.get(peer.session_id)
        if authorship and authorship.is_certain and change.path != file.path:
            latest[change.path] = authorship.at
    return sorted(latest, key=lambda path: (-latest[path], path))
