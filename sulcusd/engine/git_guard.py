"""Before a shell command: the reason to deny it, or a note, or nothing."""

import posixpath
import re
import time
from typing import TYPE_CHECKING

from sulcusd import limits
from sulcusd.bus import guard
from sulcusd.bus.guard import Stake
from sulcusd.bus.presence import are_rivals
from sulcusd.bus.records import Session
from sulcusd.checkout import placement
from sulcusd.checkout.repository import identity
from sulcusd.checkout.survey import Survey
from sulcusd.engine import shell_calls, unsaved
from sulcusd.engine.call import Call
from sulcusd.errors import SulcusError
from sulcusd.harness import warnings
from sulcusd.harness.action import Action

if TYPE_CHECKING:
    from sulcusd.checkout.danger import Danger


def before_command(call: Call, action: Action, session: Session, deadline: float) -> str | None:
    """Also takes the snapshot against which the command's effect is measured."""
    bus, command = call.bus, action.command or ""
    start = posixpath.join(action.cwd or session.workspace_root or "", action.command_directory)
    places = [place for place in (_entered(command, start), start, session.workspace_root) if place and place[0] == "/"]
    sites = call.look("shell's sites", lambda: [placement.site(place).checkout for place in places], places)
    checkout = next(filter(None, sites), None)
    is_surveyed = checkout is not None and shell_calls.may_survey(bus, checkout)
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
            shell_calls.count_survey(bus, checkout, found)
        shell_calls.open_call(call, action, session, checkout, found, stashes)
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
