"""Other people's text, made safe to show on one line."""

import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


def one_line(text: str, limit: int) -> str:
    """At most `limit` visible characters: no line break, terminal escape, or hidden or reordering character."""
    text = " ".join(_ESCAPE_SEQUENCE.sub("", text).split())
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text))
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"
