"""Scoring a predictor on real captures, which have no true maps: by how its maps render the photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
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
        reference = path.parent / REFERENCE_NORMAL
        normal = 2 * resize(read_photo(reference, "linear").pixels, size) - 1 if reference.exists() else None
        return RealCase(shots, normal, files)

    @property
    def photos(self) -> Float[Tensor, "n 3 h w"]:
        return self.shots.photos

    @property
    def light(self) -> Light:
        return Light(positions=(self.shots.lights, self.shots.cameras))

    def facts(self) -> dict[str, Any]:
        return {
            "feed": "capture",
            "size": list(self.shots.size),
            "photos": len(self.shots),
            "reference": self.reference is not None,
        }

    def framed(self, material: Material) -> Material:
        return resized_to(material, self.shots.size)

    def flat(self) -> Material:
        light, camera = self.shots.lights[0], self.shots.cameras[0]
        scene = Scene(light=light, camera=camera, intensity=1.5 * math.pi * light[2:] ** 2)
        return flat_baseline(self.photos[0], scene)

    def scored(self, material: Material, seen: int, figures: ImageFigures | None = None) -> Relit:
        """For maps that were made from the first `seen` photos. A figure that cannot be had is left out."""
        shots, photos = self.shots, linear_to_srgb(self.photos)
        radiance = render(material, Scene(light=shots.lights, camera=shots.cameras, intensity=torch.ones(1)))
        renders = shown(radiance * matching_gain(radiance[:seen], photos[:seen], shared=True))
        scores, errors = matched_scores(material, shots, seen), photo_errors(renders, photos)
        if seen < len(shots):
            scores["unseen_rmse"] = errors[seen:].mean().item()
            scores |= figures("unseen", renders[seen:], photos[seen:]) if figures else {}
        scores["seen_rmse"] = errors[:seen].mean().item()
        if self.reference is not None:
            scores |= relief_scores(material.normal, self.reference)
        scores["metal_share"] = (material.specular.mean(0) > METAL_SPECULAR).float().mean().item()
        return Relit(material, scores, renders)


def relief_scores(normal: Float[Tensor, "3 h w"], reference: Float[Tensor, "3 h w"]) -> Scores:
    return agreement("relief", *(image[:2] - gaussian(image[:2], _RELIEF_BLUR) for image in (normal, reference)))
