"""Holds a storm's history against what is left in the store. A finding is a pair of its kind and its details."""

import signal
from collections import Counter, defaultdict
from dataclasses import dataclass

from sulcusd import limits

HOOK_SLACK_SECONDS = 1.0  # For a machine that is busy. A frozen daemon stays so for longer than the two together.
_SETTLE_SECONDS = 3.5  # A frozen process learns only when it thaws that the disk has room again.
_UNKNOWN_OUTCOME = ("timeout", "expired")


@dataclass
class Call:
    sent: dict
    start: int  # Both are places in the history.
    end: int | None = None
    answer: dict | None = None

    @property
    def is_acknowledged(self):
        return bool(self.answer) and not self.answer["error"]

    @property
    def is_refused(self):
        return bool(self.answer) and self.answer["error"] not in (None, *_UNKNOWN_OUTCOME)


def calls_of(history):
    calls = {}
    for place, entry in enumerate(history):
        if entry["kind"] == "sent":
            calls[entry["call"]] = Call(entry, place)
        elif entry["kind"] == "answered":
            calls[entry["call"]].end, calls[entry["call"]].answer = place, entry
    return calls


def check(history, remains):
    calls = calls_of(history)
    deletions = {call.sent["node"]: call for call in calls.values() if call.sent["operation"] == "delete"}
    return [
        *_writes(calls, "broadcast", remains.events, {}),
        *_writes(calls, "create", [node[:2] for node in remains.nodes], deletions),
        *_graph(remains.nodes, deletions),
        *_event_ids(remains.events),
        *_claims(history, calls),
        *_streams(history, dict(remains.events)),
        *_errors(history, calls),
        *_processes(history),
        *(("damaged", finding) for finding in remains.damage),
        *(("crashed", trace[:1500]) for trace in remains.log.split("Traceback")[1:]),
    ]


def _writes(calls, operation, stored, deletions):
    ids, given = defaultdict(list), {}
    for id, name in stored:
        ids[name].append(id)
    for name, call in calls.items():
        if call.sent["operation"] != operation:
            continue
        if len(ids[name]) > 1:
            yield "doubled", f"{name} is stored as {ids[name]}"
        if call.is_refused and ids[name]:
            yield "applied though refused", f"{name}: {call.answer['message']}"
        if call.is_acknowledged:
            id = call.answer["result"]
            if given.setdefault(id, name) != name:
                yield "id reused", f"{id} was given to {given[id]} and to {name}"
            if id not in ids[name] and (id not in deletions or deletions[id].is_refused):
                yield "lost", f"{name} was acknowledged as {id}, and is stored as {ids[name]}"


def _graph(nodes, deletions):
    for id, name, relationships in nodes:
        if relationships != 1:
            yield "torn", f"{name} has {relationships} relationships"
        if id in deletions and deletions[id].is_acknowledged:
            yield "lost", f"the deletion of node {id}"
    for id, call in deletions.items():
        if call.is_acknowledged and call.answer["result"] != 1:
            yield "doubled", f"the deletion of node {id} found {call.answer['result']} nodes"


def _event_ids(events):
    for expected, (id, summary) in enumerate(events, 1):
        if id != expected:
            yield "id reused" if id < expected else "lost", f"event {expected} has the id {id}: {summary}"
            return


def _claims(history, calls):
    """A claim is surely held from its grant until its release is sent, unless the clock has jumped meanwhile."""
    held = defaultdict(dict)
    jumped = -1
    for place, entry in enumerate(history):
        if entry["kind"] == "clock":
            jumped = len(history) if entry["is_jumping"] else place
        if not (call := calls.get(entry.get("call"))):
            continue
        session, operation = entry["by"].partition(".")[0], call.sent["operation"]
        if operation == "release":
            for holders in held.values():
                holders.pop(session, None)
        elif operation == "claim" and entry.get("result"):
            holders = held[call.sent["resource"]]
            for rival, earlier in holders.items():
                # Each may have been granted first, since answers are noted in any order.
                if rival != session and min(earlier.start, call.start) > jumped:
                    yield "held twice", f"{entry['call']} was granted while {earlier.sent['call']} stood"
            holders[session] = call
        elif operation == "holders" and len(listed := entry.get("result") or ()) > len(dict(listed)):
            yield "held twice", f"{entry['call']} was shown {listed}"


def _streams(history, events):
    cursors = Counter()
    for entry in history:
        if entry["kind"] in ("event", "gap"):
            reader, id = entry["by"], entry["id"]
            if not (id > cursors[reader] if entry["kind"] == "gap" else id == cursors[reader] + 1):
                yield "broken stream", f"{reader} got {entry['kind']} {id} after {cursors[reader]}"
            if entry["kind"] == "event" and events.get(id) != entry["summary"]:
                yield "broken stream", f"{reader} got {entry['summary']} as {id}, which is {events.get(id)}"
            cursors[reader] = id


def _errors(history, calls):
    """An error needs its cause: only a timeout can come from any blow."""
    full_until, jumped = float("-inf"), -1
    for place, entry in enumerate(history):
        if entry["kind"] == "disk":
            full_until = float("inf") if entry["is_full"] else entry["at"] + _SETTLE_SECONDS
        elif entry["kind"] == "clock":
            jumped = len(history) if entry["is_jumping"] else place
        elif code := entry.get("error"):
            call = calls.get(entry.get("call"))
            is_excused = {
                "timeout": True,
                "expired": call and (call.start < jumped or entry["at"] - call.sent["at"] > 1.9),
                "store_full": (call.sent if call else entry)["at"] < full_until,
                "invalid_params": call and call.start < jumped and "expires_at" in entry["message"],
                # A query that was frozen, or saw the clock jump, finds its time used up.
                "limit_exceeded": "was stopped after" in entry["message"],
            }.get(code)
            if not is_excused:
                yield "refused", f"{entry.get('call', entry['by'])}: {entry['message']} [{code}]"


def _processes(history):
    for entry in history:
        if entry["kind"] == "hook":
            if entry["status"] or not entry["is_clean"] or entry["seconds"] > limits.HOOK_SECONDS + HOOK_SLACK_SECONDS:
                yield "bad hook", str(entry)
        elif entry["kind"] == "exit" and entry["status"] not in (0, -signal.SIGKILL, -signal.SIGTERM):
            yield "crashed", f"{entry['by']} exited with {entry['status']}"
        elif entry["kind"] == "stuck":
            yield "stuck", f"at the {entry['phase']}: {entry['slots']}"
