"""The picture of where the highlight has been."""

import torch
from PIL import ImageDraw

from svbrdf.capture.coverage import Coverage
from svbrdf.io.images import encode_image
from svbrdf.io.images.sheets import LABEL_HEIGHT, as_image, as_picture, caption, grid
from svbrdf.material import Material, fit_size
from svbrdf.material.resampling import resize
from svbrdf.metrics import shown

COVERAGE_FILE = "coverage.jpg"
_SIDE = 512
_SEEN, _UNSEEN, _NEXT = (1.0, 0.85, 0.3), (0.1, 0.15, 0.4), "#ffffff"


def coverage_picture(coverage: Coverage, material: Material) -> bytes:
    """A JPEG of the surface: yellow where gloss was measured, blue where it is a guess."""
    rows, columns = size = fit_size(material.size, _SIDE)
    grey = shown(resize(material.diffuse, size)).mean(0)
    unseen, seen = torch.tensor([_UNSEEN, _SEEN])[..., None, None]
    tint = unseen.lerp(seen, resize(coverage.seen[None], size))
    picture = as_image(tint * (0.5 + 0.3 * grey / grey.mean().clamp_min(0.01)))
    draw = ImageDraw.Draw(picture)
    for places, radius, fill in ((coverage.highlights.tolist(), 4, _NEXT), (coverage.wanted, 16, None)):
        for x, y in places:
            draw.circle(((columns + x * _SIDE) / 2, (rows - y * _SIDE) / 2), radius, fill, _NEXT, 3)
    lines = (
        f"Yellow: the highlight has been here ({coverage.share:.0%}). Blue: gloss is a guess.",
        "Dots: each photo's highlight. Rings: put the next ones here.",
    )
    sheet = grid([picture, *(caption(line, (_SIDE, LABEL_HEIGHT)) for line in lines)], 1, gap=0)
    return encode_image(as_picture(sheet), ".jpg")
