"""Serves the console's files. They hold no data, so they need no key."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from serve_app.console.bundle import bundled
from serve_app.http.faults import routing_fault
from serve_app.services import Services

CONSOLE_PATH = "/console"
_FOLDER = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# With no trusted types, the browser itself refuses to turn any string into markup or script.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@cache
def _files() -> dict[str, str]:
    styles = "".join(path.read_text("utf-8") for path in sorted(_FOLDER.rglob("*.css")))
    return {"main.js": bundled(_FOLDER), "styles.css": styles, "icon.svg": (_FOLDER / "icon.svg").read_text("utf-8")}


def add_console_routes(router: APIRouter, _: Services) -> None:
    files = _files()
    # The files' address changes with their content, so a browser may keep them for good.
    edition = hashlib.sha256(repr(files).encode()).hexdigest()[:12]
    page = (_FOLDER / "index.html").read_text("utf-8").format(root=f"{CONSOLE_PATH}/{edition}")

    @router.get(CONSOLE_PATH, include_in_schema=False)
    async def console(_: Request) -> Response:
        return Response(page, 200, _HEADERS | {"Cache-Control": "no-store"}, "text/html")

    @router.get(CONSOLE_PATH + "/{edition}/{name}", include_in_schema=False)
    async def file(request: Request) -> Response:
        name = request.path_params["name"]
        if name not in files:
            return await routing_fault(request, HTTPException(404))
        # During an upgrade, the page may have come from a replica of another release.
        keep = "max-age=31536000, immutable" if request.path_params["edition"] == edition else "no-store"
        return Response(files[name], 200, _HEADERS | {"Cache-Control": keep}, _TYPES[Path(name).suffix])
