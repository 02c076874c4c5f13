"""Tileable materials made on the device from noise and simple geometry."""

from collections.abc import Callable, Iterator

import torch

from svbrdf.data.draws import generator_for
from svbrdf.data.procedural import made, natural
from svbrdf.data.procedural.canvas import Canvas, Layer
from svbrdf.material import Material

FAMILIES: dict[str, Callable[[Canvas], Layer]] = {
    family.__name__: family for family in (*made.FAMILIES, *natural.FAMILIES)
}
_PIXELS_AT_ONCE = 1 << 20
_TRAINING, _VALIDATION, _TEST = range(3)


def generate(count: int, size: int, generator: torch.Generator) -> Iterator[Material]:
    """`count` materials, in batches that each hold one family. The families get equal shares."""
    families = list(FAMILIES.values())
    order = torch.randperm(len(families), generator=generator, device=generator.device).tolist()
    at_once = max(1, _PIXELS_AT_ONCE // size**2)
    for place, family in enumerate(order):
        share = len(range(place, count, len(families)))
        for done in range(0, share, at_once):
            canvas = Canvas(min(at_once, share - done), size, generator)
            yield canvas.finish(families[family](canvas))


def training_materials(count: int, size: int, seed: int, period: int, device: torch.device) -> Iterator[Material]:
    return generate(count, size, generator_for(_TRAINING, seed, period, device=device))


def held_out_materials(count: int, size: int, *, validation: bool = False) -> Material:
    """A fixed batch, on the CPU, from seeds that training never uses: one for testing, one for validation."""
    batches = generate(count, size, generator_for(_VALIDATION if validation else _TEST))
    return Material.joined(list(batches), lambda maps: torch.cat(tuple(maps)))
