"""Materials that people make. Each function paints a batch of one kind."""

import math

import torch
from torch import Tensor

from svbrdf.data.procedural.canvas import Canvas, Layer, smoothstep, standardised


def tiles(canvas: Canvas) -> Layer:
    count = canvas.count(2, 14)
    return _laid(canvas, canvas.plain(0.08, (0.004, 0.12)), count, count, shift=0, ragged=0)


def bricks(canvas: Canvas) -> Layer:
    columns = canvas.count(2, 7)
    rows = 2 * columns + 2 * canvas.count(1, 3)
    return canvas.weathered(_laid(canvas, canvas.plain(0, (0.06, 0.4)), columns, rows, 0.5, 0.003))


def planks(canvas: Canvas) -> Layer:
    wood = canvas.plain(0, (0.01, 0.2), canvas.log_uniform(6, 30))
    rings = torch.sin(canvas.noise(3, 3, 5) * canvas.uniform(2, 14))
    wood = wood.tinted((rings * canvas.uniform(0, 0.2)).exp())
    return _laid(canvas, wood, canvas.count(1, 3), canvas.count(3, 12), canvas.uniform(0.2, 0.8), 0, joint=0.4)


def _laid(
    canvas: Canvas,
    face: Layer,
    columns: Tensor,
    rows: Tensor,
    shift: Tensor | float,
    ragged: float,
    joint: float = 1,
) -> Layer:
    """Bevelled rectangles in rows, each with its own shade and lean, with joints between them."""
    row = (canvas.y * rows).floor()
    along = canvas.x * columns + shift * row
    x, y = (along % 1 - 0.5) / columns, (canvas.y * rows % 1 - 0.5) / rows
    inside = torch.minimum(0.5 / columns - x.abs(), 0.5 / rows - y.abs())
    if ragged:
        inside = inside + ragged * canvas.uniform() * canvas.noise(20)
    inside = inside - joint * canvas.uniform(0.01, 0.08) / rows
    own = canvas.per_cell(along.floor() % columns + 37 * row, 6)
    face = face.tinted((canvas.uniform(0, 0.6) * own[:, :1] + canvas.uniform(0, 0.12) * own[:, 1:4]).exp())
    bevel = joint * canvas.log_uniform(0.03, 0.25) / rows + 1 / canvas.size
    lean = canvas.uniform(0, 0.04) * (x * own[:, 4:5] + y * own[:, 5:])
    rise = smoothstep(inside / bevel)
    return face.over(_filler(canvas), smoothstep(inside * canvas.size + 0.5)).raised(
        rise * (bevel * canvas.uniform(0.1, 0.7) + lean)
    )


def _filler(canvas: Canvas) -> Layer:
    grout = canvas.plain(0, (0.05, 0.3))
    return Layer(grout.height, grout.color, 0.6 + 0.4 * grout.roughness, grout.metalness)


