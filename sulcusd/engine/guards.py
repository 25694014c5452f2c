"""The edit guard and the git guard. Each returns the reason for a denial, or leaves a note, or does nothing."""

import posixpath
import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from sulcusd import limits
from sulcusd.bus import claims, guard
from sulcusd.bus.guard import Stake
from sulcusd.bus.presence import are_rivals
from sulcusd.bus.records import File, Session
from sulcusd.checkout import placement, survey
from sulcusd.checkout.repository import Checkout, find_checkout, identity
from sulcusd.checkout.survey import Known, Survey
from sulcusd.engine import unsaved
from sulcusd.engine.call import Call
from sulcusd.errors import SulcusError
from sulcusd.harness import warnings
from sulcusd.harness.action import Action

if TYPE_CHECKING:
    from sulcusd.checkout.danger import Danger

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


def before_command(call: Call, action: Action, session: Session, deadline: float) -> str | None:
    """Also takes the snapshot against which the command's effect is measured."""
    bus, command = call.bus, action.command or ""
    start = posixpath.join(action.cwd or session.workspace_root or "", action.command_directory)
    places = [place for place in (_entered(command, start), start, session.workspace_root) if place and place[0] == "/"]
    sites = call.look("shell's sites", lambda: [placement.site(place).checkout for place in places], places)
    checkout = next(filter(None, sites), None)
    is_surveyed = checkout is not None and unsaved.may_survey(bus, checkout)
    changes = unsaved.known(bus.work.in_checkout(identity(checkout.root, checkout.folds))) if checkout else []
    home, name, now = call.engine.home, session.name, call.now

    def find() -> tuple[list[tuple["Danger", str | None]], Survey | None, list[str]]:
        from sulcusd.checkout import danger

        dangers: list[tuple[Danger, str | None]] = []
        try:
            for each in danger.dangers(command, start, deadline) if danger.may_be_dangerous(command) else ():
                dangers.append((each, None))
                if each.paths and each.effect != "takes":
                    from sulcusd import rescue

                    dangers[-1] = (
                        each,
                        rescue.save(home, each.checkout.root, each.paths, each.action, name, now, deadline),
                    )
        except (SulcusError, OSError) as error:
            home.note("hook", f"gave up: the git guard: {error}")
        found = unsaved.look(checkout, changes, deadline, is_whole=True) if checkout and is_surveyed else None
        return dangers, found, danger.stash_ids(checkout) if checkout else []

    if not start.startswith("/"):
        return None
    dangers, found, stashes = call.fact("before the command", find, slow=True)
    if checkout and found:
        unsaved.reconcile(bus, checkout, found)
    if time.monotonic() <= deadline + limits.GIT_MARGIN_SECONDS and (reason := _judge(call, session, dangers)):
        return reason
    if checkout:
        if is_surveyed and call.is_first("survey counted"):
            unsaved.count_survey(bus, checkout, found)
        unsaved.open_call(call, action, session, checkout, found, stashes)
    return None


def _entered(command: str, start: str) -> str | None:
    """A command that begins by entering another checkout has its effect there."""
    found = re.match(r"""\s*\(?\s*cd\s+(?:"([^"$`\0]+)"|'([^'\0]+)'|([^\s"'$`;&|\0]+))\s*(?:&&|;|\n)""", command[:5000])
    return posixpath.join(start, posixpath.expanduser(found[1] or found[2] or found[3])) if found else None


def _judge(call: Call, session: Session, dangers: list[tuple["Danger", str | None]]) -> str | None:
    bus, denied, retried, is_final = call.bus, [], [], False
    for danger, rescued in dangers:
        stakes, paths, is_surely_theirs = _endangered(call, session, danger)
        if not stakes:
            continue
        key = f"{danger.checkout.root} {danger.action}"
        firm = [stake.peer for stake in stakes if stake.standing != "uncertain" or is_surely_theirs]
        line = warnings.endangered(session, danger, stakes, paths, rescued, call.now, is_firm=bool(firm))
        # A session that has gone can never lift a block.
        is_lasting = any(stake.standing == "active" for stake in stakes)
        noted = f"{key} {sum(stake.peer.edits for stake in stakes)}"
        if firm and guard.denies(bus, session, key, firm, call.now, is_lasting=is_lasting):
            denied.append(line)
            is_final |= is_lasting and bus.config.guard.mode == "block"
            bus.note(session, noted, None)
        elif not firm or bus.config.guard.mode == "warn":
            bus.note(session, noted, line)
        else:
            retried.append((key, firm))
    for key, firm in () if denied else retried:
        guard.let_pass(bus, session, key, firm)
    return warnings.denial(denied[: limits.DENIAL_LINES], "command", is_final=is_final) if denied else None


def _endangered(call: Call, session: Session, danger: "Danger") -> tuple[list[Stake], list[str], bool]:
    """Each peer with its firmest stake, their files, and whether one of those cannot be the session's own."""
    bus, now, checkout = call.bus, call.now, danger.checkout
    stakes, paths, is_surely_theirs = [], [], False
    for path in danger.paths:
        if found := guard.stakes(bus, session, file := unsaved.file_in(checkout, path), None, now):
            authors = change.authors if (change := bus.work.get(file)) else ()
            is_surely_theirs |= all(guard.rival_for(bus, session, author) for author in authors)
            stakes += found
            paths.append(path)
    for stash in filter(None, map(bus.work.stashes.get, danger.stashes)):
        if peer := guard.rival_for(bus, session, stash.session_id):
            stakes.append(Stake(peer, stash.at, guard.standing(bus, peer, now)))
    if danger.effect in ("switches", "removes"):
        here = identity(checkout.root, checkout.folds)
        for peer in bus.active.values():
            is_here = identity(peer.workspace_root or "", checkout.folds) == here or any(
                held.file.checkout == here and not held.is_settled for held in peer.territory
            )
            has_begun = bool(peer.prompts or peer.edits or peer.intent or peer.status != "idle")
            standing = guard.standing(bus, peer, now)
            if (
                is_here
                and has_begun
                and are_rivals(session, peer)
                and (standing == "active" or danger.effect == "removes")
            ):
                stakes.append(Stake(peer, peer.last_seen, standing))
    firmest = {
        stake.peer.session_id: stake for stake in sorted(stakes, key=lambda s: (s.standing != "uncertain", s.at))
    }
    return sorted(firmest.values(), key=lambda stake: stake.standing == "uncertain"), paths, is_surely_theirs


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
