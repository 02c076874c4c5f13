"""`loss.extra`: the user's own terms, with their weights. Reading them imports nothing."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator

from svbrdf.config.values import is_null
from svbrdf.errors import UserError
from svbrdf.own_code import is_reference


def split_term(term: str) -> tuple[str, float]:
    """The reference and the weight in `package.module:name=WEIGHT`. Without a weight it is 1."""
    reference, _, text = (part.strip() for part in term.partition("="))
    try:
        weight = float(text or 1)
    except ValueError:
        weight = math.nan
    if not is_reference(reference) or not math.isfinite(weight):
        raise UserError(f"loss.extra lists terms as package.module:name=WEIGHT; got {term!r:.80}")
    return reference, weight


def _terms(value: Any) -> tuple[str, ...]:
    if isinstance(value, dict):
        value = [f"{reference}={weight}" for reference, weight in value.items()]
    elif not isinstance(value, list | tuple):
        value = [] if is_null(value) else str(value).split(",")
    terms = [split_term(str(term)) for term in value]
    if len(dict(terms)) < len(terms):
        raise UserError("loss.extra names one term twice: give each a function with a name of its own")
    return tuple(f"{reference}={weight}" for reference, weight in terms)


Terms = Annotated[tuple[str, ...], BeforeValidator(_terms)]
