"""Messages for the user, the one exception for a mistake that they can mend, and the failures that count as one."""

import errno
import importlib
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

_SIGNS_OF_NO_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "not enough memory",
    "insufficient memory",
    "bad_alloc",
    "size calculation overflowed",
)


@dataclass(frozen=True)
class Option:
    """An option that a message names, by its Python keyword. It prints as on the command line: `--light-from 90`."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return f"--{self.name.replace('_', '-')}" + ("" if self.value is None else f" {self.value}")

    def check_range(self, least: float, most: float) -> None:
        """A value of None was not given, and passes."""
        if self.value is not None and not least <= self.value <= most:
            raise UserError(self, f": use a number from {least:.10g} to {most:.10g}")

    def check_choice(self, choices: Collection[str]) -> None:
        if self.value not in choices:
            raise UserError(self, f": use one of {', '.join(choices)}")


class Message(str):
    """Text that remembers its parts, so that the app can name its own control in place of each `Option`.

        raise UserError("the photos overlap too little: use ", Option("corners"))
        logger.warning(Message(f"{file} was taken for flash", Advice("; if not, use ", Option("light", "daylight"))))

    An f-string around a message forgets them: make it a part of another instead.
    """

    parts: tuple[object, ...]

    def __new__(cls, *parts: object) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __str__(self) -> str:
        return self

    def join(self, messages: Iterable[str]) -> "Message":
        return Message(*[part for message in messages for part in (self, message)][1:])


class Advice(Message):
    """A part of a message that the app leaves out, unless it names options that the app has controls for."""


def worded(message: object, control: Callable[[Option], str | None]) -> str:
    """The text, with each option as `control` names it. That gives None for an option that has no control."""
    if isinstance(message, Option):
        return control(message) or str(message)
    if not isinstance(text := str(message), Message):
        return text
    controls = [control(part) for part in text.parts if isinstance(part, Option)]
    if isinstance(text, Advice) and not (controls and all(controls)):
        return ""
    return "".join(worded(part, control) for part in text.parts)


class UserError(ValueError):
    """Bad input or a bad setting. The parts make a `Message` that names the file or setting, and what to do."""

    def __init__(self, *parts: object) -> None:
        super().__init__(Message(*parts))


@contextmanager
def leaving_out(problems: list[str], name: str = "") -> Iterator[None]:
    """Around one input of many. A UserError is logged and added to `problems`, after the `name`, and the rest go on."""
    try:
        yield
    except UserError as error:
        leave_out(problems, Message(name and f"{name}: ", error))


def leave_out(problems: list[str], problem: str) -> None:
    problems.append(problem)
    warn_left_out(problem)


def warn_left_out(problem: str) -> None:
    logging.getLogger("svbrdf").warning("left out: %s", problem)


def some_of(names: Sequence[str], most: int = 4) -> str:
    """For a message: the first few, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs the '{extra}' extra: run pip install '.[{extra}]' in the svbrdf checkout"
        ) from error


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch's allocators and OpenCV tell it only in their message."""
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _SIGNS_OF_NO_MEMORY)


@contextmanager
def as_user_errors() -> Iterator[None]:
    """Around a whole command: what a bad path, a full disk or too little memory raises becomes a UserError."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        raise UserError(message) from error


def _explain(error: Exception) -> str | None:
    """None for a fault of ours, which keeps its traceback. pathlib has no exceptions of its own for these."""
    text = str(error)
    if is_out_of_memory(error):
        return "out of memory: use a smaller size or batch, fewer photos at once, or a device with more memory"
    if isinstance(error, OSError) and error.errno not in (None, errno.EPIPE):
        return f"{error.filename or 'cannot go on'}: {error.strerror}"
    if isinstance(error, RuntimeError) and text.startswith("Symlink loop from "):
        return f"{text.removeprefix('Symlink loop from ')} is a link that leads back to itself: mend or remove it"
    if isinstance(error, RuntimeError) and "determine home directory" in text:
        return "a path starts with ~name, and there is no such user: write it in full, or as ./~name"
    if isinstance(error, ValueError) and "embedded null" in text:
        return "a path holds a NUL character, which no file name can"
    if isinstance(error, UnicodeEncodeError) and "surrogates" in error.reason:
        return f"the name {error.object[max(0, error.start - 60) : error.end + 60]!a} is not UTF-8: rename it"
    return None
