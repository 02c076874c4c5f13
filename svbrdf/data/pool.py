"""The materials that are on the device at a given step.

A library that fits in `data.memory_gib` stays whole. A larger one passes through in shards, the next being
read while this one trains. Procedural materials are made anew at the same interval. What the pool holds is
a function of the step, and its tensors are refilled in place, so compiled code and graphs stay valid.
"""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate

import torch
from jaxtyping import Int
from torch import Tensor

from svbrdf.config import Config
from svbrdf.data.atlas import LEVELS, MATERIAL_CHANNELS, Atlas, layout_of, level_sizes, pack
from svbrdf.data.cache import Cached
from svbrdf.data.draws import Draws, generator_for
from svbrdf.data.procedural import training_materials

_SHUFFLE = 7


class Pool:
    def __init__(self, library: list[Cached], config: Config, device: torch.device) -> None:
        data = config.data
        self.library, self.seed, self.device, self.refresh_steps = (
            library,
            config.train.seed,
            device,
            data.refresh_steps,
        )
        self.procedural_share = 0 if data.feed == "files" else data.procedural if library else 1
        self.procedural_count = data.procedural_count if self.procedural_share else 0
        self.procedural_size = min(2 * data.size, max(data.size, 512))
        self.channels = MATERIAL_CHANNELS + (3 * config.scene.photos[1] if data.feed == "files" else 0)

        budget = int(data.memory_gib * 2**30) // self.channels
        self.resident, self.library_texels = len(library), sum(material.texels for material in library)
        if self.library_texels > budget:
            # Half the budget trains while the other half is being read.
            largest = max(material.texels for material in library)
            self.resident = min(len(library), max(1, budget // 2 // largest))
            self.library_texels = self.resident * largest
        procedural_texels = sum(height * width for height, width in level_sizes((self.procedural_size,) * 2))
        texels = self.library_texels + self.procedural_count * procedural_texels
        self.atlas = Atlas(
            torch.zeros(texels, self.channels, dtype=torch.uint8, device=device),
            torch.ones(self.resident + self.procedural_count, LEVELS, 3, dtype=torch.long, device=device),
        )
        self._period: int | None = None
        self._reader = ThreadPoolExecutor(1)
        self._next: tuple[int, Future[Tensor]] | None = None

    @property
    def streaming(self) -> bool:
        return self.resident < len(self.library)

    def advance(self, step: int) -> None:
        period = step // self.refresh_steps
        if period == self._period:
            return
        if self.streaming or (self.library and self._period is None):
            self._fill_library(period)
        if self.procedural_count:
            self._fill_procedural(period)
        self._period = period

    def pick(self, draws: Draws) -> Int[Tensor, " batch"]:
        procedural = self.resident + draws.integer(max(1, self.procedural_count))
        return torch.where(draws.chance(self.procedural_share), procedural, draws.integer(max(1, self.resident)))

    def shard(self, period: int) -> list[Cached]:
        """Every material comes once in each pass through the library, in a new order each pass."""
        if not self.streaming:
            return self.library
        lap, place = divmod(period, math.ceil(len(self.library) / self.resident))
        order = torch.randperm(len(self.library), generator=generator_for(_SHUFFLE, self.seed, lap, 0)).tolist()
        return [self.library[order[(place * self.resident + i) % len(order)]] for i in range(self.resident)]

    def _fill_library(self, period: int) -> None:
        shard = self.shard(period)
        if self._next is not None and self._next[0] == period:
            texels = self._next[1].result()
            self.atlas.texels[: len(texels)] = texels
        else:
            texels = torch.empty(self.library_texels if self.streaming else 0, self.channels, dtype=torch.uint8)
            _read_into(self.atlas.texels, shard)
        starts = [0, *accumulate(material.texels for material in shard)][:-1]
        self.atlas.layout[: self.resident] = layout_of([material.size for material in shard], starts)
        if self.streaming:
            self._next = period + 1, self._reader.submit(_read_into, texels, self.shard(period + 1))

    def _fill_procedural(self, period: int) -> None:
        start, starts = self.library_texels, []
        for batch in training_materials(self.procedural_count, self.procedural_size, self.seed, period, self.device):
            for texels in pack(batch):
                self.atlas.texels[start : start + len(texels)] = texels
                starts.append(start)
                start += len(texels)
        self.atlas.layout[self.resident :] = layout_of([(self.procedural_size,) * 2] * len(starts), starts)


def _read_into(texels: Tensor, shard: list[Cached]) -> Tensor:
    start = 0
    for material in shard:
        if texels.is_cpu:
            # Through NumPy: a torch kernel on the reading thread would start a second OpenMP team.
            texels.numpy()[start : start + material.texels] = material.load().numpy()
        else:
            texels[start : start + material.texels] = material.load()
        start += material.texels
    return texels
