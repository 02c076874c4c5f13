"""The roles that photos show by their look, where no name or option has told them."""

from collections import Counter

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.read.series import Series
from svbrdf.capture.read.shading import BLACK, Photos, main_patterns, shading_of
from svbrdf.capture.read.views import thumbnails
from svbrdf.color import srgb_to_linear
from svbrdf.material.resampling import blur

FEWEST_LAMPS = 3
UNLIT = 0.08
"""Of the usual brightness: below it, the lamp was off."""


def leave_out_copies(series: Series) -> None:
    first: dict[int, str] = {}
    for view in series.having(None):
        if view.small.any() and (name := first.setdefault(hash(view.small.numpy().tobytes()), view.name)) != view.name:
            series.leave_out(view, f"it is a copy of {name}")


def leave_out_other_sizes(series: Series) -> None:
    """Such as a contact sheet. A photo that states its lens may be one of the set, from another camera."""
    sizes = Counter(tuple(sorted(view.size)) for view in series.lit)
    for usual, count in sizes.most_common(1):
        for view in series.having(None) if count >= max(3, 0.7 * sizes.total()) else ():
            if tuple(sorted(view.size)) != usual and not view.focal:
                series.leave_out(view, "it has another size than the others")


def tell_backlit(series: Series) -> None:
    """A backlight parts a photo into an even white and a dark shape, whose outline the lamps show far more faintly."""
    views = series.lit
    logs, square = thumbnails(views).mean(1).add(BLACK).log(), np.ones((3, 3), np.uint8)
    for view, own in zip(views, logs, strict=True):
        levels = cv2.normalize(own.numpy(), np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        bright = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
        light, dark = (torch.from_numpy(cv2.erode(part, square) > 0) for part in (bright, 1 - bright))
        if view in series.roles or min(light.float().mean(), dark.float().mean()) < 0.01:
            continue
        contrasts, contrast = logs[:, light].mean(1) - logs[:, dark].mean(1), own[light].mean() - own[dark].mean()
        usual = contrasts.sort().values[:FEWEST_LAMPS].median()
        # A cast shadow is dark too, but the other photos do not show its outline.
        is_even = (own - blur(own[None], 1)[0])[light].abs().median() < 0.02
        if contrast > max(2, usual + 1.2) and is_even and (usual.abs() > 0.5 or own[light].median() > -0.1):
            series.roles[view] = "backlit"


def tell_crossed(series: Series) -> None:
    """Under one lamp, the parallel photo is the crossed one plus gloss: nowhere darker, and somewhere no lighter."""
    views, half = series.lit, len(series.lit) // 2
    if series.having("crossed") or len(views) % 2 or half < FEWEST_LAMPS:
        return
    grey, order = blur(thumbnails(views).mean(1), 1).flatten(1) + BLACK, torch.arange(len(views))
    for one, other in (order.view(half, 2).T, order.view(2, half)):
        for crossed, parallel in ((one, other), (other, one)):
            ratios, between_lamps = grey[parallel] / grey[crossed], grey[crossed.roll(1)] / grey[crossed]
            least = ratios.quantile(0.02, dim=1)
            glossy = ((least > 0.95) & (least < 1.25) & (ratios.quantile(0.98, dim=1) > 1.15 * least)).all()
            if glossy and between_lamps.quantile(0.02, dim=1).median() < 0.9:
                series.roles |= {views[index]: "crossed" for index in crossed if views[index] not in series.roles}
                return


def tell_lamp_off(series: Series) -> None:
    """At most one photo keeps the role, and is then to be subtracted from the others."""
    views = [*series.having("off"), *series.lit]
    photos = thumbnails(views)
    off = 0 if series.having("off") else _darkest_without_side_light(photos) if len(views) > FEWEST_LAMPS else None
    if off is None:
        return
    if not _is_darkest(photos, off):
        for view in series.having("off"):
            series.leave_out(view, "the lamp was off, but it was exposed longer, so it cannot be subtracted")
        return
    left = (photos - photos[off]).clamp_min(0).mean((1, 2, 3))
    for view, level in zip(views, left, strict=True):
        if level < UNLIT * left.quantile(0.75) or series.roles.get(view) == "off":
            series.leave_out(view, "the lamp was off")
    series.leave_out(views[off], "the lamp was off, so its light is subtracted from the others", "off")


def _darkest_without_side_light(photos: Photos) -> int | None:
    levels = photos.mean((1, 2, 3))
    darkest = int(levels.argmin())
    share = (levels[darkest] / levels.quantile(0.5).clamp_min(1e-9)).item()
    if share > 0.6 or not _is_darkest(photos, darkest):
        return None
    # A lamp that is merely weak still shades the surface as much as the others do.
    loadings = main_patterns(shading_of(photos))[0].norm(dim=1)
    return darkest if share < UNLIT or loadings[darkest] < 0.5 * loadings.median() else None


def _is_darkest(photos: Photos, index: int) -> bool:
    """Whether that photo is lighter than the others almost nowhere."""
    grey = photos.mean(1)
    return bool((grey[index] > 1.1 * grey + BLACK).float().mean() < 0.03)


def look_linear(stored: Float[Tensor, "n h w"]) -> bool:
    """Whether grey values as they are stored follow Lambert's law clearly better than as sRGB.

    By that law all photos are sums of the same three images.
    """

    def misfit(values: Tensor) -> Tensor:
        values = blur(values, 0.8).flatten(1)
        values = values / values.mean(1, keepdim=True).clamp_min(1e-6)
        values = values / (values.mean(0) + BLACK)
        basis = torch.linalg.eigh(values @ values.T)[1][:, -3:]
        return (values - basis @ (basis.T @ values)).norm(dim=0).median() / (values - 1).norm(dim=0).median()

    return len(stored) > 3 and bool(misfit(stored) < 0.7 * misfit(srgb_to_linear(stored)))
