"""The types of settings. Pydantic checks them; these add the spellings that people type."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

Value = TypeVar("Value")


def is_null(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in ("", "~", "null"))


def _number(value: Any) -> float:
    """As text, so that 1e3 is a whole number and true is none."""
    return float(str(value))


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _several(count: int, value: Any) -> Any:
    """One number stands for all: scene.photos=3 is exactly three."""
    items = list(value) if isinstance(value, list | tuple) else str(value).split(",")
    return items * count if len(items) == 1 else items


def _text(value: Any) -> Any:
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
Paths = Annotated[tuple[Text, ...], BeforeValidator(_list)]
Flag = Word[bool]
Share = Number[Annotated[float, between(0, 1)]]
Amount = Number[Annotated[float, between(0)]]
Positive = Number[Annotated[float, Field(gt=0, allow_inf_nan=False)]]
Count = Number[Annotated[int, between(1)]]
Whole = Number[Annotated[int, between(0)]]
