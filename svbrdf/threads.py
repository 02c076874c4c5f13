"""Spreading photos, tiles or files over the cores. One thread to each waits far less than all threads on each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_WORKERS = 4
"""Each holds an item's memory. Any further cores go to the operations within the items."""

around_each_item: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar("around", default=nullcontext)
"""Entered on the worker's thread. The app cancels work through it."""


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], device: torch.device | str = "cpu"
) -> Iterator[Result]:
    """As `map`, on PyTorch's number of threads, and only a few items ahead. Work on a GPU stays on this thread."""
    threads, gradients = torch.get_num_threads(), torch.is_grad_enabled()
    workers = min(threads, _MOST_WORKERS, len(items) if isinstance(items, Sized) else threads)
    if workers <= 1 or torch.device(device).type != "cpu":
        yield from map(function, items)
        return

    def work(item: Item) -> Result:
        if torch.get_num_threads() != threads // workers:
            torch.set_num_threads(threads // workers)
        with around_each_item.get()(), torch.set_grad_enabled(gradients):
            return function(item)

    pool = ThreadPoolExecutor(workers)
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(copy_context().run, work, item))
            if len(ahead) > 2 * workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # A thread that starts later takes the number that was set last.


@contextmanager
def one_thread() -> Iterator[None]:
    """For many small operations, each of which is done before a second thread would have woken."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
