"""Taking broad changes out of a material: what uneven light, stains and a bent surface leave in it."""

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.material.broad import broad_part, broad_sigma, enlarged, grid_size
from svbrdf.material.maps import Material, normal_from_tilt, row_bands, tilt_from_normal
from svbrdf.material.metalness import to_metalness
from svbrdf.material.resampling import blur, resample

_DARK = 0.002
"""Added to a linear colour before its logarithm, so that black does not ask for an endless gain."""
_GAIN = 1.4
"""The largest log gain: two stops. What needs more is a dark object, and would only show its noise."""
_GRAINS = 1 / 256, 1 / 32
"""The Gaussians that part fine grain from coarse, and coarse from the rest, in longer sides."""
_TINT = 0.25
"""The most that a channel's log gain departs from the others'. Light tints no more; patches of paint do."""


@torch.no_grad()
def even_out(material: Material, *, wraps: bool = False) -> Material:
    """The material with the same mean colour, roughness and slope everywhere. Its detail and its pattern stay.

    One that `wraps` goes on doing so, and keeps its overall lean, as lapped tiles must. Any other is made level.
    """
    device, material = material.device, material.to("cpu").to(torch.float32)
    size = material.size
    small = material.map(lambda image: resample(image, grid_size(size)))
    base_color = to_metalness(small)[0]
    cells = torch.cat([(base_color + _DARK).log(), small.roughness, tilt_from_normal(small.normal)])
    broad = broad_part(cells, broad_sigma(small), wraps=wraps)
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


def _evened_detail(
    image: Float[Tensor, "c h w"], sigma: float
) -> tuple[Float[Tensor, "c h w"], Float[Tensor, "1 n m"]]:
    """What to add to `image`, and the gain of its coarser grain."""
    size = image.shape[1], image.shape[2]
    change = torch.zeros_like(image)
    for part in _GRAINS:
        coarser = blur(image, max(1.0, part * max(size)))
        detail, image = image - coarser, coarser
        energy = blur(resample(detail.square().sum(0, keepdim=True), grid_size(size)), 2)
        # Smooth places between joints or cracks are meant to be smooth.
        strength = broad_part(0.5 * (energy + 0.1 * energy.mean() + 1e-6).log(), sigma, wraps=False)
        gain = (strength.mean() - strength).exp().clamp(0.5, 2)
        for rows, band in enlarged(gain - 1, size, wraps=False):
            change[:, rows].addcmul_(detail[:, rows], band)
    return change, gain


def scale_base_color(material: Material, gain: float | Tensor) -> Material:
    """What base colour and metalness cannot express, such as a dielectric's own reflectance, stays as it is."""
    base_color, metalness = to_metalness(material)
    change = (gain * base_color).clamp_max_(1) - base_color
    diffuse = (material.diffuse + change * (1 - metalness)).clamp_(0, 1)
    return Material(material.normal, diffuse, material.roughness, (material.specular + change * metalness).clamp_(0, 1))
