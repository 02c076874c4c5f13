"""The last step of the `compact` network: giving back grain where the flash hid it. Others have `highlights`.

The grain comes from one offset to either side: the one at which the surface around the spot repeats best, so that
joints and stripes carry on. Only as much is added as the spot lacks beside its surround, so a plain surface stays
plain, and grain that the photo did show is left alone.

The constants are empirical, and stored `compact` weights give their maps only with these values.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit
from svbrdf.material.maps import DARK
from svbrdf.material.resampling import as_tensor, resize, spread
from svbrdf.models.shared.layers import fourth_power, nearby
from svbrdf.render.sensor import binomial_blur

Field = Float[Tensor, "1 h w"]

_SEARCH, _CELLS, _BROAD = 128, 32, 12
"""Sides of the grids on which the offset is sought and strengths are set; and of what is too broad to be grain."""
_PLAIN = 0.004, 0.004, 0.012, 0.012, 0.012
"""Deviations that noise and rounding leave on a plain surface: in the normal's x and y, and in log colour."""
_VALUES_AT_ONCE = 1 << 23


def patch(material: Material, mask: Field) -> Material:
    """`mask` is 1 where the flash hid the surface, on a grid of any size over the frame."""
    if not torch.compiler.is_exporting() and not mask.any():
        return material
    mask = spread(mask.to(material.normal.device), (_SEARCH, _SEARCH))
    offset, repeats = _find_offset(material, mask)
    seen = 1 - mask
    # Each pixel takes from one side where it can: the mean of both would be fainter, and show each line twice.
    ahead = fourth_power(_moved(seen, offset, outside=0))
    behind = fourth_power(_moved(seen, -offset, outside=0)) * (1 - ahead)
    shares = spread(torch.cat([ahead, behind]), material.size)
    mask = resize(mask, (_CELLS, _CELLS))

    def lacking(image: Float[Tensor, "c h w"], plain: Float[Tensor, "c 1 1"]) -> Tensor:
        grain = _grain(image)
        given = _moved(grain, offset).mul_(shares[:1]).addcmul_(_moved(grain, -offset), shares[1:])
        own, offered = _energy(grain), _energy(given)
        # The mean of logs overlooks a few strong edges nearby. They are copied only if the pattern repeats.
        around = nearby(torch.log(own + plain)[None], (1 - mask[None]) ** 4, _CELLS // 2)[0]
        around = spread((around.exp() - 3 * plain).clamp_min(0), (_CELLS, _CELLS))
        wanted = torch.minimum(offered, 1.5 * around + repeats * (offered - plain).clamp_min(0))
        strength = mask * (((wanted - own).clamp_min(0) / (offered + 1e-9) + 1e-4).sqrt() - 0.01)
        return given.mul_(spread(strength, material.size))

    def added(image: Tensor, plain: Tensor) -> Tensor:
        # A large image goes one channel at a time, to save memory.
        if torch.compiler.is_exporting() or image.numel() <= _VALUES_AT_ONCE:
            return image + lacking(image, plain)
        for channel, least in zip(image.split(1), plain.split(1), strict=True):
            channel += lacking(channel, least)
        return image

    both = torch.cat([material.normal[:2], (material.diffuse + DARK).log_()])
    tilt, log_color = added(both, both.new_tensor(_PLAIN)[:, None, None] ** 2).split([2, 3])
    normal = unit(torch.cat([tilt, material.normal[2:]]))
    return replace(material, normal=normal, diffuse=log_color.exp().sub_(DARK).clamp_(0, 1))


def _find_offset(material: Material, mask: Field) -> tuple[Float[Tensor, "2"], Tensor]:
    """(down, right) as shares of the frame, and how surely the surface repeats there, from 0 to 1."""
    size, reach = (_SEARCH, _SEARCH), _SEARCH // 2
    brightness = torch.log(resize(material.diffuse.mean(0, keepdim=True), size) + DARK)
    seen = (1 - mask) ** 2
    grain = _grain(torch.cat([brightness, 3 * resize(material.normal[:2], size)])) * seen
    ring = spread(binomial_blur(resize(mask**2, (_BROAD, _BROAD))), size)

    def spectrum(image: Tensor) -> Tensor:
        return torch.view_as_real(torch.fft.rfft2(F.pad(image, (0, reach, 0, reach))))

    def correlation(near: Tensor, far: Tensor) -> Tensor:
        """Of two spectra: for each offset down and to either side, summed over it, its opposite and the channels."""
        real = torch.add(*(near * far).sum(0).unbind(-1))
        sums = 2 * torch.fft.irfft2(torch.complex(real, torch.zeros_like(real)))[:reach]
        return torch.cat([sums[:, -reach:], sums[:, :reach]], dim=1)

    energy, weight = (grain * grain).sum(0, keepdim=True), seen**2
    near, far = spectrum(ring * torch.cat([energy, weight])), spectrum(torch.cat([weight, energy]))
    spreads = correlation(near, far) + 0.3 * (ring * energy).sum() + 1e-3
    match = 2 * correlation(spectrum(ring * grain), spectrum(grain)) / spreads
    covered = correlation(spectrum(mask**2), far[:1]) / ((mask**2).sum() + 1e-3)
    steps = torch.arange(_SEARCH, device=mask.device)
    down, right = torch.meshgrid(steps[:reach], steps - reach, indexing="ij")
    # Everything matches itself; and the top row would hold each offset twice, for rounding to choose between.
    allowed = (down**2 + right**2 > (_SEARCH // 8) ** 2) & ((down > 0) | (right > 0))
    best = torch.where(allowed, match + covered.clamp_max(1.2), -9).flatten().argmax(0, keepdim=True)
    chosen = torch.stack([down / _SEARCH, right / _SEARCH, (4 * match - 2).clamp(0, 1)]).flatten(1)
    offset, sureness = chosen.index_select(1, best)[:, 0].split([2, 1])
    return offset, sureness


def _grain(image: Tensor) -> Tensor:
    return image - spread(resize(image, (_BROAD, _BROAD)), (image.shape[-2], image.shape[-1]))


def _energy(grain: Tensor) -> Tensor:
    return binomial_blur(resize(grain * grain, (_CELLS, _CELLS)))


def _moved(image: Float[Tensor, "c h w"], offset: Float[Tensor, "2"], outside: float | None = None) -> Tensor:
    """What lies `offset` away from each pixel. Past the frame that is `outside`, or else the edge."""
    for axis in (1, 2):
        length = as_tensor(image.shape[axis], image.device)
        place = torch.arange(image.shape[axis], device=image.device) + (offset[axis - 1] * length).round()
        place = place.view(-1, *[1] * (2 - axis))
        inside = torch.minimum(place.clamp_min(0), length - 1)
        image = image.gather(axis, inside.long().expand_as(image))
        if outside is not None:
            image = torch.where(inside == place, image, outside)
    return image
