"""Making a material wrap at its own scale, without mirroring or cross-fading it. `finishing` chooses when to.

Opposite edges are joined by a bridge: a band copied from the interior and laid across the border, so that
the border runs through pixels that were neighbours. The band is the one whose two ends best match what they
cover. Each end is let in along a minimum-error cut (Efros and Freeman 2001), and the difference in level that
remains is spread over the band as a membrane (Pérez et al. 2003). The middle of the material is not touched.

The code joins the bottom to the top; left and right are the same on transposed maps.
"""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.material.maps import Material, unit
from svbrdf.material.seams import IS_COLOR, WEIGHTS, cheapest_path, perceptual

MIN_SIDE = 16
MARGIN = 0.2
"""The part of the side, at each edge, that a bridge may replace. Its inner half is where the cut runs."""
MAX_STRETCH = 0.25
"""A bridge may stretch this much, to hold a whole number of bricks or threads."""


def make_tileable(material: Material) -> Material:
    """A material of the same size whose left edge continues its right, and whose top continues its bottom."""
    return bridge(material.map(lambda image: image.to("cpu", torch.float32, copy=True))).to(material.device)


def check_tileable(size: tuple[int, int], name: object = "the material") -> None:
    if min(size) < MIN_SIDE:
        raise UserError(
            f"{name}: {size[1]} × {size[0]} is too small to make tileable: each side needs {MIN_SIDE} pixels"
        )


@torch.no_grad()
def bridge(material: Material, height: Float[Tensor, "1 h w"] | None = None) -> Material:
    """Make the material wrap, and its height with it, in place and on the CPU."""
    check_tileable(material.size)
    _join(material.map(lambda image: image.mT), None if height is None else height.mT, lean_channel=0, closed=False)
    _join(material, height, lean_channel=1, closed=True)
    return material


def _join(material: Material, height: Tensor | None, *, lean_channel: int, closed: bool) -> None:
    """Make the rows wrap, in place. `closed` keeps columns that wrap already doing so."""
    rows = material.size[0]
    margin = round(MARGIN * rows)
    overlap = margin // 2
    band = torch.arange(-margin, margin) % rows
    source, step = _choose_bridge(material, band, overlap)

    first, last = (
        cheapest_path(_mismatch(material, band[end], source[end]), closed)
        for end in (slice(overlap), slice(-overlap, None))
    )
    last = last + len(band) - overlap
    row = torch.arange(len(band), dtype=torch.float32)[:, None]
    # Just wide enough to hide the cut's stair steps; a wider blend would show both sides at once.
    feather = max(1.0, min(rows / 256, 4.0))
    depth = torch.minimum(row - first, last - row) / (2 * feather) + 0.5
    weight = torch.minimum(depth, (torch.minimum(row, len(band) - 1 - row) + 1) / (2 * feather)).clamp(0, 1)
    progress = ((row - first) / (last - first)).clamp(0, 1)

    layers = [*zip(material.maps, IS_COLOR, strict=True), *([] if height is None else [(height, False)])]
    for image, is_color in layers:
        is_normal = image is material.normal
        old, new = perceptual(image[:, band], is_color), perceptual(_sample_rows(image, source), is_color)
        if is_normal:
            # Relief that is stretched keeps its height, so its slopes flatten.
            new[lean_channel] *= step
            new = unit(new)
        misfit = [_along(old, cut) - _along(new, cut) for cut in (first, last)]
        new += _membrane(misfit[0], misfit[1], progress, closed)
        if is_color:
            new = new.clamp_min_(0).square_()
        # Levelling and cubic resampling overshoot: keep to values that the material has.
        new.clamp_(image.amin((1, 2), keepdim=True), image.amax((1, 2), keepdim=True))
        blend = image[:, band].lerp_(new, weight)
        image[:, band] = unit(blend) if is_normal else blend


