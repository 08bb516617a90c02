"""Puts the HTTP API together."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from glowplug import limits
from glowplug.service import health_page
from glowplug_request import item_routes, user_routes
from glowplug_request.backend import Backend
from glowplug_request.exchange import TooLargeError
from glowplug_request.openapi import document
from glowplug_request.page import add_page
from glowplug_request.problems import refusal, too_large
from glowplug_request.publisher import NotPublishedError

_REFUSED = (HTTPException, NotPublishedError, TooLargeError, ClientDisconnect)
# Recommendations and feedback, which read their own bodies and have no parameters.
_BUSY_ROUTES = {
    route.path: route
    for route in user_routes.router.routes
    if isinstance(route, APIRoute) and not route.param_convertors
}


class _Api(FastAPI):
    """Calls the busy routes directly. They need none of FastAPI's middleware, which is slow."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = _BUSY_ROUTES.get(scope["path"])
        if route is None or scope.get("method") not in (route.methods or ()):
            await super().__call__(scope, receive, send)
            return
        scope.update(app=self, route=route)
        call = Request(scope, receive)
        try:
            response = await route.endpoint(call)
        except _REFUSED as error:
            response = await _refuse(call, error)
        await response(scope, receive, send)


def create_app(backend: Backend) -> FastAPI:
    app = _Api(
        title="Glowplug",
        version=version("glowplug"),
        description="Recommendations for users it has never seen.",
        routes=[*user_routes.router.routes, *item_routes.router.routes],
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(_REFUSED, _refuse),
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
    if isinstance(error, HTTPException):
        refused = error
    elif isinstance(error, TooLargeError):
        refused = too_large(limits.RECORD_BYTES)
    elif isinstance(error, ClientDisconnect):
        refused = refusal(HTTPStatus.BAD_REQUEST, "the body was cut short", "body")
    else:
        refused = refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
    return await http_exception_handler(call, refused)
