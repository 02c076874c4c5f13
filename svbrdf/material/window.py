"""Choosing the part of a material that becomes its tile: one whose opposite edges show the same thing."""

import itertools
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import Material
from svbrdf.material.pattern import REGULAR, TRUSTED, Pattern, appearance, equalised, overlap
from svbrdf.material.resampling import blur
from svbrdf.material.warping import Quad, rectangle

_SHORTEST = 0.4
"""Of a side. One period of a pattern that shows just under two is half of it."""
_SLANT = 0.2
"""How far a side may lean, as a tangent: 11°."""
_SPARE = 0.03, 0.12, 0.25
"""The room for a join, as a part of the window's side: the least, what irregular edges want, and the most."""
_CHANCE = 0.1
"""The correlation that unrelated places reach."""
_FINE = 1024
"""The longer side at which the window is last adjusted."""


@dataclass(frozen=True)
class Window:
    """A rectangle of the surface in perspective, with s across it and t down it, each from 0 to 1 + spare.

    The sides are (x, y), in parts of the material's width and height. What lies past 1 shows again what lies past 0.
    They may lean and `taper`, as they do in a photo that was taken by hand.
    """

    across: Float[Tensor, "2"]
    down: Float[Tensor, "2"]
    taper: Float[Tensor, "2"]
    spare: Float[Tensor, "2"]
    fits: bool = False
    """Whether both sides are whole periods of a pattern, with hardly a change of its shape."""

    def corners(self, size: tuple[int, int]) -> Quad:
        """In a material of this size."""
        return self.points(*torch.from_numpy(rectangle(0, 0, 1, 1)).T).numpy() * size[::-1]

    def points(self, s: Tensor, t: Tensor) -> Float[Tensor, "... 2"]:
        """The window is centred on the material."""
        middle_s, middle_t = (1 + self.spare) / 2
        s, t = s[..., None] - middle_s, t[..., None] - middle_t
        return 0.5 + (s * self.across + t * self.down) / (1 + s * self.taper[0] + t * self.taper[1])


@torch.no_grad()
def choose_window(material: Material, pattern: Pattern) -> Window:
    """For a regular pattern, a whole number of periods. Otherwise most of the material."""
    rows, columns = pattern.size
    trust = (overlap(pattern.size) / TRUSTED).clamp_max(1)
    # A thin strip may hold no joint to match, or match by chance.
    inferred = torch.lerp(pattern.support, torch.minimum(pattern.match, pattern.support), 0.25)
    match = torch.where(trust < 1, torch.maximum(pattern.match * trust, inferred), pattern.match)
    across, across_merit, across_match = _sides(match, pattern.best)
    down, down_merit, down_match = _sides(match.mT, pattern.best)
    across, down = across[:, None], down.flip(1)[None]

    sides = torch.tensor([columns, rows])
    spare = _spare(across / sides, down / sides)
    lengths = torch.stack(torch.broadcast_tensors(across.norm(dim=-1), down.norm(dim=-1)), -1)
    kept = (lengths / sides).log()
    lean = torch.stack(torch.broadcast_tensors(across[..., 1], down[..., 0]), -1) / lengths
    unlike = 1.3 - torch.stack(torch.broadcast_tensors(across_match[:, None], down_match), -1)
    # A side that is off the period loses 1.5 or more of its merit, which no gain in area or shape should make up.
    # An irregular material's matches may be chance, and are worth neither a stretch nor much of its area.
    worth, stiffness = (1.0, 2) if pattern.period else (0.5, 8)
    score = (
        worth * (across_merit[:, None] + down_merit)
        + 1.5 * kept.sum(-1)
        - stiffness * (kept[..., 0] - kept[..., 1]).abs()
        - 6 * lean.sum(-1).abs()
        - lean.abs().sum(-1)
        - (unlike * (1 - spare / _SPARE[1]).clamp_min(0)).sum(-1)
    )
    first, second = divmod(int(score.where(spare.amin(-1) >= _SPARE[0], -torch.inf).argmax()), score.shape[1])
    window = Window(across[first, 0] / sides, down[0, second] / sides, torch.zeros(2), spare[first, second])

    repeats = [bool(found >= REGULAR / 2) for found in (across_match[first], down_match[second])]
    if any(repeats):
        strongest = pattern.edges.square().sum((1, 2)).topk(10).indices
        window = _aligned(window, pattern.edges[strongest], repeats, reach=1)
        if max(material.size) > 1.5 * max(pattern.size):
            fields = appearance(material, _FINE)
            detail = (fields - blur(fields, 3))[[0, 2, 3, 4]]
            window = _aligned(
                window, equalised(detail), repeats, reach=max(detail.shape) // (2 * max(pattern.size)) + 1
            )
    shape = kept[first, second].diff().abs() + lean[first, second].sum().abs()
    weakest = min(across_match[first], down_match[second])
    return replace(window, fits=bool(pattern.period and weakest >= 0.7 * pattern.best and shape < 0.08))


