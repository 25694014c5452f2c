"""A goal's steps as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from sse_starlette import EventSourceResponse
from starlette.requests import Request

from sulcusd import limits
from sulcusd.errors import SulcusError
from sulcusd.gateway.backend import Backend
from sulcusd.gateway.messages import Fields
from sulcusd.gateway.streams import Streams, frame


async def respond(backend: Backend, streams: Streams, request: Request, fields: Fields) -> EventSourceResponse:
    if last_id := request.headers.get("last-event-id", "").strip():
        fields["after"] = int(last_id) if last_id.isdecimal() and len(last_id) < 19 else last_id
    first = await backend.operate("goal_steps", fields, request.scope["caller"])

    async def frames(page: Fields) -> AsyncIterator[bytes]:
        told = running = None
        with suppress(SulcusError):  # The goal was deleted, which a reconnection is told.
            while streams.may_go_on(request):
                for step in page.pop("steps"):
                    if step["finished_at"] is not None:
                        fields["after"] = step["id"]
                        yield frame("step", step, step["id"])
                    elif step != running:
                        running = step
                        yield frame("progress", step)
                if page != told:
                    told = page
                    yield frame("status", page)
                if page["status"] in ("completed", "failed", "cancelled"):
                    return
                await asyncio.sleep(limits.STEP_REPORT_SECONDS)
                page = await backend.operate("goal_steps", fields, request.scope["caller"])

    return streams.respond(request, frames(first))
