"""Seams: whether maps have one at their borders, and where one would show least."""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from svbrdf.material.maps import Material, resize

WEIGHTS = (0.5, 1.0, 0.7, 0.7)
"""Of normal, diffuse, roughness and specular, in the error of a match."""
IS_COLOR = (False, True, False, True)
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


def _is_small_step(image: Float[Tensor, "c h w"], expected: bool, rounding: float) -> bool:
    stride = max(1, image.shape[2] // 512)
    lines = (image[..., ::stride].roll(1, 1) if expected else image[:, [-1, 0, 1, -2]]).float()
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
    return normals_wrap(material.normal, expected=True) and all(others)


def perceptual(image: Tensor, is_color: bool) -> Tensor:
    """Colour maps are compared and levelled as square roots, where equal steps look about equal."""
    return image.clamp_min(0).sqrt_() if is_color else image


def cheapest_path(error: Float[Tensor, "n w"], closed: bool) -> Int[Tensor, " w"]:
    """The row, in each column, of the cheapest connected path. A closed path ends in the row it starts in."""
    total = np.pad(error.T.double().numpy(), ((0, 0), (1, 1)), constant_values=np.inf)
    if closed:
        reach = max(1, len(total) // 64)
        pin = (total[:reach].sum(0) + total[-reach:].sum(0)).argmin()
        total[[0, -1]] = np.where(np.arange(total.shape[1]) == pin, 0, np.inf)
    for column in range(1, len(total)):
        before = total[column - 1]
        total[column, 1:-1] += np.minimum(np.minimum(before[:-2], before[2:]), before[1:-1])
    path = [int(total[-1].argmin())]
    for costs in total[-2::-1]:
        row = path[-1]
        path.append(min((row, row - 1, row + 1), key=costs.__getitem__))
    return torch.tensor(path[::-1]) - 1
