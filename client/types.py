"""The shapes of results. All are plain dicts; times are Unix seconds."""

from typing import Any, Literal, TypedDict

SessionStatus = Literal["working", "idle", "compacting", "offline"]
SubscriptionAction = Literal["subscribe", "unsubscribe", "set", "list"]
Mode = Literal["daemon", "direct"]


class Peer(TypedDict):
    session_id: str
    name: str
    agent_label: str
    harness: str | None
    parent_session_id: str | None
    namespace: str
    subscribed_namespaces: list[str]
    git_branch: str | None
    status: SessionStatus
    current_intent: str | None
    files_touched: list[str]
    workspace_root: str | None
    repository: str | None
    liveness: Literal["live", "idle", "offline"]
    age_seconds: float


class Verdict(TypedDict):
    verdict: Literal["clean", "conflict"]
    lines: list[list[int]]


class Forecast(Verdict):
    path: str
    checkouts: list[str]
    reason: str
    theirs: str


class Claim(TypedDict):
    resource: str
    session_id: str
    name: str
    namespace: str
    reason: str
    expires_at: float


class Claimed(TypedDict):
    granted: bool
    held_by: list[Claim]


class Sent(TypedDict):
    id: int
    to: str
    name: str


class Message(TypedDict):
    id: int
    sender: str
    session_id: str | None
    text: str
    created_at: float


class Awaited(TypedDict):
    messages: list[Message]
    free: list[str]


class Conflict(TypedDict):
    path: str
    sessions: list[str]
    namespaces: list[str]
    kind: Literal["same_checkout", "other_checkout", "unplaced"]
    forecast: Verdict | None


class Overlap(TypedDict):
    sessions: list[str]
    namespaces: list[str]
    terms: list[str]


class Event(TypedDict):
    id: int
    event_type: str
    agent_label: str
    session_id: str | None
    namespace: str
    summary: str
    files_touched: list[str]
    created_at: float
    origin: str
    source_namespace: str
    sessions: list[str]
    namespaces: list[str]


class Heartbeat(TypedDict):
    session: Peer
    territory_conflicts: list[Conflict]
    intent_overlaps: list[Overlap]


class Released(TypedDict):
    released: list[str]
    files_touched: list[str]


class Broadcast(TypedDict):
    events: list[Event]


class EventPage(TypedDict):
    events: list[Event]
    next: int
    more: bool
    gap: bool


class Status(TypedDict):
    peers: list[Peer]
    territory_conflicts: list[Conflict]
    intent_overlaps: list[Overlap]
    claims: list[Claim]
    truncated: bool
    recent_events: list[Event]
    next: int
    more: bool
    gap: bool


class Subscriptions(TypedDict):
    subscribed: list[str]
    available: list[str]


class QueryResult(TypedDict):
    columns: list[str]
    rows: list[list[Any]]
    stats: dict[str, int]


class AuditEntry(TypedDict):
    id: int
    at: float
    agent: str
    session_id: str | None
    key: str | None
    operation: str
    query: str | None
    outcome: str
    stats: dict[str, int]


class Audit(TypedDict):
    entries: list[AuditEntry]


class Memory(TypedDict):
    id: int
    text: str
    repository: str | None
    file: str | None
    agent: str
    session_id: str | None
    at: float


class Memories(TypedDict):
    memories: list[Memory]
    truncated: bool


class Forgotten(TypedDict):
    forgotten: list[Memory]
