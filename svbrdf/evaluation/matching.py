"""Figures on real photos that forgive the camera: each photo's own exposure, and an error in where the flash was."""

import math

import cv2
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.color import linear_to_srgb
from svbrdf.evaluation.summaries import Scores
from svbrdf.material import Material
from svbrdf.metrics import exposed_like, matching_shift
from svbrdf.refinement.comparing import sample_grid
from svbrdf.render import Scene, render

_SHIFT_STEPS = 1 / 3, 1 / 6, 1 / 12, 1 / 24, 1 / 24
_WHITE, _FEWEST_CLIPPED = 0.94, 150
"""An sRGB value from which a photo counts as clipped, and how many such pixels make a highlight."""


def matched_scores(material: Material, shots: Shots, seen: int) -> Scores:
    """For maps that were made from the first `seen` photos. A figure that cannot be had is left out."""
    photos, scores = linear_to_srgb(shots.photos), {}
    if seen < len(shots):
        shift = 0 if shots.lamp else _flash_shift(material, shots)  # No shift turns a far lamp by over 0.4°.
        scene = Scene(light=shots.lights + shift, camera=shots.cameras + shift, intensity=torch.ones(1))
        renders = exposed_like(render(material, scene), photos)
        scores["matched_rmse"] = photo_errors(renders, photos)[seen:].mean().item()
        ours, theirs = ((detail - detail.mean(0))[seen:] for detail in map(_detail, (renders, photos)))
        scores |= agreement("detail", ours, theirs)
    return scores | _highlight_pattern(material, photos)


def _flash_shift(material: Material, shots: Shots) -> Float[Tensor, "1 3"]:
    sparse, photos, points = sample_grid(material, shots)
    places = shots.lights[None], shots.cameras[None]
    return matching_shift(sparse[None], points[None], linear_to_srgb(photos)[None], *places, _SHIFT_STEPS)


def agreement(name: str, ours: Tensor, theirs: Tensor) -> Scores:
    """`NAME_correlation` and `NAME_strength` of two fields about 0; neither where `theirs` is blank."""
    our_rms, their_rms = (image.square().mean().sqrt().item() for image in (ours, theirs))
    if their_rms < 1e-5:
        return {}
    correlation = (ours * theirs).mean().item() / (our_rms * their_rms) if our_rms else 0.0
    return {f"{name}_correlation": correlation, f"{name}_strength": our_rms / their_rms}


def gaussian(planes: Float[Tensor, "n h w"], sigma: float) -> Float[Tensor, "n h w"]:
    """Mirrored at the border, and reaching three deviations."""
    kernel = 2 * math.ceil(3 * sigma) + 1
    blurred = [cv2.GaussianBlur(plane, (kernel, kernel), sigma) for plane in planes.contiguous().numpy()]
    return torch.stack([torch.from_numpy(plane) for plane in blurred])


def photo_errors(renders: Tensor, photos: Tensor) -> Float[Tensor, " n"]:
    return (renders - photos).square().mean((1, 2, 3)).sqrt()


def _detail(images_srgb: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n h w"]:
    logs = (images_srgb.mean(1) + 0.05).log()
    return gaussian(logs, 0.8) - gaussian(logs, 6)


def _highlight_pattern(material: Material, photos: Float[Tensor, "n 3 h w"]) -> Scores:
    """How much texture the colour has where the first photo is clipped, against what the photos together show."""
    clipped = gaussian((photos[:1].amin(1) > _WHITE).float(), 2)[0] > 0.5
    median = photos.median(0).values
    if min(clipped.sum(), (~clipped).sum()) < _FEWEST_CLIPPED or median[:, clipped].mean() > 0.9:
        return {}
    ours, theirs = (
        detail[clipped].std() / detail[~clipped].std().clamp_min(1e-6)
        for detail in _detail(torch.stack([linear_to_srgb(material.diffuse), median]))
    )
    return {"highlight_pattern": (ours / theirs).item()} if theirs > 1e-3 else {}
