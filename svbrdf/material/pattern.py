"""How well a material matches itself when it is shifted, which tells a regular pattern and its period.

Changes across and changes down are kept apart. Together, the long joints of a brick wall would match at any
shift along them, and drown the short ones that tell a brick's length.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.material.maps import Material, size_within
from svbrdf.material.resampling import blur, resize

SIZE = 256
"""The longer side at which a material is studied."""
REGULAR = 0.3
"""The correlation from which a match counts as a repeat. Unrelated places stay below about half of it."""
TRUSTED = 0.28
"""The overlap from which a match speaks for itself. A thinner strip can miss all the joints that run along it."""
_SCALES = 0.8, 2.0
"""Of the edges that are compared, in pixels: threads, and joints that wander a little."""
_FAINT = 0.001
"""A change from pixel to pixel that is no more than rounding."""


@dataclass(frozen=True)
class Pattern:
    edges: Float[Tensor, "c h w"]
    """What was compared. A channel is the stronger the better it repeats."""
    match: Float[Tensor, "2 2h+1 2w+1"]
    """For changes across and down, the correlation at each shift. The middle is no shift, and the rim a whole side."""

    @property
    def size(self) -> tuple[int, int]:
        return self.edges.shape[1], self.edges.shape[2]

    @cached_property
    def repeats(self) -> Bool[Tensor, "2h+1 2w+1"]:
        """The trusted shifts that bring the pattern back. Those that only slide along its lines are not among them."""
        trusted = overlap(self.size) >= TRUSTED
        best = (self.match * _is_far(self.size)).amax((1, 2))
        if best.max() < REGULAR:
            return torch.zeros_like(trusted)
        share = (self.match / best[:, None, None])[best >= max(REGULAR, best.max().item() / 2)].amin(0) * trusted
        labels = torch.from_numpy(cv2.connectedComponents((share >= 0.3).byte().numpy())[1])
        return (share >= 0.7) & (labels != labels[self.size])

    @property
    def best(self) -> float:
        """The best match at a long shift."""
        return (self.match * _is_far(self.size)).max().item()

    @property
    def period(self) -> float | None:
        """The shortest repeat, as a part of the longer side. None for an irregular material."""
        if not self.repeats.any():
            return None
        return (self.repeats.nonzero() - torch.tensor(self.size)).float().norm(dim=1).min().item() / max(self.size)

    @property
    def fits_whole(self) -> bool:
        """Whether each side holds a whole number of periods."""
        best = (self.match * _is_far(self.size)).amax((1, 2))
        sides = torch.minimum(self.support[:, self.size[0], -1], self.support[:, -1, self.size[1]])
        return self.period is not None and bool((sides >= 0.8 * best)[best >= REGULAR].all())

    def periods_in(self, side: Float[Tensor, "2"]) -> int:
        """How many lie along a `side` that holds whole ones. It is x and y, in parts of the width and the height."""
        size = torch.tensor(self.size)

        def divides(count: int) -> bool:
            shifts = torch.arange(1, count // 2 + 1)[:, None] / count * side.flip(0) * size
            return bool(self.repeats[(size + shifts.round().long()).unbind(1)].all())

        return max(filter(divides, range(1, 25)))

    @cached_property
    def support(self) -> Float[Tensor, "2 2h+1 2w+1"]:
        """The match that each shift gets as the sum of two trusted ones. It reaches where nothing overlaps."""
        rows, columns = self.size
        known = self.match * (overlap(self.size) >= TRUSTED)
        total = known.sum(0) * _is_far(self.size)
        peaks = torch.where(total == F.max_pool2d(total[None], 3, 1, 1)[0], total, 0)
        # The first step is a whole number of pixels, and so up to half of one out.
        padded = F.pad((known + F.max_pool2d(known, 3, 1, 1)) / 2, (columns, columns, rows, rows))
        result = torch.zeros_like(known)
        for index in peaks.flatten().topk(min(96, peaks.numel())).indices.tolist():
            row, column = divmod(index, 2 * columns + 1)
            rest = padded[:, 2 * rows - row :, 2 * columns - column :][:, : 2 * rows + 1, : 2 * columns + 1]
            torch.maximum(result, torch.minimum(rest, known[:, row, column, None, None]), out=result)
        return result


@torch.no_grad()
def find_pattern(material: Material) -> Pattern:
    fields = appearance(material, SIZE)
    size = fields.shape[1], fields.shape[2]
    edges, matches = [], []
    for axis in (2, 1):
        channels = torch.cat([_edges(fields, axis, scale) for scale in _SCALES])
        strength = channels.square().mean((1, 2))
        channels = equalised(channels)
        match = torch.stack([_autocorrelation(channel) for channel in channels])
        weight = (match * _is_far(size)).amax((1, 2)) ** 2 * strength / (strength + _FAINT**2)
        weight /= weight.sum() + 1e-4
        edges.append(channels * weight.sqrt()[:, None, None])
        matches.append(torch.tensordot(weight, match, 1))
    return Pattern(torch.cat(edges), torch.stack(matches))


def appearance(material: Material, longer_side: int) -> Float[Tensor, "5 h w"]:
    """Lightness, warmth, roughness and the normal's x and y, no larger than given. Equal steps look about equal."""
    size = size_within(material.size, longer_side)
    normal, diffuse, roughness, specular = (resize(image, size) for image in material.maps)
    color = (diffuse + specular).clamp_min(0).sqrt()
    if "opacity" in material.extras:  # A hole counts as black.
        color *= resize(material.extras["opacity"], size)
    return torch.cat([luminance(color), (color[:1] - color[2:]) / 2, roughness / 2, normal[:2] / 2])


