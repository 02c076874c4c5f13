"""For texture synthesis: what is compared, and the search for the places of a source that fit a surrounding."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.material.height import height_from_normals
from svbrdf.material.maps import Material
from svbrdf.material.pattern import appearance
from svbrdf.material.resampling import Size, blur

CORE = 3
"""In working pixels: every patch covers at least this much around its centre."""
_CANDIDATES = 20
"""The places for which a cut is worked out. Twice as many give the same seams."""
_LEVEL = 0.04
"""The most of the broad level that is not compared. Pasting evens that out, but black should not meet white."""
_FAINT = 1e-5
"""A variance of the features that is no more than rounding."""


def describe(material: Material, size: Size, known: Bool[np.ndarray, "h w"], radius: int) -> Float[np.ndarray, "6 h w"]:
    """The features at the working `size`: `appearance`, less a faint broad level, and the depth of crevices."""
    material = material.resized(size)
    fields, weight = appearance(material, max(size)), torch.from_numpy(known).float()[None]
    mean = (fields * weight).sum((1, 2), keepdim=True) / weight.sum().clamp_min(1)
    level = (blur((fields - mean) * weight, radius / 2)) / (blur(weight, radius / 2) + 1e-3)
    fields = torch.lerp(level, fields - mean, weight)
    height = height_from_normals(material.normal) * (max(size) / 2)  # in pixels
    depth = np.zeros(size, np.float32)
    # A narrow joint counts in full, and the wide ground between stones by half.
    for width in (2 * max(2, radius // 6) + 1, 2 * max(3, radius // 2) + 1):
        shape = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
        dark, deep = (cv2.morphologyEx(plane.numpy(), cv2.MORPH_BLACKHAT, shape) for plane in (fields[0], height[0]))
        depth += (dark + deep / width) / 2
    crevices = torch.from_numpy(depth * known)[None]
    # A cut does not show in the finest grain, so that should have no say in where it runs.
    return blur(torch.cat([fields - _LEVEL * (0.6 * level / _LEVEL).tanh(), crevices]), 0.6).numpy()


def square(size: tuple[int, ...], centre: Size, radius: int) -> tuple:
    """The index of the square at `centre`, which wraps at the edges."""
    rows, columns = ((np.arange(-radius, radius + 1) + at) % side for at, side in zip(centre, size, strict=True))
    return ..., rows[:, None], columns


def half_turned(features: Float[np.ndarray, "c h w"]) -> np.ndarray:
    turned = features[:, ::-1, ::-1].copy()
    turned[3:5] *= -1  # the normal's x and y
    return turned


@dataclass(frozen=True)
class Match:
    centre: Size
    turned: bool
    """By half a turn."""
    misfit: float
    """0 for a perfect match, and about 1 for an unrelated place."""
    score: float
    """The misfit, raised for a place that should not come twice."""


class Exemplar:
    """The source at the working size. Its arrays wrap; one that should not has a margin that is not `valid`."""

    def __init__(self, features: Float[np.ndarray, "6 h w"], valid: Bool[np.ndarray, "h w"], radius: int) -> None:
        self.features, self.valid, self.radius = features * valid, valid, radius
        inside = features[:, valid]
        self.variance = float(inside[:5].var(1).sum()) + _FAINT
        self.crevice = float(np.quantile(inside[5], 0.9)) + _FAINT**0.5
        self.price = self._landmarks()
        """How much more a place has to match to be copied: it stands out, or has been copied already."""
        layers = np.concatenate([self.features, [valid, self.price]]).astype(np.float32)
        self._wrapped = np.pad(layers, [(0, 0), (radius, radius), (radius, radius)], "wrap")
        self._centres = cv2.erode(valid.astype(np.uint8), np.ones((2 * CORE + 3,) * 2, np.uint8)) > 0
        self._mean = inside.mean(1)[:, None, None]
        centred = (features - self._mean) * valid
        self._total = float(centred[:, valid].var(1).sum()) + _FAINT
        self._spectra = torch.fft.rfft2(torch.from_numpy(centred))
        self._energy = torch.fft.rfft2(torch.from_numpy((centred**2).sum(0) + ~valid * np.float32(2 * self._total)))
        reach = np.arange(-radius, radius + 1, dtype=np.float32) / radius
        self.disc = np.clip(4 * (1 - np.hypot(reach[:, None], reach)), 0, 1)

    @property
    def has_room(self) -> bool:
        return bool(self._centres.any())

    def search(
        self, wanted: Float[np.ndarray, "6 n n"], weight: Float[np.ndarray, "n n"], stale: list[np.ndarray] | None
    ) -> list[Match]:
        """The best few places. `stale` asks for variety: it is 1 at places to avoid, as they are and turned.

        The misfit is Σ w (a - b)² / Σ w (a² + b²). The numerator alone would favour dull places.
        """
        weight = (weight + 1e-3) * self.disc
        weight /= weight.sum()
        price = cv2.blur(self.price, (self.radius | 1,) * 2)
        found = []
        for turned in (False, True) if stale else (False,):
            target = (half_turned(wanted) if turned else wanted) - self._mean
            share = weight[::-1, ::-1] if turned else weight
            energy = self._correlation(self._energy[None], share[None]) + (share * target**2).sum() + _FAINT
            misfit = (1 - 2 * self._correlation(self._spectra, share * target) / energy).clip(0)
            score = (misfit + 0.02) * (1 + price)
            if stale:
                score += stale[turned] + 3 * (misfit > self._in_step)
            misfit = np.where(self._centres, misfit, np.inf).astype(np.float32)
            places = np.flatnonzero((misfit <= cv2.erode(misfit, np.ones((5, 5), np.uint8))) & self._centres)
            for place in places[np.argsort(score.flat[places], kind="stable")[:_CANDIDATES]].tolist():
                found.append(Match(divmod(place, score.shape[1]), turned, misfit.flat[place], score.flat[place]))
        return sorted(found, key=lambda match: match.score)[:_CANDIDATES]

    def patches(self, matches: list[Match]) -> tuple[Float[np.ndarray, "k 6 n n"], np.ndarray, np.ndarray]:
        """Their features, where they are valid, and how much they stand out."""
        side, pieces = 2 * self.radius + 1, []
        for match in matches:
            piece = self._wrapped[:, match.centre[0] : match.centre[0] + side, match.centre[1] : match.centre[1] + side]
            pieces.append(half_turned(piece) if match.turned else piece)
        layers = np.stack(pieces)
        return layers[:, :6], layers[:, 6] > 0, layers[:, 7]

    def use(self, match: Match, alpha: Float[np.ndarray, "n n"]) -> None:
        self.price[square(self.price.shape, match.centre, self.radius)] += 0.3 * (
            alpha[::-1, ::-1] if match.turned else alpha
        )

    @cached_property
    def _in_step(self) -> float:
        """The misfit up to which a place is in step with the pattern: between its best repeat and chance."""
        likeness = torch.fft.irfft2(self._spectra.abs().square().sum(0), self.valid.shape).numpy()
        likeness /= likeness[0, 0] + 1e-12
        likeness[square(likeness.shape, (0, 0), self.radius // 2)] = 0
        return 1 - 0.6 * float(likeness.max())

    def _correlation(self, spectra: Tensor, template: Float[np.ndarray, "c n n"]) -> Float[np.ndarray, "h w"]:
        size = self.valid.shape
        products = spectra * torch.fft.rfft2(torch.from_numpy(np.ascontiguousarray(template)), size).conj()
        return np.roll(torch.fft.irfft2(products.sum(0), size).numpy(), (self.radius, self.radius), (0, 1))

    def _landmarks(self) -> Float[np.ndarray, "h w"]:
        """A knot or a stain is recognised when it comes twice."""
        spots = blur(blur(torch.from_numpy(self.features[:5]), 1.5).square().sum(0, True), self.radius / 6)[0].numpy()
        return np.clip(spots / np.float32(np.quantile(spots[self.valid], 0.7) + _FAINT) - 2.5, 0, 10)
