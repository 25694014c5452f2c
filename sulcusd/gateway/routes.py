"""The routes that are one operation each, as data. `/openapi.json` is made from this and the table of operations."""

from collections.abc import Callable
from typing import Any, NamedTuple

BUS, BUS_ALIAS = "/api/v1/agent/bus", "/api/agent/bus"


class Route(NamedTuple):
    """The operation's parameters are the query string, the JSON body and the path's `{fields}`, taken together."""

    method: str
    path: str
    operation: str
    summary: str
    shape: Callable[[Any], object] = lambda result: result
    status: int = 200


def _with_results(result: dict[str, Any]) -> object:
    results = [dict(zip(result["columns"], row, strict=True)) for row in result["rows"]]
    return {"status": "success", "results": results, "columns": result["columns"], "stats": result["stats"]}


STREAM = Route("GET", f"{BUS}/stream", "stream", "Missed and then live events, as server-sent events")
WAIT = Route("POST", f"{BUS}/wait", "inbox", "Wait up to `timeout` seconds for a message, or a free claim")
CYPHER = Route("POST", "/cypher", "cypher", "Run a query with `params`, or once for each of `batch`", _with_results)
ITERATIONS = Route("GET", "/goals/{goal_id}/iterations", "goal_steps", "A goal's steps, as JSON or server-sent events")

ROUTES = (
    Route("GET", f"{BUS}/status", "status", "Peers, hazards, claims and recent events"),
    Route("GET", f"{BUS}/events", "events", "One page of events"),
    STREAM,
    Route("POST", f"{BUS}/heartbeat", "heartbeat", "Say that a session is alive, and learn its hazards"),
    Route("POST", f"{BUS}/broadcast", "broadcast", "Publish an event"),
    Route("GET", f"{BUS}/subscriptions", "subscriptions", "A session's namespaces, and those that exist"),
    Route("POST", f"{BUS}/subscriptions", "subscriptions", "Change what a session receives"),
    Route("GET", f"{BUS}/claims", "status", "The claims that stand", lambda result: {"claims": result["claims"]}),
    Route("POST", f"{BUS}/claims", "claim", "Claim all of the resources, or none"),
    Route("POST", f"{BUS}/release", "release", "Free claims and files"),
    Route("POST", f"{BUS}/messages", "send", "Send one session a message"),
    WAIT,
    CYPHER,
    Route("POST", "/api/v1/agent/ingest", "ingest", "Record a turn, which is also a heartbeat"),
    Route("GET", "/api/v1/triggers", "trigger_list", "The triggers"),
    Route("POST", "/api/v1/triggers", "trigger_create", "Add a trigger", status=201),
    Route("GET", "/api/v1/triggers/history", "trigger_history", "What has fired, newest first"),
    Route("POST", "/api/v1/triggers/evaluate", "trigger_evaluate", "Fire the triggers that match this event"),
    Route("PATCH", "/api/v1/triggers/{id}", "trigger_update", "Change a trigger"),
    Route("DELETE", "/api/v1/triggers/{id}", "trigger_delete", "Remove a trigger"),
    Route("GET", "/sessions", "session_list", "The durable sessions, latest first"),
    Route("GET", "/sessions/{session_id}", "session_show", "A durable session and its turns"),
    Route("DELETE", "/sessions/{session_id}", "session_delete", "Delete a durable session and its turns"),
    Route("POST", "/sessions/{session_id}/reply", "session_reply", "Answer a session that is waiting"),
    Route("POST", "/sessions/{session_id}/cancel", "session_cancel", "Cancel a session, and its goal"),
    Route("POST", "/goals", "goal_create", "Start a goal"),
    Route("GET", "/goals", "goal_list", "Active and finished goals, latest first"),
    Route("GET", "/goals/{goal_id}", "goal_show", "One goal"),
    ITERATIONS,
    Route("POST", "/goals/{goal_id}/reply", "goal_reply", "Answer a paused goal, which resumes it"),
    Route("POST", "/goals/{goal_id}/cancel", "goal_cancel", "Cancel a goal, and end its processes"),
)
