"""Random numbers as a pure function of (seed, step, place in the global batch).

A step reads all its choices from one table, a row for each sample. A process takes its own rows, so
neither resuming nor the number of processes changes what a sample holds, and a captured graph has no
generator to track.
"""

import math
from fractions import Fraction

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

COLUMNS = 2048
_NOISE_OFFSETS = 1 << 20
PER_MAP, PER_PHOTO = (1, 1, 1), (1, 1, 1, 1)
"""The shapes of one value for a sample, against its maps and against its photos."""
Value = Float[Tensor, "batch 1 1 1"]


def seed_for(*keys: int) -> int:
    """Unrelated seeds for different keys, such as (seed, step, purpose)."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1, np.uint64)[0] >> np.uint64(1))


def generator_for(*keys: int, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(seed_for(*keys))


def draw_table(seed: int, step: int, batch: int) -> Float[Tensor, "batch columns"]:
    return torch.rand(batch, COLUMNS, generator=generator_for(seed, step))


def noise_bank(seed: int, size: int) -> Float[Tensor, " values"]:
    """Gaussian noise that `Draws.noise` cuts windows from, for photos of `size` × `size`."""
    return torch.randn(_NOISE_OFFSETS + 3 * size * size, generator=generator_for(seed))


class Turns:
    """Of `each` turns in a step, those that a `share` for others leaves: spread evenly, and counted over all steps."""

    def __init__(self, each: int, share: float) -> None:
        self._per_step = each * (1 - Fraction(str(share)))

    def at(self, step: int) -> range:
        return range(math.ceil(step * self._per_step), math.ceil((step + 1) * self._per_step))

    def steps_for(self, turns: int) -> int:
        """The fewest steps that hold so many, if any step holds one."""
        return (turns - 1) // self._per_step + 1 if turns and self._per_step else 0


class Draws:
    """Hands out a table's columns as samples of distributions, with shape [batch, *shape]."""

    def __init__(self, table: Float[Tensor, "batch columns"], bank: Tensor | None = None) -> None:
        self.table, self.bank, self.used = table, bank, 0
        self.batch, self.device = table.shape[0], table.device

    def uniform(self, low: float = 0.0, high: float = 1.0, *shape: int) -> Tensor:
        start, self.used = self.used, self.used + math.prod(shape)
        assert self.used <= self.table.shape[1], "the table of draws is too narrow"
        return low + (high - low) * self.table[:, start : self.used].reshape(self.batch, *shape)

    def normal(self, mean: float, deviation: Tensor | float, *shape: int) -> Tensor:
        return mean + deviation * math.sqrt(2) * torch.erfinv(self.uniform(-0.9999, 0.9999, *shape))

    def log_normal(self, median: float, deviation: float, *shape: int) -> Tensor:
        return self.normal(math.log(median), deviation, *shape).exp()

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def chance(self, probability: float, *shape: int) -> Bool[Tensor, "batch ..."]:
        return self.uniform(0, 1, *shape) < probability

    def sometimes(self, probability: float, value: Tensor, otherwise: float = 0) -> Tensor:
        """`value` in that share of the samples."""
        return torch.where(self.chance(probability, *[1] * (value.dim() - 1)), value, otherwise)

    def integer(self, count: int, *shape: int) -> Int[Tensor, "batch ..."]:
        return self.uniform(0, count, *shape).long().clamp_max(count - 1)

    def cosine_direction(self, grazing: float, *shape: int) -> Float[Tensor, "batch ... 3"]:
        """Cosine-weighted directions; `grazing` is the share of them, nearest the horizon, left out."""
        sine2, angle = self.uniform(0.001, 1 - grazing, *shape), self.uniform(0, 2 * math.pi, *shape)
        return torch.stack([sine2.sqrt() * angle.cos(), sine2.sqrt() * angle.sin(), (1 - sine2).sqrt()], dim=-1)

    def noise(self, photos: int, size: int) -> Float[Tensor, "batch photos 3 size size"]:
        assert self.bank is not None
        windows = self.bank.unfold(0, 3 * size * size, 1)
        return windows.index_select(0, self.integer(_NOISE_OFFSETS, photos).flatten()).view(-1, photos, 3, size, size)

    def constant(self, *values: float) -> Tensor:
        """A vector made on the device, with no copy from the host."""
        return torch.stack([torch.full((), float(value), device=self.device) for value in values])
