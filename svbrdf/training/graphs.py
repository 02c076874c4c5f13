"""A whole step as a CUDA graph."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

Terms = dict[str, Tensor]
STEPS_BEFORE_CAPTURE = 3


class Graphs:
    """One graph for each kind of step, such as a number of photos, captured once its kernels have run on a side stream.

    They share one pool of memory, in any order: none reads what another left there, and results are copied out.
    """

    def __init__(self) -> None:
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Terms]] = {}
        self._warm_ups: Counter[Hashable] = Counter()

    @functools.cached_property
    def _side(self) -> torch.cuda.Stream:
        """One for all graphs, since only captures on the same stream reuse each other's memory."""
        return torch.cuda.Stream()

    def run(self, learn: Callable[..., Terms], *kind: Hashable) -> Terms:
        side = self._side
        if self._warm_ups[kind] < STEPS_BEFORE_CAPTURE:
            self._warm_ups[kind] += 1
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                terms = learn(*kind)
            torch.cuda.current_stream().wait_stream(side)
            return terms
        if kind not in self._graphs:
            graph, pool = torch.cuda.CUDAGraph(), next((first.pool() for first, _ in self._graphs.values()), None)
            # `torch.cuda.graph` would keep its default stream on the GPU that first used it, and leaves its stream
            # current if a capture fails. The outer context puts ours back.
            with torch.cuda.stream(side), torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
                terms = learn(*kind)
            self._graphs[kind] = graph, terms
        graph, terms = self._graphs[kind]
        graph.replay()
        return {name: value.clone() for name, value in terms.items()}
