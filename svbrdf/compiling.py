"""Marking the functions that are worth compiling. The trainer's `with compiling(device)` turns them on."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_MOST_VERSIONS = 128
"""Of one function: up to 16 numbers of photos, times the sizes at which a network calls it. PyTorch's own limit is 8,
past which the function runs plain."""


@dataclass
class _Scope:
    device_type: str
    most: int | None
    admitted: set[Callable[..., Any]] = field(default_factory=set)

    def admits(self, function: Callable[..., Any], only_on: str | None) -> bool:
        if only_on in (None, self.device_type) and (self.most is None or len(self.admitted) < self.most):
            self.admitted.add(function)
        return function in self.admitted


_SCOPE: ContextVar[_Scope | None] = ContextVar("compiling", default=None)


@contextmanager
def compiling(device: torch.device, enabled: bool = True, most: int | None = None) -> Iterator[None]:
    """With `most`, only so many functions run compiled: the first that the block calls."""
    token = _SCOPE.set(_Scope(device.type, most) if enabled else None)
    try:
        with torch._dynamo.config.patch(recompile_limit=_MOST_VERSIONS) if enabled else nullcontext():
            yield
    finally:
        _SCOPE.reset(token)


def compilable(*, only_on: str | None = None) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """The function runs compiled inside `compiling`, on any type of device or `only_on` one, and else as it is."""

    def mark(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            scope = None if torch.compiler.is_compiling() else _SCOPE.get()
            wanted = scope is not None and scope.admits(function, only_on)
            return (compiled(function) if wanted else function)(*args, **kwargs)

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
