"""The calls about models, and about whatever needs a person."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import APIRouter, Response
from fastapi import Request as Call
from kafka.errors import KafkaError

from glowplug.contracts.errors import GlowplugError
from glowplug.contracts.registry import Registry
from glowplug.streaming import clients, control
from glowplug.streaming.diagnosis import Diagnosis, diagnose
from glowplug.streaming.progress import has_members
from glowplug_request.backend import Backend, backend_of, json_response, soon
from glowplug_request.openapi import described
from glowplug_request.problems import read_body, refusal

router = APIRouter(tags=["operating"])

_at_a_time = asyncio.Semaphore(2)  # These calls wait in threads, which loading a model needs too.


class Hold(msgspec.Struct, forbid_unknown_fields=True):
    version: Annotated[int, msgspec.Meta(ge=1, le=2**31)]


_HOLD = msgspec.json.Decoder(Hold)


@router.get("/v1/models", **described(answer=Registry))
async def list_models(call: Call) -> Response:
    """The versions, which of them is served, and what the gate saw."""
    return json_response(backend_of(call).live.registry)


@router.put("/v1/models/rollback", **described(body=Hold, answer=Registry, may_fail=(409, 503)))
async def roll_back(call: Call) -> Response:
    """Serves this version, whatever is trained later."""
    hold = await read_body(call, _HOLD)
    return await _command(backend_of(call), control.Rollback(version=hold.version))


@router.delete("/v1/models/rollback", **described(answer=Registry, may_fail=(409, 503)))
async def lift_rollback(call: Call) -> Response:
    """Serves the newest model again."""
    return await _command(backend_of(call), control.Lift())


@router.get("/v1/problems", **described(answer=Diagnosis, may_fail=(503,)))
async def problems(call: Call) -> Response:
    """The lag, the latest refused records, and whatever needs a person."""
    backend = backend_of(call)
    live = backend.live
    return json_response(
        await _in_thread(lambda: diagnose(backend.settings, backend.topics, live.registry))
    )


async def _command(backend: Backend, command: control.Rollback | control.Lift) -> Response:
    def send() -> control.Reply:
        with clients.admin(backend.settings) as admin:  # A command would wait for it to come back.
            if not has_members(admin, backend.topics.refresh_group):
                return control.Reply(message="model-refresh is not running; start it first")
        return control.command(backend.settings, backend.topics, command)

    reply = await _in_thread(send)
    if reply.serving is None:
        raise refusal(HTTPStatus.CONFLICT, reply.message)
    wanted = reply.serving, isinstance(command, control.Rollback)
    await soon(lambda: (backend.live.registry.serving, backend.live.registry.pinned) == wanted)
    return json_response(backend.live.registry)


async def _in_thread[Result](work: Callable[[], Result]) -> Result:
    try:
        async with _at_a_time:
            return await asyncio.to_thread(work)
    except (GlowplugError, KafkaError) as error:
        raise refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
