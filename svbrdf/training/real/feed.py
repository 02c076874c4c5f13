"""The feed of real photos: crops of a capture's photos, some for the network to see and others to compare with."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from svbrdf.color import srgb_to_linear
from svbrdf.config import Config
from svbrdf.data.draws import Draws
from svbrdf.render import surface_points
from svbrdf.training.real.reading import MOST_PHOTOS, ZOOMS, RealPhotos

_WHOLE = 0.97
"""The network sees only photos that show this share of the surface, or as much as the best one does."""


@dataclass(frozen=True)
class RealBatch:
    """Each crop is a surface of its own, from -1 to 1, and the positions are in its units."""

    photos: Float[Tensor, "batch n 3 h w"]
    """Linear: what the network sees."""
    points: Float[Tensor, "batch 3 h w"]
    targets_srgb: Float[Tensor, "batch m 3 h w"]
    """The first of `photos`, and then photos that the network does not see."""
    covered: Bool[Tensor, "batch m 1 h w"]
    """Where each target shows the surface."""
    lights: Float[Tensor, "batch m 3"]
    cameras: Float[Tensor, "batch m 3"]
    zoom: Float[Tensor, " batch"]
    """The crop's units in one unit of its capture."""


class RealSteps:
    """Which steps learn from real photos: an even `share` of them. The others learn from materials."""

    def __init__(self, share: float) -> None:
        self.share = Fraction(str(share))

    def __contains__(self, step: int) -> bool:
        return self.others_before(step + 1) == self.others_before(step)

    def others_before(self, step: int) -> int:
        return math.ceil(step * (1 - self.share))

    def steps_for(self, others: int) -> int:
        """The fewest steps that hold so many on materials, if any step is."""
        return math.floor((others - 1) / (1 - self.share)) + 1 if others and self.share < 1 else 0


class RealFeed:
    """All captures lie on the device as one row of pixels, so that a batch is one gather. Crops are not resampled."""

    def __init__(self, captures: list[RealPhotos], config: Config, device: torch.device) -> None:
        augment, self.size, self.views = config.augment, config.data.size, config.data.real_views
        self.flip, self.color = augment.enabled and augment.flip, augment.color * augment.enabled
        self.count = len(captures)
        levels = [level for capture in captures for level in capture.levels]
        self._pixels = torch.cat([level.flatten(0, 2) for level in levels]).to(device)
        starts = accumulate((level[..., 0].numel() for level in levels), initial=0)
        layout = [(start, *level.shape[1:3]) for start, level in zip(starts, levels, strict=False)]
        self._layout = torch.tensor(layout, device=device)

        def padded(rows: list[Tensor]) -> Tensor:
            return torch.stack([F.pad(row, (0, 0, 0, MOST_PHOTOS - len(row))) for row in rows]).to(device)

        self._places = padded([torch.cat([capture.lights, capture.cameras], dim=1) for capture in captures])
        shown = [capture.levels[0][..., 3].float().mean((1, 2))[:, None] for capture in captures]
        # 2 for a photo that the network may see, 1 for one that serves only to compare with, and 0 for none.
        self._roles = padded([1 + (share >= _WHOLE * share.max()).long() for share in shown])[..., 0]

    def __call__(self, draws: Draws, photos: int) -> RealBatch:
        capture = draws.integer(self.count)
        start, height, width = self._layout[capture * len(ZOOMS) + draws.integer(len(ZOOMS))].unbind(1)
        chosen = self._choose(draws, self._roles[capture], photos)
        top, left = ((draws.uniform() * (side - self.size + 1)).long() for side in (height, width))
        turn = self._draw_turn(draws)

        # The crop's point p shows the capture's point turn · p, counted from the crop's centre.
        points = surface_points((self.size, self.size), draws.device).expand(draws.batch, -1, -1, -1)
        x, y = (turn[..., None, None] * points[:, None, :2]).sum(2).unbind(1)
        rows, columns = (((1 + along) * (self.size / 2)).long() for along in (-y, x))
        within = (top[:, None, None] + rows) * width[:, None, None] + left[:, None, None] + columns
        firsts = start[:, None] + chosen * (height * width)[:, None]
        pixels = self._pixels[firsts[..., None, None] + within[:, None]].movedim(-1, 2)
        srgb = self._recolored(draws, pixels[:, :, :3]) / 255

        zoom = torch.maximum(height, width) / self.size
        centre = torch.stack([2 * left + self.size - width, height - 2 * top - self.size], dim=1) / self.size
        places = self._places[capture[:, None], chosen].unflatten(2, (2, 3)) * zoom[:, None, None, None]
        across = ((places[..., :2] - centre[:, None, None])[..., None] * turn[:, None, None]).sum(-2)
        places = torch.cat([across, places[..., 2:]], dim=-1)

        def targets(each: Tensor) -> Tensor:
            return torch.cat([each[:, :1], each[:, photos:]], dim=1)

        seen, covered = srgb_to_linear(srgb[:, :photos]).contiguous(), targets(pixels[:, :, 3:]) > 250
        lights, cameras = targets(places).unbind(2)
        return RealBatch(seen, points.contiguous(), targets(srgb).contiguous(), covered, lights, cameras, zoom)

    def _choose(self, draws: Draws, roles: Int[Tensor, "batch most"], photos: int) -> Int[Tensor, "batch all"]:
        """The photos to see, then those to compare with. A capture with too few repeats some of each."""
        order = (roles + draws.uniform(0, 0.9, MOST_PHOTOS)).argsort(dim=1, descending=True, stable=True)
        count = (roles > 0).sum(1, keepdim=True)
        seen = torch.minimum((roles > 1).sum(1, keepdim=True), count - 1).clamp_max(photos)
        first = (draws.uniform(0, 1, 1) * (count - seen)).long()
        unseen = seen + (first + torch.arange(self.views, device=draws.device)) % (count - seen)
        return order.gather(1, torch.cat([torch.arange(photos, device=draws.device) % seen, unseen], dim=1))

    def _draw_turn(self, draws: Draws) -> Float[Tensor, "batch 2 2"]:
        """One of the eight turns and mirrorings of a square."""
        flips = draws.chance(0.5 * self.flip, 3)
        straight = torch.diag_embed(1 - 2 * flips[:, :2].float())
        return torch.where(flips[:, 2, None, None], straight.flip(1), straight)

    def _recolored(self, draws: Draws, images: Tensor) -> Tensor:
        """Swapping the channels gives another surface under the same light. Few other changes would."""
        shuffled, plain = draws.uniform(0, 1, 3).argsort(dim=1), torch.arange(3, device=draws.device)
        channels = torch.where(draws.chance(self.color, 1), shuffled, plain)
        return images.gather(2, channels[:, None, :, None, None].expand_as(images))
