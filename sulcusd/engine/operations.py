"""Every operation, as data. The socket, direct mode, HTTP and MCP are doors onto this table."""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, Literal

import msgspec
from msgspec import Raw

from sulcusd import errors
from sulcusd.engine import access, params
from sulcusd.engine.call import Request
from sulcusd.errors import SulcusError

# What a key needs: nothing more, to be unlimited in its tenant, or to be an admin's. No key has the last.
Right = Literal["any", "tenant", "admin", "owner"]

_NO_PARAMS = b"\x90"


class Operation:
    def __init__(
        self,
        name: str,
        params_type: type[params.Params],
        handler: str,
        right: Right = "owner",
        *,
        writes: bool,
        in_graph: bool = False,
        speaks: bool = True,
    ) -> None:
        self.name = name
        self.params_type = params_type
        self.right = right
        self.writes = writes
        self.speaks = speaks  # Its `session_id` is the caller's own session, and not one that it acts upon.
        self.in_graph = in_graph
        self._handler = handler
        self._decoder: msgspec.msgpack.Decoder[Any] | None = None

    @cached_property
    def handler(self) -> Callable[[Any, Any], object]:
        """Imported at its first use, since in direct mode each hook pays for whatever is."""
        module, _, name = self._handler.partition(".")
        found: Callable[[Any, Any], object] = getattr(import_module(f"sulcusd.engine.{module}"), name)
        return found

    def read(self, request: Request) -> Any:
        """The request's parameters, if they are valid and its caller has the right."""
        if request.params is None:
            found = self._decode(request.encoded)
            access.permit(request.caller, self, found)
            request.params = found
        return request.params

    def _decode(self, encoded: bytes | Raw) -> Any:
        if self._decoder is None:
            self._decoder = msgspec.msgpack.Decoder(tuple[self.params_type])  # type: ignore[name-defined]
        try:
            return self._decoder.decode(b"\x91\x80" if memoryview(encoded) == _NO_PARAMS else encoded)[0]
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._refusal(str(error)[:300]) from None
        except RecursionError:
            raise SulcusError(errors.LIMIT_EXCEEDED, f"{self.name}: a value is nested too deeply.") from None

    def _refusal(self, reason: str) -> SulcusError:
        if "of length <=" in reason:
            return SulcusError(errors.LIMIT_EXCEEDED, f"{self.name}: {_plain(reason)}. Send less.")
        if "unknown field" in reason:
            hint = f"Its fields are: {', '.join(self.params_type.__struct_fields__)}."
        elif "Invalid enum value" in reason:
            field = reason.rpartition(".")[2].rstrip("`")
            hint = f"Use one of: {', '.join(_choices(self.params_type.__annotations__.get(field)))}."
        else:
            hint = "" if "$[0]." in reason or "missing" in reason else "Parameters are one map inside an array."
        return SulcusError(errors.INVALID_PARAMS, f"{self.name}: {_plain(reason)}. {hint}".strip())


def _plain(reason: str) -> str:
    return (
        reason.replace("$[0].", "").replace(" - at `$[0]`", "").replace("matching regex '^[^\\\\x00]*$'", "with no NUL")
    )


def _choices(annotation: object) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [choice for inner in getattr(annotation, "__args__", ()) for choice in _choices(inner)]


OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation("heartbeat", params.Heartbeat, "bus_handlers.heartbeat", "any", writes=True),
        Operation("release", params.Release, "bus_handlers.release", "any", writes=True),
        Operation("broadcast", params.Broadcast, "bus_handlers.broadcast", "any", writes=True),
        Operation("subscriptions", params.Subscriptions, "bus_handlers.subscriptions", "any", writes=True),
        Operation("status", params.BusStatus, "bus_handlers.status", "any", writes=False),
        Operation("events", params.Events, "bus_handlers.events", "any", writes=False),
        Operation("stream", params.Read, "bus_handlers.stream", "any", writes=False),
        Operation("hook", params.Hook, "hook_handler.hook", writes=True),
        Operation("sightings", params.Params, "hook_handler.sightings", writes=False),
        Operation("attend", params.Attend, "mcp_handlers.attend", "any", writes=True),
        Operation("news", params.News, "mcp_handlers.news", "any", writes=True),
        Operation("claim", params.Claim, "claim_handlers.claim", "any", writes=True),
        Operation("claims", params.Claims, "claim_handlers.covering", writes=False),
        Operation("send", params.Send, "claim_handlers.send", "any", writes=True),
        Operation("inbox", params.Inbox, "claim_handlers.inbox", "any", writes=True),
        Operation("forecast", params.Forecast, "review.forecast", writes=False),
        Operation("key_create", params.KeyCreate, "key_handlers.create", writes=True),
        Operation("key_list", params.Params, "key_handlers.listed", writes=False),
        Operation("key_revoke", params.KeyRevoke, "key_handlers.revoke", writes=True),
        Operation("cypher", params.Cypher, "graph_handlers.cypher", "tenant", writes=True, in_graph=True),
        Operation(
            "cypher_batch", params.CypherBatch, "graph_handlers.cypher_batch", "tenant", writes=True, in_graph=True
        ),
        Operation("audit", params.Audit, "graph_handlers.audit", writes=False, in_graph=True),
        Operation("graph_export", params.Transfer, "graph_handlers.export", writes=False, in_graph=True),
        Operation("graph_import", params.Transfer, "graph_handlers.load", writes=True, in_graph=True),
        Operation("graph_sync", params.GraphSync, "sync_handler.sync", writes=True, in_graph=True),
        Operation("remember", params.Remember, "memory_handlers.remember", "tenant", writes=True, in_graph=True),
        Operation("memories", params.Memories, "memory_handlers.listed", writes=False, in_graph=True),
        Operation("forget", params.Forget, "memory_handlers.forget", writes=True, in_graph=True),
    )
}


def find(method: str) -> Operation:
    if operation := OPERATIONS.get(method):
        return operation
    raise SulcusError(errors.UNKNOWN_METHOD, f"Unknown method {method[:64]!r}. Use one of: {', '.join(OPERATIONS)}.")
