"""The ring of a tenant's newest events. Ids in it have no holes, so a cursor is an index."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sulcusd.bus.presence import listens_to
from sulcusd.bus.records import Event, Pruned, Session
from sulcusd.config import Events

CONFLICT = "territory.conflict"
OVERLAP = "intent.overlap"
MESSAGE = "message.sent"
GAP = "bus.gap"
ALIASES = {
    "milestone": "milestone.reached",
    "on_milestone": "milestone.reached",
    "solution": "solution.discovered",
    "conflict": CONFLICT,
}

Filter = Callable[[Event], bool]


class Page(NamedTuple):
    events: list[Event]
    next: int
    more: bool
    gap: bool


def audience(session: Session | None, namespace: str | None) -> Filter:
    if namespace is not None:
        return lambda event: (
            event.origin != "message" and (event.namespace == namespace or namespace in event.namespaces)
        )
    if session is not None:
        return lambda event: (
            session.session_id in event.sessions
            or (event.origin != "message" and listens_to(session, event.namespace))
            or any(listens_to(session, involved) for involved in event.namespaces)
        )
    return lambda event: True


class Ring:
    def __init__(self, rules: Events, last_id: int, pruned: Pruned, stored: Iterable[Event]) -> None:
        self._rules = rules
        self._events = {event.id: event for event in stored}
        self.last_id = last_id
        self.floor = pruned.floor  # Every event up to this id has left the ring.
        self.lost_broadcasts = dict(pruned.lost_broadcasts)
        self.unsaved: list[Event] = []

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events.values())

    @property
    def is_whole(self) -> bool:
        return list(self._events) == list(range(self.floor + 1, self.last_id + 1))

    def append(self, event: Event) -> None:
        self.last_id = event.id
        self._events[event.id] = event
        self.unsaved.append(event)
        self.trim(event.created_at)

    def trim(self, now: float) -> None:
        oldest_kept = now - self._rules.max_age_seconds
        while self._events and (
            len(self._events) > self._rules.ring_size or self._events[self.floor + 1].created_at < oldest_kept
        ):
            self.floor += 1
            event = self._events.pop(self.floor)
            if event.origin == "broadcast":
                self.lost_broadcasts.pop(event.namespace, None)
                self.lost_broadcasts[event.namespace] = event.id
                if len(self.lost_broadcasts) > 1000:
                    del self.lost_broadcasts[next(iter(self.lost_broadcasts))]

    def after(self, cursor: int) -> Iterator[Event]:
        return map(self._events.__getitem__, range(max(cursor, self.floor) + 1, self.last_id + 1))

    def page(self, cursor: int, limit: int, wanted: Filter) -> Page:
        gap = not self.floor <= cursor <= self.last_id
        events: list[Event] = []
        for event in filter(wanted, self.after(cursor)):
            if len(events) == limit:
                return Page(events, event.id - 1, True, gap)
            events.append(event)
        return Page(events, self.last_id, False, gap)

    def newest(self, limit: int, wanted: Filter) -> list[Event]:
        events: list[Event] = []
        for event in filter(wanted, reversed(self._events.values())):
            if len(events) == limit:
                break
            events.append(event)
        return events[::-1]

    def gap_event(self, cursor: int, now: float) -> Event:
        """Stands in a stream where events are missing. Its id is the cursor to go on from."""
        if cursor > self.last_id:
            resume, summary = self.last_id, f"Cursor {cursor} is past the newest event: the store was replaced."
        else:
            resume, summary = self.floor, f"Events {cursor + 1} to {self.floor} left the ring before they were read."
        return Event(resume, GAP, "sulcusd", None, "", summary, (), now, "bus", "")
