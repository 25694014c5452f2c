"""The peers block: what a session has not yet been told, and the record of having told it.

Hazards come from the present state, not from events, so one that has ended is never told, and one that lasts is told
however far the ring has moved on.
"""

import zlib
from collections.abc import Iterable, Sequence

from sulcusd import limits
from sulcusd.bus.presence import are_rivals, listens_to, may_read_intent, share_project
from sulcusd.bus.records import Event, Memory, Session, Told
from sulcusd.bus.state import Bus
from sulcusd.bus.territory import kind
from sulcusd.harness import lines

_HAZARD, _PEER, _BROADCAST = range(3)


def take_news(bus: Bus, session: Session, now: float, recalled: Sequence[Memory], *, with_peers: bool) -> str:
    """The blocks, or "" if nothing is new. What they hold counts as told."""
    block = _Block(bus, session, now)
    involved = block.add_conflicts() + block.add_overlaps()
    block.add_peers(involved)
    block.add_broadcasts()
    if with_peers:
        block.add_peers(filter(block.is_neighbour, reversed(bus.active.values())))
    return "\n".join(filter(None, (block.text(), block.memories(recalled))))


class _Block:
    def __init__(self, bus: Bus, session: Session, now: float) -> None:
        self._bus = bus
        self._session = session
        self._now = now
        self._told = bus.told.get(session.session_id) or Told(session.first_event_id)
        self._lines: dict[str, int] = {}
        self._room = bus.config.hook.max_chars - len(lines.OPENING) - len(lines.CLOSING) - 1
        self._is_full = False

    def text(self) -> str:
        ordered = sorted(self._lines, key=self._lines.__getitem__)
        return "\n".join([lines.OPENING, *ordered, lines.CLOSING]) if ordered else ""

    def memories(self, recalled: Sequence[Memory]) -> str:
        """The second block, which has room of its own. What does not fit comes when it is next called to mind."""
        rules, shown = self._bus.config.hook, [lines.MEMORIES_OPENING, lines.MEMORIES_CLOSING]
        for memory in recalled:
            line = lines.memory(memory, self._now)
            if len(shown) > 2 and (
                len(shown) - 2 >= rules.max_events or len("\n".join([*shown, line])) > rules.max_chars
            ):
                break
            shown.insert(-1, line)
            self._told.memories = (memory.id, *self._told.memories)[: limits.MEMORIES_TOLD]
            self._save()
        return "\n".join(shown) if recalled else ""

    def is_neighbour(self, peer: Session) -> bool:
        has_news = peer.parent_id is None or bool(peer.intent or peer.territory)
        near = listens_to(self._session, peer.namespace) or share_project(self._session, peer)
        return has_news and near and are_rivals(self._session, peer)

    def add_conflicts(self) -> list[Session]:
        involved: list[Session] = []
        for holding, rivals in self._bus.territory.conflicts_of(self._session):
            keys = {f"{kind(holding.file, held.file)} {held.author}": (peer, held) for peer, held in rivals}
            fresh = {key: rival for key, rival in keys.items() if key not in holding.told}
            if fresh and self._add(lines.conflict(self._session, holding, list(fresh.values()), self._now), _HAZARD):
                holding.told = (*fresh, *holding.told)[: 5 * limits.RIVALS_PER_FILE]
                self._bus.sessions.put(self._session.session_id, self._session)
                involved += [peer for peer, _ in list(fresh.values())[:3]]
        return involved

    def add_overlaps(self) -> list[Session]:
        involved = []
        for peer, terms in self._bus.intents.overlaps_of(self._session):
            checksum = _checksum(" ".join(sorted(terms)))
            told = self._told.overlaps.get(peer.session_id)
            if told and (told[0] == checksum or 0 <= self._now - told[1] < self._bus.config.intent.cooldown_seconds):
                continue
            if self._add(lines.overlap(self._session, peer, terms), _HAZARD):
                self._told.overlaps[peer.session_id] = (checksum, self._now)
                self._save()
                involved.append(peer)
        return involved

    def add_peers(self, peers: Iterable[Session]) -> None:
        for peer in peers:
            checksum = _checksum(peer.intent if may_read_intent(self._session, peer) else "")
            if self._told.peers.get(peer.session_id) != checksum:
                if not self._add(lines.peer(self._session, peer, self._now), _PEER):
                    return
                self._told.peers[peer.session_id] = checksum
                self._save()

    def add_broadcasts(self) -> None:
        ring, session, cursor = self._bus.ring, self._session, self._told.cursor
        missed = any(ring.lost_broadcasts.get(name, 0) > cursor for name in (session.namespace, *session.subscribed))
        if missed and not self._add(lines.GAP, _BROADCAST):
            return
        cursor, previous = ring.last_id, None
        for event in ring.after(self._told.cursor):
            if self._is_for_us(event):
                # One broadcast to two of our namespaces is two events and one piece of news.
                same = (event.created_at, event.session_id, event.event_type, event.summary, event.files_touched)
                if same != previous and not self._add(lines.broadcast(event), _BROADCAST):
                    cursor = event.id - 1
                    break
                previous = same
        if cursor != self._told.cursor:
            self._told.cursor = cursor
            self._save()

    def _is_for_us(self, event: Event) -> bool:
        session = self._session
        return event.origin != "bus" and event.session_id != session.session_id and listens_to(session, event.namespace)

    def _add(self, line: str, rank: int) -> bool:
        """False if the line must wait for the next block. The first always fits, or nothing would ever follow it."""
        if line in self._lines:
            return True
        self._is_full |= bool(self._lines) and (
            len(line) >= self._room or len(self._lines) >= self._bus.config.hook.max_events
        )
        if not self._is_full:
            self._lines[line] = rank
            self._room -= len(line) + 1
        return not self._is_full

    def _save(self) -> None:
        told, known = self._told, self._bus.sessions.rows
        if len(told.peers) + len(told.overlaps) > 2 * len(known):
            told.peers = {peer_id: value for peer_id, value in told.peers.items() if peer_id in known}
            told.overlaps = {peer_id: value for peer_id, value in told.overlaps.items() if peer_id in known}
        self._bus.told.put(self._session.session_id, told)


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())
