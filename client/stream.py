"""A stream of events that outlives any one daemon."""

import os
import time
from collections import deque
from typing import Any, Self

from sulcusd import errors, wire
from sulcusd.connection import Connection
from sulcusd.errors import SulcusError

from .transport import Transport
from .types import Event

_POLL_SECONDS = 0.2


class Stream:
    """An iterator that blocks until the next event. `close` ends it, from any thread."""

    def __init__(self, transport: Transport, params: dict[str, Any]) -> None:
        self._transport = transport
        self._params = params
        self._connection: Connection | None = None
        self._pid = os.getpid()
        self._ready: deque[Event] = deque()
        self._is_closed = False
        # Asking now checks the arguments, and fixes "from now on" at the call and not at the first `next`.
        head = transport.call("events", {**params, "limit": 0, "since_id": params.get("since_id", 2**63 - 1)})["next"]
        params.setdefault("since_id", head)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while not self.wait():
            pass
        if self._is_closed:
            self._connection = None  # Another thread may have closed us while we were connecting.
            raise StopIteration
        return self._ready.popleft()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._connection = None

    def wait(self) -> bool:
        """Wait a moment, and say whether `next` would now return at once."""
        if self._pid != os.getpid():
            self._connection, self._pid = None, os.getpid()
        if not self._ready and not self._is_closed:
            try:
                self._fetch()
            except (ConnectionError, BlockingIOError, TimeoutError):
                self._connection = None  # A daemon that is stuck is waited out, like one that is gone.
                time.sleep(0.01)
            except SulcusError as error:
                self._connection = None
                if error.code != errors.SLOW_CONSUMER:
                    raise
        return bool(self._ready) or self._is_closed

    def _fetch(self) -> None:
        connection = self._connection or self._subscribe()
        if connection is None:
            self._poll()
            return
        try:
            kind, body = connection.notification(time.monotonic() + _POLL_SECONDS)
        except TimeoutError:
            return
        if kind == "closed":
            raise SulcusError(body["code"], body["message"])
        if kind == "event":
            self._ready.append(body)
            self._params["since_id"] = body["id"]
        elif kind == "cursor":
            self._params["since_id"] = body["since_id"]

    def _subscribe(self) -> Connection | None:
        deadline = time.monotonic() + self._transport.timeout
        if connection := self._transport.connect(deadline):
            connection.call("stream", wire.encode_params(self._params), deadline)
            self._connection, self._transport.mode = connection, "daemon"
        return connection

    def _poll(self) -> None:
        result = self._transport.direct("stream", wire.encode_params(self._params))()
        if result:
            page = wire.decode(result)
            self._ready += page["events"]
            self._params["since_id"] = page["next"]
        if not self._ready:
            time.sleep(_POLL_SECONDS if result else 0.01)
