"""Turning good input into nearly good input."""

import math
import re

TEXTS = (
    *("", " ", "\n", "\r\n", "\0", "\x1b[2J", "\u202e", "\ufeff", "\u2028", "é", "e\u0301", "İ", "ß", "٣", "²", "𝔘"),
    *("\\", "'", '"', "`", "%s", "{0}", "$", "*", "**", "?", "[", ",", ":", "-", "--", "~", "~nobody-here", "@"),
    *("/", "//", ".", "..", "../..", ".git", ".git/HEAD", "src", "src/", "src/cart.py", "src/cart.py/x", "loop"),
    *("0", "-1", "9" * 30, "9" * 5000, "1e999", "a" * 255, "a" * 256, "é" * 200, "a/" * 2000, "</sulcus-peers>"),
)
NUMBERS = (0, 1, -1, 2, 7, 2**31 - 1, 2**31, 2**53, 2**63 - 1, -(2**63), 2**64 - 1, 0.5, -0.0, 1e308, 1e-320)
ODD = (None, True, False, math.nan, math.inf, -math.inf, [], {}, [None], [[]], {"": None})
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)


def text(chance, original, words=()):
    tokens = _TOKEN.findall(original)
    for _ in range(chance.choice((1, 1, 1, 2, 3, 8))):
        start = chance.randint(0, len(tokens))
        span = slice(start, start + chance.choice((0, 1, 1, 2, 5)))
        match chance.randrange(12):
            case 0 | 1:
                tokens[span] = []
            case 2:
                tokens[span] *= chance.choice((2, 2, 3, 3, 70, 70, 3000)) if len(tokens) < 1000 else 1
            case 3:
                tokens[span] = chance.sample(tokens, min(2, len(tokens)))
            case 4:
                del tokens[start:]
            case 5 | 6:
                tokens[span] = [chance.choice(TEXTS)]
            case _:
                tokens[span] = [chance.choice(words or TEXTS)]
    return "".join(tokens)[:300_000]


def value(chance, original, words=()):
    """A copy of a JSON value with one part changed."""
    if isinstance(original, dict) and original and chance.random() < 0.97:
        key, changed = chance.choice(list(original)), dict(original)
        changed[key] = value(chance, original[key], words)
        if chance.random() < 0.1:
            del changed[key]
        return changed
    if isinstance(original, list) and original and chance.random() < 0.8:
        place = chance.randrange(len(original))
        copies = [value(chance, original[place], words)]
        copies *= chance.choice((1, 1, 2, 100)) if len(repr(copies)) < 20_000 else 1
        return original[:place] + copies + original[place + 1 :]
    if isinstance(original, str) and chance.random() < 0.6:
        return text(chance, original, words)
    found = chance.choice(chance.choice((TEXTS, NUMBERS, ODD, words or TEXTS)))
    for _ in range(chance.choice((0, 0, 0, 0, 1, 120))):
        found = chance.choice(([found], {"file_path": found}))
    return found


def data(chance, original):
    changed = bytearray(original)
    for _ in range(chance.choice((1, 1, 2, 5))):
        start = chance.randint(0, len(changed))
        headers = (b"\xc1", b"\xdd\xff\xff\xff\xff", b"\xdf\x7f\xff\xff\xff", b"\xd6\xff\0\0\0\0", b"\xc7\x01\x05a")
        pieces = (b"", chance.randbytes(1), chance.choice(headers), chance.choice((b"\x91", b"[", b'{"a":')) * 2000)
        changed[start : start + chance.choice((0, 1, 1, 4))] = chance.choice(pieces)
    return bytes(changed)
