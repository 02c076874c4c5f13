"""The brushes that procedural materials are painted with. Every field is [batch, channels, size, size] and tiles."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from svbrdf.material import Material, normal_from_tilt


@dataclass(frozen=True)
class Layer:
    """A surface in the making. Height is in surface widths."""

    height: Tensor
    color: Tensor
    roughness: Tensor
    metalness: Tensor

    def over(self, below: "Layer", mask: Tensor) -> "Layer":
        pairs = zip(vars(below).values(), vars(self).values(), strict=True)
        return Layer(*(under + mask * (above - under) for under, above in pairs))

    def raised(self, height: Tensor) -> "Layer":
        return Layer(self.height + height, self.color, self.roughness, self.metalness)

    def tinted(self, factor: Tensor) -> "Layer":
        return Layer(self.height, self.color * factor, self.roughness, self.metalness)


class Cells(NamedTuple):
    """Of each pixel, in cells: how far its seed and its cell's border are, the cell's number, and its offset."""

    centre: Tensor
    border: Tensor
    number: Tensor
    x: Tensor
    y: Tensor


def standardised(field: Tensor) -> Tensor:
    field = field - field.mean((2, 3), keepdim=True)
    return field / field.square().mean((2, 3), keepdim=True).sqrt().clamp_min(1e-20)


def smoothstep(value: Tensor) -> Tensor:
    value = value.clamp(0, 1)
    return value * value * (3 - 2 * value)


class Canvas:
    """Random values have the shape [batch, channels, 1, 1]: each material gets its own."""

    def __init__(self, batch: int, size: int, generator: torch.Generator) -> None:
        self.batch, self.size, self.generator, self.device = batch, size, generator, generator.device
        steps = (torch.arange(size, device=self.device) + 0.5) / size
        self.x, self.y = steps.view(1, 1, 1, size), steps.view(1, 1, size, 1)

    def uniform(self, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        return low + (high - low) * self._random(channels, 1, 1)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def chance(self, probability: float) -> Tensor:
        return (self.uniform() < probability).float()

    def count(self, low: int, high: int) -> Tensor:
        """A whole number of repeats, kept low enough for each to span a few pixels."""
        return self.log_uniform(low, high + 1).floor().clamp_max(max(1, self.size // 5))

    def color(self) -> Tensor:
        """Mostly muted and warm, as real surfaces are; one in three is any colour."""
        earth = torch.cat([self.uniform(0, 0.7), torch.zeros_like(self.uniform()), self.uniform(-1, 0.1)], dim=1)
        tint = torch.lerp(earth * self.uniform(), self.uniform(-1.3, 1.3, 3), self.chance(1 / 3)).exp()
        return self.log_uniform(0.04, 0.85) ** 0.9 * tint / tint.amax(1, keepdim=True)

    def noise(
        self,
        frequency: Tensor | float,
        falloff: Tensor | float = 2,
        stretch: Tensor | float = 1,
        angle: Tensor | None = None,
    ) -> Tensor:
        """Gaussian noise of deviation 1, whose spectrum is flat up to `frequency` and then falls as that power."""
        across, down = self._frequencies()
        if angle is not None:
            across, down = across * angle.cos() + down * angle.sin(), down * angle.cos() - across * angle.sin()
        radius2 = (across * stretch) ** 2 + down**2
        amplitude = (1 + radius2 / frequency**2) ** (-falloff / 2) * (radius2 > 0)
        phase = 2 * math.pi * self._random(1, self.size, self.size // 2 + 1)
        spectrum = torch.complex(amplitude * phase.cos(), amplitude * phase.sin())
        return standardised(torch.fft.irfft2(spectrum, (self.size, self.size)))

    def every(self, least: float, most: float) -> Tensor:
        """The frequency of something that repeats every so many pixels."""
        return self.size / self.log_uniform(least, most)

    def blurred(self, field: Tensor, pixels: Tensor | float) -> Tensor:
        across, down = self._frequencies()
        kept = torch.exp(-2 * (math.pi * pixels / self.size) ** 2 * (across**2 + down**2))
        return torch.fft.irfft2(torch.fft.rfft2(field) * kept, (self.size, self.size))

    def hollows(self, height: Tensor) -> Tensor:
        """How far each point lies below its surroundings, at some scale: where dirt gathers. About -2..2."""
        return 2 * torch.tanh(standardised(self.blurred(height, self.log_uniform(1, 8)) - height) / 2)

    def per_cell(self, cell: Tensor, channels: int = 1) -> Tensor:
        """Values in -1..1 that are constant over each numbered cell."""
        table = 2 * self._random(channels, 1021) - 1
        index = (cell.long() % 1021).expand(self.batch, channels, self.size, self.size)
        return table.gather(2, index.flatten(2)).view(index.shape)

    def voronoi(
        self, cells: Tensor, jitter: Tensor, ragged: Tensor | None = None, stretch: Tensor | float = 1
    ) -> Cells:
        """About `cells` cells down, each `stretch` times as wide as high, with borders that stray by `ragged` cells."""
        rows = cells.round().clamp(1, 64)
        columns = (rows / stretch).ceil()
        x, y = self.x * columns, self.y * rows
        if ragged is not None:
            x, y = (along + ragged * self.noise(rows, 2.3, stretch) for along in (x, y))
        seeds = 0.5 + jitter.view(-1, 1, 1) * (self._random(2, 4096) - 0.5)
        shape = (self.batch, 1, self.size, self.size)
        nearest, second, number, across, along = (torch.full(shape, 9.0, device=self.device) for _ in range(5))
        for right in (-1, 0, 1):
            for down in (-1, 0, 1):
                column, row = x.floor() + right, y.floor() + down
                cell = column % columns + 64 * (row % rows)
                seed = seeds.gather(2, cell.long().flatten(2).expand(-1, 2, -1)).unflatten(2, shape[2:])
                from_x, from_y = x - column - seed[:, :1], y - row - seed[:, 1:]
                distance = torch.hypot(from_x, from_y)
                second = torch.minimum(second, torch.maximum(nearest, distance))
                nearer = distance < nearest
                number = torch.where(nearer, cell, number)
                across, along = torch.where(nearer, from_x, across), torch.where(nearer, from_y, along)
                nearest = torch.minimum(nearest, distance)
        return Cells(nearest, (second - nearest) / 2, number, across, along)

    def with_slope(self, height: Tensor, slope: Tensor) -> Tensor:
        """`height` scaled so that its root-mean-square slope is `slope`."""
        return (
            height
            * slope
            / self._tilt(height).square().sum(1, keepdim=True).mean((2, 3), keepdim=True).sqrt().clamp_min(1e-6)
        )

    def plain(
        self, metal: float = 0.12, slope: tuple[float, float] = (0.01, 0.35), stretch: Tensor | float = 1
    ) -> Layer:
        """One substance with its grain: bumps, mottling, and roughness and colour that partly follow the bumps."""
        grain = self.noise(self.log_uniform(3, self.size / 5), self.uniform(1.6, 3.5), stretch)
        mottle = self.noise(self.log_uniform(1, 16), self.uniform(0.8, 2), stretch)
        base = self.even((0.08, 0.95), metal)
        # Hollows gather dirt, so they tend to be darker and rougher.
        shade = self.uniform(-0.05, 0.3) * self.uniform() * grain
        shade = shade + self.uniform(0, 0.35) * self.uniform() * mottle * self.uniform(0.7, 1.3, 3)
        wear = self.uniform(-0.2, 0.2) * self.uniform() * mottle + self.uniform(-0.15, 0.05) * self.uniform() * grain
        roughness = base.roughness * (1 - 0.35 * base.metalness) * wear.exp()
        height = self.with_slope(grain, self.log_uniform(*slope))
        return Layer(height, base.color * shade.exp(), roughness, base.metalness)

    def weathered(self, layer: Layer, most: float = 1) -> Layer:
        """With dirt or dust in its hollows, and with specks and stains that have nothing to do with its shape."""
        amount, hollows = most * self.uniform(0.15, 1.6), self.hollows(self._full(layer.height))
        specks = self.noise(self.every(2, 12), self.uniform(0.5, 1.8))
        # Cubed noise is sparse: a few strong grains among many faint ones.
        specks = standardised(torch.lerp(specks, specks**3 / 3, self.uniform())).clamp(-4, 4)
        stains = torch.tanh(self.noise(self.every(15, 150), self.uniform(1.1, 1.8)) * self.uniform(0.5, 3))
        shade = (
            self.uniform(-0.26, 0.12) * self.uniform(0.8, 1.2, 3) * hollows
            + self.uniform(0.02, 0.28) * self.uniform(0.85, 1.15, 3) * specks
            + self.uniform(0, 0.25) * self.uniform(0.4, 1.6, 3) * stains
        )
        wear = self.uniform(-0.04, 0.12) * hollows + self.uniform(-0.1, 0.1) * specks + self.uniform(-0.2, 0.2) * stains
        return Layer(
            layer.height, layer.color * (amount * shade).exp(), layer.roughness * (amount * wear).exp(), layer.metalness
        )

    def even(self, roughness: tuple[float, float], metal: float = 0) -> Layer:
        """A flat substance of one colour."""
        metalness, color = self.chance(metal), self.color()
        color = torch.lerp(color, self.uniform(0.35, 0.95) * (color / color.amax(1, keepdim=True)) ** 0.5, metalness)
        return Layer(torch.zeros_like(metalness), color, self.uniform(*roughness), metalness)

    def finish(self, layer: Layer) -> Material:
        return Material.from_metalness(
            normal_from_tilt(self._tilt(self._full(layer.height)).clamp(-2.5, 2.5)),
            self._full(layer.color.clamp(0.004, 0.95)),
            self._full(layer.roughness.clamp(0.05, 1)),
            self._full(layer.metalness),
        )

    def _full(self, field: Tensor) -> Tensor:
        return field.expand(self.batch, -1, self.size, self.size)

    def _frequencies(self) -> tuple[Tensor, Tensor]:
        across = torch.fft.rfftfreq(self.size, 1 / self.size, device=self.device)
        return across, torch.fft.fftfreq(self.size, 1 / self.size, device=self.device)[:, None]

    def _tilt(self, height: Tensor) -> Tensor:
        # Rows run down and +Y runs up, hence the opposite signs.
        across, down = height.roll(1, 3) - height.roll(-1, 3), height.roll(-1, 2) - height.roll(1, 2)
        return torch.cat([across, down], dim=1) * (self.size / 2)

    def _random(self, *shape: int) -> Tensor:
        return torch.rand(self.batch, *shape, generator=self.generator, device=self.device)
