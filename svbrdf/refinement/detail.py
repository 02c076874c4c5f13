"""Maps at the photos' own size, from those that were fitted to small copies of them.

Within a pixel of the copies, the log of each photo is about linear in the log of the colour and in the slopes. So their
least-squares change is a weighted sum of what the photos have beyond their copies. The renderer gives the weights at
the small size, and at the large size there is only the sum to take.
"""

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import CLIPPED
from svbrdf.material import Material, unit
from svbrdf.material.maps import MAP_CHANNELS, row_bands
from svbrdf.material.resampling import Size
from svbrdf.refinement.comparing import NOISE_FLOOR, outside_shadow
from svbrdf.refinement.fitting import Refinement
from svbrdf.refinement.map_change import METAL
from svbrdf.render import surface_points
from svbrdf.render.slopes import shading_with_slopes
from svbrdf.threads import in_threads

_DARK = 0.02
"""Added to a photo before its logarithm."""
_WEIGHED, _ADDED = 2**17, 2**16
"""Pixels at a time: of all photos, and of each."""
_LEAST_NOISE = 0.01


@torch.no_grad()
def with_detail(
    material: Material,
    copies: Float[Tensor, "n 3 h w"],
    photos: Float[Tensor, "n 3 rows columns"],
    fit: Refinement,
    tilt_sigma: float,
) -> Material:
    """`tilt_sigma` is how far the slopes are expected to vary within a pixel of `material`."""
    size, points = (photos.shape[2], photos.shape[3]), surface_points(material.size)
    is_metal = (material.specular.amax(0, keepdim=True) > METAL).float()
    guides, device = torch.empty(len(copies), 6, *material.size, dtype=torch.float16), fit.rig.lights.device
    # The base colour is enlarged as the photos' logs are, and with the same floor. Otherwise its edges would ring.
    metal = material.specular * is_metal
    color, level = material.diffuse + metal, copies[..., ::4, ::4].float().nanmean()
    floor = _DARK * (color.mean() / level).nan_to_num(1).clamp(0.25, 4).item()
    parts = (
        material.normal,
        (color + floor).log(),
        material.roughness,
        material.specular - metal,
        metal / (color + 1e-9),
    )
    # Interpolation reaches two pixels further, so a photo has no say beside its gaps.
    covered = np.stack([cv2.erode(copy[0].isfinite().byte().numpy(), np.ones((5, 5), np.uint8)) for copy in copies])

    def weigh(rows: slice) -> None:
        band = copies[:, :, rows].float().nan_to_num()
        usable = torch.from_numpy(covered[:, rows]) * (band.amax(1) < CLIPPED)
        metal, seen, counts, places = (each.to(device) for each in (is_metal[:, rows], band, usable, points[:, rows]))
        guides[:, :3, rows] = (band + _DARK).log()
        guides[:, 3:, rows] = _weights(
            material[:, rows].to(device), metal, seen, counts, places, fit, floor, tilt_sigma
        ).cpu()

    list(in_threads(weigh, row_bands(material.size, _WEIGHED // len(copies)), device))
    fine_guides, fine_maps = _Enlarged(guides, size), _Enlarged(torch.cat(parts), size)
    result = material.map(lambda image: torch.empty(len(image), *size))

    def add_up(rows: slice) -> None:
        normal, log_color, roughness, sheen, metal_share = fine_maps.band(rows).split([*MAP_CHANNELS, 3])
        for photo, guide in zip(photos, fine_guides.band(rows), strict=True):
            detail = photo[:, rows].to(torch.float32, copy=True).add_(_DARK).log_().sub_(guide[:3]).nan_to_num_()
            log_color.addcmul_(detail, guide[3])
            normal[:2].addcmul_(detail[0].add_(detail[1]).add_(detail[2]), guide[4:], value=1 / 3)
        result.normal[:, rows] = unit(normal)
        torch.clamp(roughness, 0, 1, out=result.roughness[:, rows])
        color = log_color.exp_().sub_(floor).clamp_(0, 1)
        metal = metal_share.clamp_(0, 1).mul_(color)
        torch.sub(color, metal, out=result.diffuse[:, rows])
        torch.clamp(sheen.add_(metal), 0, 1, out=result.specular[:, rows])

    list(in_threads(add_up, row_bands(size, _ADDED)))
    return result


def _weights(
    maps: Material,
    is_metal: Tensor,
    photos: Tensor,
    usable: Tensor,
    points: Tensor,
    fit: Refinement,
    floor: float,
    tilt_sigma: float,
) -> Float[Tensor, "n 3 h w"]:
    """From the log of each photo to the log of the colour, and to the normal's x and y."""
    scene = fit.rig.scene()
    shading = shading_with_slopes(maps.normal, maps.roughness, scene, points)
    # In grey: the photo, and its slopes by the log of the colour and by the normal's x and y.
    diffuse, specular, seen = maps.diffuse.mean(0), maps.specular.mean(0), photos.mean(1)
    albedo, gain = diffuse * (1 - specular), fit.rig.beams(points) * scene.intensity.mean(-1).view(-1, 1, 1, 1)
    radiance = (albedo * shading.matte).addcmul_(specular, shading.lobe).mul_(gain)
    by_paint, by_metal = (1 - is_metal) * (diffuse + floor) * (1 - specular), is_metal * (specular + floor)
    brighter = ((by_paint - by_metal * diffuse) * shading.matte).addcmul_(by_metal, shading.lobe)
    leaning = shading.matte_by_tilt.mul_(albedo).addcmul_(shading.lobe_by_tilt, specular)
    # A step along x or y, and back to unit length, is a step of the tilt over the normal's z.
    leaning /= maps.normal[2].clamp_min(0.01)
    rendered = fit.rig.toned(radiance)
    slopes = torch.cat([brighter, leaning], dim=1).mul_(gain * fit.rig.tone_slope(radiance, rendered)).transpose(0, 1)
    rendered = rendered[:, 0]

    # A photo counts less where the maps do not explain it, and where it shows gloss, which is far from linear.
    variance = 4 * max(fit.noise, _LEAST_NOISE) ** 2 * (seen + NOISE_FLOOR)
    variance += (2 * (rendered - seen)).square() + ((rendered - slopes[0]).relu() / 2).square()
    weight = usable / variance
    if fit.rig.lamp:
        weight *= outside_shadow(rendered[:, None], photos)[:, 0]
    weighted = slopes * weight
    prior = torch.diag(points.new_tensor([1, tilt_sigma, tilt_sigma]) ** -2)[..., None, None]
    inverse = _inverse(torch.stack([(row * slopes).sum(1) for row in weighted]) + prior)
    by_color, by_x, by_y = weighted.mul_(seen + _DARK)[:, :, None]
    return (inverse[0] * by_color).addcmul_(inverse[1], by_x).addcmul_(inverse[2], by_y)


def _inverse(matrix: Float[Tensor, "3 3 h w"]) -> Float[Tensor, "3 3 h w"]:
    """A symmetric one, by Cramer's rule."""
    rows = torch.linalg.cross(matrix.roll(-1, 0), matrix.roll(1, 0), dim=1)
    return rows / (rows[0] * matrix[0]).sum(0)


class _Enlarged:
    """An image at a larger size, of which only a band of rows at a time is worked out."""

    def __init__(self, image: Float[Tensor, "*batch h w"], size: Size) -> None:
        self.image, self.width, own = image, size[1], np.eye(image.shape[-2], dtype=np.float32)
        self.shares = torch.from_numpy(cv2.resize(own, (len(own), size[0]), interpolation=cv2.INTER_CUBIC))
        """Of each of the image's rows in each new one."""

    def band(self, rows: slice) -> Float[Tensor, "*batch rows columns"]:
        used = self.shares[rows].any(0)
        narrow = self.image[..., used, :].flatten(0, -2).float().numpy()
        wide = torch.from_numpy(cv2.resize(narrow, (self.width, len(narrow)), interpolation=cv2.INTER_CUBIC))
        return self.shares[rows, used] @ wide.view(*self.image.shape[:-2], -1, self.width)
