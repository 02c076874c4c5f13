"""Marking the functions that are worth compiling. The trainer's `with compiling(device)` turns them on."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_MOST_VERSIONS = 128
"""Of one function: up to 16 numbers of photos, times the sizes at which a network calls it. PyTorch's own limit is 8,
past which the function runs plain."""
_ADMITS: ContextVar[Callable[[Callable[..., Any], str | None], bool] | None] = ContextVar("compiling", default=None)


@contextmanager
def compiling(device: torch.device, most: float = math.inf) -> Iterator[None]:
    """So many functions run compiled: the first that the block calls."""
    admitted: set[Callable[..., Any]] = set()

    def admits(function: Callable[..., Any], only_on: str | None) -> bool:
        if only_on in (None, device.type) and len(admitted) < most:
            admitted.add(function)
        return function in admitted

    token = _ADMITS.set(admits)
    try:
        with torch._dynamo.config.patch(recompile_limit=_MOST_VERSIONS) if most > 0 else nullcontext():
            yield
    finally:
        _ADMITS.reset(token)


def compilable(*, only_on: str | None = None) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """The function runs compiled inside `compiling`, on any type of device or `only_on` one, and else as it is."""

    def mark(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            admits = None if torch.compiler.is_compiling() else _ADMITS.get()
            return (compiled(function) if admits and admits(function, only_on) else function)(*args, **kwargs)

        return call

    return mark


def may_choose(tensor: Tensor) -> bool:
    """Whether work may be left out for the samples that do not need it. Finding those would stall a GPU."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def for_some(needed: Tensor, change: Callable[..., Tensor], values: Tensor, *others: Tensor) -> Tensor:
    """`change(values, *others)`, for a change that does nothing to a sample whose part of `needed` is all false."""
    batched = needed.dim() == values.dim() > 3 and all(len(each) == len(values) for each in (needed, *others))
    if not (batched and may_choose(values)):
        return change(values, *others)
    rows = needed.flatten(1).any(1).nonzero()[:, 0]
    if not len(rows):
        return values
    return values.index_copy(0, rows, change(*(each.index_select(0, rows) for each in (values, *others))))


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False)
