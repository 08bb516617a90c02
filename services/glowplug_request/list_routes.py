"""The call for recommendations, and its fallback."""

import logging
import secrets
import time
from typing import Annotated

import msgspec
from fastapi import APIRouter, Response
from fastapi import Request as Call
from msgspec.structs import asdict, replace
from prometheus_client import Counter

from glowplug.config.placements import placement_named
from glowplug.contracts import limits, wire
from glowplug.contracts.answers import Recommendation
from glowplug.contracts.events import Request, RequestBody, Requests, Retraction
from glowplug.policies import policy_type
from glowplug.step import step
from glowplug.step.placements import check_placement
from glowplug.users.state import UserState
from glowplug_request.backend import Backend, backend_of, json_response
from glowplug_request.openapi import described
from glowplug_request.problems import naming_the_field, read_body

log = logging.getLogger(__name__)

router = APIRouter(tags=["lists"])

RECOMMENDATIONS = Counter("glowplug_recommendations_total", "Lists served over HTTP.")
FALLBACKS = Counter("glowplug_fallbacks_total", "Lists that were the popular fallback.")

Asked = (
    RequestBody
    | Annotated[list[RequestBody], msgspec.Meta(min_length=1, max_length=limits.REQUESTS_AT_ONCE)]
)

_ASKED: msgspec.json.Decoder[Asked] = msgspec.json.Decoder(Asked)


@router.post(
    "/v1/recommendations",
    **described(body=Asked, answer=Recommendation | list[Recommendation], may_fail=(409,)),
)
async def recommend(call: Call) -> Response:
    """A user's next items, or for an array of requests, lists with no item in two of them.

    If the worker misses the deadline, the most popular items, marked `fallback`.
    """
    backend = backend_of(call)
    asked = await read_body(call, _ASKED)
    seconds = backend.settings.deadline_seconds
    event: Request | Requests
    if isinstance(asked, list):
        requests = [_request_of(backend, body, number) for number, body in enumerate(asked)]
        with naming_the_field("body"):
            event = Requests(user_id=requests[0].user_id, requests=requests)
    else:
        requests = [event := _request_of(backend, asked)]
    answers = await backend.exchange.ask(event, seconds)
    RECOMMENDATIONS.inc(len(requests))
    if answers is None:
        answers = _fall_back(backend, requests)
    else:
        log.debug("served a list", extra={"request_id": requests[0].request_id})
    return json_response(b"[%b]" % b",".join(answers) if isinstance(asked, list) else answers[0])


def _request_of(backend: Backend, body: RequestBody, *number: int) -> Request:
    stored = backend.live.definitions.placements
    with naming_the_field("body", *number):
        placement_named(body.placement, stored)
        policy_type(body.policy or "default")
    if body.draft:
        with naming_the_field("body", *number, "draft"):
            check_placement("draft", body.draft, {})
    body.request_id = body.request_id or secrets.token_hex(8)
    # The placement goes along, so that a worker that has yet to hear of it cannot refuse it.
    return Request(
        **asdict(body),
        stored_placement=stored.get(body.placement),
        deadline=time.time() + backend.settings.deadline_seconds,
        reply_partition=backend.exchange.reply_partition,
    )


def _fall_back(backend: Backend, requests: list[Request]) -> list[bytes]:
    """What a user with no history would get from `popular`, under the same rules."""
    for request in requests:
        if request.request_id and not request.preview:
            backend.exchange.retract(
                Retraction(
                    user_id=request.user_id,
                    request_id=request.request_id,
                    deadline=request.deadline,
                )
            )
    previews = [replace(one, preview=True, deadline=None) for one in requests]
    batch = Requests(user_id=requests[0].user_id, requests=previews)
    with naming_the_field("body"):
        _, answers = step(
            UserState(), [batch], backend.live.world._replace(forced_policy="popular"), time.time()
        )
    FALLBACKS.inc(len(requests))
    log.warning("served the fallback", extra={"request_id": requests[0].request_id})
    return [
        wire.encode(replace(one, fallback=True))
        for one in answers
        if isinstance(one, Recommendation)
    ]
