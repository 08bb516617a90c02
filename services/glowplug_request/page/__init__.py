"""The page at `/`, where anyone can be a new user, the console, and the API's docs at `/docs`.

Their links are relative, so they work behind a proxy that adds a path prefix.
"""

from importlib.resources import files

from fastapi import FastAPI, Request, Response

_OWN, _SWAGGER_UI = files(__name__), files("fastapi_swagger.resources")
_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_FILES = {
    "/": _OWN / "index.html",
    "/console": _OWN / "console.html",
    "/docs": _OWN / "docs.html",
    "/swagger-ui.css": _SWAGGER_UI / "swagger-ui.css",
    "/swagger-ui.js": _SWAGGER_UI / "swagger-ui-bundle.js",
    **{
        f"/{file.name}": file
        for file in _OWN.iterdir()
        if file.name.endswith((".css", ".js", ".svg"))
    },
    **{f"/console/{file.name}": file for file in (_OWN / "console").iterdir()},
}
_OWN_ORIGIN_ONLY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# This makes the browser itself refuse to turn a title into markup. Swagger UI cannot run under it.
_TRUSTED_TYPES = "; require-trusted-types-for 'script'"


def add_page(app: FastAPI) -> None:
    for path, file in _FILES.items():
        _serve(app, path, file.read_bytes(), _MEDIA_TYPES[file.name.rpartition(".")[2]])


def _serve(app: FastAPI, path: str, content: bytes, media_type: str) -> None:
    headers = {
        "Content-Security-Policy": _OWN_ORIGIN_ONLY + ("" if path == "/docs" else _TRUSTED_TYPES),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }

    async def answer(_call: Request) -> Response:
        return Response(content, headers=headers, media_type=media_type)

    app.add_route(path, answer, include_in_schema=False)