def weave(canvas: Canvas) -> Layer:
    threads = 2 * canvas.count(5, 32).clamp_max(canvas.size // 8)
    x, y = canvas.x * threads, canvas.y * threads
    wave = torch.sin(math.pi * x) * torch.sin(math.pi * y)
    warp = torch.sin(math.pi * x).abs() + wave.sign() * torch.sin(math.pi * y).abs() * 0.6
    weft = torch.sin(math.pi * y).abs() - wave.sign() * torch.sin(math.pi * x).abs() * 0.6
    height = torch.maximum(warp, weft)
    cloth = canvas.plain(0.05, (0.03, 0.2))
    dyed = torch.lerp(torch.ones(1, device=canvas.device), canvas.uniform(0.2, 1.5, 3), canvas.chance(0.5))
    shade = torch.where(warp > weft, 1.0, dyed) * (canvas.uniform(0, 0.8) * (height - 1.2)).exp()
    cloth = Layer(cloth.height, cloth.color * shade, cloth.roughness.sqrt(), cloth.metalness)
    return cloth.raised(canvas.with_slope(height, canvas.uniform(0.1, 0.6)))


def cells(canvas: Canvas) -> Layer:
    """Cobbles, scales, leather and hammered metal."""
    count = canvas.count(3, 50)
    centre, border, number, *_ = canvas.voronoi(count, canvas.uniform(0.3, 1), canvas.uniform(-0.1, 0.1).relu())
    stone = canvas.plain(0.15, (0.01, 0.2))
    stone = stone.tinted((canvas.uniform(-0.4, 0.7).clamp_min(0) * canvas.per_cell(number)).exp())
    pillow = smoothstep(border / canvas.uniform(0.1, 0.45))
    height = torch.lerp(pillow, centre**2 * (2 * canvas.chance(0.5) - 1), canvas.chance(0.3))
    gap = canvas.uniform(-0.1, 0.07)
    stone = stone.tinted((canvas.uniform(0, 0.7) * (pillow - 1)).exp())
    surface = stone.over(_filler(canvas), smoothstep((border - gap) / count * canvas.size + 0.5))
    return canvas.weathered(surface.raised(canvas.with_slope(height, canvas.log_uniform(0.05, 0.55))), 0.6)


def scratches(canvas: Canvas) -> Layer:
    surface = canvas.plain(0.5, (0.005, 0.1), torch.where(canvas.chance(0.5) > 0, canvas.log_uniform(5, 60), 1.0))
    marks = torch.zeros_like(surface.height)
    for _ in range(20):
        x, y = (canvas.x - canvas.uniform()) % 1 - 0.5, (canvas.y - canvas.uniform()) % 1 - 0.5
        angle = canvas.uniform(0, math.pi)
        along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
        across = (across + canvas.uniform(-0.4, 0.4) * along**2) * canvas.size / canvas.uniform(1, 3)
        length = canvas.uniform(0.05, 0.45)
        marks = torch.maximum(marks, (1 - across.abs()).clamp_min(0) * (1 - (along / length) ** 2).clamp_min(0))
    return Layer(
        surface.height - marks * canvas.uniform(0.1, 1) / canvas.size,
        surface.color * (1 + marks * canvas.uniform(-0.4, 0.8)),
        surface.roughness + marks * canvas.uniform(0, 0.3),
        surface.metalness,
    )


def printed(canvas: Canvas) -> Layer:
    """Ink on a flat sheet: strong edges in colour that are not edges in height."""
    sheet = canvas.plain(0, (0.002, 0.06))
    count = canvas.count(2, 16)
    stripes = torch.sin(2 * math.pi * (canvas.x * count + canvas.y * canvas.uniform(0, 4).floor()))
    checks = torch.sin(2 * math.pi * canvas.x * count) * torch.sin(2 * math.pi * canvas.y * count)
    dots = 2 * canvas.uniform(0.2, 0.45) - 2 * torch.hypot(canvas.x * count % 1 - 0.5, canvas.y * count % 1 - 0.5)
    for pattern in (stripes, checks, dots, canvas.noise(count, 4) / 2 - canvas.uniform(0, 0.5)):
        foil = canvas.chance(0.06)
        gloss = torch.lerp(sheet.roughness, canvas.uniform(0.1, 0.7), torch.maximum(canvas.chance(0.3), foil))
        ink = Layer(sheet.height, canvas.color() ** (1 - 0.6 * foil), gloss, foil)
        sheet = ink.over(sheet, smoothstep(pattern * canvas.size / count / 5 + 0.5) * canvas.chance(0.4))
    return sheet


def bumpy(canvas: Canvas) -> Layer:
    """One colour, so that all the photo shows is shape and gloss. One in three is perfectly even."""
    surface = canvas.plain(0.15, (0.02, 0.4))
    lumps = canvas.noise(canvas.log_uniform(2, 30), canvas.uniform(2.5, 4))
    lumps = torch.lerp(lumps, torch.lerp(lumps.abs(), torch.tanh(3 * lumps), canvas.chance(0.5)), canvas.chance(0.6))
    height = surface.height * canvas.uniform() + canvas.with_slope(lumps, canvas.log_uniform(0.02, 0.4))
    color, roughness = surface.color.mean((2, 3), keepdim=True), surface.roughness.mean((2, 3), keepdim=True)
    return Layer(height * canvas.chance(2 / 3), color, roughness * canvas.uniform(0.6, 1), surface.metalness)


def painted_metal(canvas: Canvas) -> Layer:
    wear = canvas.noise(canvas.log_uniform(2, 10), canvas.uniform(1.5, 2.2)) + canvas.uniform(-0.5, 1.3)
    paint = canvas.plain(0, (0.005, 0.2)).raised(canvas.uniform(0, 1.2) / canvas.size)
    return paint.over(canvas.plain(1, (0.005, 0.12)), smoothstep(wear * canvas.log_uniform(2, 15)))


def leather(canvas: Canvas) -> Layer:
    """Hide, and the plastics and paints that look like it: a fine glossy grain under a few creases."""
    grain = canvas.voronoi(canvas.every(3, 12), canvas.uniform(0.7, 1), canvas.uniform(0.05, 0.3), canvas.uniform(1, 2))
    pebbled = standardised(torch.tanh(grain.border * canvas.uniform(3, 12)))
    height = torch.lerp(pebbled, canvas.noise(canvas.every(3, 16), 3), canvas.uniform(-0.5, 1.3).clamp(0, 1))
    creases = torch.tanh(canvas.noise(canvas.every(20, 80), 3, canvas.log_uniform(1, 5)).abs() * canvas.uniform(1, 8))
    slope = canvas.log_uniform(0.02, 0.3)
    height = canvas.with_slope(height, slope) + canvas.with_slope(creases, slope * canvas.uniform(0, 0.8))
    hide = canvas.even((0.2, 0.6), 0.08).tinted(canvas.log_uniform(0.15, 1))
    return canvas.weathered(hide.raised(height), 0.45)


def brushed(canvas: Canvas) -> Layer:
    """Brush strokes in paint or metal, open wood grain under varnish, and corrugations."""
    stretch = canvas.log_uniform(4, 40)
    strokes = canvas.noise(canvas.every(3, 20), canvas.uniform(1.5, 3), stretch)
    ribs = torch.sin(2 * math.pi * canvas.y * canvas.every(6, 48).ceil())
    ribs = torch.tanh(canvas.log_uniform(0.3, 4) * (ribs + canvas.uniform(-0.7, 0.7)))
    height = canvas.with_slope(strokes, canvas.log_uniform(0.015, 0.2))
    height = height + canvas.with_slope(ribs, canvas.uniform(0.1, 0.5) * canvas.chance(0.25))
    streaks = canvas.noise(canvas.every(4, 40), 1.2, stretch) * canvas.uniform(-0.2, 0.3).clamp_min(0)
    return canvas.weathered(canvas.even((0.15, 0.6), 0.3).raised(height).tinted(streaks.exp()), 0.35)


def carved(canvas: Canvas) -> Layer:
    """Embossed panels, mouldings and studs: shapes with clean bevels, which the colour mostly ignores."""
    frequency = canvas.every(16, 80)
    waves = [torch.cos(2 * math.pi * along * canvas.every(16, 80).ceil()) for along in (canvas.x, canvas.y)]
    regular = torch.lerp(torch.minimum(*waves), waves[0] * waves[1] + waves[1] * canvas.uniform(), canvas.chance(0.5))
    outline = torch.lerp(regular * 1.5, canvas.noise(frequency, 6), canvas.chance(0.5)) + canvas.uniform(-0.7, 0.7)
    outline = torch.lerp(outline, outline.abs(), canvas.chance(0.4))
    rise = (outline * canvas.log_uniform(0.5, 4)).clamp(0, 1)
    rise = torch.lerp(rise, rise * (2 - rise), canvas.uniform())
    panel = canvas.plain(0.25, (0.004, 0.1)).raised(canvas.with_slope(rise, canvas.uniform(0.08, 0.45)))
    return canvas.weathered(panel, 0.5)


FAMILIES = tiles, bricks, planks, weave, cells, scratches, printed, bumpy, painted_metal, leather, brushed, carved
