"""Puts the HTTP API together."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from starlette.requests import ClientDisconnect

from glowplug import limits
from glowplug.service import health_page
from glowplug_request import item_routes, user_routes
from glowplug_request.backend import Backend
from glowplug_request.exchange import TooLargeError
from glowplug_request.openapi import document
from glowplug_request.page import add_page
from glowplug_request.problems import refusal, too_large
from glowplug_request.publisher import NotPublishedError


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="Glowplug",
        version=version("glowplug"),
        description="Recommendations for users it has never seen.",
        routes=[*user_routes.router.routes, *item_routes.router.routes],
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(
            (NotPublishedError, TooLargeError, ClientDisconnect), _refuse
        ),
    )
    app.state.backend = backend
    for path in ("/healthz", "/readyz", "/metrics"):
        app.add_route(path, _health)
    add_page(app)
    document(app)
    return app


async def _health(call: Request) -> Response:
    """The service starts to answer only once it has caught up, so by then it is ready."""
    status, content_type, body = health_page(call.url.path, is_ready=lambda: True)
    return Response(body, status, media_type=content_type)


async def _refuse(call: Request, error: Exception) -> Response:
    if isinstance(error, TooLargeError):
        refused = too_large(limits.RECORD_BYTES)
    elif isinstance(error, ClientDisconnect):
        refused = refusal(HTTPStatus.BAD_REQUEST, "the body was cut short", "body")
    else:
        refused = refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
    return await http_exception_handler(call, refused)
