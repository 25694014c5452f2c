"""The typed parameters of every operation. These are the protocol's fields."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sulcusd import limits
from sulcusd.bus.records import Status

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS)]
Path = Annotated[str, Meta(min_length=1, max_length=limits.PATH_CHARS, pattern=r"^[^\x00]*$")]
Paths = Annotated[list[Path], Meta(max_length=limits.PATHS_PER_CALL)]
Namespaces = Annotated[list[Name], Meta(max_length=limits.BROADCAST_TARGETS)]
Cursor = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Limit = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Pid = Annotated[int, Meta(ge=0, le=2**31 - 1)]
EventType = Annotated[str, Meta(min_length=1, max_length=limits.EVENT_TYPE_CHARS)]


class Params(Struct, kw_only=True, forbid_unknown_fields=True):
    agent_label: Name | None = None
    cwd: Path | None = None
    idempotency_key: Name | None = None
    expires_at: float | None = None


class Heartbeat(Params, kw_only=True):
    session_id: Name
    harness: Name | None = None
    namespace: Name | None = None
    subscribed_namespaces: Namespaces | None = None
    git_branch: Annotated[str, Meta(max_length=limits.NAME_CHARS)] | None = None
    status: Status | None = None
    current_intent: Annotated[str, Meta(max_length=limits.INTENT_CHARS)] | None = None
    files_touched: Paths | None = None
    workspace_root: Path | None = None
    repository: Path | None = None


class Release(Params, kw_only=True):
    session_id: Name
    resources: Paths


class Broadcast(Params, kw_only=True):
    event_type: EventType
    summary: Annotated[str, Meta(min_length=1, max_length=limits.SUMMARY_CHARS)]
    session_id: Name | None = None
    namespace: Name | None = None
    target_namespace: Annotated[str, Meta(max_length=limits.EVENT_BYTES)] | None = None
    files_touched: Paths | None = None


class Read(Params, kw_only=True):
    session_id: Name | None = None
    namespace: Name | None = None
    since_id: Cursor | None = None


class Events(Read, kw_only=True):
    limit: Limit | None = None


class BusStatus(Events, kw_only=True):
    include_offline: bool = False


class Subscriptions(Params, kw_only=True):
    action: Literal["subscribe", "unsubscribe", "set", "list"] = "list"
    session_id: Name | None = None
    namespaces: Namespaces | None = None


class FromProcess(Params, kw_only=True):
    parent_pid: Pid | None = None
    pid_space: int = 0


class Hook(FromProcess, kw_only=True):
    harness: Name
    payload: bytes
    event: Name | None = None
    # With the last, the MCP client did not give the name of a harness, so `harness` is only its word.
    route: Literal["command", "mcp_hook", "claimed_mcp_hook"] = "command"
    reply_by: float | None = None
    client_version: Name | None = None


class Attend(FromProcess, kw_only=True):
    """What an MCP server knows of its caller."""

    harness: Name
    server_id: Name
    server_pid: Pid | None = None
    session_id: Name | None = None
    subagent_id: Name | None = None
    first_session_id: Name | None = None
    call_id: Name | None = None
    paths: Paths = []  # Those that the call names.


class News(Params, kw_only=True):
    session_id: Name


class Authored(Params, kw_only=True):
    session_id: Name | None = None


class Query(Authored, kw_only=True):
    query: str
    allow_mass_delete: bool = False


class Cypher(Query, kw_only=True):
    params: dict[str, Any] | None = None


class CypherBatch(Query, kw_only=True):
    batch: Annotated[list[dict[str, Any]], Meta(max_length=limits.GRAPH_BATCH_SETS)]


class Audit(Params, kw_only=True):
    agent: Name | None = None
    session: Name | None = None
    limit: Limit = 50


class Remember(Authored, kw_only=True):
    text: Annotated[str, Meta(max_length=limits.MEMORY_CHARS)]
    file: Path | None = None


class Memories(Params, kw_only=True):
    everywhere: bool = False


class Forget(Authored, kw_only=True):
    ids: Annotated[list[Cursor], Meta(min_length=1, max_length=limits.MEMORIES_LISTED)]


class Transfer(Authored, kw_only=True):
    path: Path


class GraphSync(Params, kw_only=True):
    directory: Path | None = None
    paths: Paths | None = None
    after: Path | None = None


Resources = Annotated[list[Path], Meta(max_length=limits.CLAIMS_PER_SESSION)]


class Claim(Params, kw_only=True):
    session_id: Name
    resources: Annotated[list[Path], Meta(min_length=1, max_length=limits.CLAIMS_PER_SESSION)]
    ttl: Annotated[float, Meta(gt=0, le=limits.CLAIM_SECONDS)] = 1800
    reason: Annotated[str, Meta(max_length=limits.INTENT_CHARS)] = ""


class Claims(Authored, kw_only=True):
    paths: Paths
    ancestor_pids: list[Pid] = []


class Send(Authored, kw_only=True):
    to: Name
    text: Annotated[str, Meta(max_length=limits.MESSAGE_CHARS)]


class Inbox(Params, kw_only=True):
    session_id: Name
    claims: Resources = []
    peek: bool = False


class Forecast(Params, kw_only=True):
    checkouts: Resources | None = None


class KeyCreate(Params, kw_only=True):
    name: Name
    digest: Name
    tenant: Name = "default"
    admin: bool = False
    read: Namespaces | None = None
    write: Namespaces | None = None
    lasts: float | None = None


class KeyRevoke(Params, kw_only=True):
    name: Name
    tenant: Name | None = None
