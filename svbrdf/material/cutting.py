"""For texture synthesis: the cheapest closed cut around the centre of a patch.

In polar coordinates the cut is a radius for each angle, and dynamic programming finds it (Jia et al. 2006).
"""

import functools
import math

import cv2
import numpy as np
import torch
from jaxtyping import Float

from svbrdf.material.matching import CORE


def cheapest_cuts(
    along: Float[np.ndarray, "k n n"], inside: Float[np.ndarray, "k n n"], bias: Float[np.ndarray, " k"]
) -> tuple[int, float, Float[np.ndarray, "n n"]]:
    """Which of k patches has the cheapest cut, with `bias` added; the cost without it; and what the cut encloses.

    A cut pays `along` for each pixel of its length, and `inside` for each pixel that it encloses.
    """
    radius = along.shape[1] // 2
    places, arcs = _polar_grid(radius)
    # These are angles × radii × patches. PyTorch sums along the middle axis several times as fast as NumPy.
    on_cut, enclosed = (torch.from_numpy(cost.reshape(len(cost), -1).T.copy()[places]) for cost in (along, inside))
    staying = (on_cut * arcs + (enclosed * arcs).cumsum(1)).numpy()[:, CORE:]
    outward = on_cut.cumsum(1).numpy()[:, CORE:]

    def sweep(total: np.ndarray, angles: range) -> list[np.ndarray]:
        totals = []
        for angle in angles:
            from_inside = np.minimum.accumulate(total - outward[angle]) + outward[angle]
            from_outside = np.minimum.accumulate((total + outward[angle])[::-1])[::-1] - outward[angle]
            totals.append(total := np.minimum(from_inside, from_outside) + staying[angle])
        return totals

    # The cut starts and ends at the radius that suits the angles to both sides of the first.
    count, free = len(staying), np.zeros_like(staying[0])
    start = (sweep(free, range(-count // 8, 0))[-1] + sweep(free, range(count // 8, -1, -1))[-1]).argmin(0)
    totals = sweep(np.where(np.arange(len(free))[:, None] == start, free, np.inf), range(count))
    costs = totals[-1][start, np.arange(len(start))]
    best = int((costs + bias).argmin())
    path = [start[best]]
    for angle in range(count - 1, 0, -1):
        moves = outward[angle, :, best]
        path.append((totals[angle - 1][:, best] + np.abs(moves - moves[path[-1]])).argmin())
    return best, float(costs[best]), _enclosed(np.array(path[::-1]) + CORE, radius)


@functools.lru_cache(maxsize=8)
def _polar_grid(radius: int) -> tuple[np.ndarray, torch.Tensor]:
    """The index of the pixel at each angle and radius, and the length of each radius's step in angle."""
    count = 4 * radius
    angles, radii = np.arange(count)[:, None] * (2 * math.pi / count), np.arange(radius - 1)
    rows, columns = (np.rint(radius + radii * wave(angles)).astype(int) for wave in (np.sin, np.cos))
    return rows * (2 * radius + 1) + columns, torch.tensor(radii[:, None] * (2 * math.pi / count)).float()


def _enclosed(radii: np.ndarray, radius: int) -> Float[np.ndarray, "n n"]:
    """With an edge that fades over about two pixels."""
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    angles = np.rint(np.arctan2(y, x) * (len(radii) / (2 * math.pi))).astype(int)
    return cv2.GaussianBlur((radii[angles] + 0.5 - np.hypot(y, x)).clip(0, 1).astype(np.float32), (3, 3), 0.7)
