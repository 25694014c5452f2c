"""The asyncio client. Direct mode blocks on SQLite, so every call runs the blocking client in a thread."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import types
from .client import Client, StrPath

P = ParamSpec("P")
T = TypeVar("T")


def _threaded(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._client, *args, **kwargs)

    return call


class AsyncClient:
    """`Client`, with coroutines. A write whose task is cancelled may still be applied, once."""

    def __init__(
        self,
        home: StrPath | None = None,
        agent: str | None = None,
        session_id: str | None = None,
        autostart: bool = False,
        timeout: float = 5.0,
    ) -> None:
        self._client = Client(home, agent, session_id, autostart, timeout)

    heartbeat = _threaded(Client.heartbeat)
    release = _threaded(Client.release)
    broadcast = _threaded(Client.broadcast)
    subscriptions = _threaded(Client.subscriptions)
    status = _threaded(Client.status)
    events = _threaded(Client.events)

    @property
    def agent(self) -> str | None:
        return self._client.agent

    @property
    def session_id(self) -> str | None:
        return self._client.session_id

    @property
    def mode(self) -> types.Mode | None:
        return self._client.mode

    async def stream(
        self, since_id: int | None = 0, *, namespace: str | None = None, session_id: str | None = None
    ) -> AsyncGenerator[types.Event, None]:
        # A thread of its own, or waiting streams would use up the loop's pool.
        thread = ThreadPoolExecutor(1, "sulcus-stream")
        run = functools.partial(asyncio.get_running_loop().run_in_executor, thread)
        try:
            with await run(lambda: self._client.stream(since_id, namespace=namespace, session_id=session_id)) as events:
                while True:
                    if await run(events.wait):
                        yield next(events)
        finally:
            thread.shutdown(wait=False)

    async def close(self) -> None:
        self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
