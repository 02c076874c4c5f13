"""Where the highlight has been, which is where gloss is measured and not guessed; and where to shoot next."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.material import fit_size, resize, unit
from svbrdf.render import surface_points

GLOSS_SEEN = 0.3
"""Below this share of the surface with a highlight, gloss is a guess."""
_SIDE = 96
_REACH = math.radians(12)
"""From the mirror direction, about how far a highlight of middling gloss is still seen."""
_ENOUGH = 0.85
_SIDES = "right", "top right", "top", "top left", "left", "bottom left", "bottom", "bottom right"


@dataclass(frozen=True)
class Coverage:
    seen: Float[Tensor, "h w"]
    """1 where a highlight's centre has been, and 0.5 at `_REACH` from the nearest."""
    highlights: Float[Tensor, "n 2"]
    """On the surface's plane, and perhaps outside the maps."""
    wanted: list[tuple[float, float]]
    """Where the next highlights should lie."""
    advice: str | None
    """None where more photos would add little."""

    @property
    def share(self) -> float:
        return (self.seen > 0.5).float().mean().item()


def find_coverage(shots: Shots) -> Coverage:
    size = fit_size(shots.photos.shape[-2:], _SIDE)
    points = surface_points(size)
    covered = resize(shots.photos[:, 0, ::4, ::4].isfinite().float(), size) > 0.5
    seen = (_nearness(shots.lights, shots.cameras, points) * covered).amax(0)
    mirrored = shots.lights[:, 2:] / (shots.lights[:, 2:] + shots.cameras[:, 2:])
    highlights = torch.lerp(shots.lights[:, :2], shots.cameras[:, :2], mirrored)
    if shots.lamp:
        return Coverage(seen, highlights, [], _next_lamp(F.normalize(shots.lights, dim=1), seen))

    wanted: list[tuple[float, float]] = []
    then = seen
    while len(wanted) < 3 and ((then > 0.5).float().mean() < _ENOUGH or len(shots) + len(wanted) < 5):
        # The middle of the widest gap, which keeps away from the very edge.
        gap = F.avg_pool2d(1 - then[None], 21, 1, 10).flatten().argmax()
        place = F.pad(points[:2].flatten(1)[:, gap], (0, 1), value=shots.lights[:, 2].mean().item())[None]
        wanted.append((place[0, 0].item(), place[0, 1].item()))
        then = torch.maximum(then, _nearness(place, place, points)[0])
    places = dict.fromkeys("middle" if math.hypot(x, y) < 0.3 else _side(x, y) for x, y in wanted)
    advice = f"hold the phone over the {', the '.join(places)}, still aimed at the middle" if wanted else None
    return Coverage(seen, highlights, wanted, advice)


def _nearness(lights: Tensor, cameras: Tensor, points: Tensor) -> Float[Tensor, "n h w"]:
    half = unit(unit(lights[..., None, None] - points) + unit(cameras[..., None, None] - points))
    return torch.exp2(-(half[:, 2].clamp(-1, 1).acos() / _REACH).square())


def _next_lamp(towards: Float[Tensor, "n 3"], seen: Tensor) -> str | None:
    azimuths = torch.atan2(towards[:, 1], towards[:, 0]).sort().values
    gaps = azimuths.diff(append=azimuths[:1] + 2 * math.pi)
    middle = (azimuths + gaps / 2)[gaps.argmax()].item()
    wishes = [f"at the {_side(math.cos(middle), math.sin(middle))}, about 45° up"] * bool(gaps.max() > math.radians(75))
    wishes += ["close beside the camera, for the gloss"] * bool((seen > 0.5).float().mean() < _ENOUGH)
    return "hold the lamp " + ", and ".join(wishes) if wishes else None


def _side(x: float, y: float) -> str:
    return _SIDES[round(math.degrees(math.atan2(y, x)) / 45) % 8]