def _sides(
    match: Float[Tensor, "2 h w"], exactness: float
) -> tuple[Float[Tensor, "n 2"], Float[Tensor, " n"], Float[Tensor, " n"]]:
    """Shifts to the right that could be the window's side: their (x, y), their merit, and their correlation."""
    rows, columns = match.shape[1] // 2, match.shape[2] // 2
    x, y = torch.meshgrid(torch.arange(-columns, columns + 1.0), torch.arange(-rows, rows + 1.0), indexing="xy")
    allowed = (x >= _SHORTEST * columns) & (x * (1 + _SPARE[0]) <= columns) & (y.abs() <= _SLANT * x)
    # A real pattern drifts, so a long shift is held against others of its length, lest the shortest always win.
    # The more exact it is, the less: a herringbone matches fairly well when it is one board out.
    by_length = (match * allowed).amax(1, keepdim=True)
    best = F.max_pool1d(by_length, 2 * (columns // 12) + 1, 1, columns // 12)
    best = torch.maximum(best, max(0.6, exactness**2) * by_length.amax(2, keepdim=True)).clamp_min(REGULAR)
    merit = 1.5 * ((match - _CHANCE).clamp_min(0) / (best - _CHANCE)).sum(0) * allowed
    # The best lean for each length, and no lean at all.
    leaning = merit.where(allowed, -1).sub(0.01 * y.abs()).argmax(0, keepdim=True)
    chosen = (torch.zeros_like(allowed).scatter_(0, leaning, True) | (y == 0)) & allowed
    peaks = merit * (merit == F.max_pool2d(merit[None], 3, 1, 1)[0])
    chosen |= peaks > peaks.flatten().topk(min(100, peaks.numel())).values[-1]
    return torch.stack([x[chosen], y[chosen]], 1), merit[chosen], match.amax(0)[chosen].clamp(0, 1)


def _spare(across: Float[Tensor, "*batch 2"], down: Float[Tensor, "*batch 2"]) -> Float[Tensor, "*batch 2"]:
    """The spare of the largest skewed window that fits into the material."""
    room = torch.stack(
        torch.broadcast_tensors(
            (1 - down[..., 0].abs() * (1 + _SPARE[2])) / across[..., 0],
            (1 - across[..., 1].abs() * (1 + _SPARE[2])) / down[..., 1],
        ),
        -1,
    )
    return (room - 1).clamp_max(_SPARE[2])


def _aligned(window: Window, features: Float[Tensor, "c h w"], repeats: list[bool], reach: int) -> Window:
    """With each side that `repeats` moved to where its two ends agree best, to a fraction of a pixel."""
    pixel = 1 / torch.tensor([features.shape[2], features.shape[1]])
    inside, along = torch.quasirandom.SobolEngine(2).draw(1024).T
    s, t = inside * window.spare[0], inside * window.spare[1]
    ends = [(torch.stack([s, s + 1]), along.expand(2, -1)), (along.expand(2, -1), torch.stack([t, t + 1]))]
    s, t = (torch.cat([end[axis] for end in itertools.compress(ends, repeats)], 1) for axis in (0, 1))

    def agreement(shape: Float[Tensor, "3 2"]) -> float:
        grid = 2 * Window(shape[0], shape[1], shape[2], window.spare).points(s, t)[None] - 1
        one, other = F.grid_sample(features[None], grid, align_corners=False)[0].unbind(1)
        # Where little tells, as along a stripe or in a strip that holds no joint, the window stays as it is.
        drift = ((shape - start) / pixel).square().sum(1) @ torch.tensor([0.01, 0.01, 0.0002])
        return ((one * other).sum() / (one.norm() * other.norm() + 1e-9) - drift).item()

    def moved(shape: Tensor, vector: int, by: tuple[float, ...]) -> Tensor:
        return shape.index_add(0, torch.tensor([vector]), (torch.tensor(by) * pixel)[None])

    start = shape = torch.stack([window.across, window.down, window.taper])
    sides = list(itertools.compress((0, 1), repeats))
    for vector in sides:
        around = itertools.product(range(-reach, reach + 1), repeat=2)
        shape = max((moved(shape, vector, by) for by in around), key=agreement)
    best = agreement(shape)
    for step in (2, 2, 1, 1, 0.5, 0.25):
        for vector, by in itertools.product([2, *sides], [(step, 0), (-step, 0), (0, step), (0, -step)]):
            if (found := agreement(trial := moved(shape, vector, by))) > best:
                shape, best = trial, found
    across, down, taper = shape
    margin = 1 + 0.6 * taper.abs().sum()
    spare = torch.minimum(window.spare, _spare(across * margin, down * margin)).clamp_min(_SPARE[0] / 2)
    return Window(across, down, taper, spare)
