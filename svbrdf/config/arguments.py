"""`network.arguments`: the keywords of an own network's constructor. Each is a setting, as network.arguments.NAME."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from svbrdf.config.values import is_null
from svbrdf.config.yaml_text import MAX_DEPTH
from svbrdf.errors import UserError

KEY = "network.arguments"
_WORDS = {"true": True, "false": False, "null": None}


def spread(values: Mapping[str, Any]) -> dict[str, Any]:
    """With a dotted key for each argument, so that a later source changes only those that it names."""
    if not isinstance(values.get(KEY), Mapping):
        return dict(values)
    others = {key: value for key, value in values.items() if key != KEY}
    return {f"{KEY}.{name}": value for name, value in values[KEY].items()} | others


def gathered(values: Mapping[str, Any]) -> dict[str, Any]:
    """The opposite of `spread`."""
    values, prefix = spread(values), f"{KEY}."
    arguments = {key.removeprefix(prefix): values.pop(key) for key in list(values) if key.startswith(prefix)}
    return values | {KEY: arguments} if arguments and is_null(values.get(KEY)) else values


def _arguments(value: Any) -> dict[str, Any]:
    if is_null(value):
        return {}
    if not isinstance(value, Mapping) or not all(str(name).isidentifier() for name in value):
        raise UserError(f"{KEY} gives values by name, as in {KEY}.width=64; got {value!r:.80}")
    return {name: _typed(each, f"{KEY}.{name}") for name, each in value.items()}


def _typed(value: Any, key: str, depth: int = 0) -> Any:
    """As JSON would hold it, since weights do. Settings arrive as text, so text that reads as a number is one."""
    if depth < MAX_DEPTH and isinstance(value, list | tuple):
        return [_typed(each, key, depth + 1) for each in value]
    if depth < MAX_DEPTH and isinstance(value, Mapping):
        return {str(name): _typed(each, key, depth + 1) for name, each in value.items()}
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d{1,30}", value):
        return int(value)
    if isinstance(value, str) and not re.fullmatch(r"[-+]?(\d+\.\d*|\.?\d+)([eE][-+]?\d+)?", value):
        return _WORDS.get(value.lower(), value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str | float) and math.isfinite(float(value)):
        return float(value)
    raise UserError(
        f"{key} must be a finite number, text, true, false, null, or a list or mapping of those; got {value!r:.80}"
    )


Arguments = Annotated[dict[str, Any], BeforeValidator(_arguments)]
