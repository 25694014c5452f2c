"""What the fuzzer has found."""

import json
import tracemalloc

from sulcusd.harness import adapters
from support.harness import recorded


def test_a_huge_structure_in_a_payload_is_never_built():
    arguments = {"file_path": "/shop/data.json", "content": "[{}]" * 100_000}
    result = {"rows": [[{"a": []}]] * 300_000}
    raw = json.dumps(recorded("claude-code", "PostToolUse-Write", "/shop", tool_input=arguments, tool_response=result))
    tracemalloc.start()
    try:
        action = adapters.read("claude", raw.encode(), None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert action.written == ("/shop/data.json",)
    assert peak < 5 * len(raw)
