"""The roles that photos show by their look, where no name or option has told them."""

import logging
import math
from collections import Counter

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.capture.read.series import Series
from svbrdf.capture.read.shading import BLACK, Photos, main_patterns, shading_of
from svbrdf.capture.read.views import thumbnails
from svbrdf.color import srgb_to_linear
from svbrdf.errors import Advice, Message, Option
from svbrdf.material.resampling import blur

logger = logging.getLogger(__name__)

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
    """Where a photo outlines the sample far more strongly than the lamps do. A fainter case is put to the user."""
    views, logs = series.lit, thumbnails(series.lit).mean(1).add(BLACK).log()
    lit = logs.quantile(0.75, dim=0) > math.log(5 * BLACK)
    excess = {
        view: _silhouette(own, logs, lit) for view, own in zip(views, logs, strict=True) if view not in series.roles
    }
    series.roles |= {view: "backlit" for view in excess if excess[view] > 1.2}
    if unsure := [view.name for view in excess if 0.65 < excess[view] <= 1.2]:
        advice = Advice("; if so, use ", Option("backlit"))
        logger.warning(Message(f"{', '.join(unsure)} may be lit from behind", advice))


def _silhouette(own: Float[Tensor, "h w"], logs: Float[Tensor, "n h w"], lit: Bool[Tensor, "h w"]) -> float:
    """If the photo is a dark shape on an even white: how much greater their contrast is than in the others' logs."""
    levels = cv2.normalize(own.numpy(), np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    bright = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    light, dark = (torch.from_numpy(cv2.erode(part, np.ones((3, 3), np.uint8)) > 0) for part in (bright, 1 - bright))
    # A table lies around the sample, or shows through many holes. One white patch in the middle is a sample on black.
    is_table = light.sum() - light[1:-1, 1:-1].sum() > sum(light.shape) / 2 or cv2.connectedComponents(bright)[0] > 20
    if not is_table or min(light.float().mean(), dark.float().mean()) < 0.01 or lit[dark].float().mean() < 0.8:
        return 0
    if (F.max_pool2d(own[None], 3, 1, 1)[0] - own)[light].median() > 0.03:
        return 0
    contrast, contrasts = (
        each[..., light].median(-1).values - each[..., dark].median(-1).values for each in (own, logs)
    )
    usual = contrasts.sort().values[:FEWEST_LAMPS].median()
    # A cast shadow is dark too, but the other photos do not show its outline.
    return float(contrast - usual) if contrast > 2 and (usual.abs() > 0.5 or own[light].median() > -0.1) else 0


def tell_crossed(series: Series) -> None:
    """Under one lamp, the parallel photo is the crossed one plus white gloss: nowhere darker, somewhere no lighter."""
    views, half = series.lit, len(series.lit) // 2
    if series.having("crossed") or len(views) % 2 or half < FEWEST_LAMPS:
        return
    photos, order = thumbnails(views), torch.arange(len(views))
    grey, colors = blur(photos.mean(1), 1).flatten(1) + BLACK, photos.mean((2, 3))
    for crossed, parallel in (
        each for pair in (order.view(half, 2).T, order.view(2, half)) for each in (pair, pair.flip(0))
    ):
        least, most = (grey[parallel] / grey[crossed]).quantile(torch.tensor([0.02, 0.98]), dim=1)
        lamp_moves = (grey[crossed.roll(1)] / grey[crossed]).quantile(0.02, dim=1).median() < 0.9
        gain = least.median().clamp_max(1)  # Crossed photos are darker, so they are often exposed longer.
        if lamp_moves and ((least > 0.95 * gain) & (least < 1.25 * gain) & (most > 1.15 * least)).all():
            # A higher lamp adds light too, but that has the surface's colour.
            own, added = colors[crossed].mean(0), (colors[parallel] - gain * colors[crossed]).mean(0)
            is_white = added.std() / added.mean() < 0.5 * own.std() / own.mean() - 0.03
            if is_white and gain > 0.95:
                series.roles |= {views[index]: "crossed" for index in crossed if views[index] not in series.roles}
            elif is_white or (gain > 0.95 and least.max() < 1.1):
                advice = Advice("; if so, use ", Option("crossed"))
                logger.warning(Message("the photos may be pairs through parallel and crossed polarisers", advice))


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
