"""The picture of where the highlight has been."""

import io

import torch
from PIL import Image, ImageDraw, ImageFont

from svbrdf.capture.coverage import Coverage
from svbrdf.material import Material, fit_size
from svbrdf.material.resampling import resize
from svbrdf.metrics import shown

COVERAGE_FILE = "coverage.jpg"
_SIDE, _CAPTION = 512, 48
_SEEN, _UNSEEN, _NEXT = (1.0, 0.85, 0.3), (0.1, 0.15, 0.4), "#ffffff"


def coverage_picture(coverage: Coverage, material: Material) -> bytes:
    """A JPEG of the surface: yellow where gloss was measured, blue where it is a guess."""
    rows, columns = size = fit_size(material.size, _SIDE)
    grey = shown(resize(material.diffuse, size)).mean(0)
    unseen, seen = torch.tensor([_UNSEEN, _SEEN])[..., None, None]
    tint = unseen.lerp(seen, resize(coverage.seen[None], size))
    levels = (255 * tint * (0.5 + 0.3 * grey / grey.mean().clamp_min(0.01)).clamp_max(1)).byte()
    sheet = Image.new("RGB", (_SIDE, rows + _CAPTION), "#16181c")
    left = (_SIDE - columns) // 2
    sheet.paste(Image.fromarray(levels.permute(1, 2, 0).numpy()), (left, 0))
    draw = ImageDraw.Draw(sheet)
    for places, radius, fill in ((coverage.highlights.tolist(), 4, _NEXT), (coverage.wanted, 16, None)):
        for x, y in places:
            if abs(x) * _SIDE <= columns and abs(y) * _SIDE <= rows:
                draw.circle(((1 + x) * _SIDE / 2, (rows - y * _SIDE) / 2), radius, fill, _NEXT, 3)
    caption = (
        f"Yellow: the highlight has been here ({coverage.share:.0%}). Blue: gloss is a guess.\n"
        "Dots: each photo's highlight. Rings: put the next ones here."
    )
    draw.text((8, rows + 5), caption, "#e7e9ec", ImageFont.load_default(14))
    stream = io.BytesIO()
    sheet.save(stream, "JPEG", quality=90)
    return stream.getvalue()
