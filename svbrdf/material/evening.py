"""Taking broad changes out of a material: what uneven light, stains and a bent surface leave in it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.material.broad import WIDEST, broad_part, broad_part_of_most, broad_sigma, enlarged, grid_size, level
from svbrdf.material.maps import DARK, DIELECTRIC_SPECULAR, Material, normal_from_tilt, row_bands, tilt_from_normal
from svbrdf.material.metalness import shift_base_color, to_metalness
from svbrdf.material.pattern import Pattern, find_pattern
from svbrdf.material.resampling import blur, resize

Field = Float[Tensor, "1 h w"]

_DARK = 0.002
"""Added to a linear colour before its logarithm, so that black does not ask for an endless gain."""
_GAIN = 1.4
"""The largest log gain: two stops. What needs more is a dark object, and would only show its noise."""
_GRAINS = 1 / 256, 1 / 96, 1 / 32
"""The Gaussians that part the grain into three bands, in longer sides."""
_GRAIN_GAINS = 0.4, 2.5
_SLOPE_ERROR = 0.02
"""The deviation that a flash and a fit leave in broad slopes."""
_STREAK = 0.006
"""The Gaussian that parts a streak from a thread, in longer sides."""
_TONE_SHIFT = 0.4
"""The most that matching a histogram changes the log lightness."""
_TINT = 0.25
"""The most that a channel's log gain departs from the others'. Light tints no more; patches of paint do."""


def even_grain(material: Material, pattern: Pattern) -> Material:
    """A tiling repeats every blotch and every calm patch, so this evens out more than `even_out` does."""
    sigma = broad_sigma(material, pattern, for_tiling=True)
    material = even_out(material, sigma=sigma, spare_relief=True)
    even_contrast(material, max(sigma, 0.07))
    _even_reflectance(material, sigma)
    return material


def even_out(
    material: Material, *, wraps: bool = False, sigma: float | None = None, spare_relief: bool = False
) -> Material:
    """The material with the same mean colour, roughness and slope everywhere. Its detail and its pattern stay.

    One that `wraps` goes on doing so, and keeps its overall lean, as lapped tiles must. Any other is made level.
    `spare_relief` keeps broad slopes that are too strong to be errors, except a dome.
    """
    small = material.resized(grid_size(material.size))
    base_color, sigma = to_metalness(small)[0], sigma or broad_sigma(small, find_pattern(material))
    cells = torch.cat([(base_color + _DARK).log(), small.roughness, tilt_from_normal(small.normal)])
    broad = broad_part_of_most(cells, sigma, wraps=wraps)
    if spare_relief:
        relief = broad[4:] - broad_part(cells[4:], WIDEST, wraps=wraps)
        broad[4:] -= relief * (1 - (_SLOPE_ERROR / relief.std()) ** 2).clamp_min(0).nan_to_num()
    kept = slice(None) if wraps else slice(4)
    broad[kept] -= broad[kept].mean((1, 2), keepdim=True)
    share = base_color.mean((1, 2), keepdim=True) + 1e-9
    grey = (broad[:3] * share).sum(0) / share.sum()
    broad[:3] = grey.clamp(-_GAIN, _GAIN) + _TINT * ((broad[:3] - grey) / _TINT).tanh()
    broad[:3] += (((base_color * (-broad[:3]).exp()).mean((1, 2), keepdim=True) + 1e-9) / share).log()
    result = _without(material, broad, wraps=wraps)
    if "height" in material.extras:
        return result.with_extras(height=level(material.extras["height"].clone(), sigma, wraps=wraps))
    return result


def even_lighting(material: Material, faces: Int[np.ndarray, "h w"]) -> Material:
    """Take out what changes smoothly across all the cells. Each keeps its own colour, gloss and lean.

    `faces` is a small image over the material, with the number of each cell, and 0 in the joints.
    """
    from scipy import ndimage

    small = material.resized(faces.shape)
    lightness = (luminance(to_metalness(small)[0]) + DARK).log()
    places = torch.from_numpy((np.indices(faces.shape)[::-1].T + 0.5) / faces.shape[::-1] - 0.5).permute(2, 1, 0)
    values, samples = torch.cat([lightness, small.roughness, tilt_from_normal(small.normal), places]), []
    for number, box in enumerate(ndimage.find_objects(faces), 1):
        if box:  # A large cell gives several samples, which show the light without its own colour.
            face = torch.from_numpy(faces[box] == number).double()[None]
            rows, columns = (1 + 8 * side // full for side, full in zip(face.shape[1:], faces.shape, strict=True))
            sums = resize(torch.cat([face, face * values[:, *box]]), (rows, columns)).flatten(1)
            samples.append((sums[1:] / sums[0])[:, sums[0] >= sums[0].max() / 2].T.numpy())
    grid = np.stack(np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in grid_size(material.size)[::-1])), -1)
    # A cushion-shaped tile leans outward all round, so only the cells' mean slopes tell of the light.
    means = [sample.mean(0, keepdims=True) for sample in samples]
    light, roughness, *tilt = (_trend(samples if channel < 2 else means, channel, grid) for channel in range(4))
    return _without(material, torch.tensor(np.stack([light, light, light, roughness, *tilt])).float(), wraps=False)


def _trend(samples: list[np.ndarray], channel: int, grid: np.ndarray) -> np.ndarray:
    """A quadratic in x and y, the samples' last two values, as far as it exceeds chance. Each cell has its own level.

    This is least squares with random effects: a cell's mean counts the less, the more the cells differ by themselves.
    """

    def terms(places: np.ndarray) -> np.ndarray:
        x, y = places[..., -2], places[..., -1]
        return np.stack([x, y, x * x, x * y, y * y], -1)

    tables = [np.column_stack([terms(sample), sample[:, channel]]) for sample in samples]
    within = np.mean([table[:, -1].var() for table in tables]) + 1e-5
    means = np.array([table.mean(0) for table in tables])
    means -= means.mean(0)
    between = means[:, -1].var()
    if len(means) > 12:  # Enough to tell how they differ apart from the trend.
        unexplained = means[:, -1] - means[:, :-1] @ np.linalg.lstsq(means[:, :-1], means[:, -1], rcond=0.01)[0]
        between = unexplained.var(ddof=6)
    table = np.concatenate(
        [t - t.mean(0) + mean / (1 + len(t) * between / within) ** 0.5 for t, mean in zip(tables, means, strict=True)]
    )
    fit = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=0.01)[0]
    before, after = np.square(table[:, -1]).sum(), np.square(table[:, :-1] @ fit - table[:, -1]).sum()
    chance = 20 * max(within, after / (len(table) - 6)) if len(table) > 8 else np.inf
    trend = terms(grid) @ fit * max(0, 1 - (chance / max(before - after, 1e-12)) ** 2)
    return (trend - trend.mean()).clip(-_GAIN, _GAIN)


def _without(material: Material, broad: Float[Tensor, "6 n m"], *, wraps: bool) -> Material:
    """Less the broad changes of its log colour, roughness and slopes."""
    result = replace(replace(material, extras={}).map(torch.empty_like), extras=material.extras)
    for rows, part in enlarged(broad, material.size, wraps=wraps):
        log_color, roughness, tilt = part.split([3, 1, 2])
        band = scale_base_color(material[:, rows], (-log_color).exp())
        result.normal[:, rows] = normal_from_tilt(tilt_from_normal(band.normal) - tilt)
        result.roughness[:, rows] = (band.roughness - roughness).clamp_(0, 1)
        result.diffuse[:, rows], result.specular[:, rows] = band.diffuse, band.specular
    return result


def even_contrast(material: Material, sigma: float) -> None:
    """Make the grain about the same everywhere, in place. Tiled, a calm patch shows as much as a dark one."""
    lightness = luminance(material.diffuse).add_(luminance(material.specular)).add_(_DARK).log_()
    log_gain = -lightness
    _even_shading(lightness, tilt_from_normal(material.normal), sigma)
    lightness += _evened_detail(lightness, sigma)
    _even_tones(lightness, sigma)
    log_gain += lightness
    for rows in row_bands(material.size):
        band = scale_base_color(material[:, rows], log_gain[:, rows].exp())
        material.diffuse[:, rows], material.specular[:, rows] = band.diffuse, band.specular
    del lightness, log_gain
    material.roughness.add_(_evened_detail(material.roughness, sigma)).clamp_(0, 1)
    tilt = tilt_from_normal(material.normal)
    strength = tilt.square().mean()
    tilt += _evened_detail(tilt, sigma)
    material.normal.copy_(normal_from_tilt(tilt.mul_((strength / (tilt.square().mean() + 1e-20)).sqrt())))


def _even_reflectance(material: Material, sigma: float) -> None:
    """Of the nonmetals, in place. On a dark surface it is most of what shows."""
    small = material.map(lambda image: resize(image, grid_size(material.size)))
    cells = torch.lerp(small.specular, torch.tensor(DIELECTRIC_SPECULAR), to_metalness(small)[1]).add_(_DARK).log_()
    broad = broad_part_of_most(cells, sigma, wraps=False)
    for rows, gain in enlarged((broad.mean((1, 2), keepdim=True) - broad).exp(), material.size, wraps=False):
        nonmetal = 1 - to_metalness(material[:, rows])[1]
        material.specular[:, rows].mul_(1 + nonmetal * (gain - 1)).clamp_(0, 1)


def remove_bands(tile: Material, period: float | None) -> None:
    """In place. A faint streak along a whole row or column runs on through every tile, as a band.

    Bold lines, such as the joints of boards, stay; and so does a pattern of this `period`, in longer sides.
    """
    sigma = max(1.5, max(_STREAK, 0.55 * (period or 0)) * max(tile.size))
    for axis in (1, 2):

        def streaks(image: Float[Tensor, "c h w"], bold: float, axis: int = axis) -> Tensor:
            parts = resize(image, (7, tile.size[1]) if axis == 1 else (tile.size[0], 7)).sort(axis).values
            profile = parts.narrow(axis, 2, 3).mean(axis, True)  # A spot is no streak.
            low, high = parts.aminmax(dim=axis, keepdim=True)
            # Nor is a large patch, whose rows keep only what all their parts share.
            usual = parts.flatten(1).median(1).values[:, None, None]
            profile = profile.where(high - low < 3 * (high - low).quantile(0.25) + bold, usual.clamp(low, high))
            wide = blur(profile - profile.mean((1, 2), keepdim=True), sigma, wraps=True)
            return wide * (2 - wide.square().mean().sqrt() / bold).clamp(0, 1)

        tile.diffuse.mul_(streaks((tile.diffuse + _DARK).log(), 0.04).neg_().exp_()).clamp_(0, 1)
        tile.roughness.sub_(streaks(tile.roughness, 0.02)).clamp_(0, 1)


def _even_shading(lightness: Field, tilt: Float[Tensor, "2 h w"], sigma: float) -> None:
    """Make `lightness` follow the slopes in the same way everywhere, in place.

    Some of a flash's shading stays in the colour, and points at the highlight. A new light would add to it on one
    side of the tile, and cancel it on the other. A local least-squares fit finds it.
    """
    size = lightness.shape[1], lightness.shape[2]
    grain = max(1.0, _GRAINS[-1] * max(size))
    (light,), (x, y) = lightness - blur(lightness, grain), tilt - blur(tilt, grain)
    pairs = (x, x), (x, y), (y, y), (x, light), (y, light)
    xx, xy, yy, xl, yl = blur(torch.cat([resize((a * b)[None], grid_size(size)) for a, b in pairs]), 32 * sigma)
    ridge = 0.03 * (xx + yy).mean() + 1e-6
    xx, yy = xx + ridge, yy + ridge
    shading = broad_part(torch.stack([yy * xl - xy * yl, xx * yl - xy * xl]) / (xx * yy - xy * xy), sigma, wraps=False)
    for rows, excess in enlarged(shading - shading.mean((1, 2), keepdim=True), size, wraps=False):
        lightness[:, rows] -= (excess * tilt[:, rows]).sum(0)


def _even_tones(lightness: Field, sigma: float) -> None:
    """Give every part the histogram of the whole, in place. A camera flattens the tones where the light is strong.

    It fades out as `sigma` grows: bold shapes are meant to differ from their surroundings.
    """
    size, limit = (lightness.shape[1], lightness.shape[2]), _TONE_SHIFT * min(1, 2 - sigma / 0.1)
    if limit <= 0:
        return
    sample = lightness[:, :: max(1, size[0] // 256), :: max(1, size[1] // 256)]
    ranked = sample.flatten().sort().values

    def tone(share: Tensor) -> Tensor:
        return ranked[(share.clamp(0.005, 0.995) * len(ranked)).long()]

    tones = tone(torch.tensor([0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97]))[:, None, None]
    darker = resize(((sample < tones).float() + (sample <= tones)) / 2, grid_size(size))
    shifts = broad_part((tone(blur(darker, 32 * sigma)) - tones).clamp(-limit, limit), sigma, wraps=False)
    for rows, shift in enlarged(shifts, size, wraps=False):
        passed = ((lightness[:, rows] - tones[:-1]) / (tones.diff(dim=0) + 1e-3)).clamp_(0, 1)
        lightness[:, rows] += shift[0] + passed.mul_(shift.diff(dim=0)).sum(0)


def _evened_detail(image: Float[Tensor, "c h w"], sigma: float) -> Float[Tensor, "c h w"]:
    """What to add to `image`.

    The gain is a c × c matrix, which gives the channels the same covariance everywhere. Slopes need that: a flash
    shows those that face it, so their direction in the maps turns around the highlight.
    """
    count, size = len(image), (image.shape[1], image.shape[2])
    change, identity = torch.zeros_like(image), torch.eye(count)[..., None, None]
    for part in _GRAINS:
        coarser = blur(image, max(1.0, part * max(size)))
        detail, image = image - coarser, coarser
        covariance = torch.stack([resize(detail * plane, grid_size(size)) for plane in detail])
        energy = (covariance * identity).sum((0, 1))
        # A knot is no strong grain.
        covariance *= (2 * energy.quantile(0.9) / (energy + 1e-12)).clamp_max(1)
        # Smooth places between joints or cracks are meant to be smooth.
        covariance += 0.1 * covariance.mean((2, 3), keepdim=True) + identity * (0.01 * energy.mean() + 1e-6)
        strength = _matrix_function(blur(covariance.flatten(0, 1), 2), lambda values: values.log() / 2)
        strength = broad_part(strength, sigma, wraps=False)
        gain = _matrix_function(
            strength.mean((1, 2), True) - strength, lambda values: values.exp().clamp(*_GRAIN_GAINS)
        )
        for rows, band in enlarged(gain - identity.flatten(0, 1), size, wraps=False):
            change[:, rows] += (band.unflatten(0, (count, count)) * detail[:, rows]).sum(1)
    return change


def _matrix_function(cells: Float[Tensor, "cc n m"], function: Callable[[Tensor], Tensor]) -> Float[Tensor, "cc n m"]:
    """Each cell holds a symmetric matrix, row by row. `function` acts on its eigenvalues."""
    values, vectors = torch.linalg.eigh(cells.movedim(0, -1).unflatten(-1, (math.isqrt(len(cells)), -1)))
    return (vectors * function(values)[..., None, :] @ vectors.mT).flatten(-2).movedim(-1, 0)


def scale_base_color(material: Material, gain: float | Tensor) -> Material:
    base_color, metalness = to_metalness(material)
    return shift_base_color(material, (gain * base_color).clamp_max_(1) - base_color, metalness)
