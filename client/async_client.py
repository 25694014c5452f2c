"""The asyncio client. Direct mode blocks on SQLite, so every call runs the blocking client in a thread."""

import asyncio
import functools
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sulcusd import limits

from . import types
from .client import Client, StrPath
from .stream import Stream

P = ParamSpec("P")
T = TypeVar("T")


def _threaded(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            wait(list(self._opening))  # A stream "from now on" must see what later calls do.
            return method(self._client, *args, **kwargs)

        return await asyncio.to_thread(run)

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
        self._opening: set[Future[Stream]] = set()

    heartbeat = _threaded(Client.heartbeat)
    release = _threaded(Client.release)
    broadcast = _threaded(Client.broadcast)
    subscriptions = _threaded(Client.subscriptions)
    status = _threaded(Client.status)
    events = _threaded(Client.events)
    claim = _threaded(Client.claim)
    send = _threaded(Client.send)
    forecast = _threaded(Client.forecast)
    _wait = _threaded(Client.wait)
    cypher = _threaded(Client.cypher)
    cypher_batch = _threaded(Client.cypher_batch)
    audit = _threaded(Client.audit)
    remember = _threaded(Client.remember)
    memories = _threaded(Client.memories)
    forget = _threaded(Client.forget)
    create_goal = _threaded(Client.create_goal)
    goals = _threaded(Client.goals)
    goal = _threaded(Client.goal)
    goal_steps = _threaded(Client.goal_steps)
    reply_to_goal = _threaded(Client.reply_to_goal)
    cancel_goal = _threaded(Client.cancel_goal)
    sessions = _threaded(Client.sessions)
    session = _threaded(Client.session)
    reply_to_session = _threaded(Client.reply_to_session)
    cancel_session = _threaded(Client.cancel_session)
    delete_session = _threaded(Client.delete_session)
    ingest = _threaded(Client.ingest)
    triggers = _threaded(Client.triggers)
    add_trigger = _threaded(Client.add_trigger)
    update_trigger = _threaded(Client.update_trigger)
    remove_trigger = _threaded(Client.remove_trigger)
    trigger_history = _threaded(Client.trigger_history)
    evaluate_triggers = _threaded(Client.evaluate_triggers)

    @property
    def agent(self) -> str | None:
        return self._client.agent

    @property
    def session_id(self) -> str | None:
        return self._client.session_id

    @property
    def mode(self) -> types.Mode | None:
        return self._client.mode

    async def wait(
        self, timeout: float | None = None, claims: Iterable[StrPath] | None = None, *, session_id: str | None = None
    ) -> types.Awaited:
        """It sleeps on the loop, so that a cancelled wait leaves no thread behind to take the next message."""
        claims = list(claims) if isinstance(claims, Iterator) else claims
        found = await self._wait(0 if timeout is None or timeout > 0 else timeout, claims, session_id=session_id)
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not (found["messages"] or found["free"]) and (left := deadline - time.monotonic()) > 0:
            await asyncio.sleep(min(left, limits.WAIT_POLL_SECONDS))
            found = await self._wait(0, claims, session_id=session_id)
        return found

    def stream(
        self, since_id: int | None = 0, *, namespace: str | None = None, session_id: str | None = None
    ) -> AsyncGenerator[types.Event, None]:
        # A thread of its own, or waiting streams would use up the loop's pool.
        thread = ThreadPoolExecutor(1, "sulcus-stream")
        opening = thread.submit(self._client.stream, since_id, namespace=namespace, session_id=session_id)
        self._opening.add(opening)
        opening.add_done_callback(self._opening.discard)
        return _follow(opening, thread)

    async def close(self) -> None:
        self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


async def _follow(opening: Future[Stream], thread: ThreadPoolExecutor) -> AsyncGenerator[types.Event, None]:
    try:
        with await asyncio.wrap_future(opening) as events:
            while True:
                if await asyncio.wrap_future(thread.submit(events.wait)):
                    yield next(events)
    finally:
        thread.shutdown(wait=False)
