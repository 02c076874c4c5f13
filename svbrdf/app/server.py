"""`svbrdf app`"""

import logging
import os
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from svbrdf.api.studio.studio import Studio
from svbrdf.app.guard import Guard
from svbrdf.app.routes import routes
from svbrdf.errors import UserError, warn_left_out
from svbrdf.io.paths import Paths, as_paths

log = logging.getLogger(__name__)


def run_app(
    paths: Paths = (),
    *,
    port: int = 0,
    browser: bool = True,
    shelf: str | Path | None = None,
    model: str | Path | None = None,
    device: str = "auto",
) -> None:
    """Put `paths` on the shelf, print the app's address, and serve it until interrupted. See docs/app.md."""
    with listen(port) as listener, closing(Studio(shelf, model, device)) as studio:
        if given := as_paths(paths):
            for problem in studio.bring(given):
                warn_left_out(problem)
        server, address = make_server(studio, listener)
        print(address, flush=True)
        log.info("Your materials are kept in %s. Press Ctrl+C to stop.", studio.shelf.root)
        with _in_browser(address) if browser else nullcontext(), suppress(KeyboardInterrupt):
            server.run([listener])


@contextmanager
def _in_browser(address: str) -> Iterator[None]:
    """Other users can read the browser's command line, so it is given a private file that leads on to `address`."""
    # A browser that is a snap, as on Ubuntu, can read the home folder and not the temporary one.
    place = Path.home() if Path.home().joinpath("snap").is_dir() else None
    with tempfile.TemporaryDirectory(prefix="svbrdf-app-", dir=place) as private:
        page = Path(private, "open.html")
        page.write_text(
            f'<!doctype html><meta http-equiv="refresh" content="0;url={address}"><a href="{address}">Open svbrdf</a>'
        )
        log.info("If the browser does not show the app, open the address above.")
        # With a text browser, `open` would not return.
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
        yield


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(f"--port {port}: {os.strerror(error.errno or 0)}; choose another, or 0 for any") from error


def make_server(studio: Studio, listener: socket.socket) -> tuple[uvicorn.Server, str]:
    """The server to run on `listener`, and its address with a new token."""
    token, port = secrets.token_hex(16), listener.getsockname()[1]
    app = Guard(Starlette(routes=[Mount(f"/{token}", routes=routes(studio))]), token, port)
    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_level="warning", proxy_headers=False, timeout_graceful_shutdown=2
    )
    return uvicorn.Server(config), f"http://127.0.0.1:{port}/{token}/"
