"""Texture synthesis, for healing, for the seams of a tile and for extending one (after Kwatra et al. 2003).

Patches of a source are laid over what has to be replaced, in all maps at once. Each is taken from a place that
matches its surroundings, and let in along the cut that shows least: where the two agree, or in a crevice. Seams
that still show are then covered by more patches, where that is a gain.

All this is planned at a small working size, so only the pasting takes time with the pixels. Nothing is random.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.material.cutting import cheapest_cuts
from svbrdf.material.maps import Material
from svbrdf.material.matching import CORE, Exemplar, Match, describe, square
from svbrdf.material.pasting import Patch, paste
from svbrdf.material.resampling import Size, resize

MIN_SIDE = 16
_RADIUS = 40
"""Of a patch in working pixels, as far as `_WORKING_SIDES` allow."""
_WORKING_SIDES = 192, 400
_REWARD = 6
"""For covering all that a patch could, in seams between unrelated places that are as long as its radius."""
_TRIES, _FAINT = 24, 0.3
"""To improve seams: the patches that are tried, beyond one for each that was needed; and a seam not worth a try."""
_DEEP = 0.12
"""A crevice from this depth hides a difference in level, which is then one between stones, and stays."""
_FORBIDDEN = 1e3

Region = Float[Tensor, "1 h w"]
"""Above 0 inside. Of any size, over the whole surface."""


@dataclass(frozen=True, kw_only=True)
class Task:
    replace: Region
    radius: float
    """Of a patch, in pixels."""
    trust: float = 0.0
    """How far a patch should match what it replaces, from 0 for a hole to 1."""
    changeable: Region | None = None
    """Where the cuts may run. By default, anywhere."""
    unusable: Region | None = None
    """Of the source."""
    wraps: bool = False
    source_wraps: bool = False
    quick: bool = False
    """Whether to leave the first seams as they are."""
    varied: bool = False
    """Whether to avoid laying the source at the same shift twice, and to turn patches upside down too."""


@torch.no_grad()
def synthesise(target: Material, source: Material, task: Task) -> None:
    """Change `target` in place. `source` has the same scale, and shares no memory with it."""
    side = math.sqrt(math.prod(source.size))
    scale = min(max(task.radius / _RADIUS, side / _WORKING_SIDES[1]), side / _WORKING_SIDES[0])
    scale = max(1, min(scale, min(*source.size, *target.size) / MIN_SIDE))
    plan = _Plan(target, source, task, scale)
    plan.cover()
    if not task.quick:
        plan.improve()
    steps = target.size[0] / plan.size[0], target.size[1] / plan.size[1]
    for patch in plan.patches:
        paste(target, source, patch, steps)


class _Plan:
    """The target at the working size. Its arrays wrap; one that should not has a margin that cannot change."""

    def __init__(self, target: Material, source: Material, task: Task, scale: float) -> None:
        self.task, self.patches = task, list[Patch]()
        self.size, self.source_size = ((round(h / scale), round(w / scale)) for h, w in (target.size, source.size))
        widest = (min(*self.size, *self.source_size) - 1) // 2
        self.radius = radius = min(max(round(task.radius / scale), CORE + 4), widest, 2 * _RADIUS)

        valid = ~_grown(_region(task.unusable, self.source_size), 1 + (scale > 1), task.source_wraps)
        if scale > 1 and not task.source_wraps:
            # Pasting may move a patch by a working pixel.
            valid[[0, -1]] = valid[:, [0, -1]] = False
        if not valid.any():
            raise _nothing_to_copy()
        features = describe(source, self.source_size, valid, radius)
        self.exemplar = Exemplar(
            self._padded(features, task.source_wraps), self._padded(valid, task.source_wraps), radius
        )
        if not self.exemplar.has_room:
            raise _nothing_to_copy()

        todo = _region(task.replace, self.size)
        todo = _grown(todo, 1, task.wraps) if scale > 1 else todo
        free = _region(task.changeable, self.size, default=True) | _grown(todo, 1, task.wraps)
        features = describe(target, self.size, ~todo | (task.trust > 0), radius)
        self.features, self.todo = self._padded(features, task.wraps), self._padded(todo, task.wraps)
        self.present = self._padded(np.ones(self.size, np.float32), task.wraps)
        self.free = self._padded(np.maximum(cv2.blur(free.astype(np.float32), (3, 3)) * free, todo), task.wraps)
        self.flaw = np.zeros_like(self.free)
        """How much the seams show, for each pixel."""
        self.taken = np.zeros((2, *self.exemplar.valid.shape), np.float32)
        """The shifts between target and source that have been used."""
        self._take(Match((0, 0), False, 0, 0), (0, 0))

    def cover(self) -> None:
        """Row by row, so that each patch has finished surface to go by."""
        for seed in np.flatnonzero(self.todo).tolist():
            while self.todo.flat[seed]:
                self._lay(self._centre_near(divmod(seed, self.todo.shape[1])), needed=True)

    def improve(self) -> None:
        """Try patches on the seams that show most. A place is tried again once a patch has changed it."""
        shown = self._shown((...,))
        for _ in range(min(6 * len(self.patches), _TRIES + len(self.patches))):
            centre = divmod(int(shown.argmax()), shown.shape[1])
            if shown[centre] * self.radius < _FAINT:
                break
            index = square(shown.shape, centre, self.radius)
            before = self._shown(index)
            self._lay(centre, needed=False)
            after = self._shown(index)
            shown[index] = np.where(after == before, shown[index], after)
            shown[square(shown.shape, centre, self.radius // 8)] = 0

    def _shown(self, index: tuple) -> np.ndarray:
        return cv2.GaussianBlur(self.flaw[index], (0, 0), self.radius / 12) * (self.free[index] > 0.5)

    def _centre_near(self, centre: Size) -> Size:
        """The pixel to be replaced that is nearest the middle of those around."""
        for part in (0.8, 0.55):
            reach = round(part * self.radius)
            offsets = np.argwhere(self.todo[square(self.todo.shape, centre, reach)]) - reach
            offsets = offsets[np.hypot(*offsets.T) <= reach]
            nearest = offsets[np.square(offsets - offsets.mean(0)).sum(1).argmin()]
            row, column = (np.add(centre, nearest) % self.todo.shape).tolist()
            centre = row, column
        return centre

    def _lay(self, centre: Size, *, needed: bool) -> None:
        index, exemplar = square(self.todo.shape, centre, self.radius), self.exemplar
        old, todo, free = np.ascontiguousarray(self.features[index]), self.todo[index], self.free[index]
        finished = self.present[index] * ~todo
        matches = exemplar.search(old, finished + todo * np.float32(self.task.trust), self._stale(centre))
        offered, valid, landmarks = exemplar.patches(matches)
        difference = offered[:, :5] - old[:5]
        gap = np.einsum("kcij,kcij->kij", difference, difference) / (2 * exemplar.variance)
        shows = self._visibility(gap, old[5], offered[:, 5]) * finished
        # A patch fades at its edge, so it has to reach a little past what it covers.
        wanted = _grown(todo, 2, wraps=False)
        gain = self.flaw[index] * free + wanted * np.float32(
            max(_REWARD, 25 * wanted.mean()) * self.radius / max(1, (wanted * exemplar.disc).sum())
        )
        # Where the cut runs past what may change, the seam is the edge of that.
        inside = shows * self._outline(free, index) - gain + (~valid & (free > 0)) * np.float32(_FORBIDDEN)
        # A landmark is dear, unless the patch only lays it on itself.
        inside += landmarks * np.minimum(gap + todo, 1) * (free * np.float32(_REWARD / self.radius))
        # Where a place fits well, the pattern is regular, and a cut alone would accept a brick that is out of step.
        strictness = 0.6 + 12 * max(0, 0.4 - matches[0].misfit)
        bias = strictness * self.radius * np.log([match.score for match in matches])
        best, cost, alpha = cheapest_cuts(shows * free, inside, bias)
        if not needed and cost > -0.05 * self.radius:
            return

        new, alpha = offered[best], alpha * free
        # A crevice on the cut is kept whole, whichever side it comes from.
        alpha += alpha * (1 - alpha) * np.clip((new[5] - old[5]) / exemplar.crevice, -1, 1) * finished
        seam = self._outline(alpha, index)
        self.features[index] = old + alpha * (new - old)
        self.flaw[index] = self.flaw[index] * (1 - alpha) + seam * shows[best]
        self.todo[index] = todo & (alpha < 0.999)
        exemplar.use(matches[best], alpha)
        self._take(matches[best], centre)
        # The levels are compared in a band, since a cut picks out crevices and would misjudge them.
        band = cv2.GaussianBlur(seam * finished, (0, 0), max(1, self.radius / 10)) * finished * valid[best]
        depth = (seam * finished * np.maximum(old[5], new[5])).sum() / ((seam * finished).sum() + 1e-6)
        patch = self._patch(centre, matches[best], alpha, band * (band > 0.2 * band.max()))
        self.patches.append(replace(patch, levelling=1 / (1 + float(depth / _DEEP) ** 4)))

    def _patch(self, centre: Size, match: Match, alpha: np.ndarray, band: np.ndarray) -> Patch:
        used = _grown(alpha + band > 0, 1, wraps=False) * self.present[square(self.todo.shape, centre, self.radius)]
        left, top, width, height = cv2.boundingRect(used.astype(np.uint8))
        here, there = (np.add(at, 0.5) / size for at, size in ((centre, self.size), (match.centre, self.source_size)))
        cover, seam = (torch.tensor(image[top : top + height, left : left + width])[None] for image in (alpha, band))
        return Patch(here, there, match.turned, (top - self.radius - 0.5, left - self.radius - 0.5), cover, seam)

    def _visibility(self, gap: Float[np.ndarray, "k n n"], *crevices: np.ndarray) -> Float[np.ndarray, "k n n"]:
        """How much a cut would show at each pixel. `gap` is about 1 between unrelated places."""
        # Two stones of one colour agree, and a cut across them still shows, as their outlines do not meet.
        wide = (gap + np.stack([cv2.blur(each, (9, 9)) for each in gap])) / 2
        one, other = (np.minimum(depth / self.exemplar.crevice, 1) for depth in crevices)
        # In the crevice of one side only, the other's stone looks overlaid, or at worst bitten off.
        exposed = 1 - 0.8 * np.maximum(one, other) - 0.2 * np.minimum(one, other)
        # The root makes any cut across a face dear, however alike the two faces are.
        return np.cbrt(wide) * (0.04 + 2 * exposed**2) + 0.05 * gap + 0.01

    def _outline(self, shape: Float[np.ndarray, "n n"], index: tuple) -> Float[np.ndarray, "n n"]:
        """Sums to 1 across an edge of `shape`. The edge of the image is none."""
        return np.hypot(*np.gradient(shape)) * cv2.erode(self.present[index], np.ones((3, 3), np.uint8))

    def _stale(self, centre: Size) -> list[np.ndarray] | None:
        shifts = centre, (-centre[0], -centre[1])
        return [np.roll(*each, (0, 1)) for each in zip(self.taken, shifts, strict=True)] if self.task.varied else None

    def _take(self, match: Match, centre: Size) -> None:
        row, column = (np.add if match.turned else np.subtract)(match.centre, centre).tolist()
        self.taken[int(match.turned)][square(self.taken.shape[1:], (row, column), self.radius // 5)] = 1

    def _padded(self, image: np.ndarray, wraps: bool) -> np.ndarray:
        """To lengths at which Fourier transforms are quick."""
        margins = [(0, 0 if wraps else cv2.getOptimalDFTSize(side + self.radius) - side) for side in image.shape[-2:]]
        return np.pad(image, [(0, 0)] * (image.ndim - 2) + margins)


def _nothing_to_copy() -> UserError:
    return UserError("too little of the surface is left to copy from: heal a smaller part")


def _region(region: Region | None, size: Size, default: bool = False) -> Bool[np.ndarray, "h w"]:
    if region is None:
        return np.full(size, default)
    if size[0] > region.shape[1] or size[1] > region.shape[2]:
        return cv2.resize(region[0].numpy(), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    return resize(region, size)[0].numpy() > 0


def _grown(region: Bool[np.ndarray, "h w"], pixels: int, wraps: bool) -> Bool[np.ndarray, "h w"]:
    padded = np.pad(region.astype(np.uint8), pixels, "wrap" if wraps else "edge")
    return cv2.dilate(padded, np.ones((2 * pixels + 1,) * 2, np.uint8))[pixels:-pixels, pixels:-pixels] > 0
