"""The app's addresses. Each one passes its arguments to one call of the Studio."""

import json
import mimetypes
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from svbrdf.api.studio.exports import subfolders
from svbrdf.api.studio.settings import Settings
from svbrdf.api.studio.shelf import Gone
from svbrdf.api.studio.studio import Studio
from svbrdf.edits import SPECS
from svbrdf.errors import UserError, as_user_errors
from svbrdf.viewer.pages import fill_template

MAX_BODY = 16 * 2**20
"""Of anything but a file that the user brings."""
_TYPES = {".js": "text/javascript", ".css": "text/css", ".png": "image/png", ".zip": "application/zip"}
"""Python would ask the Windows registry, where other programs may have changed them."""

Endpoint = Callable[[Request], Awaitable[Response]]


def routes(studio: Studio) -> list[BaseRoute]:
    for suffix, media_type in _TYPES.items():
        mimetypes.add_type(media_type, suffix)
    page = fill_template("svbrdf.app", "app.html", edits=SPECS, settings=Settings.model_json_schema()["properties"])

    async def upload(request: Request) -> Response:
        name, size = request.query_params.get("name", ""), _length(request)
        path = await run_in_threadpool(studio.uploads.place_for, request.path_params["upload"], name, size)
        with path.open("xb") as file:
            async for chunk in request.stream():
                file.write(chunk)
            file.flush()
            await run_in_threadpool(os.fsync, file.fileno())
        return _json(None)

    async def attach(request: Request) -> Response:
        await run_in_threadpool(studio.shelf.attach, content=await _body(request), **request.path_params)
        return _json(None)

    table: list[tuple[str, str, Endpoint]] = [
        ("GET", "/", _calling(lambda: page, HTMLResponse)),
        ("GET", "/shelf", _calling(studio.overview)),
        ("POST", "/example", _calling(studio.uploads.example)),
        ("POST", "/uploads", _calling(studio.uploads.start)),
        ("PUT", "/uploads/{upload}", upload),
        ("POST", "/uploads/{upload}", _calling(studio.uploads.finish)),
        ("DELETE", "/uploads/{upload}", _calling(studio.uploads.drop)),
        ("GET", "/items/{id}", _calling(studio.shelf.read)),
        ("PATCH", "/items/{id}", _calling(studio.change)),
        ("DELETE", "/items/{id}", _calling(studio.delete)),
        ("POST", "/items/{id}/copy", _calling(studio.shelf.duplicate)),
        ("GET", "/items/{id}/thumbnail", _calling(studio.thumbnail, _jpeg)),
        ("GET", "/items/{id}/picture", _calling(studio.picture, _jpeg)),
        ("PUT", "/items/{id}/attachments/{name}", attach),
        ("GET", "/items/{id}/attachments/{name}", _calling(studio.shelf.attachment, FileResponse)),
        ("POST", "/items/{id}/preview", _calling(studio.preview)),
        ("POST", "/items/{id}/draft", _calling(studio.draft)),
        ("POST", "/items/{id}/command", _calling(studio.exports.command)),
        ("POST", "/items/{id}/folder", _calling(studio.exports.to_folder)),
        ("POST", "/items/{id}/zip", _calling(studio.exports.to_zip)),
        ("GET", "/zips/{id}", _calling(studio.exports.zip_file, _download)),
        ("POST", "/folders", _calling(subfolders)),
        ("GET", "/scans", _calling(studio.jobs.running)),
        ("GET", "/rigs", _calling(studio.scans.rigs)),
        ("GET", "/items/{id}/rig", _calling(studio.scans.rig, FileResponse)),
        ("GET", "/jobs/{id}", _calling(studio.jobs.report)),
        ("DELETE", "/jobs/{id}", _calling(studio.jobs.cancel)),
    ]
    return [
        *(Route(path, _explaining(endpoint, studio.reword), methods=[method]) for method, path, endpoint in table),
        Mount("/static", StaticFiles(packages=[("svbrdf.app", "static")])),
        Mount("/viewer", StaticFiles(packages=[("svbrdf.viewer", "static")])),
    ]


def _json(value: Any, status: int = 200) -> Response:
    # Starlette's own would fail on a file name that is not UTF-8.
    return Response(json.dumps(value, default=BaseModel.model_dump), status, media_type="application/json")


def _jpeg(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")


def _download(path: Path) -> Response:
    return FileResponse(path, filename=path.name)


def _calling(function: Callable[..., Any], respond: Callable[[Any], Response] = _json) -> Endpoint:
    """The arguments are the parts of the path and the keys of a JSON body, checked against the annotations."""
    checked = validate_call(function)

    async def endpoint(request: Request) -> Response:
        try:
            arguments = json.loads(await _body(request) or "{}") | request.path_params
        except (ValueError, TypeError, RecursionError) as error:
            raise UserError(f"the request is no JSON object: {error}") from error
        return await run_in_threadpool(lambda: respond(checked(**arguments)))

    return endpoint


def _explaining(endpoint: Endpoint, reword: Callable[[str], str]) -> Endpoint:
    async def explained(request: Request) -> Response:
        try:
            with as_user_errors():
                return await endpoint(request)
        except (UserError, ValidationError, ClientDisconnect) as error:
            return _json({"error": reword(str(error))}, 410 if isinstance(error, Gone) else 400)

    return explained


def _length(request: Request) -> int:
    """The server reads no more of a body than this."""
    if "transfer-encoding" in request.headers:
        raise UserError("the request must state its length")
    return int(request.headers.get("content-length", 0))


async def _body(request: Request) -> bytes:
    if _length(request) > MAX_BODY:
        raise UserError(f"the request is larger than {MAX_BODY >> 20} MiB")
    return await request.body()
