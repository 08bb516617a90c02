"""The calls about users: feedback, look-up, merging and erasure."""

import secrets
import time
from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi import Request as Call
from msgspec.structs import asdict

from glowplug.contracts import events, limits
from glowplug.contracts.answers import MergeReceipt, Profile, Timeline
from glowplug.step.feedback import judge
from glowplug.step.users import read_cursor
from glowplug_request.backend import (
    Accepted,
    Backend,
    Cursor,
    PageLength,
    PathId,
    backend_of,
    json_response,
)
from glowplug_request.openapi import described
from glowplug_request.problems import naming_the_field, read_body, refusal

router = APIRouter(tags=["users"])

FeedbackBatch = (
    events.FeedbackBody
    | Annotated[list[events.FeedbackBody], msgspec.Meta(max_length=limits.BATCH_LENGTH)]
)

_MERGE = msgspec.json.Decoder(events.MergeBody)
_read_receipt = msgspec.json.Decoder(MergeReceipt).decode
_FEEDBACK: msgspec.json.Decoder[FeedbackBatch] = msgspec.json.Decoder(FeedbackBatch)


@router.post("/v1/feedback", **described(202, body=FeedbackBatch, answer=Accepted, may_fail=(503,)))
async def feedback(call: Call) -> Response:
    """One event or a list of them. If any is refused, none is sent."""
    backend = backend_of(call)
    body = await read_body(call, _FEEDBACK)
    batch = body if isinstance(body, list) else [body]
    rules, now, sent = backend.live.rules, time.time(), []
    for index, one in enumerate(batch):
        event = events.Feedback(**asdict(one), acts_like=rules.event_types.get(one.type))
        with naming_the_field("body", *([index] if body is batch else [])):
            kind, _, _ = judge(event, rules, now)
        # The settings go along, so that a worker with others cannot refuse what got a 202.
        event.scale = rules.rating_scale if kind.value == "rating" else None
        sent.append(event)
    await backend.exchange.tell(sent)
    return json_response(Accepted(len(batch)), HTTPStatus.ACCEPTED)


@router.get("/v1/users/{user_id:id}", **described(answer=Profile, may_fail=(503,)))
async def profile(
    call: Call, user_id: PathId, after: Cursor = "", limit: PageLength = 500
) -> Response:
    """What has been learnt about a user. For a user who is not known, it is empty."""
    with naming_the_field("query"):
        read_cursor(after or "0")
    return await _look_up(backend_of(call), user_id, after, limit)


@router.get("/v1/timelines/{user_id:id}", **described(answer=Timeline, may_fail=(503,)))
async def timeline(
    call: Call,
    user_id: PathId,
    after: Annotated[str, Query(pattern="^[0-9]{0,9}$")] = "",
    limit: PageLength = 200,
) -> Response:
    """A user's events, and the lists that they got with each item's reason."""
    return await _look_up(backend_of(call), user_id, after, limit, timeline=True)


async def _look_up(
    backend: Backend, user_id: str, after: str, limit: int, timeline: bool = False
) -> Response:
    seconds = backend.settings.publish_timeout_seconds
    lookup = events.Lookup(
        after=after,
        limit=limit,
        timeline=timeline,
        user_id=user_id,
        request_id=secrets.token_hex(8),
        deadline=time.time() + seconds,
        reply_partition=backend.exchange.reply_partition,
    )
    answer = await backend.exchange.ask(lookup, seconds)
    if answer is None:
        raise refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the worker did not answer in time")
    return json_response(answer[0])


@router.post(
    "/v1/users/{user_id:id}/merge",
    **described(202, body=events.MergeBody, answer=Accepted, may_fail=(409, 503)),
)
async def merge(call: Call, user_id: PathId) -> Response:
    """At login, gives a visitor's history to this account. It is safe to retry."""
    exchange = backend_of(call).exchange
    event = events.Merge(
        user_id=user_id,
        visitor=(await read_body(call, _MERGE)).visitor,
        request_id=secrets.token_hex(8),
        reply_partition=exchange.reply_partition,
    )
    receipt = await exchange.tell_and_wait(event)
    if receipt and (why := _read_receipt(receipt).refusal):
        raise refusal(HTTPStatus.CONFLICT, why, "body", "from")
    return json_response(Accepted(1), HTTPStatus.ACCEPTED)


@router.delete("/v1/users/{user_id:id}", **described(202, answer=Accepted, may_fail=(503,)))
async def erase(call: Call, user_id: PathId) -> Response:
    """Clears a user and their merged visitors from the state, the log and the evaluator."""
    await backend_of(call).exchange.tell([events.Erasure(user_id=user_id)])
    return json_response(Accepted(1), HTTPStatus.ACCEPTED)
