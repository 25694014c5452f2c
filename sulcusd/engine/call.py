"""A request on its way through the dispatcher, and what a handler is given."""

import time
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from msgspec import Raw

from sulcusd import errors, limits
from sulcusd.engine.params import Params
from sulcusd.errors import SulcusError
from sulcusd.home import Home

if TYPE_CHECKING:
    from sulcusd.bus.state import Bus
    from sulcusd.engine.dispatcher import Engine

T = TypeVar("T")
Clock = Callable[[], float]


class Caller(NamedTuple):
    tenant: str = "default"
    key: str | None = None  # The name of the key that it came with. The owner needs none.
    is_admin: bool = True
    readable: tuple[str, ...] | None = None  # None means every namespace.
    writable: tuple[str, ...] | None = None

    @property
    def is_local(self) -> bool:
        """Only the owner's paths are on this host. Nothing is read at a path that a key names."""
        return self.key is None

    def may_read(self, namespace: str) -> bool:
        return self.readable is None or namespace in self.readable

    def may_write(self, namespace: str) -> bool:
        return self.writable is None or namespace in self.writable


OWNER = Caller()


class Slow(Exception):
    """A handler needs a fact that may take long to find. It is found off the event loop, with no lock held."""

    def __init__(self, key: Hashable, find: Callable[[], object]) -> None:
        self.key = key
        self.find = find


class Request:
    """After `Engine.execute`, it has an `outcome`, or is `waiting`, or stands behind one of its lane that is."""

    __slots__ = ("caller", "encoded", "facts", "is_replayed", "lane", "method", "outcome", "params", "waiting")

    def __init__(self, method: str, encoded: bytes | Raw, caller: Caller = OWNER, lane: object = None) -> None:
        self.method = method
        self.encoded = encoded
        self.caller = caller
        self.lane = lane
        self.params: Any = None
        self.facts: dict[Hashable, Any] = {}
        self.is_replayed = False  # Its outcome is a receipt from an earlier commit.
        self.waiting: Slow | None = None
        self.outcome: bytes | SulcusError | None = None

    def find_fact(self) -> None:
        """Do the slow step. The handler then runs again from its start."""
        if self.waiting:
            try:
                self.facts[self.waiting.key] = self.waiting.find()
            except Exception as error:
                self.facts[self.waiting.key] = _Failed(error)
            self.waiting = None


class _Failed(NamedTuple):
    error: Exception


class Facts:
    """What every handler is given."""

    __slots__ = ("_facts", "caller", "now")

    def __init__(self, request: Request, now: float) -> None:
        self.caller = request.caller
        self.now = now
        self._facts = request.facts

    def fact(self, key: Hashable, find: Callable[[], T], *, slow: bool) -> T:
        """Something from outside the store. If it is slow, the handler is run again from its start.

        So whatever the handler has changed by then must come out the same when it is done twice.
        """
        if key not in self._facts:
            if slow:
                raise Slow(key, find)
            self._facts[key] = find()
        found: T = self._facts[key]
        if isinstance(found, _Failed):
            raise found.error
        return found

    def is_first(self, key: Hashable) -> bool:
        """True in only one of a request's runs."""
        was_run, self._facts[key] = key in self._facts, None
        return not was_run


class Call(Facts):
    """What a handler of the bus is given."""

    __slots__ = ("bus", "engine")

    def __init__(self, request: Request, bus: "Bus", now: float, engine: "Engine") -> None:
        super().__init__(request, now)
        self.bus = bus
        self.engine = engine

    def look(self, key: Hashable, find: Callable[[], T], paths: Iterable[str | None]) -> T:
        """A fact found on the file system at these paths."""
        looked_at = [f"{path}/" for path in paths if path]
        slow = len(looked_at) > limits.INLINE_PATHS or any(
            path.startswith(self.engine.slow_mounts) for path in looked_at
        )
        return self.fact(key, find, slow=slow)


def expiry(params: Params) -> float:
    now = time.time()
    if params.expires_at is None:
        return now + limits.RECEIPT_DEFAULT_SECONDS
    if params.expires_at < now:
        raise SulcusError(errors.EXPIRED, "The request expired before it was run, and was not applied. Send a new one.")
    if not params.expires_at <= now + limits.RECEIPT_MAX_SECONDS:
        raise SulcusError(
            errors.INVALID_PARAMS, f"`expires_at` is a Unix time at most {limits.RECEIPT_MAX_SECONDS:.0f} s ahead."
        )
    return params.expires_at


def internal_error(home: Home, request: Request, error: Exception) -> SulcusError:
    import traceback

    home.note("engine", f"{request.method} failed\n{''.join(traceback.format_exception(error))}")
    return SulcusError(errors.INTERNAL, f"{type(error).__name__} in sulcusd; nothing was written. See {home.log}.")
