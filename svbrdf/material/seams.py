"""Whether maps have a seam at their borders, and closing one that is only a step in level."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import DARK, Material, unit
from svbrdf.material.resampling import blur, resize

MARGIN = 0.2
"""The part of the side, at each edge, over which a step in level is spread."""
_ROUNDING = 0.012
"""Of values that span 1: the step that 8 bits and JPEG can leave in a flat map."""


def rows_wrap(image: Float[Tensor, "c h w"], *, expected: bool = False, rounding: float = 1e-4) -> bool:
    """Whether the first row continues the last.

    The step across the border is held against the steps beside it. Where tiling is `expected`, it is held
    against the largest step inside: libraries like to put a joint on the border. Either way, rows that were
    plainly neighbours pass: a filter that stopped at the border leaves a larger step between them.
    """
    if image.shape[1] < 4:
        return False
    return _is_small_step(image, expected, rounding) or were_neighbours(image)


def were_neighbours(image: Float[Tensor, "c h w"]) -> bool:
    """Whether the outer rows share more detail with each other than with nearly any row inside."""
    rows, columns = image.shape[1:]
    if min(rows, columns) < 32:
        return False
    inner = torch.linspace(rows // 8, rows - 1 - rows // 8, min(128, 3 * rows // 4)).long()
    detail = image[:, [0, -1, *inner.tolist()]].float()
    detail = (detail[..., 2:] - detail[..., :-2]).transpose(0, 1).flatten(1)
    detail = detail / (detail.norm(dim=1, keepdim=True) + 1e-9)
    likeness = detail[:2] @ detail.T
    return bool(likeness[0, 1] > likeness[:, 2:].quantile(0.97) + 0.02)


def both_ways_neighbours(*images: Float[Tensor, "c h w"]) -> bool:
    """Whether the images, taken together, were plainly made to tile."""
    views = images, [image.mT for image in images]
    return all(were_neighbours(torch.cat([x[..., :: max(1, x.shape[2] // 512)] for x in view])) for view in views)


def _is_small_step(image: Float[Tensor, "c h w"], expected: bool, rounding: float) -> bool:
    lines = (image[..., :: max(1, image.shape[2] // 512)].roll(1, 1) if expected else image[:, [-1, 0, 1, -2]]).float()
    # Fine noise hides a break in the large shapes, so look again with the noise averaged out.
    for edge in (lines, resize(lines, (lines.shape[1], min(16, lines.shape[2])))):
        steps = (edge.roll(-1, 1) - edge).abs_().mean((0, 2))
        inside = steps[1:] if expected else steps[[1, 3]]
        if steps[0] > 1.5 * inside.max() + rounding:
            return False
    return True


def image_wraps(image: Float[Tensor, "c h w"], *, expected: bool = False, rounding: float = 0.0) -> bool:
    return all(rows_wrap(view, expected=expected, rounding=rounding) for view in (image, image.mT))


def normals_wrap(normal: Float[Tensor, "3 h w"], *, expected: bool = False) -> bool:
    """Whether these look like the normals of a surface that tiles, so that its height should too."""
    return image_wraps(normal[:2], expected=expected, rounding=_ROUNDING if expected else 1e-4)


def maps_wrap(material: Material, *, expected: bool = False) -> bool:
    """Whether all four maps tile. Even where that is not `expected`, the normals may turn over in a joint."""
    others = (image_wraps(image, expected=expected, rounding=_ROUNDING / 4) for image in material.maps[1:])
    return all(others) and normals_wrap(material.normal, expected=True)


def close_borders(material: Material, photo: Float[Tensor, "3 h w"] | None = None) -> Material:
    """In place, bring opposite borders to one broad level. Their detail, and the middle, stay as they are.

    A `photo` that tiles shows which steps are real, such as a joint on the border. The maps keep as large a step as
    it has, and their normals stay, since those turn over in a joint even where the photo has no step.
    """
    for image in material.maps if photo is None else material.maps[1:]:
        low, high = image.amin((1, 2), keepdim=True), image.amax((1, 2), keepdim=True)
        for turned, view in enumerate((image, image.mT)):
            if (rows := int(MARGIN * view.shape[1])) < 2:
                continue
            gap, level = _border_step(view)
            if photo is not None:
                shown, brightness = _border_step(photo.mT if turned else photo)
                real = level * (shown.abs() / (brightness + DARK)).amax(0)
                gap -= gap.clamp(-real, real)
            share = (1 + torch.cos(torch.arange(rows)[:, None] * (math.pi / rows))) / 4
            for end, change in ((view[:, :rows], share), (view[:, -rows:], -share.flip(0))):
                end.addcmul_(gap, change)
                end.copy_(unit(end) if image is material.normal else end.clamp(low, high))
    return material


def _border_step(image: Float[Tensor, "c h w"]) -> tuple[Float[Tensor, "c 1 w"], Float[Tensor, "c 1 w"]]:
    """How much higher the last row would go on than the first begins, and their level; both smoothed along them."""
    first, second, before_last, last = image[:, [0, 1, -2, -1]].split(1, dim=1)
    slope, sigma = (second - first + last - before_last) / 2, max(2, image.shape[2] / 32)
    return blur(last + slope - first, sigma), blur((first + last) / 2, sigma)
