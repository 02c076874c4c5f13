"""JSON files that carry a format version."""

import functools
import json
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from svbrdf.errors import UserError
from svbrdf.io.files import File

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 20

Shape = TypeVar("Shape")
_adapter: Any = functools.cache(TypeAdapter)


def read_document(file: File, newest_version: int, max_depth: int = MAX_DEPTH) -> dict[str, Any]:
    """The JSON object in `file`. Its "version" is 1 when absent."""
    content = file.read(MAX_BYTES, "JSON")

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise UserError(f"{file}: '{repeated[0]}' is given twice; keep one")
        return dict(pairs)

    def whole_number(digits: str) -> int | float:
        # A longer one would overflow wherever it met a float. As a float it is at worst infinite.
        return int(digits) if len(digits) < 20 else float(digits)

    too_deep = UserError(f"{file} is nested more than {max_depth} levels deep; is it the right file?")
    try:
        document = json.loads(content, object_pairs_hook=without_repeats, parse_int=whole_number)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        hint = "write / or \\\\ in paths" if "escape" in error.msg else "no comments or trailing commas"
        raise UserError(
            f"{file} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg} ({hint})"
        ) from error
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    if not isinstance(document, dict):
        raise UserError(f"{file} must hold one JSON object, in {{ }}")
    level: list[Any] = [document]
    for _ in range(max_depth):
        items = (item for node in level for item in (node.values() if isinstance(node, dict) else node))
        level = [item for item in items if isinstance(item, dict | list)]
    if level:
        raise too_deep
    check_version(file, document.get("version", 1), newest_version)
    return document


def validated(shape: type[Shape], values: Any, where: object) -> Shape:
    """`values` as the type `shape`. The refusal starts with `where`, and names the first key that does not fit."""
    try:
        return _adapter(shape).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        key, reason = ".".join(map(str, first["loc"])), first["msg"].replace("Input should", "must")
        raise UserError(f"{where}: '{key}' {reason}" if key else f"{where}: {reason}") from None


def check_version(file: File | Path, version: Any, newest: int) -> None:
    if isinstance(version, bool) or not isinstance(version, int | float) or not version >= 1:
        raise UserError(f"{file}: 'version' must be a number from 1 up, not {json.dumps(version)}")
    if version > newest:
        raise UserError(f"{file} has format version {version}, and this svbrdf reads {newest}; upgrade svbrdf")