def equalised(channels: Float[Tensor, "c h w"]) -> Float[Tensor, "c h w"]:
    """With about the same contrast everywhere, so that neither the flash's surroundings nor one stud decides."""
    energy = channels.square()
    local = blur(energy, max(channels.shape[1:]) / 12) + 0.25 * energy.mean((1, 2), keepdim=True)
    return (channels * (local + 1e-12).rsqrt() / 2).tanh()


def overlap(size: tuple[int, int]) -> Float[Tensor, "2h+1 2w+1"]:
    """The part of an image that it shares with itself at each shift."""
    down, across = (1 - torch.arange(-side, side + 1).abs() / side for side in size)
    return down[:, None] * across


def _is_far(size: tuple[int, int]) -> Bool[Tensor, "2h+1 2w+1"]:
    """Trusted shifts that are too long for a blot to match itself."""
    shared = overlap(size)
    return (shared >= TRUSTED) & (shared <= 0.75)


def _edges(fields: Float[Tensor, "5 h w"], axis: int, scale: float) -> Float[Tensor, "7 h w"]:
    """The changes along an axis, and their sizes: tiles of many colours share their outlines and nothing else."""
    smooth = blur(fields, scale)
    change = scale * smooth.diff(dim=axis, append=smooth.narrow(axis, -1, 1))
    channels = torch.cat([change, change[:2].square().sum(0, True).sqrt(), change[3:].square().sum(0, True).sqrt()])
    return channels - blur(channels, 4 * scale)


def _autocorrelation(image: Float[Tensor, "h w"]) -> Float[Tensor, "2h+1 2w+1"]:
    """Normalised over the part that overlaps."""
    rows, columns = image.shape
    padded = 2 * rows, 2 * columns
    spectrum = torch.fft.rfft2(image, padded)
    products = torch.fft.irfft2(spectrum * spectrum.conj(), padded).roll((rows, columns), (0, 1))
    energy = image.square().numpy()
    for axis in (0, 1):
        before = np.cumsum(np.insert(energy, 0, 0, axis), axis)
        energy = np.concatenate([before, before.take([-1], axis) - np.delete(before, 0, axis)], axis)
    shared = torch.from_numpy(energy).clamp_min(0)
    return F.pad(products, (0, 1, 0, 1)) / ((shared * shared.flip(0, 1)).sqrt() + 1e-4 * shared[rows, columns] + 1e-12)
