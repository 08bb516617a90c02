"""Describes the API from the very types that decode its bodies."""

from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from glowplug_request.problems import Problems

_REFERENCE = "#/components/schemas/{name}"
_REFUSALS = {
    401: "The API key is missing or wrong.",
    413: "The body is too large.",
    422: "A field is wrong; `loc` names it.",
    429: "Too many calls are in flight.",
}
_OTHER_REFUSALS = {
    404: "There is no such item or user.",
    503: "Kafka or the worker did not answer. It is safe to retry.",
}

_schemas: dict[str, Any] = {}


def described(
    status: int = 200, *, body: Any = None, answer: Any = None, may_fail: tuple[int, ...] = ()
) -> dict[str, Any]:
    """The keyword arguments of a route that takes `body` and gives `answer`."""
    refusals = _REFUSALS | {code: _OTHER_REFUSALS[code] for code in may_fail}
    responses = {code: {"description": why} | _content(Problems) for code, why in refusals.items()}
    extra = {"requestBody": {"required": True} | _content(body)} if body else None
    return {
        "status_code": status,
        "responses": {status: _content(answer), **responses},
        "openapi_extra": extra,
    }


def document(app: FastAPI) -> None:
    schema = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    schema["components"] = {
        "schemas": _schemas,
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    schema["security"] = [{"key": []}, {}]
    app.openapi = lambda: schema  # type: ignore[method-assign]


def _content(json_type: Any) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([json_type], ref_template=_REFERENCE)
    _schemas.update(components)
    return {"content": {"application/json": {"schema": schema}}}
