"""The user's own networks, losses and scenes, which settings name as `package.module:name`.

Only `import_code` imports, and it is given only what the user named. A name that was read from a weights file goes
to `find`, which looks among the modules that are there already.
"""

import importlib
import inspect
import re
import sys
import traceback
from pathlib import Path
from typing import Any

from svbrdf.errors import UserError

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_handed_over: dict[str, Any] = {}
"""Objects that cannot be imported by name, because a script or a function's body defines them."""
_moved: dict[str, Any] = {}
"""Objects from `--code MODULE:NAME`, by NAME."""


def is_reference(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(f"{_DOTTED}:{_DOTTED}", text) is not None


def import_code(reference: str) -> None:
    """Import MODULE or MODULE:NAME, from the working folder or from what is installed."""
    module, _, name = reference.partition(":")
    if not re.fullmatch(f"{_DOTTED}(:{_DOTTED})?", reference) or module.endswith(".py"):
        raise UserError(f"'{reference}' names no code: write package.module:name, as in nets:Tiny for ./nets.py")
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        importlib.import_module(module)
    except Exception as error:  # The module is the user's, and may raise anything.
        raise UserError(f"cannot import {module}: {_why_not_imported(module, error)}") from error
    finally:
        sys.path.remove(folder)
    if name and _in_module(reference) is None:
        raise UserError(f"{getattr(sys.modules[module], '__file__', module)} defines no '{name}'")


def offer(reference: str) -> None:
    """Import it. MODULE:NAME also stands in for a stored NAME whose module has since moved."""
    import_code(reference)
    if name := reference.partition(":")[2]:
        _moved[name] = _in_module(reference)


def find(reference: str) -> Any:
    """What `reference` names, if its module has been imported. Imports nothing."""
    if (found := _look_up(reference)) is None:
        module, _, name = reference.partition(":")
        code = f"MODULE:{name}, naming the module that defines it" if module == "__main__" else reference
        raise UserError(
            f"{reference} is not part of svbrdf, and no code is imported unasked. If you trust it, "
            f"pass --code {code}; in Python, import it first"
        )
    return found


def call(reference: str, signature: str, *arguments: Any) -> Any:
    """Call what `reference` names. An error inside it keeps its traceback, which its author needs."""
    function = find(reference)
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise UserError(f"{reference} must be a function of {signature}: see docs/extending.md") from None
    return function(*arguments)


def require(reference: str) -> None:
    """Make `find` work for a reference that the user gave."""
    if _look_up(reference) is None:
        import_code(reference)


def reference_to(thing: Any) -> str:
    """The name under which settings hold a class or a function. `find` gives the object back in this process."""
    if isinstance(thing, str):
        return thing
    named = thing if hasattr(thing, "__name__") else type(thing)
    module = named.__module__
    if module == "__main__" and (file := getattr(sys.modules[module], "__file__", None)):
        module = Path(file).stem if Path(file).stem.isidentifier() else module
    reference = f"{module}:{named.__name__.strip('<>')}"
    _handed_over.pop(reference, None)
    if _in_module(reference) is not thing:
        _handed_over[reference] = thing
    return reference


def _look_up(reference: str) -> Any:
    candidates = _handed_over.get(reference), _in_module(reference), _moved.get(reference.partition(":")[2])
    return next((found for found in candidates if found is not None), None)


def _in_module(reference: str) -> Any:
    module, _, name = reference.partition(":")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        # Not getattr: a module's own __getattr__ may import.
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _why_not_imported(module: str, error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
        return f"it is neither installed nor in {Path.cwd()}"
    last = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if isinstance(error, SyntaxError) else f" ({last.filename}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{place}"
