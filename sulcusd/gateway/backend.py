"""What the gateway needs of the daemon, and who its caller is."""

import asyncio
import hashlib
from typing import Any, Protocol

from sulcusd.engine.call import OWNER, Caller
from sulcusd.engine.dispatcher import Engine


class Backend(Protocol):
    engine: Engine

    async def operate(self, method: str, fields: dict[str, Any], caller: Caller = OWNER) -> Any: ...

    def next_change(self) -> asyncio.Event:
        """Set at the next event of any tenant, or change of the keys."""


def digest(secret: str) -> str:
    """A key is 256 random bits, so a plain hash is as good as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def caller_with(backend: Backend, secret: str) -> Caller | None:
    view = backend.engine.view(OWNER)
    key = view.bus.keys.get(digest(secret))
    return Caller(key.tenant, key.name, key.admin, key.read, key.write) if key and key.lasts_at(view.now) else None
