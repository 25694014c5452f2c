"""Hooks that come as a call of the MCP tool `hook`: what the harness is set up to send, and what it stands for."""

TOOL = "hook"

# The events that take this route. The others are rare, or come when the server may not be connected.
EVENTS = {"claude": ("PreToolUse", "PostToolUse", "PostToolUseFailure"), "codex": ("PreToolUse", "PostToolUse")}


def handler(harness: str, event: str) -> dict[str, object]:
    """The entry for the harness's settings. Codex asks for approval again if it changes."""
    fields = ["session_id", "cwd", "tool_name", "tool_input", "tool_use_id"]
    template = {"harness": harness, "hook_event_name": event} | {name: f"${{{name}}}" for name in fields}
    return {"type": "mcp_tool", "server": "sulcus", "tool": TOOL, "timeout": 5, "input": template}
