"""The user's own networks, losses and scenes, which settings name as `package.module:name`.

Only `import_code` imports, and it is given only what the user named. A name that was read from a weights file goes
to `find`, which looks among the modules that are there already.
"""

import hashlib
import importlib
import inspect
import logging
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from svbrdf.errors import UserError

log = logging.getLogger(__name__)

_IMPORTED = ModuleType, FunctionType, type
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


def call(reference: str, function: Any, signature: str, *arguments: Any, **keywords: Any) -> Any:
    """Call what `reference` names. An error inside it keeps its traceback, which its author needs."""
    checked = function if isinstance(function, type) else getattr(function, "forward", function)
    try:
        inspect.signature(checked).bind(*arguments, **keywords)
    except TypeError:
        raise UserError(f"{reference} must be a function of {signature}: see docs/extending.md") from None
    return function(*arguments, **keywords)


def require(reference: str) -> Any:
    """What a reference that the user gave names, imported if need be."""
    if _look_up(reference) is None:
        import_code(reference)
    return find(reference)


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
    return describe_error(error)


def describe_error(error: Exception) -> str:
    """With the last line of the user's own that it passed through, or else the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_file() and _is_users(Path(frame.filename))]
    last = (own or frames)[-1]
    place = "" if isinstance(error, SyntaxError) else f" ({last.filename}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{place}"


def source_digests(references: Iterable[str]) -> dict[str, str]:
    """By module: of the files that define `references`, and of the user's files that those import.

    Code without a file, such as a notebook's, has none.
    """
    digests: dict[str, str] = {}
    modules = [_module_of(find(reference)) for reference in references if is_reference(reference)]
    packages = {module.__name__.partition(".")[0] for module in modules if module}
    for module in modules:  # It grows.
        if module is None or not (file := Path(vars(module).get("__file__") or "")).is_file():
            continue
        name = file.stem if module.__name__ == "__main__" else module.__name__
        if name not in digests and (_is_users(file) or name.partition(".")[0] in packages - {__package__}):
            digests[name] = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:12]
            modules += [_module_of(value) for value in vars(module).values() if isinstance(value, _IMPORTED)]
    return digests


def warn_if_changed(before: Mapping[str, str], now: Mapping[str, str], run: object) -> None:
    if changed := sorted(name for name in before.keys() & now.keys() if before[name] != now[name]):
        log.warning("the code of %s has changed since the run of %s began", ", ".join(changed), run)


def _module_of(thing: Any) -> ModuleType | None:
    return thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", ""))


def _is_users(file: Path) -> bool:
    """Neither Python's, nor this package's, nor an installed library's."""
    others = Path(sysconfig.get_path("stdlib")), Path(__file__).parent
    return not {"site-packages", "dist-packages"} & set(file.parts) and not any(map(file.is_relative_to, others))
