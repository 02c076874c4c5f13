"""Filling the HTML templates. Everything put into one is escaped, since names come from users' files."""

from functools import cache
from importlib import resources
from typing import Any

import jinja2


def static(name: str) -> str:
    """The text of a script, style sheet or shader of this package."""
    return (resources.files("svbrdf.report") / "static" / name).read_text(encoding="utf-8")


def fill_template(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(static=static, **values).lstrip()


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("svbrdf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
