"""The page at `/`, where anyone can be a new user and watch their list change."""

from importlib.resources import files

from fastapi import FastAPI, Request, Response

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    # Trusted Types make the browser itself refuse to turn a title into markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def add_page(app: FastAPI) -> None:
    for path, (name, media_type) in _FILES.items():
        _serve(app, path, files(__name__).joinpath(name).read_bytes(), media_type)


def _serve(app: FastAPI, path: str, content: bytes, media_type: str) -> None:
    async def answer(_call: Request) -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    app.add_route(path, answer, include_in_schema=False)
