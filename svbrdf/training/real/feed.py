"""The feed of real photos: crops of a capture's photos, some for the network to see and others to compare with."""

from dataclasses import dataclass
from itertools import accumulate

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from svbrdf.color import srgb_to_linear
from svbrdf.config import Config
from svbrdf.data.draws import Draws
from svbrdf.material import Material
from svbrdf.models import Hints, Network
from svbrdf.render import surface_points
from svbrdf.training.real.reading import MOST_PHOTOS, ZOOMS, RealPhotos

_WHOLE = 0.97
"""The network sees only photos that show this share of the surface, or as much as the best one does."""


@dataclass(frozen=True)
class RealBatch:
    """Points and positions are in the units of the whole capture, as it was turned."""

    photos: Float[Tensor, "batch n 3 h w"]
    """Linear crops: what the network maps."""
    points: Float[Tensor, "batch 3 h w"]
    frames: Float[Tensor, "batch n 3 h w"]
    """The whole of those photos, on a square grid: what the network surveys."""
    frame_points: Float[Tensor, "batch 3 h w"]
    targets_srgb: Float[Tensor, "batch m 3 h w"]
    """The first of `photos`, and then photos that the network does not see."""
    covered: Bool[Tensor, "batch m 1 h w"]
    """Where each target shows the surface."""
    lights: Float[Tensor, "batch m 3"]
    cameras: Float[Tensor, "batch m 3"]

    def predicted_by(self, network: Network) -> Material:
        """As a photo is predicted. A crop alone would often miss the highlight, from which the light is found."""
        context = network.survey(self.frames, self.frame_points, Hints())
        if network.looks_twice:
            with torch.no_grad():
                context = network.second_look(context, [(self.photos, self.points)], Hints())
        return network.detail(self.photos, self.points, context)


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
        self._layout = torch.tensor(layout, device=device).view(self.count, -1, 3)

        def padded(rows: list[Tensor]) -> Tensor:
            return torch.stack([F.pad(row, (0, 0, 0, MOST_PHOTOS - len(row))) for row in rows]).to(device)

        self._places = padded([torch.cat([capture.lights, capture.cameras], dim=1) for capture in captures])
        shown = [capture.levels[0][..., 3].float().mean((1, 2))[:, None] for capture in captures]
        # 2 for a photo that the network may see, 1 for one that serves only to compare with, and 0 for none.
        self._roles = padded([1 + (share >= _WHOLE * share.max()).long() for share in shown])[..., 0]

    def __call__(self, draws: Draws, photos: int) -> RealBatch:
        capture, size = draws.integer(self.count), self.size
        frame, level = (self._layout[capture, index] for index in (0, 1 + draws.integer(len(ZOOMS))))
        _, height, width = level.unbind(1)
        chosen = self._choose(draws, self._roles[capture], photos)
        corner = torch.stack([(draws.uniform() * (side - size + 1)).long() for side in (height, width)], dim=1)
        turn, channels = self._draw_turn(draws), self._draw_channels(draws)
        crops = self._cut(level, chosen, corner, turn, channels)
        frames = self._cut(frame, chosen[:, :photos], 0 * corner, turn, channels)

        def turned(positions: Float[Tensor, "batch m 3"]) -> Tensor:
            return torch.cat([(positions[..., :2, None] * turn[:, None]).sum(2), positions[..., 2:]], dim=2)

        def targets(each: Tensor) -> Tensor:
            return torch.cat([each[:, :1], each[:, photos:]], dim=1)

        (top, left), longer = corner.unbind(1), torch.maximum(height, width)
        centre = torch.stack([2 * left + size - width, height - 2 * top - size, 0 * top], dim=1) / longer[:, None]
        extent = torch.stack([width, height, longer], dim=1) / longer[:, None]
        centre, extent = turned(torch.stack([centre, extent], dim=1))[..., None, None].unbind(1)
        grid = surface_points((size, size), draws.device)
        lights, cameras = map(turned, targets(self._places[capture[:, None], chosen]).chunk(2, dim=2))
        return RealBatch(
            photos=srgb_to_linear(crops[:, :photos, :3]).contiguous(),
            points=(centre + grid * (size / longer)[:, None, None, None]).contiguous(),
            frames=srgb_to_linear(frames[:, :, :3]).contiguous(),
            frame_points=(grid * extent.abs()).contiguous(),
            targets_srgb=targets(crops[:, :, :3]).contiguous(),
            covered=targets(crops[:, :, 3:]) > 0.98,
            lights=lights,
            cameras=cameras,
        )

    def _cut(self, level: Tensor, chosen: Tensor, corner: Tensor, turn: Tensor, channels: Tensor) -> Tensor:
        """Squares of the `chosen` photos of a `level`, as sRGB and alpha. Their point p shows the point turn · p."""
        start, height, width = level.unbind(1)
        grid = surface_points((self.size, self.size), level.device)
        x, y = (turn[..., None, None] * grid[:2]).sum(2).unbind(1)
        rows, columns = (corner[:, i, None, None] + ((1 + at) * (self.size / 2)).long() for i, at in enumerate((-y, x)))
        firsts = start[:, None] + chosen * (height * width)[:, None]
        within = rows * width[:, None, None] + columns
        pixels = self._pixels[firsts[..., None, None] + within[:, None]].movedim(-1, 2)
        return pixels.gather(2, channels[:, None, :, None, None].expand_as(pixels)) / 255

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

    def _draw_channels(self, draws: Draws) -> Int[Tensor, "batch 4"]:
        """Swapping the colour channels gives another surface under the same light. Few other changes would."""
        shuffled, plain = draws.uniform(0, 1, 3).argsort(dim=1), torch.arange(3, device=draws.device)
        return F.pad(torch.where(draws.chance(self.color, 1), shuffled, plain), (0, 1), value=3)
