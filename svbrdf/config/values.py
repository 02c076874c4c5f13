"""The types of settings. Pydantic checks them; these add the spellings that people type."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from svbrdf.own_code import is_reference, reference_to

Value = TypeVar("Value")
OWN = "your own as package.module:name"
"""Stands for the user's code in a table of choices."""

SMALLEST, LARGEST = 1e-37, 1e15
"""Of any number but 0. Within them a float32 is neither 0 nor infinite, and a whole number is read exactly."""


class OutOfBounds(ValueError):
    """A value that no setting takes. The message follows the setting's name."""


def is_null(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in ("", "~", "null"))


def _number(value: Any) -> float:
    """As text, so that 1e3 is a whole number and true is none."""
    number = float(str(value))
    if abs(number) > LARGEST or 0 < abs(number) < SMALLEST:
        raise OutOfBounds(f"is beyond the limits of every number, {SMALLEST:g} to {LARGEST:g}")
    return number


def _word(value: Any) -> Any:
    """Bytes that are not UTF-8 become escapes, which pydantic can compare."""
    return value.strip().lower().encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _name(value: Any) -> Any:
    """One of ours, or the user's class or function, or its name."""
    return reference_to(value) if callable(value) or is_reference(value) else _word(value)


def _several(count: int, value: Any) -> Any:
    """One number stands for all: scene.photos=3 is exactly three."""
    items = list(value) if isinstance(value, list | tuple) else str(value).split(",")
    return items * count if len(items) == 1 else items


def _text(value: Any) -> Any:
    if isinstance(value, str | Path) and "\0" in str(value):
        raise OutOfBounds("holds a NUL character, which no name can")
    return value if isinstance(value, list | tuple | dict) else str(value)


def _list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if is_null(value) else [value]


def between(least: float, most: float | None = None) -> Any:
    return Field(ge=least, le=most, allow_inf_nan=False)


Number = Annotated[Value, BeforeValidator(_number)]
Word = Annotated[Value, BeforeValidator(_word)]
Pair = Annotated[tuple[Value, Value], BeforeValidator(lambda value: _several(2, value))]
Triple = Annotated[tuple[Value, Value, Value], BeforeValidator(lambda value: _several(3, value))]
Maybe = Annotated[Value | None, BeforeValidator(lambda value: None if is_null(value) else value)]
Text = Annotated[str, BeforeValidator(_text)]
Name = Annotated[str, BeforeValidator(_name)]
Paths = Annotated[tuple[Text, ...], BeforeValidator(_list)]
MapNames = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[\w-]+(:[1-9]\d?)?$")], ...],
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]
Flag = Word[bool]
Share = Number[Annotated[float, between(0, 1)]]
Amount = Number[Annotated[float, between(0)]]
Positive = Number[Annotated[float, Field(gt=0, allow_inf_nan=False)]]
Count = Number[Annotated[int, between(1)]]
Whole = Number[Annotated[int, between(0)]]
Photos = Number[Annotated[int, between(1, 16)]]