def _choose_bridge(material: Material, band: Tensor, overlap: int) -> tuple[Float[Tensor, " band"], float]:
    """The row, perhaps fractional, that each row of the band is copied from, and the spacing of those."""
    rows, columns = material.size
    picked = torch.linspace(0, columns - 1, min(columns, 192)).round().long()
    maps = [perceptual(image[:, :, picked], c) for image, c in zip(material.maps, IS_COLOR, strict=True)]
    features = torch.cat([image * weight for image, weight in zip(maps, WEIGHTS, strict=True)])
    features = (features - features.mean((1, 2), keepdim=True)).transpose(0, 1).flatten(1)

    probes = torch.linspace(0, overlap - 1, min(overlap, 48)).round().long()
    probes = torch.cat([probes, probes + len(band) - overlap])
    distance = torch.cdist(features[band[probes]], features).square()

    # The border falls in the bridge's middle, which should not be a place where any map jumps.
    steps = torch.stack([image.diff(dim=1).abs().mean((0, 2)) for image in maps])
    excess = (steps / (steps.mean(1, keepdim=True) + 1e-5) - 0.9).clamp_min(0).amax(0)

    span = len(band) - 1
    coarse = (torch.linspace(-MAX_STRETCH, MAX_STRETCH, 51) * span).round().long().tolist()
    best = (math.inf, 0, span)
    for length in sorted({span + change for change in (*coarse, *range(-8, 9))}):
        if abs(length - span) > MAX_STRETCH * span:
            continue
        starts = torch.arange(rows - length)
        offsets = (probes * (length / span)).round().long()
        error = distance.gather(1, offsets[:, None] + starts).mean(0) + 1e-6
        # Resampling softens the maps, so a stretch has to earn its place.
        penalty = 1 if length == span else 1.05 + 0.5 * abs(math.log(length / span))
        jump = torch.maximum(excess[starts + length // 2], excess[starts + (length - 1) // 2])
        score, start = (error * penalty * (1 + 4 * jump)).min(0)
        best = min(best, (score.item(), int(start), length))
    _, first_row, length = best
    return first_row + torch.arange(len(band), dtype=torch.float64) * (length / span), length / span


def _sample_rows(image: Float[Tensor, "c h w"], rows: Float[Tensor, " n"]) -> Float[Tensor, "c n w"]:
    """Catmull-Rom interpolation between rows. Linear interpolation would leave bands of blur."""
    base = rows.floor().long()
    t = (rows - base).float()[:, None]
    result = image[:, base]
    if t.any():
        result *= (1.5 * t - 2.5) * t * t + 1
        taps = {-1: -0.5 * t * (1 - t) ** 2, 1: ((2 - 1.5 * t) * t + 0.5) * t, 2: 0.5 * t * t * (t - 1)}
        for offset, weight in taps.items():
            result.addcmul_(image[:, (base + offset).clamp(0, image.shape[1] - 1)], weight)
    return result


def _mismatch(material: Material, rows: Tensor, source: Tensor) -> Float[Tensor, "n w"]:
    """How much a cut through each pixel would show, over all four maps."""
    error = torch.zeros(len(rows), material.size[1])
    for image, weight, is_color in zip(material.maps, WEIGHTS, IS_COLOR, strict=True):
        difference = perceptual(image[:, rows], is_color) - perceptual(_sample_rows(image, source), is_color)
        # The membrane removes a difference in level.
        error += weight**2 * (difference - difference.mean((1, 2), keepdim=True)).square().sum(0)
    return F.avg_pool2d(error[None], 3, 1, 1, count_include_pad=False)[0]


def _along(image: Float[Tensor, "c n w"], cut: Int[Tensor, " w"]) -> Float[Tensor, "c w"]:
    return image[:, cut, torch.arange(len(cut))]


def _membrane(
    first: Float[Tensor, "c w"], last: Float[Tensor, "c w"], progress: Float[Tensor, "n w"], closed: bool
) -> Float[Tensor, "c n w"]:
    """The harmonic function that is `first` where `progress` is 0 and `last` where it is 1.

    In a straight strip, a wave of frequency k along one side decays across it as a ratio of sinh.
    """
    rows, columns = progress.shape
    sides = torch.stack([first, last])
    if not closed:
        sides = torch.cat([sides, sides.flip(-1)], dim=-1)
    k = 2 * math.pi * torch.fft.rfftfreq(sides.shape[-1], dtype=torch.float64).clamp_min(1e-9)
    t = torch.linspace(0, 1, 49, dtype=torch.float64)[:, None]
    # The level changes most slowly at the border, where it adds to the step that must stay small.
    t = t + 0.4 * torch.sin(2 * math.pi * t) / (2 * math.pi)
    width = 0.75 * rows  # between the cuts, on average
    decay = torch.exp(-k * width * t) * torch.expm1(-2 * k * width * (1 - t)) / torch.expm1(-2 * k * width)
    # Only the level is matched. Matching detail too would smear it into the band as streaks.
    decay = (decay * torch.exp(-0.5 * (k * max(1.0, rows / 32)) ** 2)).float()
    spectrum = torch.fft.rfft(sides)[:, :, None]
    table = torch.fft.irfft(spectrum[0] * decay + spectrum[1] * decay.flip(0), sides.shape[-1])[..., :columns]
    grid = torch.stack([torch.linspace(-1, 1, columns).expand(rows, -1), 2 * progress - 1], dim=-1)
    return F.grid_sample(table[None], grid[None], align_corners=True, padding_mode="border")[0]
