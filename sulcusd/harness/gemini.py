"""Gemini CLI. Its subagents look like their parent, and `PreCompress` is no sign of compaction."""

from sulcusd.harness.action import Action, Moment, Payload, context_reply, identifier, prompt, section, string, switch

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
    written = None
    if event == "AfterTool" and payload.get("tool_name") in _WRITING_TOOLS and not failed:
        # Gemini may find a relative path in another folder, and then only the response says where.
        written = string(section(response, "returnDisplay"), "filePath")
        written = written or string(section(payload, "tool_input"), "file_path")
    return Action(
        harness="gemini",
        event=event,
        moment=moment,
        session_id=identifier(payload, "session_id"),
        cwd=string(payload, "cwd"),
        prompt=prompt(payload) if moment == "prompt" else "",
        written=(written,) if written else (),
        delivers=delivers and not failed,
        switch=switch(payload),
        calls_sulcus=section(payload, "mcp_context").get("server_name") == "sulcus",
    )
