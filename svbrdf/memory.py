"""glibc's allocator. Elsewhere, these do nothing."""

import ctypes
import functools
import mmap
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX, _MADV_HUGEPAGE = -1, -4, -8, 14
_HEAP = 2000 * 2**20
"""Bytes of address space, which cost no memory until they are used."""
_SMALL_JOB = 400 * 2**20
"""These first bytes keep small pages. A virtual machine has some at hand, and asks its host for each huge one."""

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, only to fault its pages in again for the next.

    This sets the whole process, so the command line calls it and a library call never does.
    """
    if _libc is None:
        return
    import resource

    _libc.mallopt(_M_MMAP_MAX, 0)
    _libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    _libc.mallopt(_M_ARENA_MAX, 1)  # So that one thread can use what another has freed.
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        return  # Under `ulimit -v`, PyTorch's libraries need the address space.
    # Later blocks are cut from this one, and so get huge pages, which fault in five times as fast.
    _libc.malloc.restype = ctypes.c_void_p
    if start := _libc.malloc(ctypes.c_size_t(_HEAP)):
        first = (start + _SMALL_JOB) // mmap.PAGESIZE * mmap.PAGESIZE
        _libc.madvise(ctypes.c_void_p(first), ctypes.c_size_t(_HEAP - _SMALL_JOB), _MADV_HUGEPAGE)
        _libc.free(ctypes.c_void_p(start))


def return_freed_memory() -> None:
    """Call it between stages whose tensors differ in size, since the next cannot reuse the freed blocks."""
    if _libc is not None:
        _libc.malloc_trim(ctypes.c_size_t(_HEAP))
