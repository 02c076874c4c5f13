"""The feeds as a `torch.utils.data.Dataset`, for a training loop of your own."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset
from torch.utils.data._utils.collate import default_collate, default_collate_fn_map

from svbrdf.config import load_config
from svbrdf.config.settings import USUAL_EXTRAS
from svbrdf.data.atlas import Atlas, layout_of, pack
from svbrdf.data.draws import Draws, draw_table, generator_for, noise_bank, seed_for
from svbrdf.data.extras import completed
from svbrdf.data.feeds import feed
from svbrdf.data.library import Library
from svbrdf.data.pool import procedural_size
from svbrdf.data.procedural import generate
from svbrdf.errors import UserError
from svbrdf.io.paths import Paths, as_paths
from svbrdf.material import Material
from svbrdf.render import Scene


class MaterialDataset(Dataset[Any]):
    """Item i is (photos, material): a crop of the library's material i, augmented and photographed as in training.

    The photos are linear, [photos, 3, size, size]. With `lights`, an item is (photos, material, lights, points), which
    `render` takes. The `data`, `augment` and `scene` settings of `config` and `overrides` apply. Nothing is held out.
    Without `data` the materials are procedural. Each reading draws anew from torch's generator, which a DataLoader
    seeds for its workers; with a `seed`, an item depends only on that and on `step`.
    """

    def __init__(
        self,
        data: Paths = (),
        config: str | Path = "default",
        overrides: Sequence[str] | Mapping[str, Any] = (),
        *,
        photos: int | None = None,
        seed: int | None = None,
        lights: bool = False,
    ) -> None:
        flags = {"data.paths": as_paths(data) or None, "scene.photos": photos}
        loaded = load_config(config, overrides, **flags)
        extras = USUAL_EXTRAS if loaded.data.extras is None else loaded.data.extras
        settings = dataclasses.replace(loaded.data, val=(), val_count=0, extras=extras)
        self.config = dataclasses.replace(loaded, data=settings)
        if lights and loaded.data.feed == "files":
            raise UserError("strips do not say where their lights were: leave out lights, or set data.feed=render")
        self.seed, self.lights = seed, lights
        self._step = torch.zeros((), dtype=torch.long).share_memory_()
        library = Library(self.config)
        if library.real and not library.training:
            raise UserError(f"{library.real[0]} is a real capture, which has no maps: MaterialDataset needs materials")
        self._library, self.problems = library.read(), library.problems
        self.names = [material.name for material in self._library]
        self._bank = noise_bank(seed or 0, loaded.data.size)

    @property
    def step(self) -> int:
        """Set it, as to the epoch, for a seeded dataset to draw anew. Workers that are running see the change."""
        return int(self._step)

    @step.setter
    def step(self, step: int) -> None:
        self._step.fill_(step)

    def __len__(self) -> int:
        return len(self._library) or self.config.data.procedural_count

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        index = range(len(self))[index]
        seed = seed_for(int(torch.randint(2**62, ())) if self.seed is None else self.seed, self.step, index)
        atlases = [self._atlas(index, seed), self._atlas(seed % len(self), seed + 1)]
        batch = feed(atlases, Draws(draw_table(seed, 0, 1), self._bank), self.config, self.config.scene.photos[1])
        if not self.lights:
            return batch.photos[0], batch.material[0]
        assert batch.shoot is not None
        return batch.photos[0], batch.material[0], batch.shoot.scene.for_each_light()[0], batch.points[0]

    def _atlas(self, index: int, seed: int) -> Atlas:
        side, extras = procedural_size(self.config.data.size), self.config.extra_maps
        if self._library:
            return Atlas(self._library[index].load(), layout_of([(self._library[index].size, 0)]), extras)
        material = next(generate(1, side, generator_for(seed)))
        return Atlas(pack(completed(material, extras))[0], layout_of([(material.size, 0)]), extras)


def _collated(scenes: Sequence[Scene], **_: object) -> Scene:
    names = [name for name, value in vars(scenes[0]).items() if isinstance(value, Tensor)]
    return dataclasses.replace(
        scenes[0], **{name: default_collate([getattr(s, name) for s in scenes]) for name in names}
    )


# The way that PyTorch documents to teach its default collation a type.
default_collate_fn_map[Material] = lambda materials, **_: Material.joined(
    materials, lambda maps: default_collate(list(maps))
)
default_collate_fn_map[Scene] = _collated
