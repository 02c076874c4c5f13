"""Stone, soil and plants. Each function paints a batch of one kind."""

import math

import torch
from torch import Tensor

from svbrdf.data.procedural.canvas import Canvas, Layer, smoothstep, standardised


def rock(canvas: Canvas) -> Layer:
    """Facets at two sizes, over ridges."""
    stretch = canvas.log_uniform(0.6, 4).clamp_min(1)
    ridges = canvas.noise(canvas.every(20, 120), canvas.uniform(2, 3), stretch).abs() * canvas.uniform(-1, 1).sign()
    height = canvas.with_slope(ridges, canvas.uniform()) + _grit(canvas, canvas.uniform(0.1, 0.8))
    shade = torch.zeros_like(height)
    for least, most in ((24, 80), (7, 24)):
        cells = canvas.voronoi(canvas.every(least, most), canvas.uniform(0.8, 1), canvas.uniform(0.03, 0.2), stretch)
        own = canvas.per_cell(cells.number, 4)
        facets = (own[:, :1] * cells.x + own[:, 1:2] * cells.y + 0.2 * own[:, 2:3]) * torch.tanh(cells.border * 15)
        height = height + canvas.with_slope(facets + canvas.uniform(0, 1.5) * cells.border, canvas.uniform() ** 2 * 1.3)
        shade = shade + canvas.uniform(-0.15, 0.2).relu() * own[:, 3:]
    return canvas.weathered(_mineral(canvas, height, 0.15, 0.6).tinted(shade.exp()))


def soil(canvas: Canvas) -> Layer:
    """Earth and sand: lumps or ripples, under a few stones."""
    lumps = canvas.noise(canvas.every(10, 80), canvas.uniform(1.8, 3.5), canvas.log_uniform(0.4, 3).clamp_min(1))
    lumps = lumps + canvas.uniform(-0.2, 0.3) * lumps**2 + canvas.uniform(-1, 1) * lumps.abs()
    ground = _mineral(canvas, canvas.with_slope(lumps, canvas.uniform(0.4, 1)) + _grit(canvas, canvas.uniform()), 0.08)
    return canvas.weathered(_strewn(canvas, ground, canvas.uniform(-0.1, 0.3), canvas.every(5, 20)))


def gravel(canvas: Canvas) -> Layer:
    ground, frequency = _mineral(canvas, _grit(canvas, canvas.uniform(0.5, 1)), 0.1), canvas.every(4, 16)
    for size in (1, 1.4, 2.2):
        ground = _strewn(canvas, ground, canvas.uniform(0.2, 1), frequency / size)
    return canvas.weathered(ground)


def plaster(canvas: Canvas) -> Layer:
    """Plaster, concrete and asphalt: trowelled steps, pits and cracks."""
    steps = canvas.noise(canvas.every(15, 90), canvas.uniform(1.7, 2.6), canvas.log_uniform(0.5, 3).clamp_min(1))
    steps = torch.tanh(canvas.uniform(1, 6) * torch.sin(steps * canvas.uniform(0.5, 2))) + canvas.uniform(0, 2) * steps
    pits = (canvas.noise(canvas.every(4, 16), 3) - canvas.uniform(1.2, 3)).relu()
    cells = canvas.voronoi(canvas.every(16, 90), canvas.uniform(0.8, 1), canvas.uniform(0.05, 0.2))
    open_ = smoothstep(canvas.noise(canvas.every(30, 90)) + canvas.uniform(-3, 1))
    cracks = open_ * (1 - cells.border / canvas.uniform(0.02, 0.06)).relu()
    holes = (pits * canvas.uniform(0, 2) + cracks).clamp_max(1.5)
    height = canvas.with_slope(steps, canvas.uniform()) + _grit(canvas, canvas.uniform())
    wall = _mineral(canvas, height, 0.03, 0.35).raised(-holes * canvas.uniform(0.3, 1.5) / canvas.size)
    return canvas.weathered(wall.tinted((-holes * canvas.uniform(0, 0.9)).exp()), 0.7)


def bark(canvas: Canvas) -> Layer:
    stretch = canvas.uniform(2, 7)
    cells = canvas.voronoi(canvas.every(6, 28), canvas.uniform(0.8, 1), canvas.uniform(0.1, 0.35), stretch)
    plates = torch.tanh(cells.border * canvas.uniform(2, 10)) * (1 + 0.4 * canvas.per_cell(cells.number))
    flakes = canvas.noise(canvas.every(6, 30), canvas.uniform(1.7, 2.5), stretch.sqrt())
    height = canvas.with_slope(plates, canvas.uniform(0.3, 1)) + canvas.with_slope(flakes, canvas.uniform(0.3, 1))
    return canvas.weathered(_mineral(canvas, height, 0.15, 0.6).tinted((canvas.uniform(0, 0.8) * (plates - 1)).exp()))


