"""Which adapter reads a payload."""

from typing import Protocol

from sulcusd import errors
from sulcusd.errors import SulcusError
from sulcusd.harness import claude, codex, gemini
from sulcusd.harness.action import Action, Payload, parse


class Adapter(Protocol):
    def read(self, payload: Payload) -> Action | None: ...

    def reply(self, action: Action, context: str) -> str: ...


ADAPTERS: dict[str, Adapter] = {"claude": claude, "codex": codex, "gemini": gemini}


def read(harness: str, raw: bytes, event: str | None) -> Action | None:
    """`event` is from the command line, for a harness whose payload does not name it."""
    if harness not in ADAPTERS:
        raise SulcusError(errors.INVALID_PARAMS, f"Unknown harness {harness!r}. Use one of: {', '.join(ADAPTERS)}.")
    return ADAPTERS[harness].read(parse(raw))
