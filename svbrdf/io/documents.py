"""JSON files that carry a format version."""

import json
from typing import Any

from svbrdf.errors import UserError
from svbrdf.io.files import File, refuse_placeholder


def read_document(file: File, newest_version: int) -> dict[str, Any]:
    """The JSON object in `file`. Its "version" is 1 when absent."""
    with file.open() as stream:
        content = stream.read()
    refuse_placeholder(file, content[:64])

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise UserError(f"{file}: '{repeated[0]}' is given twice; keep one")
        return dict(pairs)

    try:
        document = json.loads(content, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        hint = "write / or \\\\ in paths" if "escape" in error.msg else "no comments or trailing commas"
        raise UserError(
            f"{file} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg} ({hint})"
        ) from error
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    if not isinstance(document, dict):
        raise UserError(f"{file} must hold one JSON object, in {{ }}")
    check_version(file, document.get("version", 1), newest_version)
    return document


def check_version(file: File, version: Any, newest: int) -> None:
    if isinstance(version, bool) or not isinstance(version, int | float) or version < 1:
        raise UserError(f"{file}: 'version' must be a number from 1 up, not {json.dumps(version)}")
    if version > newest:
        raise UserError(f"{file} has format version {version}, and this svbrdf reads {newest}; upgrade svbrdf")
