"""Scoring a predictor: the photos it is shown, its error beside the flat baseline's, and the averages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.material import Material, centre_window
from svbrdf.metrics import average, compare, flat_baseline
from svbrdf.render import Scene, standard

Scores = dict[str, float]


class Predict(Protocol):
    """Linear photos of one surface in, its material out, on the CPU."""

    def __call__(self, photos: Float[Tensor, "n 3 h w"], *, intensity: float | None = None) -> Material: ...


@dataclass(frozen=True)
class Case:
    """A true material with linear photos of it, and where those came from."""

    truth: Material
    photos: Float[Tensor, "n 3 h w"]
    feed: Literal["files", "render"]

    @staticmethod
    def from_photos(material: Material, photos: Float[Tensor, "n 3 h w"]) -> "Case":
        """Photos and maps as they are, cut to their centre where they exceed the standard size."""
        window = centre_window(material.size, standard.SIZE)
        return Case(material[window], photos[window], "files")

    @staticmethod
    def rendered(material: Material, photos: int) -> "Case":
        """The standard capture of the centre square."""
        truth = material.centre_square(standard.SIZE)
        return Case(truth, standard.capture_photos(truth, photos), "render")


@dataclass(frozen=True)
class Estimate:
    material: Material
    scores: Scores


@dataclass(frozen=True)
class Evaluation:
    case: Case
    baseline: Estimate
    predictions: dict[int, Estimate]
    """By the number of photos shown."""


def evaluate(predict: Predict, case: Case, counts: Sequence[int], intensity: float | None = None) -> Evaluation:
    """Predict from the first N photos, for each N of `counts`, and score that and the flat baseline.

    A known `intensity` goes to the predictor, and to the baseline as well, so that neither is favoured.
    """
    assert 1 <= min(counts) <= max(counts) <= len(case.photos)

    def scored(material: Material, what: str) -> Estimate:
        if not all(image.isfinite().all() for image in material.maps):
            raise UserError(f"{what} holds values that are not finite; check the file and the model")
        return Estimate(material, compare(material, case.truth))

    flash = standard.FLASH_POSITIONS[0]
    known = intensity if intensity is not None and case.feed == "files" else standard.INTENSITY
    baseline = scored(flat_baseline(case.photos[0], Scene.point(flash, flash, known)), "the first photo")
    predictions = {n: scored(predict(case.photos[:n], intensity=intensity), "the prediction") for n in counts}
    return Evaluation(case, baseline, predictions)


def summarise(scores: Mapping[str, Scores]) -> dict[str, Any]:
    """One block of metrics.json, from each material's figures."""
    return {"mean": average(list(scores.values())), "materials": dict(scores)}
