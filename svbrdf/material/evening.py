"""Taking broad changes out of a material: what uneven light, stains and a bent surface leave in it."""

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.material.broad import broad_part, broad_part_of_most, broad_sigma, enlarged, grid_size, level
from svbrdf.material.maps import DIELECTRIC_SPECULAR, Material, normal_from_tilt, row_bands, tilt_from_normal
from svbrdf.material.metalness import shift_base_color, to_metalness
from svbrdf.material.resampling import blur, resample
from svbrdf.material.surface import Surface

_DARK = 0.002
"""Added to a linear colour before its logarithm, so that black does not ask for an endless gain."""
_GAIN = 1.4
"""The largest log gain: two stops. What needs more is a dark object, and would only show its noise."""
_GRAINS = 1 / 256, 1 / 32
"""The Gaussians that part fine grain from coarse, and coarse from the rest, in longer sides."""
_STREAK = 0.006
"""The Gaussian that parts a streak from a thread, in longer sides."""
_TINT = 0.25
"""The most that a channel's log gain departs from the others'. Light tints no more; patches of paint do."""


@torch.no_grad()
def even_for_tiling(surface: Surface) -> Surface:
    """A tiling repeats every blotch and every calm patch, so this evens out more than `even_out` does."""
    sigma = broad_sigma(surface.material, for_tiling=True)
    height = None if surface.height is None else level(surface.height.clone(), sigma, wraps=False)
    material = even_out(surface.material, sigma=sigma)
    even_contrast(material, height, max(sigma, 0.07))
    _even_reflectance(material, sigma)
    return Surface(material, height, surface.mask)


@torch.no_grad()
def even_out(material: Material, *, wraps: bool = False, sigma: float | None = None) -> Material:
    """The material with the same mean colour, roughness and slope everywhere. Its detail and its pattern stay.

    One that `wraps` goes on doing so, and keeps its overall lean, as lapped tiles must. Any other is made level.
    """
    device, material = material.device, material.to("cpu").to(torch.float32)
    size = material.size
    small = material.map(lambda image: resample(image, grid_size(size)))
    base_color, sigma = to_metalness(small)[0], sigma or broad_sigma(small)
    cells = torch.cat([(base_color + _DARK).log(), small.roughness, tilt_from_normal(small.normal)])
    broad = broad_part_of_most(cells, sigma, wraps=wraps)
    kept = slice(None) if wraps else slice(4)
    broad[kept] -= broad[kept].mean((1, 2), keepdim=True)
    share = base_color.mean((1, 2), keepdim=True) + 1e-9
    grey = (broad[:3] * share).sum(0) / share.sum()
    broad[:3] = grey.clamp(-_GAIN, _GAIN) + _TINT * ((broad[:3] - grey) / _TINT).tanh()
    broad[:3] += (((base_color * (-broad[:3]).exp()).mean((1, 2), keepdim=True) + 1e-9) / share).log()

    result = material.map(torch.empty_like)
    for rows, part in enlarged(broad, size, wraps=wraps):
        log_color, roughness, tilt = part.split([3, 1, 2])
        band = scale_base_color(material[:, rows], (-log_color).exp())
        result.normal[:, rows] = normal_from_tilt(tilt_from_normal(band.normal) - tilt)
        result.roughness[:, rows] = (band.roughness - roughness).clamp_(0, 1)
        result.diffuse[:, rows], result.specular[:, rows] = band.diffuse, band.specular
    return result.to(device)


@torch.no_grad()
def even_contrast(material: Material, height: Float[Tensor, "1 h w"] | None, sigma: float) -> None:
    """Make the grain about as strong everywhere, in place. Tiled, a calm patch shows as much as a dark one."""
    lightness = luminance(material.diffuse).add_(luminance(material.specular)).add_(_DARK).log_()
    log_gain = _evened_detail(lightness, sigma)[0]
    for rows in row_bands(material.size):
        band = scale_base_color(material[:, rows], log_gain[:, rows].exp())
        material.diffuse[:, rows], material.specular[:, rows] = band.diffuse, band.specular
    del lightness, log_gain
    material.roughness.add_(_evened_detail(material.roughness, sigma)[0]).clamp_(0, 1)
    tilt = tilt_from_normal(material.normal)
    change, gain = _evened_detail(tilt, sigma)
    for rows, part in enlarged(gain, material.size, wraps=False):
        material.normal[:, rows] = normal_from_tilt(tilt[:, rows] + change[:, rows])
        if height is not None:
            height[:, rows] *= part


def _even_reflectance(material: Material, sigma: float) -> None:
    """Of the nonmetals, in place. On a dark surface it is most of what shows."""
    small = material.map(lambda image: resample(image, grid_size(material.size)))
    cells = torch.lerp(small.specular, torch.tensor(DIELECTRIC_SPECULAR), to_metalness(small)[1]).add_(_DARK).log_()
    broad = broad_part_of_most(cells, sigma, wraps=False)
    for rows, gain in enlarged((broad.mean((1, 2), keepdim=True) - broad).exp(), material.size, wraps=False):
        nonmetal = 1 - to_metalness(material[:, rows])[1]
        material.specular[:, rows].mul_(1 + nonmetal * (gain - 1)).clamp_(0, 1)


@torch.no_grad()
def remove_bands(tile: Material, period: float | None) -> None:
    """In place. A faint streak along a whole row or column runs on through every tile, as a band.

    Bold lines, such as the joints of boards, stay; and so does a pattern of this `period`, in longer sides.
    """
    sigma = max(1.5, max(_STREAK, 0.55 * (period or 0)) * max(tile.size))
    for axis in (1, 2):

        def streaks(profile: Float[Tensor, "c h w"], bold: float) -> Tensor:
            wide = blur(profile - profile.mean((1, 2), keepdim=True), sigma, wraps=True)
            return wide * (2 - wide.square().mean().sqrt() / bold).clamp(0, 1)

        tile.diffuse.mul_(streaks((tile.diffuse.mean(axis, True) + _DARK).log(), 0.04).neg_().exp_()).clamp_(0, 1)
        tile.roughness.sub_(streaks(tile.roughness.mean(axis, True), 0.02)).clamp_(0, 1)


def _evened_detail(
    image: Float[Tensor, "c h w"], sigma: float
) -> tuple[Float[Tensor, "c h w"], Float[Tensor, "1 n m"]]:
    """What to add to `image`, and the gain of its coarser grain."""
    size = image.shape[1], image.shape[2]
    change = torch.zeros_like(image)
    for part in _GRAINS:
        coarser = blur(image, max(1.0, part * max(size)))
        detail, image = image - coarser, coarser
        energy = resample(detail.square().sum(0, keepdim=True), grid_size(size))
        # A knot is no strong grain.
        energy = blur(energy.clamp_max_(2 * energy.quantile(0.9)), 2)
        # Smooth places between joints or cracks are meant to be smooth.
        strength = broad_part(0.5 * (energy + 0.1 * energy.mean() + 1e-6).log(), sigma, wraps=False)
        gain = (strength.mean() - strength).exp().clamp(0.5, 2)
        for rows, band in enlarged(gain - 1, size, wraps=False):
            change[:, rows].addcmul_(detail[:, rows], band)
    return change, gain


def scale_base_color(material: Material, gain: float | Tensor) -> Material:
    base_color, metalness = to_metalness(material)
    return shift_base_color(material, (gain * base_color).clamp_max_(1) - base_color, metalness)
