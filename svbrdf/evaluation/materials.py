"""Scoring maps against true ones: the photos that a method is shown, and its figures beside the flat baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.photography import Light
from svbrdf.evaluation.summaries import Scores
from svbrdf.material import Material, centre_window, fit_size
from svbrdf.material.metalness import to_metalness
from svbrdf.metrics import compare_maps, flat_baseline, rmse, shown
from svbrdf.render import Scene, render, standard


@dataclass(frozen=True)
class Relit:
    material: Material
    scores: Scores
    renders: Float[Tensor, "n 3 h w"]
    """Clipped sRGB, one for each light that it was scored under."""


@dataclass(frozen=True)
class Case:
    """A true material with linear photos of it, and where those came from."""

    truth: Material
    photos: Float[Tensor, "n 3 h w"]
    light: Light
    feed: Literal["files", "render"]
    whole: tuple[int, int]
    """The size of the stored material that `truth` was taken from."""
    environments: Sequence[Scene] = ()
    """Further lightings to score under."""

    @cached_property
    def _true_renders(self) -> dict[str, Tensor]:
        return self._renders(self.truth)

    @property
    def relit(self) -> Float[Tensor, "n 3 h w"]:
        """What a report shows: the renders in the environments if there are any."""
        return [*self._true_renders.values()][-1]

    def _renders(self, material: Material) -> dict[str, Tensor]:
        """As clipped sRGB, by the first word of their figures."""
        surrounded = [shown(render(material, scene)) for scene in self.environments]
        return {"relight": standard.relit_srgb(material)} | (
            {"environment": torch.stack(surrounded)} if surrounded else {}
        )

    def facts(self) -> dict[str, Any]:
        kind = "metal" if to_metalness(self.truth)[1].mean() > 0.5 else "dielectric"
        sun = {} if self.light.azimuth is None else {"light_from": self.light.azimuth}
        return {"feed": self.feed, "size": list(self.truth.size), "kind": kind, **sun}

    def framed(self, material: Material) -> Material:
        """Maps of the photos, or of the whole stored material, cut and resized as the truth was."""
        size, whole = self.truth.size, self.whole
        if self.feed == "render":
            return material.centre_square(size[0]) if same_shape(material.size, whole) else resized_to(material, size)
        if material.size == whole:
            return material[centre_window(whole, max(size))]
        if whole != size and material.size != size:
            raise UserError(
                f"its maps are {_sides(material.size)}: give {_sides(whole)} for the whole strip,"
                f" or {_sides(size)} for its centre"
            )
        return resized_to(material, size)

    def flat(self) -> Material:
        """The flat baseline. Where it has no standard scene to divide by, it assumes one."""
        if self.light.flash:
            flash = standard.FLASH_POSITIONS[0]
            return flat_baseline(self.photos[0], Scene.point(flash, flash, self.light.intensity))
        if self.light.azimuth is None:
            return replace(Material.uniform(self.truth.size), diffuse=self.photos[0].clamp(0, 1))
        return flat_baseline(self.photos[0], standard.daylight_scene(self.light.azimuth))

    def scored(self, material: Material, seen: int, figures: ImageFigures) -> Relit:
        """The figures do not depend on how many photos were `seen`, as those of a real capture do."""
        scores: Scores = {}
        for prefix, renders in self._renders(material).items():
            true = self._true_renders[prefix]
            scores |= {f"{prefix}_rmse": rmse(renders, true), **figures(prefix, renders, true)}
        return Relit(material, scores | compare_maps(material, self.truth), renders)


def resized_to(material: Material, size: tuple[int, int]) -> Material:
    if not same_shape(material.size, size):
        raise UserError(f"its maps are {_sides(material.size)}, which is not the shape of the photos, {_sides(size)}")
    return material.resized(size)


def same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """To within the rounding of the smaller one."""
    longer = min(max(a), max(b))
    return all(abs(x - y) <= 1 for x, y in zip(fit_size(a, longer), fit_size(b, longer), strict=True))


def _sides(size: tuple[int, int]) -> str:
    return f"{size[1]} × {size[0]}"
