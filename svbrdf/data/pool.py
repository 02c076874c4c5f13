"""The materials that are on the device at a given step, and which of them each sample takes.

A library that fits in `data.memory_gib` stays whole, and a larger one passes through in shards. Procedural materials
are made anew at the same interval.

To start quickly, the first pass through a library holds only the materials whose turn it is, and the first procedural
ones are made a few at a time. All of this depends only on the step. From step `settles_at` on the tensors are refilled
in place, so compiled code and graphs stay valid.
"""

import functools
import math
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, cycle, islice

import torch

from svbrdf.config import Config
from svbrdf.data.atlas import LEVELS, Atlas, Place, layout_of, level_sizes, pack, texel_bytes
from svbrdf.data.cache import Cached
from svbrdf.data.draws import Turns, generator_for, seed_for
from svbrdf.data.extras import completed
from svbrdf.data.library import Library
from svbrdf.data.procedural import training_materials
from svbrdf.errors import UserError
from svbrdf.material import Material

_ORDER, _PICKS = 13, 17
_FEW = 32
"""So many materials are read at once, even by a run that could start without them."""
_FIRST_MATERIALS, _FIRST_PROCEDURAL_PIXELS = 4, 512**2
"""What step 0 waits for: about a second of work each, on one core."""


class Pool:
    """One tensor holds the procedural materials, and then the library's. `rows` is this process's part of the batch."""

    def __init__(self, library: Library, config: Config, device: torch.device, rows: slice = slice(None)) -> None:
        data, train, count = config.data, config.train, len(library.training)
        self._library, self._config, self._rows = library, config, rows
        self.procedural_share = 0 if data.feed == "files" else data.procedural if count else 1
        self._in_epochs = count > 0 and train.epochs is not None
        if self._in_epochs and self.procedural_share == 1:
            raise UserError("data.procedural=1 leaves the library no samples, so it has no epochs: give --steps")
        self._turns = Turns(train.batch, self.procedural_share)
        self._first_pass = self._turns.steps_for(count) if train.quick_start and count > _FEW else 0
        self.count = count if self._first_pass else len(library.read())
        """Of the library's materials, less those that are known to be unreadable from the start."""

        self._procedural_count = data.procedural_count if self.procedural_share else 0
        self._side = procedural_size(data.size)
        self._texels_of_one = sum(height * width for height, width in level_sizes((self._side, self._side)))
        self._first_made = max(1, _FIRST_PROCEDURAL_PIXELS // self._side**2)
        growing = math.ceil(math.sqrt(self._procedural_count / self._first_made)) - 1
        self._growing_steps = min(max(0, growing), data.refresh_steps) if train.quick_start else 0
        self._period, self._made = -1, 0
        self._unmade: Iterator[Material] = iter(())
        self.settles_at = max(self._first_pass, self._growing_steps)

        shape = self._procedural_count * self._texels_of_one, texel_bytes(config.stored_photos, config.extra_maps)
        self._texels = torch.empty(shape, dtype=torch.uint8, device=device)
        self._layouts = torch.ones(2, len(range(train.batch)[rows]), LEVELS, 3, dtype=torch.long, device=device)
        self._held: list[Cached] = []
        self._places: dict[Cached, Place] = {}
        self._reader = ThreadPoolExecutor(1)

    def atlases(self, samples: int | None = None) -> list[Atlas]:
        """Of the step's first materials and of those to mix in, for all of this process's samples or the first few."""
        return [Atlas(self._texels, layout[:samples], self._config.extra_maps) for layout in self._layouts]

    def steps_for(self, epochs: float) -> int:
        if not self.count:
            return math.ceil(epochs * self._procedural_count / self._config.train.batch)
        return self._turns.steps_for(math.ceil(round(epochs * self.count, 6)))

    def advance(self, step: int) -> None:
        self._make_procedural(step)
        materials, samples = self._fetch(step), len(self._turns.at(step))
        batch, dice = self._config.train.batch, random.Random(seed_for(_PICKS, self._config.train.seed, step, 0))

        def procedural() -> Place:
            return (self._side, self._side), dice.randrange(self._made) * self._texels_of_one

        def either() -> Place:
            of_library = materials and dice.random() >= self.procedural_share
            return self._places[dice.choice(materials)] if of_library else procedural()

        # None comes twice before all have come once.
        chosen = islice(cycle(dice.sample(materials, min(samples, len(materials)))), samples)
        firsts = [*(self._places[material] for material in chosen), *(procedural() for _ in range(batch - samples))]
        dice.shuffle(firsts)
        layouts = torch.stack([layout_of(each[self._rows]) for each in (firsts, [either() for _ in range(batch)])])
        self._layouts.copy_(layouts.pin_memory() if self._layouts.is_cuda else layouts, non_blocking=True)

    def _fetch(self, step: int) -> list[Cached]:
        """The library's materials that the samples of this step are taken from. They are then on the device."""
        turns, room = self._turns.at(step), 0
        if step < self._first_pass:
            turns = turns if step or self._in_epochs else turns[:_FIRST_MATERIALS]
            held = wanted = self._library.read(self._shuffled(turns, self.count))
            if turns and not wanted:  # None of them can be read, so another stands in.
                held = wanted = self._all[:1]
        elif self._shard_size is None:
            held, wanted = self._all, self._whose(turns) if self._in_epochs else self._all
        else:
            size, period = self._shard_size, step // self._config.data.refresh_steps
            held = wanted = self._whose(turns if self._in_epochs else range(period * size, (period + 1) * size))
            room = (self._config.train.batch if self._in_epochs else size) * max(each.texels for each in self._all)
            if held != self._held and not self._in_epochs:
                # Reading the next shard's files leaves them in the system's cache.
                upcoming = self._whose(range((period + 1) * size, (period + 2) * size))
                self._reader.map(lambda material: len(material.path.read_bytes()), upcoming)
        if held != self._held:
            self._hold(held, room)
        return wanted

    @functools.cached_property
    def _all(self) -> list[Cached]:
        return self._library.read()

    @functools.cached_property
    def _shard_size(self) -> int | None:
        """None if the library fits. Otherwise half of the memory trains, while the other half is being read."""
        budget, sizes = self._config.data.memory_gib * 2**30 / self._texels.shape[1], [m.texels for m in self._all]
        return None if sum(sizes) <= budget else max(1, int(budget / 2 / max(sizes)))

    def _whose(self, turns: range) -> list[Cached]:
        return [self._all[index] for index in self._shuffled(turns, len(self._all))]

    def _shuffled(self, turns: range, count: int) -> list[int]:
        """Each of `count` has one turn in a pass, in a new order each pass."""
        return [_order(count, self._config.train.seed, turn // count)[turn % count] for turn in turns]

    def _hold(self, materials: list[Cached], room: int) -> None:
        """`room` is the most texels that later ones will need."""
        first = self._procedural_count * self._texels_of_one
        *starts, end = accumulate((material.texels for material in materials), initial=first)
        if (needed := max(end, first + room)) > len(old := self._texels):
            self._texels = old.new_empty(needed, old.shape[1])
            self._texels[:first] = old[:first]
        self._held, self._places = materials, {}
        for material, start in zip(materials, starts, strict=True):
            self._texels[start : start + material.texels] = material.load()
            self._places[material] = material.size, start

    def _make_procedural(self, step: int) -> None:
        config, count = self._config, self._procedural_count
        if (period := step // config.data.refresh_steps) != self._period:
            self._unmade = training_materials(count, self._side, config.train.seed, period, self._texels.device)
            self._period, self._made = period, 0
        while self._made < (self._first_made * (step + 1) ** 2 if step < self._growing_steps else count):
            texels = pack(completed(next(self._unmade), config.extra_maps))
            start, self._made = self._made * self._texels_of_one, self._made + len(texels)
            self._texels[start : self._made * self._texels_of_one] = texels.flatten(0, 1)


def procedural_size(crop: int) -> int:
    return min(2 * crop, max(crop, 512))


@functools.lru_cache(maxsize=2)
def _order(count: int, seed: int, lap: int) -> list[int]:
    return torch.randperm(count, generator=generator_for(_ORDER, seed, lap, 0)).tolist()
