"""HTTP with patience: one request at a time, waits when told to, and goes on from a part of a file."""

import hashlib
import logging
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from ssl import SSLError
from typing import TypeVar
from urllib.parse import quote, urlencode, urlsplit

from pydantic import TypeAdapter, ValidationError

from svbrdf import __version__
from svbrdf.errors import UserError
from svbrdf.progress import progress_bar

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

USER_AGENT = f"svbrdf/{__version__}"
"""Poly Haven's terms ask for the program's name."""
WAITS = (1, 4, 15)
"""Seconds before each new try, unless the server names a time."""
LONGEST_WAIT = 300
TIMEOUT = 60
MAX_LISTING_BYTES = 64 * 2**20


class Unavailable(UserError):
    """The service did not answer, and may later."""


def get_json(url: str, shape: type[Result], **query: str | int) -> Result:
    """The answer, checked against the type `shape`."""
    url += f"?{urlencode(query)}" if query else ""

    def attempt() -> bytes:
        with _open(url) as response:
            content = response.read(MAX_LISTING_BYTES)
            if response.length and len(content) < MAX_LISTING_BYTES:
                raise ConnectionError("the answer ended early")
            return content

    try:
        return TypeAdapter(shape).validate_json(_patiently(url, attempt))
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc'])) or 'the answer'}: {first['msg']}"
        raise UserError(f"{url} does not answer as its API is documented ({reason}); upgrade svbrdf") from None


def get_file(url: str, path: Path, size: int, md5: str | None = None) -> None:
    """Make `path` the `size` bytes at `url`. What it holds already is taken for their start."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()

    def attempt() -> None:
        if (have := path.stat().st_size) < size:
            with _open(url, start=have) as response:
                _receive(response, path, have if response.status == 206 else 0, size)
        with path.open("rb") as file:
            intact = (
                md5 is None or hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == md5
            )
        if not intact or path.stat().st_size != size:
            path.write_bytes(b"")
            raise ConnectionError("it differs from the size or checksum that the provider lists")

    _patiently(url, attempt)


def _receive(response: HTTPResponse, path: Path, start: int, size: int) -> None:
    bar = progress_bar(desc=path.name, total=size, initial=start, unit="B", unit_scale=True, leave=False)
    with bar, path.open("ab" if start else "wb") as file:
        while file.tell() <= size and (block := response.read(2**16)):
            file.write(block)
            bar.update(len(block))
        if file.tell() < size:
            raise ConnectionError(f"it ended after {file.tell()} of {size} bytes")


def _open(url: str, start: int = 0) -> HTTPResponse:
    if urlsplit(url).scheme not in ("http", "https"):
        raise UserError(f"{url} is not a web address")
    headers = {"User-Agent": USER_AGENT} | ({"Range": f"bytes={start}-"} if start else {})
    request = urllib.request.Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers=headers)
    return urllib.request.urlopen(request, timeout=TIMEOUT)


def _patiently(url: str, attempt: Callable[[], Result]) -> Result:
    for wait in (*WAITS, None):
        try:
            return attempt()
        except urllib.error.HTTPError as error:
            error.close()
            reason = f"HTTP {error.code}, {error.reason}"
            if error.code < 500 and error.code not in (408, 429):
                raise UserError(f"cannot fetch {url} ({reason})") from None
            if wait is not None and (asked := error.headers.get("Retry-After", "")).isdecimal():
                reason += f", and to wait {asked} s"
                wait = int(asked) if int(asked) <= LONGEST_WAIT else None
        except (urllib.error.URLError, HTTPException, ConnectionError, TimeoutError, SSLError) as error:
            reason = str(getattr(error, "reason", error))
        if wait is None:
            break
        logger.info("%s: %s. Trying again in %d s", url, reason, wait)
        time.sleep(wait)
    raise Unavailable(f"cannot fetch {url} ({reason})")
