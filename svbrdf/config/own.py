"""Settings for the user's code: `network.arguments` and `loss.extra`. Reading them imports nothing."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from svbrdf.config.values import is_null
from svbrdf.config.yaml_text import MAX_DEPTH
from svbrdf.errors import UserError
from svbrdf.own_code import is_reference, reference_to

ARGUMENTS = "network.arguments"
_WORDS = {"true": True, "false": False, "null": None}


def _arguments(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(str(name).isidentifier() for name in value):
        raise UserError(f"{ARGUMENTS} gives values by name, as in {ARGUMENTS}.width=64; got {value!r:.80}")
    return {name: _typed(each, f"{ARGUMENTS}.{name}") for name, each in value.items()}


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


def _terms(value: Any) -> tuple[str, ...]:
    """Each as package.module:name=WEIGHT. Without a weight it is 1."""
    if isinstance(value, Mapping):
        value = [f"{reference_to(term)}={weight}" for term, weight in value.items()]
    elif not isinstance(value, list | tuple):
        value = [value] if callable(value) else [] if is_null(value) else str(value).split(",")
    weights = {}
    for term in (reference_to(each) if callable(each) else str(each) for each in value):
        reference, _, text = (part.strip() for part in term.partition("="))
        weight = _typed(text or "1", "loss.extra")
        if not is_reference(reference) or type(weight) not in (int, float):
            raise UserError(f"loss.extra lists terms as package.module:name=WEIGHT; got {term!r:.80}")
        weights[reference] = float(weight)
    if len(weights) < len(value):
        raise UserError("loss.extra names one term twice: give each a function with a name of its own")
    return tuple(f"{reference}={weight}" for reference, weight in weights.items())


Arguments = Annotated[dict[str, Any], BeforeValidator(_arguments)]
Terms = Annotated[tuple[str, ...], BeforeValidator(_terms)]
