"""Whether maps continue across their borders."""

from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import Material, resize

_ROUNDING = 0.012
"""Of values that span 1: the step that 8 bits and JPEG can leave in a flat map."""


def rows_wrap(image: Float[Tensor, "c h w"], *, expected: bool = False, rounding: float = 1e-4) -> bool:
    """Whether the first row continues the last.

    The step across the border is held against the steps beside it. Where tiling is `expected`, it is held
    against the largest step inside: libraries like to put a joint on the border.
    """
    if image.shape[1] < 4:
        return False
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
    """Whether all four maps tile."""
    others = (image_wraps(image, expected=expected, rounding=_ROUNDING / 4) for image in material.maps[1:])
    return normals_wrap(material.normal, expected=expected) and all(others)
