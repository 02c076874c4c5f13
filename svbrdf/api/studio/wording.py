"""The commands' messages, for someone who sees controls and file names rather than options and the shelf's paths."""

import os
import re
from pathlib import Path

from svbrdf.api.studio.settings import Settings
from svbrdf.api.studio.shelf import ID, SCRATCH, SOURCES
from svbrdf.errors import Option, worded


def plain(message: object, shelf: Path) -> str:
    slash = re.escape(os.sep)
    home = f"{re.escape(str(shelf))}{slash}(?:{re.escape(SCRATCH)}{slash})?{ID.pattern}{slash}"
    text = re.sub(f"{home}{SOURCES}(?!{slash})", "What you brought", worded(message, _control))
    return re.sub(f"{home}(?:{SOURCES}{slash})?", "", text)


def _control(option: Option) -> str | None:
    if option.name == "out":
        return "folder"
    if (field := Settings.model_fields.get(option.name)) is None:
        return None
    return f"“{field.title}”" if option.value is None else f"“{field.title}: {option.value}”"
