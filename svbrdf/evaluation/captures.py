"""Scoring a predictor on real captures, which have no true maps: by how its maps render the photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.color import linear_to_srgb
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.matching import agreement, gaussian, matched_scores, photo_errors
from svbrdf.evaluation.materials import Relit, resized_to
from svbrdf.evaluation.photography import Light
from svbrdf.evaluation.summaries import Scores
from svbrdf.io.captures import read_capture
from svbrdf.io.photos import common_size, read_photo
from svbrdf.material import Material, fit_size, resize
from svbrdf.metrics import flat_baseline, matching_gain, shown
from svbrdf.render import Scene, render, standard

REFERENCE_NORMAL = "reference_normal.jpg"
METAL_SPECULAR = 0.15
"""Few dielectrics but gemstones reflect more."""
_RELIEF_BLUR = 16


@dataclass(frozen=True)
class RealCase:
    shots: Shots
    """The photo whose light is nearest the axis is first; the others keep their order."""
    reference: Float[Tensor, "3 h w"] | None
    """Normals that were fitted to all the photos."""
    files: Sequence[Path]
    """Of the photos, in their order here."""

    @staticmethod
    def load(path: Path, side: int | None = None) -> "RealCase":
        capture = read_capture(path)
        first = int(capture.lights[:, :2].norm(dim=1).argmin())
        order = [first, *(index for index in range(len(capture.files)) if index != first)]
        files = [capture.files[index] for index in order]
        size = fit_size(common_size(files), side or standard.SIZE)
        photos = torch.stack([resize(read_photo(file, capture.encoding).pixels, size) for file in files])
        shots = Shots(photos.clamp(0, 1), capture.lights[order], capture.cameras[order])
        if not (path.parent / REFERENCE_NORMAL).exists():
            return RealCase(shots, None, files)
        stored = read_photo(path.parent / REFERENCE_NORMAL, "linear").pixels
        return RealCase(shots, 2 * resize(stored, shots.size) - 1, files)

    @property
    def photos(self) -> Float[Tensor, "n 3 h w"]:
        return self.shots.photos

    @property
    def size(self) -> tuple[int, int]:
        return self.photos.shape[-2], self.photos.shape[-1]

    @property
    def light(self) -> Light:
        return Light(positions=(self.shots.lights, self.shots.cameras))

    def facts(self) -> dict[str, Any]:
        return {
            "feed": "capture",
            "size": list(self.size),
            "photos": len(self.shots),
            "reference": self.reference is not None,
        }

    def framed(self, material: Material) -> Material:
        return resized_to(material, self.size)

    def scored(self, material: Material, seen: int, figures: ImageFigures) -> Relit:
        relit = relight(material, self, seen)
        if seen == len(self.shots):
            return relit
        unseen = figures("unseen", relit.renders[seen:], linear_to_srgb(self.photos[seen:]))
        scores = list(relit.scores.items())
        place = list(relit.scores).index("unseen_rmse") + 1
        return replace(relit, scores=dict([*scores[:place], *unseen.items(), *scores[place:]]))

    def baselines(self, counts: Sequence[int], figures: ImageFigures) -> dict[int, Relit]:
        """Which photos count as seen depends on their number, so each number has its own figures."""
        return {count: self.scored(capture_baseline(self), count, figures) for count in counts}


def relight(material: Material, case: RealCase, seen: int) -> Relit:
    """Render and score maps that were made from the first `seen` photos. A figure that cannot be had is left out."""
    shots = case.shots
    radiance = render(material, Scene(light=shots.lights, camera=shots.cameras, intensity=torch.ones(1)))
    photos = linear_to_srgb(shots.photos)
    renders = shown(radiance * matching_gain(radiance[:seen], photos[:seen], shared=True))
    errors = photo_errors(renders, photos)
    scores = matched_scores(material, shots, seen)
    if seen < len(shots):
        scores["unseen_rmse"] = errors[seen:].mean().item()
    scores["seen_rmse"] = errors[:seen].mean().item()
    if case.reference is not None:
        scores |= relief_scores(material.normal, case.reference)
    scores["metal_share"] = (material.specular.mean(0) > METAL_SPECULAR).float().mean().item()
    return Relit(material, scores, renders)


def capture_baseline(case: RealCase) -> Material:
    light, camera = case.shots.lights[0], case.shots.cameras[0]
    scene = Scene(light=light, camera=camera, intensity=1.5 * math.pi * light[2:] ** 2)
    return flat_baseline(case.shots.photos[0], scene)


def relief_scores(normal: Float[Tensor, "3 h w"], reference: Float[Tensor, "3 h w"]) -> Scores:
    return agreement("relief", *(image[:2] - gaussian(image[:2], _RELIEF_BLUR) for image in (normal, reference)))
