"""Gemini CLI. Its subagents look like their parent, and `PreCompress` is no sign of compaction."""

import json

from sulcusd.harness.action import (
    Action,
    Moment,
    Payload,
    command,
    context_reply,
    identifier,
    named,
    prompt,
    section,
    string,
    switch,
)

# Each event's moment, and whether context returned for it reaches the model. After `/clear`, a start's does not; and
# since a prompt always follows a start, nothing is lost by waiting for it.
_EVENTS: dict[str, tuple[Moment, bool]] = {
    "SessionStart": ("start", False),
    "BeforeAgent": ("prompt", True),
    "BeforeTool": ("before_tool", False),
    "Notification": ("waiting", False),
    "AfterTool": ("after_tool", True),
    "AfterAgent": ("stop", False),
    "SessionEnd": ("end", False),
}
_WRITING_TOOLS = ("write_file", "replace")

reply = context_reply


def read(payload: Payload) -> Action | None:
    event = identifier(payload, "hook_event_name")
    if event not in _EVENTS:
        return None
    moment, delivers = _EVENTS[event]
    response = section(payload, "tool_response")
    failed = bool(response.get("error"))  # Context returned for a failed tool is lost too.
    tool, arguments = payload.get("tool_name"), section(payload, "tool_input")
    # Gemini may find a relative path in another folder, and then only the response says where.
    paths = named(section(response, "returnDisplay"), "filePath") or named(arguments, "file_path")
    edited = paths if tool in _WRITING_TOOLS else ()
    return Action(
        harness="gemini",
        event=event,
        moment=moment,
        session_id=identifier(payload, "session_id"),
        cwd=string(payload, "cwd"),
        prompt=prompt(payload) if moment == "prompt" else "",
        written=edited if event == "AfterTool" and not failed else (),
        will_write=edited if moment == "before_tool" else (),
        read=paths if tool == "read_file" else (),
        command=command(arguments) if tool == "run_shell_command" else None,
        command_directory=string(arguments, "dir_path", "directory") or "",
        delivers=delivers and not failed,
        switch=switch(payload),
        calls_sulcus=section(payload, "mcp_context").get("server_name") == "sulcus",
    )


def deny(action: Action, reason: str) -> str:
    return json.dumps({"decision": "deny", "reason": reason})
