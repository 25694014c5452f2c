"""What the fuzzer has found."""

import json
import time
import tracemalloc

import pytest

from sulcusd.checkout.shell import git_commands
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


@pytest.mark.parametrize(("words", "brackets"), [(1, 3000), (30, 300)])
def test_a_glob_of_unclosed_brackets_is_given_up_soon(shop, words, brackets):
    globs = ",".join(f"{number}{'@[!' * brackets}" for number in range(words))
    started = time.process_time()
    git_commands(f"git checkout {{a,{globs}}}", str(shop))
    assert time.process_time() - started < 0.7
