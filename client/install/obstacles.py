"""A harness's own settings that keep it from running hooks which are correctly registered. These are only read."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from . import entries, files, jsonc, settings
from .documents import Document, Json
from .entries import Hook
from .findings import Finding
from .harnesses import Harness


def find(harness: Harness, hooks: list[Hook]) -> Iterator[Finding]:
    if harness.name == "claude":
        yield from _claude(harness)
        yield from _server_turned_off(harness, hooks)
    elif harness.name == "codex":
        yield from _codex(harness, hooks)
    elif harness.name == "gemini":
        yield from _gemini(harness, hooks)
    elif harness.name == "copilot":
        folder = os.path.dirname(harness.mcp_file)
        for path in (f"{folder}/settings.json", f"{folder}/config.json", harness.hooks_file):
            if _read(path).get("disableAllHooks") is True:
                yield _turned_off(path, "disableAllHooks")


def _server_turned_off(harness: Harness, hooks: list[Hook]) -> Iterator[Finding]:
    state = _read(harness.mcp_file)
    projects = known if isinstance(known := state.get("projects"), dict) else {}
    names = [
        name for name in projects if repr(entries.SERVER) in str(state.get("projects", name, "disabledMcpServers"))
    ]
    if names and any(hook.handler.get("type") == "mcp_tool" for hook in hooks):
        message = f"The sulcus MCP server is turned off in {', '.join(names[:3])}, so no edit is seen there."
        yield Finding("warning", "server_disabled", message, "Turn it on in /mcp, or `sulcus install --command-hooks`.")


def unreadable_to(harness: Harness) -> Finding | None:
    """We edit JSON with comments, trailing commas and a byte order mark, which not every harness then reads."""
    if harness.flat:
        return None
    text = (files.read(harness.hooks_file) or b"").decode(errors="replace")
    if harness.name == "claude":
        text = text.removeprefix("\ufeff")
    elif harness.name == "gemini":
        text = jsonc.without_comments(text)
    try:
        json.loads(text.strip() or "{}")
    except ValueError:
        flaw = "a trailing comma" if harness.name == "gemini" else "a comment or a trailing comma"
        flaw = "a byte order mark" if text.startswith("\ufeff") else flaw
        message = f"{harness.title} cannot read {harness.hooks_file}, because of {flaw}."
        return Finding("fault", "not_plain_json", message, "Remove it.")
    return None


def untrusted_folder(harness: Harness) -> Finding | None:
    """Trust is per folder, so this can only speak for the working directory."""
    here = Path.cwd()
    if harness.name == "claude":
        state = _read(harness.mcp_file)
        trusted = any(state.get("projects", str(each), "hasTrustDialogAccepted") for each in (here, *here.parents))
    elif harness.name == "gemini":
        rules = _read(os.path.join(os.path.dirname(harness.hooks_file), "trustedFolders.json")).tree
        covering = [
            (len(path), rule)
            for path, rule in rules.items()
            if here.is_relative_to(os.path.dirname(path) if rule == "TRUST_PARENT" else path)
        ]
        is_off = _read(harness.hooks_file).get("security", "folderTrust", "enabled") is False
        trusted = is_off or (bool(covering) and max(covering, key=lambda each: each[0])[1] != "DO_NOT_TRUST")
    else:
        trusted = True
    if trusted:
        return None
    message = f"{harness.title} does not trust {here}, and runs no hook in such a folder."
    return Finding("warning", "untrusted_folder", message, f"Start `{harness.name}` in your project, and trust it.")


def approval_hash(hook: Hook) -> str:
    """What Codex stores when the user approves. The format is its own, and serves here only to diagnose."""
    handler = {"timeout": 600, **({} if entries.is_routed(hook.handler) else {"async": False}), **hook.handler}
    identity = {"event_name": _snake(hook.event), "hooks": [handler]}
    if hook.matcher is not None:
        identity["matcher"] = str(hook.matcher)
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _claude(harness: Harness) -> Iterator[Finding]:
    system = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    managed = f"{system}/managed-settings.json"
    for key in ("disableAllHooks", "allowManagedHooksOnly"):
        if _read(managed).get(key) is True:
            yield _turned_off(managed, key)._replace(fix="Ask whoever manages this machine.")
    project = (os.path.abspath(f".claude/{name}.json") for name in ("settings.local", "settings"))
    for path in (*project, harness.hooks_file):
        if (value := _read(path).get("disableAllHooks")) is not None:
            if value is True:
                yield _turned_off(path, "disableAllHooks")
            break


def _codex(harness: Harness, hooks: list[Hook]) -> Iterator[Finding]:
    config = _read(harness.mcp_file)
    for key in ("hooks", "codex_hooks"):
        if config.get("features", key) is False:
            yield _turned_off(harness.mcp_file, f"features.{key}")
    if entries.find_hooks(harness, config):
        message = f"{harness.mcp_file} has sulcus hooks too, so they run twice."
        yield Finding("warning", "wired_twice", message, "Remove them from that file.")
    events: dict[tuple[str, str], list[str]] = {}
    for hook in hooks:
        key = f"{harness.hooks_file}:{_snake(hook.event)}:{hook.path[2]}:{hook.path[4]}"
        approved = config.get("hooks", "state", key, "trusted_hash")
        if config.get("hooks", "state", key, "enabled") is False:
            events.setdefault(("hooks_disabled", "are turned off"), []).append(hook.event)
        elif approved is None:
            events.setdefault(("not_approved", "are not approved"), []).append(hook.event)
        elif approved != approval_hash(hook):
            events.setdefault(("approval_stale", "have changed or moved since approval"), []).append(hook.event)
    for (code, state), names in events.items():
        which = "The hooks" if len(names) == len(hooks) else f"The hooks for {', '.join(names)}"
        fix = "Start `codex`, and approve and enable them in /hooks."
        yield Finding("fault", code, f"{which} {state}, so Codex skips them.", fix)


def _gemini(harness: Harness, hooks: list[Hook]) -> Iterator[Finding]:
    names = [hook.handler.get("name") or hook.handler.get("command") for hook in hooks]
    for path in dict.fromkeys((harness.hooks_file, os.path.abspath(".gemini/settings.json"))):
        document = _read(path)
        disabled = document.get("hooksConfig", "disabled")
        if document.get("hooksConfig", "enabled") is False:
            yield _turned_off(path, "hooksConfig.enabled")
        elif isinstance(disabled, list) and any(name in disabled for name in names):
            yield _turned_off(path, "hooksConfig.disabled")._replace(fix="Take sulcus-hook out of that list.")


def _turned_off(path: str, key: str) -> Finding:
    return Finding("fault", "hooks_disabled", f"`{key}` in {path} turns the hooks off.", "Remove that setting.")


def _read(path: str) -> Document:
    try:
        return settings.read(path)
    except files.LeftAlone:
        return Json("", {})


def _snake(event: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", event).lower()
