"""What the routes work with."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from fastapi import Path, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from glowplug.config.settings import Settings
from glowplug.contracts import limits, wire
from glowplug.streaming.live_model import LiveModel
from glowplug.streaming.topics import Topics
from glowplug_request.exchange import Exchange


class _AnyText(PathConvertor):
    """Ids are opaque. `path` would match no line break, and silently drop one at the end."""

    regex = "(?s:.+)"


register_url_convertor("id", _AnyText())

PathId = Annotated[str, Path(max_length=limits.ID_LENGTH)]


class Accepted(msgspec.Struct):
    """How many events or items Kafka now has."""

    accepted: int


@dataclass(frozen=True)
class Backend:
    settings: Settings
    topics: Topics
    exchange: Exchange
    live: LiveModel


def backend_of(call: Request) -> Backend:
    backend: Backend = call.app.state.backend
    return backend


def json_response(body: bytes | msgspec.Struct, status: int = 200) -> Response:
    content = body if isinstance(body, bytes) else wire.encode(body)
    return Response(content, status, media_type="application/json")
