"""The calls about the catalogue."""

import time
from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi import Request as Call
from msgspec.structs import asdict

from glowplug.contracts import limits, wire
from glowplug.contracts.answers import SimilarItems
from glowplug.contracts.items import Item, ItemDetails, NamedItem
from glowplug.ranking.similar import Metric, similar_items
from glowplug_request.backend import Accepted, Backend, PathId, backend_of, json_response
from glowplug_request.openapi import described
from glowplug_request.problems import read_body, refusal, too_large

router = APIRouter(tags=["items"])

ItemBatch = Annotated[list[NamedItem], msgspec.Meta(max_length=limits.LISTED_ITEMS)]

_DETAILS = msgspec.json.Decoder(ItemDetails)
_BATCH: msgspec.json.Decoder[ItemBatch] = msgspec.json.Decoder(ItemBatch)


@router.post("/v1/items", **described(202, body=ItemBatch, answer=Accepted, may_fail=(503,)))
async def put_items(call: Call) -> Response:
    """Adds or replaces many items."""
    items = [Item(**asdict(item)) for item in await read_body(call, _BATCH)]
    return await _publish(backend_of(call), items)


@router.get("/v1/items/{item_id:id}/similar", **described(answer=SimilarItems, may_fail=(404,)))
async def similar(
    call: Call,
    item_id: PathId,
    k: Annotated[int, Query(ge=1, le=limits.LIST_LENGTH)] = 10,
    metric: Metric = "cosine",
) -> Response:
    """The items nearest to this one."""
    try:
        return json_response(
            similar_items(backend_of(call).live.model, item_id, k, metric, time.time())
        )
    except KeyError:
        message = "no such item is in the catalogue"
        raise refusal(HTTPStatus.NOT_FOUND, message, "path", "item_id") from None


@router.put(
    "/v1/items/{item_id:id}", **described(202, body=ItemDetails, answer=Accepted, may_fail=(503,))
)
async def put_item(call: Call, item_id: PathId) -> Response:
    """Adds or replaces an item, or brings back a deleted one."""
    item = Item(item_id=item_id, **asdict(await read_body(call, _DETAILS)))
    return await _publish(backend_of(call), [item])


@router.delete("/v1/items/{item_id:id}", **described(202, answer=Accepted, may_fail=(503,)))
async def delete_item(call: Call, item_id: PathId) -> Response:
    """Stops serving an item. What users did with it still teaches the model."""
    return await _publish(backend_of(call), [Item(item_id=item_id, deleted=True)])


async def _publish(backend: Backend, items: list[Item]) -> Response:
    catalogue, now = backend.live.model.catalogue, time.time()
    records = [
        (backend.topics.items, 0, item.item_id.encode(), wire.encode(catalogue.dated(item, now)))
        for item in items
    ]
    if any(len(value) > limits.RECORD_BYTES for *_, value in records):
        raise too_large(limits.RECORD_BYTES)
    await backend.exchange.publisher.publish(records, backend.settings.publish_timeout_seconds)
    return json_response(Accepted(len(items)), HTTPStatus.ACCEPTED)
