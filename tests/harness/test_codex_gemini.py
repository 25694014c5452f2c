import pytest

from sulcusd.harness.patch import patched_paths
from support.harness import FIRST, PAYLOADS, SECOND, Claude, recorded, told

# The territory that each recorded payload leaves. All others leave none.
WRITTEN = {
    "codex/PostToolUse-apply_patch": ["src/discount.py"],
    "codex/PostToolUse-apply_patch-codemode": ["src/discount.py"],
    "codex/PostToolUse-apply_patch-heredoc": ["src/heredoc.py"],
    "codex/PostToolUse-apply_patch-multi": ["gone.txt", "new.txt", "old.txt", "src/a.py"],
    "codex/PostToolUse-apply_patch-subagent": ["src/helper.py"],
    "gemini-cli/AfterTool-replace": ["src/cart.py"],
    "gemini-cli/AfterTool-write_file": ["src/discount.py"],
    "gemini-cli/AfterTool-write_file-relative": ["rel.txt"],
    "gemini-cli/AfterTool-write_file-subagent": ["src/helper.py"],
}
SILENT = ("PermissionRequest", "Stop", "SubagentStop", "SessionEnd", "AfterAgent", "BeforeTool", "Notification")


def send(bus, shop, name, **fields):
    folder, name = name.split("/")
    return told(bus.hook(recorded(folder, name, shop, **{"session_id": SECOND} | fields), folder.removesuffix("-cli")))


@pytest.mark.parametrize("folder", ["codex", "gemini-cli"])
def test_every_recorded_payload(bus, shop, folder):
    harness = folder.removesuffix("-cli")
    for name in sorted(file.stem for file in (PAYLOADS / folder).glob("[A-Z]*.json")):
        assert send(bus, shop, f"{folder}/SessionStart", session_id=name) == []
        if "agent_id" in recorded(folder, name, shop):
            send(bus, shop, "codex/SubagentStart", session_id=name, agent_id=recorded(folder, name, shop)["agent_id"])
        bus.client(agent="ci").broadcast("milestone", name, namespace="shop")
        lines = [line for line in send(bus, shop, f"{folder}/{name}", session_id=name) if "[PEER]" not in line]
        is_lost = name in ("PreCompress", "AfterTool-replace-failed") or (harness, name[:12]) == (
            "gemini",
            "SessionStart",
        )
        is_silent = name.partition("-")[0] in SILENT or is_lost
        assert lines == ([] if is_silent else [f"- [milestone.reached] (ci/shop) {name}"]), name
        peers = bus.peers().values()
        assert [path for peer in peers for path in peer["files_touched"]] == WRITTEN.get(f"{folder}/{name}", []), name
        assert {peer["harness"] for peer in peers} == (set() if name.startswith("SessionEnd") else {harness}), name
        send(bus, shop, f"{folder}/SessionEnd", session_id=name)


def test_three_harnesses_meet_on_one_file(bus, shop):
    Claude(bus, shop, FIRST).edit("src/discount.py")
    assert "also edited by claude-3f2a in this checkout" in send(bus, shop, "codex/PostToolUse-apply_patch")[0]
    conflict = send(bus, shop, "gemini-cli/AfterTool-write_file", session_id="9d05")[0]
    assert "codex-b71c in this checkout" in conflict and "claude-3f2a" in conflict


def test_what_gemini_would_lose_waits_for_a_reply_that_it_keeps(bus, shop):
    send(bus, shop, "gemini-cli/AfterTool-replace")
    Claude(bus, shop, FIRST).edit()
    for name in ("BeforeTool-replace", "AfterTool-replace-failed", "SessionStart-clear", "PreCompress"):
        assert send(bus, shop, f"gemini-cli/{name}") == []
    assert bus.peers()[SECOND]["status"] != "compacting"
    assert send(bus, shop, "gemini-cli/BeforeAgent")[0].startswith("- [CONFLICT] `src/cart.py`")
    assert bus.peers()[SECOND]["current_intent"] == "Add a discount module."


def test_a_relative_path_with_no_word_from_gemini_is_under_its_directory(bus, shop):
    send(bus, shop, "gemini-cli/AfterTool-write_file-relative", tool_response={}, cwd=str(shop / "src"))
    assert bus.peers()[SECOND]["files_touched"] == ["src/rel.txt"]


@pytest.mark.parametrize(
    "fields", [{"tool_response": "Exit code: 1\nOutput:\nFailed to find lines"}, {"tool_target_is_remote": True}]
)
def test_a_patch_that_changed_nothing_here_holds_nothing(bus, shop, fields):
    send(bus, shop, "codex/PostToolUse-apply_patch-multi", **fields)
    assert bus.peers()[SECOND]["files_touched"] == []


@pytest.mark.parametrize(
    ("patch", "paths"),
    [
        ("*** Begin Patch\r\n*** Add File: a b.py \r\n+x\r\n*** End Patch\r\n", ("a b.py",)),
        ("*** Add File: doc.md\n+*** Add File: quoted.py\n  *** Delete File: indented.py", ("doc.md", "indented.py")),
        ("*** Update File: doc.md\n@@\n *** Delete File: context.py\n-*** Add File: gone.py\n", ("doc.md",)),
        ("*** Update File: a\n*** Move to: b\n*** Update File: a\n*** Add File: \0\n", ("a", "b")),
        (None, ()),
    ],
)
def test_patches(patch, paths):
    assert patched_paths(patch) == paths
