"""Claims on paths, globs and names. One counts until its time is up or its holder is offline."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from sulcusd import errors, limits
from sulcusd.bus.presence import are_rivals
from sulcusd.bus.records import Changes, Claim, Claimed, File, Resource, Session, Table
from sulcusd.bus.territory import fold
from sulcusd.errors import SulcusError

Held = tuple[Session, Claim]

_NAME = re.compile(r"[A-Za-z][\w-]+:")


def is_name(resource: str) -> bool:
    return bool(_NAME.match(resource))


class Claims:
    def __init__(self, changes: Changes, active: Mapping[str, Session]) -> None:
        self.table = Table("claims", Claimed, changes)
        self._active = active

    def held(self, now: float) -> Iterator[Held]:
        for session_id, claimed in self.table.rows.items():
            if session := self._active.get(session_id):
                yield from ((session, claim) for claim in claimed.claims if now < claim.expires_at)

    def against(self, session: Session, wanted: Sequence[Resource], now: float) -> list[Held]:
        return [
            (holder, claim)
            for holder, claim in self.held(now)
            if are_rivals(session, holder)
            and any(_meet(claim.resource, each, is_near=_is_near(holder, session)) for each in wanted)
        ]

    def take(self, session: Session, wanted: Sequence[Resource], reason: str, ttl: float, now: float) -> list[Held]:
        """Grant them all and return nothing, or grant none and return what stands in the way."""
        if rivals := self.against(session, wanted, now):
            return rivals
        kept = [claim for claim in self._own(session) if now < claim.expires_at and claim.resource not in wanted]
        claims = kept + [Claim(resource, reason, now + ttl) for resource in dict.fromkeys(wanted)]
        if len(claims) > limits.CLAIMS_PER_SESSION:
            raise SulcusError(
                errors.LIMIT_EXCEEDED,
                f"A session holds {limits.CLAIMS_PER_SESSION} claims. Release some, or use a glob.",
            )
        self._drop_lapsed(now)
        self.table.put(session.session_id, Claimed(claims))
        return []

    def free(self, session: Session, resources: Sequence[Resource]) -> list[Resource]:
        own = self._own(session)
        freed = [claim.resource for claim in own if claim.resource in resources]
        if len(freed) == len(own):
            self.table.drop(session.session_id)
        elif freed:
            self.table.put(session.session_id, Claimed([claim for claim in own if claim.resource not in freed]))
        return freed

    def _drop_lapsed(self, now: float) -> None:
        """A clock that went back would revive them, beside the claims that were granted in their place."""
        for session_id, claimed in list(self.table.rows.items()):
            lasting = [claim for claim in claimed.claims if now < claim.expires_at]
            if not lasting or session_id not in self._active:
                self.table.drop(session_id)
            elif len(lasting) < len(claimed.claims):
                self.table.put(session_id, Claimed(lasting))

    def _own(self, session: Session) -> list[Claim]:
        return claimed.claims if (claimed := self.table.get(session.session_id)) else []


def covers(holder: Session, claim: Claim, session: Session | None, file: File) -> bool:
    wanted = Resource(file.path, file.repository, file.folds)
    return _meet(claim.resource, wanted, is_near=_is_near(holder, session), is_literal=True)


def _is_near(holder: Session, session: Session | None) -> bool:
    """A path in no known repository counts only in its own namespace, or one `**` would stop every agent."""
    return session is not None and holder.namespace == session.namespace


def _meet(one: Resource, other: Resource, *, is_near: bool = False, is_literal: bool = False) -> bool:
    if one.is_name or other.is_name:
        return one.is_name == other.is_name and one.text.casefold() == other.text.casefold()
    if not (is_near if None in (one.repository, other.repository) else one.repository == other.repository):
        return False
    ours, theirs = (fold(one.text), fold(other.text)) if one.folds or other.folds else (one.text, other.text)
    if is_literal:
        theirs = theirs.replace("*", "\0").replace("?", "\0")
    return _intersect(ours.split("/"), theirs.split("/"), "**", _names_meet)


def _names_meet(one: str, other: str) -> bool:
    """Brackets stand for themselves: `app/[id]/page.tsx` is a file."""
    if "*" not in one + other:
        return one == other or ("?" in one + other and _intersect(one, other, "*", _letters_meet))
    return _intersect(one, other, "*", _letters_meet)


def _letters_meet(one: str, other: str) -> bool:
    return one == other or "?" in (one, other)


def _intersect(one: Sequence[str], other: Sequence[str], star: str, meet: Callable[[str, str], bool]) -> bool:
    """Whether anything matches both patterns. `star` matches any run of items."""
    waiting, seen = [(0, 0)], set()
    while waiting:
        if (at := waiting.pop()) in seen:
            continue
        seen.add(at)
        i, j = at
        ours, theirs = one[i] if i < len(one) else None, other[j] if j < len(other) else None
        if ours is None and theirs is None:
            return True
        if star in (ours, theirs):
            waiting += [(i + 1, j)] * (ours is not None) + [(i, j + 1)] * (theirs is not None)
        elif ours is not None and theirs is not None and meet(ours, theirs):
            waiting.append((i + 1, j + 1))
    return False
