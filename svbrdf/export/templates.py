"""The text files of the targets, from the .j2 templates beside this module."""

import json
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from svbrdf.export.asset import Asset


def number(value: float) -> str:
    """Seven significant digits, without the exponent that YAML would take for text."""
    return np.format_float_positional(value, precision=7, fractional=False, trim="0")


_environment = Environment(
    loader=PackageLoader("svbrdf.export", "."),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# For printable text, a JSON string is also a string in Python, USD, YAML and Godot's resources.
_environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
_environment.filters["number"] = number


def fill(template: str, asset: Asset, **values: Any) -> bytes:
    return _environment.get_template(template).render(asset=asset, **values).encode()
