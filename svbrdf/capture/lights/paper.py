"""Undoing a phone's automatic exposure, white balance and dark corners, from the paper of the printed frame.

The paper is taken as matte and evenly white. What a photo shows of it is then its flash's light, within a cone that
all photos share, times its exposure.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.capture.align.markers import PAPER_CENTERS
from svbrdf.capture.geometry import Sighting, is_inside, transform
from svbrdf.capture.read.views import View
from svbrdf.capture.shots import CLIPPED, Shots
from svbrdf.metrics import matching_gain, shown
from svbrdf.render import Scene, irradiance, surface_points

_FEWEST_PATCHES = 3
_MOST_BRIGHTENING = 1.5
"""How far the typical photo may be brightened, and so lose highlights, to match an overexposed one."""


def even_by_paper(shots: Shots, sightings: dict[View, Sighting]) -> Bool[Tensor, " n"]:
    """Make the photos look taken with one exposure and a bare point light, in place. Returns whose paper was read."""
    from scipy.optimize import minimize_scalar

    assert shots.axes is not None
    paper = torch.stack([_read_paper(*pair) for pair in sightings.items()])[:, :, None, None]
    read = paper[:, 0].isfinite().flatten(1).sum(1) >= _FEWEST_PATCHES
    if not read.any():
        return read
    bare = Scene.point(shots.lights, shots.cameras, 1)
    points, target = F.pad(torch.tensor(PAPER_CENTERS).float(), (0, 1)).T[:, None], shots.cameras + shots.axes[:, 2]

    def flash(power: float) -> Scene:
        return replace(bare, cone_target=target, cone_power=torch.tensor([power]).float()).for_each_light()

    def fit(power: float) -> tuple[Float[Tensor, "n 3 1 1"], float]:
        light = irradiance(flash(power), points)[:, None].expand_as(paper)
        # A patch in a shadow or under the highlight is far from what the others give.
        apart = (paper / light / (paper / light).nanmedian(-1, keepdim=True).values).log().abs()
        return matching_gain(light, shown(paper).where(apart < 0.1, torch.nan))[..., 0], apart[read].nanmean().item()

    power = minimize_scalar(lambda power: fit(power)[1], bounds=(0, 12), options={"xatol": 0.02}).x
    exposures = fit(power)[0]
    typical = exposures[read].quantile(0.5, dim=0)
    exposures[~read] = typical
    # Matching the most exposed photo keeps gains above 1, so that clipped pixels stay clipped.
    gains, points = (
        typical * (exposures / typical).max().clamp_max(_MOST_BRIGHTENING) / exposures,
        surface_points(shots.size),
    )
    for index, photo in enumerate(shots.photos):
        evened = (
            photo
            * gains[index]
            * irradiance(bare.for_each_light()[index], points)
            / irradiance(flash(power)[index], points)
        )
        photo.copy_(evened.where(photo < CLIPPED, evened.maximum(photo)).clamp(0, 1))
    return read


def _read_paper(view: View, sighting: Sighting) -> Float[Tensor, "3 patches"]:
    """NaN where it is clipped, out of view or likely covered."""
    offsets = np.stack(np.meshgrid(*[np.linspace(-0.08, 0.08, 15)] * 2), axis=-1).reshape(-1, 2)
    pixels = transform(view.to_texture @ sighting.homography, PAPER_CENTERS[:, None] + offsets)
    x, y = pixels.round().astype(int).clip(0, np.array(view.small.shape[:0:-1]) - 1).transpose(2, 0, 1)
    colors = view.small[:, y, x].float().median(-1).values
    beside_marker = np.linalg.norm(PAPER_CENTERS[:, None] - sighting.points, axis=-1).min(-1) < 0.3
    in_view = torch.from_numpy(beside_marker & is_inside(pixels, view.texture.size).all(1))
    return colors.where(in_view & (colors.amax(0) < CLIPPED) & (colors.amin(0) > 1e-4), torch.nan)
