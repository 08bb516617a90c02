"""Puts the HTTP API together."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from glowplug.contracts import limits
from glowplug.contracts.errors import ExperimentConflictError, RequestConflictError
from glowplug.ops.service import health_page
from glowplug_request import (
    experiment_routes,
    figure_routes,
    item_routes,
    list_routes,
    operation_routes,
    placement_routes,
    user_routes,
)
from glowplug_request.backend import Backend
from glowplug_request.exchange import TooLargeError
from glowplug_request.openapi import document
from glowplug_request.page import add_page
from glowplug_request.problems import refusal, refuse_unknown_parameters, too_large
from glowplug_request.publisher import NotPublishedError

_REFUSED = (
    HTTPException,
    RequestConflictError,
    ExperimentConflictError,
    NotPublishedError,
    TooLargeError,
    ClientDisconnect,
    Exception,
)


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="Glowplug",
        version=version("glowplug"),
        description="Recommendations for users it has never seen.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(_REFUSED, _refuse),
        dependencies=[Depends(refuse_unknown_parameters)],
    )
    for routes in (
        list_routes,
        user_routes,
        item_routes,
        placement_routes,
        experiment_routes,
        figure_routes,
        operation_routes,
    ):
        app.include_router(routes.router)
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
    """Gives every failure the documented body."""
    match error:
        case HTTPException(detail=str(detail)):  # The router's own: no such path, or method.
            refused = refusal(HTTPStatus(error.status_code), detail, "path")
            refused.headers = error.headers
        case HTTPException():
            refused = error
        case RequestConflictError():
            refused = refusal(HTTPStatus.CONFLICT, str(error), "body", "request_id")
        case ExperimentConflictError():
            refused = refusal(HTTPStatus.CONFLICT, str(error))
        case TooLargeError():
            refused = too_large(limits.RECORD_BYTES)
        case ClientDisconnect():
            refused = refusal(HTTPStatus.BAD_REQUEST, "the body was cut short", "body")
        case NotPublishedError():
            refused = refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        case _:
            refused = refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "see the request service's log")
    return await http_exception_handler(call, refused)