def fibres(canvas: Canvas) -> Layer:
    """Grass, straw, fur and carpet: strands in layers, of which the lower are darker."""
    frequency, stretch = canvas.every(4, 14), canvas.log_uniform(1.5, 10)
    heading, tangle, depth = canvas.uniform(0, math.pi), canvas.log_uniform(0.1, 2), canvas.uniform(0.05, 0.3)
    height = shade = torch.zeros_like(depth)
    for level in range(5):
        strands = canvas.noise(frequency, 4, stretch, heading + tangle * canvas.uniform(-1, 1)) - 0.5
        cover = smoothstep(3 * strands + 0.5)
        height = height + cover * (0.3 * level + strands.relu() - height)
        shade = shade + cover * (depth * (level + 1) + canvas.uniform(-0.12, 0.12, 3) - shade)
    pile = canvas.even((0.45, 1)).raised(canvas.with_slope(height, canvas.log_uniform(0.1, 0.55)))
    return canvas.weathered(pile.tinted((shade - 4 * depth).exp()), 0.6)


def polished(canvas: Canvas) -> Layer:
    """Marble, granite and terrazzo: all the contrast of a rock, on a glossy plane."""
    stone = canvas.even((0.08, 0.5))
    chips = canvas.voronoi(canvas.every(3, 16), canvas.uniform(0.8, 1), canvas.uniform(0.05, 0.4))
    crystals = canvas.per_cell(chips.number) * canvas.uniform(-0.8, 1.5).relu()
    clouds = canvas.noise(canvas.every(15, 100), canvas.uniform(1.3, 2.2), canvas.log_uniform(0.5, 4).clamp_min(1))
    veins = torch.exp(-clouds.abs() * canvas.uniform(2, 10)) * canvas.uniform(-1, 1)
    shade = (crystals + veins + clouds * canvas.uniform(0, 0.3)) * canvas.uniform(0.8, 1.2, 3)
    waves = canvas.with_slope(canvas.noise(canvas.every(20, 100), 4), canvas.uniform(-0.01, 0.015).relu())
    return canvas.weathered(stone.tinted(shade.exp()), 0.6).raised(waves)


def _grit(canvas: Canvas, slope: Tensor) -> Tensor:
    """Fine roughness, stronger in some patches than in others."""
    patches = (canvas.uniform(0, 0.6) * canvas.noise(canvas.every(15, 80), 2.5)).exp()
    return canvas.with_slope(canvas.noise(canvas.every(3, 24), canvas.uniform(1.5, 2.5)) * patches, slope)


def _mineral(canvas: Canvas, height: Tensor, least_slope: float, most_slope: float = 0.45) -> Layer:
    """A muted, fairly matte substance of that shape."""
    base = canvas.even((0.4, 0.95))
    color = torch.lerp(base.color, base.color.mean(1, keepdim=True), canvas.uniform(0, 0.7)) * canvas.uniform(0.4, 1)
    height = canvas.with_slope(standardised(height), canvas.log_uniform(least_slope, most_slope))
    return Layer(height, color, base.roughness, base.metalness)


def _strewn(canvas: Canvas, ground: Layer, share: Tensor, frequency: Tensor) -> Layer:
    """With a stone in that share of the cells of a lattice."""
    cells = canvas.voronoi(frequency, canvas.uniform(0.8, 1), canvas.uniform(0.03, 0.15))
    own, pixels = canvas.per_cell(cells.number, 6), canvas.size / frequency
    inside = torch.minimum(0.42 + 0.15 * own[:, :1] - cells.centre, 1.5 * cells.border)
    inside = inside.relu() * (own[:, 1:2] < 2 * share - 1)
    dome = (inside + 0.01) ** canvas.uniform(0.5, 1)
    dome = (dome - dome.amin((2, 3), keepdim=True)) * (1 + 0.4 * own[:, 2:3] + own[:, 3:4] * cells.x)
    shade = canvas.uniform(0, 0.7) * own[:, 4:5] + canvas.uniform(-0.1, 0.4)
    shade = shade + canvas.uniform(-0.15, 0.15, 3) * own[:, 5:]
    stones = ground.tinted(shade.exp()).raised(dome * canvas.uniform(0.2, 0.6) / frequency)
    return stones.over(ground, smoothstep(inside * pixels))


FAMILIES = rock, soil, gravel, plaster, bark, fibres, polished
