"""The one exception for a mistake that the user can mend."""

import importlib
from types import ModuleType


class UserError(ValueError):
    """Bad input or a bad setting. The message names the file or setting, and what to do."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs the '{extra}' extra: run pip install '.[{extra}]' in the svbrdf checkout"
        ) from error
