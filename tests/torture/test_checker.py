"""Each of the checker's findings, on a history that differs from a sound one in one way."""

import pytest

from torture.checker import check
from torture.remains import Remains


def call(name, operation, result=None, error=None, **fields):
    common = {"by": f"{name}.0", "call": name, "at": 0}
    answer = {"kind": "answered", "result": result, "error": error, "message": ""}
    return [common | {"kind": "sent", "operation": operation, **fields}, common | answer]


def streamed(kind, id, summary=""):
    return [{"kind": kind, "by": "reader.0", "id": id, "summary": summary}]


def hook(**fields):
    return [{"kind": "hook", "status": 0, "seconds": 0.9, "is_clean": True} | fields]


def clock():
    return [{"kind": "clock", "is_jumping": is_jumping} for is_jumping in (True, False)]


SOUND = [
    *call("a", "broadcast", 1),
    *call("b", "broadcast", error="timeout"),
    *call("c", "create", 7),
    *call("holder", "claim", True, resource="port:1"),
    *streamed("event", 1, "a"),
    *hook(),
]
LEFT = Remains([(1, "a"), (2, "b"), (3, "hazard")], [(7, "c", 1)], [], "")
FULL = [{"kind": "disk", "is_full": True}]


@pytest.mark.parametrize(
    ("added", "changed", "expected"),
    [
        ([], {}, ""),
        (call("d", "broadcast", 4), {}, "lost"),
        ([], {"nodes": []}, "lost"),
        (call("d", "delete", 1, node=7), {}, "lost"),
        ([], {"events": [(1, "a"), (2, "b"), (3, "b")]}, "doubled"),
        ([], {"nodes": [(7, "c", 0)]}, "torn"),
        (call("d", "delete", 1, node=7) + call("e", "create", 7), {"nodes": []}, "id reused"),
        ([], {"events": [(1, "a"), (1, "a2"), (1, "a")]}, "doubled, id reused"),
        (call("d", "broadcast", error="store_full"), {}, "refused"),
        (FULL + call("d", "broadcast", error="store_full"), {}, ""),
        (FULL + call("hazard", "broadcast", error="store_full"), {}, "applied though refused"),
        (call("rival", "claim", True, resource="port:1"), {}, "held twice"),
        (clock() + call("rival", "claim", True, resource="port:1"), {}, ""),
        (call("d", "holders", [["port:1", "a"], ["port:1", "b"]]), {}, "held twice"),
        (streamed("event", 3, "hazard"), {}, "broken stream"),
        (streamed("event", 2, "never stored"), {}, "broken stream"),
        (streamed("gap", 2) + streamed("event", 3, "hazard"), {}, ""),
        (hook(status=2), {}, "bad hook"),
        (hook(seconds=2.5), {}, "bad hook"),
        ([{"kind": "exit", "by": "daemon.0", "status": 1}], {}, "crashed"),
        ([], {"log": "Traceback"}, "crashed"),
        ([{"kind": "stuck", "phase": "end", "slots": ["reader"]}], {}, "stuck"),
        ([], {"damage": ["bus.db: row 1 missing from index"]}, "damaged"),
    ],
)
def test_the_checker_finds(added, changed, expected):
    assert ", ".join(sorted({kind for kind, _ in check(SOUND + added, LEFT._replace(**changed))})) == expected
