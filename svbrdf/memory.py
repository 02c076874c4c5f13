"""glibc's allocator. Elsewhere, these do nothing."""

import ctypes
import functools
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, only to fault its pages in again for the next.

    This sets the whole process, so the command line calls it and a library call never does.
    """
    _call("mallopt", _M_MMAP_MAX, 0)
    _call("mallopt", _M_TRIM_THRESHOLD, 2**31 - 1)
    _call("mallopt", _M_ARENA_MAX, 1)  # So that one thread can use what another has freed.


def return_freed_memory() -> None:
    """Call it between stages whose tensors differ in size, since the next cannot reuse the freed blocks."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
