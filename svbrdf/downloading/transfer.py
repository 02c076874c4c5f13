"""HTTP with patience: one request at a time, waits when told to, and goes on from a part of a file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import requests
import urllib3
from pydantic import TypeAdapter, ValidationError

from svbrdf import __version__
from svbrdf.errors import UserError
from svbrdf.progress import progress_bar

Result = TypeVar("Result")

USER_AGENT = f"svbrdf/{__version__}"
"""Poly Haven's terms ask for the program's name."""
TRIES, TIMEOUT = 4, 60
MAX_LISTING_BYTES = 64 * 2**20
_PASSING_FAULTS = {408, 429, *range(500, 600)}
_RETRY = urllib3.Retry(
    TRIES - 1, backoff_factor=2, status_forcelist=_PASSING_FAULTS, raise_on_status=False, retry_after_max=300
)


class Unavailable(UserError):
    """The service did not answer, and may later."""


def get_json(url: str, shape: type[Result], **query: str | int) -> Result:
    """The answer, checked against the type `shape`."""
    with _get(url, query) as response:
        content = response.raw.read(MAX_LISTING_BYTES, decode_content=True)
    try:
        return TypeAdapter(shape).validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc'])) or 'the answer'}: {first['msg']}"
        raise UserError(f"{url} does not answer as its API is documented ({reason}); upgrade svbrdf") from None


def get_file(url: str, path: Path, size: int, md5: str | None = None) -> None:
    """Make `path` the `size` bytes at `url`. What it holds already is taken for their start."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    for _ in range(TRIES):
        if path.stat().st_size < size:
            _receive(url, path, size)
        if path.stat().st_size == size and md5 in (None, _md5(path)):
            return
        if path.stat().st_size >= size:
            path.write_bytes(b"")
    raise Unavailable(f"cannot fetch {url} (it differs from the size or checksum that the provider lists)")


def _receive(url: str, path: Path, size: int) -> None:
    """As much of the rest as arrives."""
    start = path.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with _get(url, headers=headers) as response, path.open("ab" if response.status_code == 206 else "wb") as file:
        bar = progress_bar(desc=path.name, total=size, initial=file.tell(), unit="B", unit_scale=True, leave=False)
        with bar, suppress(urllib3.exceptions.HTTPError):
            while file.tell() <= size and (block := response.raw.read(2**16)):
                bar.update(file.write(block))


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


@contextmanager
def _get(
    url: str, query: dict[str, str | int] | None = None, headers: dict[str, str] | None = None
) -> Iterator[requests.Response]:
    if not url.startswith(("http://", "https://")):
        raise UserError(f"{url} is not a web address")
    with requests.Session() as session:
        session.headers["User-Agent"] = USER_AGENT
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=_RETRY))
        try:
            with session.get(url, params=query, headers=headers, stream=True, timeout=TIMEOUT) as response:
                if not response.ok:
                    fault = Unavailable if response.status_code in _PASSING_FAULTS else UserError
                    raise fault(f"cannot fetch {url} (HTTP {response.status_code}, {response.reason})")
                yield response
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise Unavailable(f"cannot fetch {url} ({error})") from error
