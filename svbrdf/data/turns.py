"""Going through a library in order: each material has one turn in an epoch, in a new order each epoch."""

import functools
import math
from fractions import Fraction

import torch
from jaxtyping import Int
from torch import Tensor

from svbrdf.data.draws import generator_for

_ORDER, _ROWS = 13, 17
PROCEDURAL = -1


class Turns:
    """`first` limits the materials of step 0, whose samples then share them."""

    def __init__(self, count: int, batch: int, procedural_share: float, seed: int, first: int | None = None) -> None:
        self.count, self.batch, self.seed = count, batch, seed
        self._per_step = batch * (1 - Fraction(str(procedural_share)))
        self._first = min(self._per_step, Fraction(first or batch))

    def steps_for(self, epochs: float) -> int:
        return 1 + max(0, math.ceil((Fraction(str(epochs)) * self.count - self._first) / self._per_step))

    def materials(self, step: int) -> list[int]:
        """Those whose turn it is."""
        places = (divmod(turn, self.count) for turn in range(self._before(step), self._before(step + 1)))
        return [_order(self.count, self.seed, epoch)[place] for epoch, place in places]

    def samples(self, step: int) -> Int[Tensor, " batch"]:
        """For each sample, an index into `materials(step)`, or PROCEDURAL."""
        count = self._before(step + 1) - self._before(step)
        places = torch.randperm(self.batch, generator=generator_for(_ROWS, self.seed, step, 0))
        taken = count if step else math.ceil(self._per_step)
        return torch.where(places < taken, places % max(1, count), PROCEDURAL)

    def _before(self, step: int) -> int:
        return math.ceil(self._first + (step - 1) * self._per_step) if step else 0


@functools.lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> list[int]:
    return torch.randperm(count, generator=generator_for(_ORDER, seed, epoch, 0)).tolist()
