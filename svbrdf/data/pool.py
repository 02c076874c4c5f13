"""The materials that are on the device at a given step.

A library that fits in `data.memory_gib` stays whole. A larger one passes through in shards, the next being
read while this one trains. Procedural materials are made anew at the same interval.

To start quickly, the first pass through an `Unread` library holds only the materials that the current step needs,
and the first procedural materials are made a few at a time. What the pool holds depends only on
the step. From step `settles_at` on its tensors are refilled in place, so compiled code and graphs
stay valid.
"""

import math
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate

import torch
from jaxtyping import Int
from torch import Tensor

from svbrdf.config import Config
from svbrdf.data.atlas import LEVELS, Atlas, layout_of, level_sizes, pack, texel_bytes
from svbrdf.data.cache import Cached
from svbrdf.data.draws import Draws, generator_for
from svbrdf.data.extras import completed
from svbrdf.data.library import Unread
from svbrdf.data.procedural import training_materials
from svbrdf.data.turns import PROCEDURAL, Turns
from svbrdf.errors import UserError
from svbrdf.material import Material

_SHUFFLE = 7
_FIRST_MATERIALS, _FIRST_PROCEDURAL_PIXELS = 4, 512**2
"""What step 0 waits for: about a second of work each, on one core."""


class Pool:
    """`rows` is this process's part of the batch. With `gradual`, procedural materials come a few at a time."""

    def __init__(
        self,
        library: list[Cached] | Unread,
        config: Config,
        device: torch.device,
        rows: slice = slice(None),
        gradual: bool = False,
    ) -> None:
        data, train = config.data, config.train
        self.seed, self.device, self.refresh_steps, self._rows = train.seed, device, data.refresh_steps, rows
        self.procedural_share = 0 if data.feed == "files" else data.procedural if library else 1
        self.procedural_count = data.procedural_count if self.procedural_share else 0
        self.procedural_size = procedural_size(data.size)
        self.extras, self.channels = config.extra_maps, texel_bytes(config.stored_photos, config.extra_maps)
        self._budget = int(data.memory_gib * 2**30) // self.channels

        self._source, self._batch = library, train.batch
        self._in_epochs = bool(library) and train.epochs is not None
        if self._in_epochs and self.procedural_share == 1:
            raise UserError("data.procedural=1 leaves the library no samples, so it has no epochs: give --steps")
        first = None if self._in_epochs else _FIRST_MATERIALS
        self._turns = Turns(len(library), train.batch, self.procedural_share, train.seed, first)
        self._first_pass = self._turns.steps_for(1) if isinstance(library, Unread) else 0
        self._slots = torch.zeros(len(range(train.batch)[rows]), dtype=torch.long, device=device)
        """Of each sample's material, in a step that goes by turns."""
        self._by_turns = False

        self._first_procedural = max(1, _FIRST_PROCEDURAL_PIXELS // self.procedural_size**2)
        growing = math.ceil(math.sqrt(self.procedural_count / self._first_procedural)) - 1
        self._growing_steps = min(max(0, growing), self.refresh_steps) if gradual else 0
        self._procedural_texels = sum(height * width for height, width in level_sizes((self.procedural_size,) * 2))
        self._procedural_held, self._procedural_period = self.procedural_count, -1
        self._unmade: Iterator[Material] = iter(())
        self.settles_at = max(self._first_pass, self._growing_steps)

        self.library: list[Cached] = []
        """Empty until all of it has been read."""
        self.streaming, self.resident, self.library_texels = False, 0, 0
        self.atlas = self._new_atlas(0, 0)
        self._period: int | None = None
        self._reader = ThreadPoolExecutor(1)
        self._next: tuple[int, Future[Tensor]] | None = None
        if not isinstance(library, Unread):
            self._settle(library)

    def steps_for(self, epochs: float) -> int:
        if not self._source:
            return math.ceil(epochs * self.procedural_count / self._batch)
        return self._turns.steps_for(epochs)

    def advance(self, step: int) -> None:
        if isinstance(self._source, Unread) and step >= self._first_pass and not self.library:
            self._settle(self._source.read_all())
        self._by_turns = step < self._first_pass or self._in_epochs
        if step < self._first_pass or (self._in_epochs and self.streaming):
            self._hold_turns(step)
        elif self.library:
            period = step // self.refresh_steps if self.streaming else 0
            if period != self._period:
                self._fill_library(period)
            if self._in_epochs:
                self._point_at(step, [self._places[material.name] for material in self._whose_turn(step)])
        if self.procedural_count:
            self._fill_procedural(step)

    def pick(self, draws: Draws, first: bool = True) -> Int[Tensor, " batch"]:
        """A material for each sample. Only the `first` of a mix goes by turns."""
        procedural = self.resident + draws.integer(max(1, self._procedural_held))
        drawn = torch.where(draws.chance(self.procedural_share), procedural, draws.integer(max(1, self.resident)))
        if not (first and self._by_turns):
            return drawn
        slots = self._slots[: draws.batch]
        return torch.where(slots == PROCEDURAL, procedural, slots)

    def shard(self, period: int) -> list[Cached]:
        """Every material comes once in each pass through the library, in a new order each pass."""
        if not self.streaming:
            return self.library
        lap, place = divmod(period, math.ceil(len(self.library) / self.resident))
        order = torch.randperm(len(self.library), generator=generator_for(_SHUFFLE, self.seed, lap, 0)).tolist()
        return [self.library[order[(place * self.resident + i) % len(order)]] for i in range(self.resident)]

    def _settle(self, library: list[Cached]) -> None:
        self.library, self._places = library, {material.name: place for place, material in enumerate(library)}
        resident, texels = len(library), sum(material.texels for material in library)
        if texels > self._budget:
            # Half the budget trains while the other half is being read.
            largest = max(material.texels for material in library)
            resident = min(resident, self._batch if self._in_epochs else max(1, self._budget // 2 // largest))
            texels = resident * largest
        self.streaming = resident < len(library)
        self._make_room(resident, texels)

    def _new_atlas(self, resident: int, texels: int) -> Atlas:
        texels += self.procedural_count * self._procedural_texels
        return Atlas(
            torch.empty(texels, self.channels, dtype=torch.uint8, device=self.device),
            torch.ones(resident + self.procedural_count, LEVELS, 3, dtype=torch.long, device=self.device),
            self.extras,
        )

    def _make_room(self, resident: int, texels: int) -> None:
        """A new atlas with this much for the library. The procedural materials move over."""
        old, self.atlas = self.atlas, self._new_atlas(resident, texels)
        if self._procedural_period >= 0:
            made = self._procedural_held * self._procedural_texels
            self.atlas.texels[texels : texels + made] = old.texels[self.library_texels : self.library_texels + made]
        self.resident, self.library_texels = resident, texels
        starts = [texels + index * self._procedural_texels for index in range(self.procedural_count)]
        self.atlas.layout[resident:] = layout_of([(self.procedural_size,) * 2] * len(starts), starts)

    def _whose_turn(self, step: int) -> list[Cached]:
        source, turns = self._source, self._turns.materials(step)
        return source.read(turns) if isinstance(source, Unread) else [source[index] for index in turns]

    def _hold_turns(self, step: int) -> None:
        materials = self._whose_turn(step)
        source = self._source
        held = materials or (source.read([0]) if isinstance(source, Unread) else source[:1])
        texels = sum(material.texels for material in held)
        if texels > self.library_texels:
            self._make_room(self._batch, self._batch * max(material.texels for material in held))
        _read_into(self.atlas.texels, held)
        # Spare slots repeat the others, so that a random pick may take any.
        self.atlas.layout[: self.resident] = _layout(held)[torch.arange(self.resident) % len(held)]
        self._point_at(step, list(range(len(materials))))

    def _point_at(self, step: int, slots: list[int]) -> None:
        chosen = torch.tensor([*slots, PROCEDURAL])[self._turns.samples(step)[self._rows]]
        self._slots.copy_(chosen.pin_memory() if self._slots.is_cuda else chosen, non_blocking=True)

    def _fill_library(self, period: int) -> None:
        shard = self.shard(period)
        if self._next is not None and self._next[0] == period:
            texels = self._next[1].result()
            self.atlas.texels[: len(texels)] = texels
        else:
            texels = torch.empty(self.library_texels if self.streaming else 0, self.channels, dtype=torch.uint8)
            _read_into(self.atlas.texels, shard)
        self.atlas.layout[: self.resident] = _layout(shard)
        if self.streaming:
            self._next = period + 1, self._reader.submit(_read_into, texels, self.shard(period + 1))
        self._period = period

    def _fill_procedural(self, step: int) -> None:
        if (period := step // self.refresh_steps) != self._procedural_period:
            self._unmade = training_materials(
                self.procedural_count, self.procedural_size, self.seed, period, self.device
            )
            self._procedural_period, self._procedural_held = period, 0
        wanted = self._first_procedural * (step + 1) ** 2 if step < self._growing_steps else self.procedural_count
        while self._procedural_held < wanted:
            texels = pack(completed(next(self._unmade), self.extras))
            start = self.library_texels + self._procedural_held * self._procedural_texels
            self.atlas.texels[start : start + len(texels) * self._procedural_texels] = texels.flatten(0, 1)
            self._procedural_held += len(texels)


def procedural_size(crop: int) -> int:
    return min(2 * crop, max(crop, 512))


def _layout(materials: list[Cached]) -> Tensor:
    starts = [0, *accumulate(material.texels for material in materials)][:-1]
    return layout_of([material.size for material in materials], starts)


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
