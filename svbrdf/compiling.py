"""Marking the functions that are worth compiling. The trainer's `with compiling(device)` turns them all on."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import torch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_DEVICE_TYPE: ContextVar[str | None] = ContextVar("compiling", default=None)


@contextmanager
def compiling(device: torch.device, enabled: bool = True) -> Iterator[None]:
    token = _DEVICE_TYPE.set(device.type if enabled else None)
    try:
        yield
    finally:
        _DEVICE_TYPE.reset(token)


def compilable(*, only_on: str | None = None) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """The function runs compiled inside `compiling`, on any type of device or `only_on` one, and else as it is."""

    def mark(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            device_type = None if torch.compiler.is_compiling() else _DEVICE_TYPE.get()
            wanted = device_type is not None and only_on in (None, device_type)
            return (compiled(function) if wanted else function)(*args, **kwargs)

        return call

    return mark


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False)
