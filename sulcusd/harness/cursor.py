"""Cursor, in its editor and its CLI."""

import json

from sulcusd import limits
from sulcusd.harness.action import Action, Moment, Payload, command, identifier, named, prompt, section, string

# Each event's moment, and whether context returned for it reaches the model. Cursor does not wait for a start's.
# `subagentStart` and `subagentStop` do not name the conversation that the subagent's own events then come under, so
# a session made from them would be a ghost.
_EVENTS: dict[str, tuple[Moment, bool]] = {
    "sessionStart": ("start", False),
    "beforeSubmitPrompt": ("prompt", True),
    "preToolUse": ("before_tool", False),
    "postToolUse": ("after_tool", True),
    "postToolUseFailure": ("after_tool", False),
    "afterFileEdit": ("after_tool", False),
    "preCompact": ("compacting", False),
    "stop": ("stop", False),
    "sessionEnd": ("end", False),
}
_WRITING_TOOLS = ("Write", "Delete")
# Cursor leaves the server out of an MCP tool's name.
_SULCUS_TOOLS = (
    "agent_bus_status",
    "agent_bus_broadcast",
    "declare_presence",
    "manage_namespace_connections",
    "cypher",
    "remember",
    "claim",
    "release",
    "send",
    "wait",
)


def sent(payload: Payload) -> bool:
    return "cursor_version" in payload or ("conversation_id" in payload and "workspace_roots" in payload)


def read(payload: Payload) -> Action | None:
    given = identifier(payload, "hook_event_name")
    event = "beforeSubmitPrompt" if given == "UserPromptSubmit" else given[0].lower() + given[1:]
    if event not in _EVENTS:
        return None
    moment, delivers = _EVENTS[event]
    tool = string(payload, "tool_name") or ""
    arguments = section(payload, "tool_input")
    paths = named(arguments, "file_path", "path")
    edited = paths if tool in _WRITING_TOOLS else ()
    return Action(
        harness="cursor",
        event=event,
        moment=moment,
        session_id=identifier(payload, "conversation_id", "session_id"),
        cwd=string(payload, "cwd") or _first_root(payload),
        prompt=prompt(payload),
        written=named(payload, "file_path") if event == "afterFileEdit" else edited if event == "postToolUse" else (),
        will_write=edited if moment == "before_tool" else (),
        read=paths if tool == "Read" else (),
        command=command(arguments) if tool == "Shell" else None,
        command_directory=string(arguments, "working_directory", "cwd") or "",
        delivers=delivers,
        call_id=string(payload, "tool_use_id", limit=limits.NAME_CHARS),
        calls_sulcus=tool.startswith("MCP:") and tool.removeprefix("MCP:") in _SULCUS_TOOLS,
    )


def reply(action: Action, context: str) -> str:
    return json.dumps(({"continue": True} if action.moment == "prompt" else {}) | {"additional_context": context})


def deny(action: Action, reason: str) -> str:
    return json.dumps({"permission": "deny", "agent_message": reason, "user_message": reason})


def _first_root(payload: Payload) -> str | None:
    roots = payload.get("workspace_roots")
    return string({"root": roots[0]}, "root") if isinstance(roots, list) and roots else None
