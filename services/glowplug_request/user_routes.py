"""The calls about users: recommendations, feedback, look-up and erasure."""

import logging
import secrets
import time
from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import APIRouter, Response
from fastapi import Request as Call
from msgspec.structs import asdict, replace
from prometheus_client import Counter

from glowplug.config.placements import placement_named
from glowplug.contracts import events, limits
from glowplug.contracts.answers import Profile, Recommendation
from glowplug.policies import policy_type
from glowplug.step import step
from glowplug.step.feedback import judge
from glowplug.users.state import UserState
from glowplug_request.backend import Accepted, Backend, PathId, backend_of, json_response
from glowplug_request.openapi import described
from glowplug_request.problems import naming_the_field, read_body, refusal

log = logging.getLogger(__name__)

router = APIRouter(tags=["users"])

RECOMMENDATIONS = Counter("glowplug_recommendations_total", "Lists served over HTTP.")
FALLBACKS = Counter("glowplug_fallbacks_total", "Lists that were the popular fallback.")

FeedbackBatch = (
    events.FeedbackBody
    | Annotated[list[events.FeedbackBody], msgspec.Meta(max_length=limits.BATCH_LENGTH)]
)

_REQUEST = msgspec.json.Decoder(events.RequestBody)
_FEEDBACK: msgspec.json.Decoder[FeedbackBatch] = msgspec.json.Decoder(FeedbackBatch)


@router.post(
    "/v1/recommendations",
    **described(body=events.RequestBody, answer=Recommendation, may_fail=(409,)),
)
async def recommend(call: Call) -> Response:
    """A user's next items. If the worker misses the deadline, a popular list marked `fallback`."""
    backend = backend_of(call)
    body = await read_body(call, _REQUEST)
    with naming_the_field("body"):
        placement_named(body.placement)
        policy_type(body.policy or "default")
    request_id = body.request_id = body.request_id or secrets.token_hex(8)
    seconds = backend.settings.deadline_seconds
    request = events.Request(
        **asdict(body),
        deadline=time.time() + seconds,
        reply_partition=backend.exchange.reply_partition,
    )
    answer = await backend.exchange.ask(request, seconds)
    RECOMMENDATIONS.inc()
    if answer is not None:
        log.debug("served a list", extra={"request_id": request_id})
        return json_response(answer)

    FALLBACKS.inc()
    log.warning("served the fallback", extra={"request_id": request_id})
    if not request.preview:
        backend.exchange.retract(
            events.Retraction(
                user_id=body.user_id, request_id=request_id, deadline=request.deadline
            )
        )
    return json_response(_fallback(backend, request))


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
async def profile(call: Call, user_id: PathId) -> Response:
    """What has been learnt about a user. For a user who is not known, it is empty."""
    backend = backend_of(call)
    seconds = backend.settings.publish_timeout_seconds
    lookup = events.Lookup(
        user_id=user_id,
        request_id=secrets.token_hex(8),
        deadline=time.time() + seconds,
        reply_partition=backend.exchange.reply_partition,
    )
    answer = await backend.exchange.ask(lookup, seconds)
    if answer is None:
        raise refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the worker did not answer in time")
    return json_response(answer)


@router.delete("/v1/users/{user_id:id}", **described(202, answer=Accepted, may_fail=(503,)))
async def erase(call: Call, user_id: PathId) -> Response:
    """Clears a user from the state, the archive and the evaluator, and from later models."""
    await backend_of(call).exchange.tell([events.Erasure(user_id=user_id)])
    return json_response(Accepted(1), HTTPStatus.ACCEPTED)


def _fallback(backend: Backend, request: events.Request) -> Recommendation:
    """What a user with no history would get from `popular`, under this request's filters."""
    preview = replace(request, policy="popular", preview=True, deadline=None)
    _, (recommendation,) = step(UserState(), [preview], backend.live.world, time.time())
    assert isinstance(recommendation, Recommendation)
    recommendation.fallback = True
    return recommendation
