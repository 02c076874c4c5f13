"""The brushes that procedural materials are painted with. Every field is [batch, channels, size, size] and tiles."""

import math
from dataclasses import dataclass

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

    def noise(self, frequency: Tensor | float, falloff: Tensor | float = 2, stretch: Tensor | float = 1) -> Tensor:
        """Gaussian noise of deviation 1, whose spectrum is flat up to `frequency` and then falls as that power."""
        down = torch.fft.fftfreq(self.size, 1 / self.size, device=self.device)[:, None]
        across = torch.fft.rfftfreq(self.size, 1 / self.size, device=self.device)
        radius2 = (across * stretch) ** 2 + down**2
        amplitude = (1 + radius2 / frequency**2) ** (-falloff / 2) * (radius2 > 0)
        phase = 2 * math.pi * self._random(1, self.size, self.size // 2 + 1)
        field = torch.fft.irfft2(
            torch.complex(amplitude * phase.cos(), amplitude * phase.sin()), (self.size, self.size)
        )
        return field / field.square().mean((2, 3), keepdim=True).sqrt().clamp_min(1e-20)

    def per_cell(self, cell: Tensor, channels: int = 1) -> Tensor:
        """Values in -1..1 that are constant over each numbered cell."""
        table = 2 * self._random(channels, 1021) - 1
        index = (cell.long() % 1021).expand(self.batch, channels, self.size, self.size)
        return table.gather(2, index.flatten(2)).view(index.shape)

    def voronoi(self, cells: Tensor, jitter: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Distance to the nearest seed and to the cell's border, both in cells, and the cell's number."""
        x, y = self.x * cells, self.y * cells
        seeds = 0.5 + jitter.view(-1, 1, 1) * (self._random(2, 4096) - 0.5)
        shape = (self.batch, 1, self.size, self.size)
        nearest, second, number = (torch.full(shape, 9.0, device=self.device) for _ in range(3))
        for right in (-1, 0, 1):
            for down in (-1, 0, 1):
                column, row = x.floor() + right, y.floor() + down
                cell = column % cells + 64 * (row % cells)
                seed = seeds.gather(2, cell.long().flatten(2).expand(-1, 2, -1)).unflatten(2, shape[2:])
                distance = torch.hypot(column + seed[:, :1] - x, row + seed[:, 1:] - y)
                second = torch.minimum(second, torch.maximum(nearest, distance))
                number = torch.where(distance < nearest, cell, number)
                nearest = torch.minimum(nearest, distance)
        return nearest, (second - nearest) / 2, number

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
        metalness = self.chance(metal)
        # Hollows gather dirt, so they tend to be darker and rougher.
        shade = self.uniform(-0.05, 0.3) * self.uniform() * grain + self.uniform(
            0, 0.35
        ) * self.uniform() * mottle * self.uniform(0.7, 1.3, 3)
        color = self.color()
        color = torch.lerp(color, self.uniform(0.35, 0.95) * (color / color.amax(1, keepdim=True)) ** 0.5, metalness)
        wear = self.uniform(-0.2, 0.2) * self.uniform() * mottle + self.uniform(-0.15, 0.05) * self.uniform() * grain
        roughness = self.uniform(0.08, 0.95) * (1 - 0.35 * metalness) * wear.exp()
        return Layer(self.with_slope(grain, self.log_uniform(*slope)), color * shade.exp(), roughness, metalness)

    def finish(self, layer: Layer) -> Material:
        def full(field: Tensor) -> Tensor:
            return field.expand(self.batch, -1, self.size, self.size)

        return Material.from_metalness(
            normal_from_tilt(self._tilt(full(layer.height)).clamp(-2.5, 2.5)),
            full(layer.color.clamp(0.004, 0.95)),
            full(layer.roughness.clamp(0.05, 1)),
            full(layer.metalness),
        )

    def _tilt(self, height: Tensor) -> Tensor:
        # Rows run down and +Y runs up, hence the opposite signs.
        across, down = height.roll(1, 3) - height.roll(-1, 3), height.roll(-1, 2) - height.roll(1, 2)
        return torch.cat([across, down], dim=1) * (self.size / 2)

    def _random(self, *shape: int) -> Tensor:
        return torch.rand(self.batch, *shape, generator=self.generator, device=self.device)
