"""Progress on standard error: a bar on a terminal, and a plain line now and then in a file."""

import logging
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 30

listener: ContextVar[Callable[[str, float | None], None] | None] = ContextVar("listener", default=None)
"""Where one is set, nothing is printed, and it is told each bar's label and the part that is done: 1 at the end."""


class _Lines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)

    def clear(self, nolock: bool = False) -> None:
        """A line in a file cannot be taken back."""

    def refresh(self, nolock: bool = False, lock_args: Any = None) -> None:
        """tqdm draws a bar again, without its lock, after each message. A line needs no repeat."""
        if not nolock:
            super().refresh(lock_args=lock_args)


class _Told(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if tell := listener.get():
            tell(self.desc, self.n / self.total if self.total else None)

    def close(self) -> None:
        if not self.disable and (tell := listener.get()):
            tell(self.desc, 1)
        self.disable = True


@contextmanager
def only_errors(name: str = "svbrdf") -> Iterator[None]:
    """Within the block, the logger of that name says nothing milder."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def progress_bar(iterable: Iterable[Any] | None = None, desc: str | None = None, **options: Any) -> tqdm:
    """Takes tqdm's arguments."""
    if listener.get():
        options.update(delay=0)
        return _Told(iterable, desc, **options)
    if sys.stderr.isatty():
        return tqdm(iterable, desc, **options)
    options.update(delay=SECONDS_BETWEEN_LINES, mininterval=SECONDS_BETWEEN_LINES, maxinterval=math.inf, miniters=0)
    options.update(bar_format="{desc}: {percentage:.0f}% after {elapsed}{postfix}", leave=False)
    return _Lines(iterable, desc, **options)
