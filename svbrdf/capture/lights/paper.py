"""Undoing a phone's automatic exposure, white balance and dark corners, from the frame's paper.

The paper is taken as matte and evenly white. What a photo shows of it is then a point light's irradiance,
times the shot's exposure, times the cosine of the angle from the camera's axis to one shared power.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.markers import PAPER_CENTERS
from svbrdf.capture.geometry import Array, Pose, Sighting, transform
from svbrdf.capture.shots import CLIPPED
from svbrdf.render import Scene, irradiance, surface_points

PATCH_REACH = 0.08
MIN_PATCHES = 3
MAX_BRIGHTENING = 1.5
"""How far the typical photo may be brightened, and so lose highlights, to match an overexposed one."""


@dataclass(frozen=True)
class Correction:
    gain: Float[Tensor, "3"]
    cone_power: float
    measured: bool
    """False where too little paper could be read, and the gain is a typical photo's."""


def read_paper(photo: Float[Tensor, "3 h w"], sighting: Sighting) -> Array:
    """Linear RGB [patches, 3] of the paper; NaN where it is clipped, out of view or likely covered."""
    offsets = np.stack(np.meshgrid(*[np.linspace(-PATCH_REACH, PATCH_REACH, 15)] * 2), axis=-1).reshape(-1, 2)
    pixels = transform(sighting.homography, PAPER_CENTERS[:, None] + offsets).round().astype(int)
    inside = pixels.clip(0, np.array(sighting.size[::-1]) - 1)
    values = photo.numpy()[:, inside[..., 1], inside[..., 0]]
    colors = np.median(values, axis=-1).T.astype(float)
    beside_marker = np.linalg.norm(PAPER_CENTERS[:, None] - sighting.points, axis=-1).min(-1) < 0.3
    usable = beside_marker & (pixels == inside).all((1, 2)) & (colors.max(-1) < CLIPPED) & (colors.min(-1) > 1e-4)
    return np.where(usable[:, None], colors, np.nan)


def fit_corrections(papers: Sequence[Array], poses: Sequence[Pose]) -> list[Correction]:
    """For each photo, what makes it look taken with one exposure and a bare point light."""
    points = torch.tensor(np.pad(PAPER_CENTERS, ((0, 0), (0, 1))).T[:, None], dtype=torch.float32)
    logs, log_cosines = {}, {}
    for index, (paper, pose) in enumerate(zip(papers, poses, strict=True)):
        usable = np.isfinite(paper[:, 0])
        if usable.sum() >= MIN_PATCHES:
            position = pose.position.tolist()
            light = irradiance(Scene.point(position, position, 1), points).reshape(-1, 1).numpy()
            logs[index] = np.log(paper / light)[usable]
            log_cosines[index] = _cosine(pose, points).log().reshape(-1, 1).numpy()[usable]
    if not logs:
        return [Correction(torch.ones(3), 0.0, False) for _ in papers]

    def fit(power: float) -> tuple[dict[int, Array], float]:
        """Log exposures and their misfit. Medians ignore a patch in a shadow or under the highlight."""
        even = {index: logs[index] - power * log_cosines[index] for index in logs}
        levels = {index: np.median(even[index], axis=0) for index in logs}
        return levels, sum(np.abs(even[index] - levels[index]).sum() for index in logs)

    power = float(min(np.linspace(0, 12, 121), key=lambda power: fit(power)[1]))
    levels = fit(power)[0]
    measured = np.array(list(levels.values()))
    typical = np.median(measured, axis=0)
    # Matching the most exposed photo keeps gains above 1, so that clipped pixels stay clipped.
    lift = min((measured - typical).max(), np.log(MAX_BRIGHTENING))
    return [
        Correction(torch.tensor(np.exp(typical + lift - levels.get(index, typical))).float(), power, index in levels)
        for index in range(len(papers))
    ]


def correct(photo: Float[Tensor, "3 h w"], correction: Correction, pose: Pose) -> Float[Tensor, "3 h w"]:
    """Apply a correction to a rectified photo."""
    cone = _cosine(pose, surface_points(photo.shape[-2:])) ** correction.cone_power
    corrected = photo * correction.gain[:, None, None] / cone
    # A clipped value that was dimmed would pass for a measurement.
    return torch.where(photo >= CLIPPED, torch.maximum(corrected, photo), corrected).clamp(0, 1)


def _cosine(pose: Pose, points: Float[Tensor, "3 h w"]) -> Float[Tensor, "h w"]:
    position, axis = (torch.tensor(vector).float()[:, None, None] for vector in (pose.position, pose.axis))
    rays = points - position
    return ((rays * axis).sum(0) / rays.square().sum(0).sqrt()).clamp_min(0.1)
