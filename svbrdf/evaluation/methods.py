"""What a test compares: models, which it runs, and other methods' maps, which it reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from svbrdf.capture.lamp_shots import FEWEST_LAMPS, lamp_shots
from svbrdf.devices import describe_device
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.evaluation.least_squares import robust_least_squares
from svbrdf.evaluation.materials import Case
from svbrdf.io.materials import MaterialSource, NormalConvention, find_material, find_materials
from svbrdf.material import Material
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.measuring import measure

BASELINE = "flat baseline"
PACKAGED = "packaged"
"""As a model, this name stands for the packaged weights, unless a file or folder has it."""

Direction = Literal["unknown", "told", "both"]
OneModel = str | Path | Predictor | None
Models = OneModel | Sequence[OneModel] | Mapping[str, OneModel | Sequence[OneModel]]


@dataclass(frozen=True)
class Model:
    name: str
    predictor: Predictor
    intensity: float | None = None
    told_direction: bool = False
    under_lamps: bool = False
    """Whether a lamp network does its work, as in `scan`: its own, or else the packaged one."""

    @property
    def files(self) -> list[Path]:
        return []

    def facts(self, flash: bool) -> dict[str, Any]:
        working = self._working(flash)
        return {
            "model": self.predictor.name,
            "parameters": working.parameter_count,
            "sha256": getattr(working, "sha256", None),
            "device": describe_device(getattr(working, "device", torch.device("cpu"))),
            "told_direction": self.told_direction,
        }

    def trained_on(self, flash: bool) -> frozenset[str]:
        return getattr(self._working(flash), "trained_on", frozenset())

    def _working(self, flash: bool) -> Predictor:
        """The packaged weights have a network for each light. A user's stand-in for a `Predictor` may have less."""
        if self.under_lamps:
            return self.predictor.for_lamps
        return (not flash and getattr(self.predictor, "daylight", None)) or self.predictor

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        if self.told_direction and case.light.azimuth is None:
            raise UserError("--direction: this scene has no sun to tell of")
        if isinstance(case, LampCase) and count >= FEWEST_LAMPS:
            return case.mapped_by(self._scanned, count)
        if case.light.lamps is not None:
            return self._working(True)(case.photos[:count], lamps=case.light.lamps[:count])
        if case.light.flash:
            return self.predictor(case.photos[:count], intensity=self.intensity)
        light_from = case.light.azimuth if self.told_direction else None
        shown = case.photos[: 1 if isinstance(case, LampCase) else count]
        return self.predictor(shown, light="daylight", light_from=light_from)

    def whole_maps(self, name: str, case: LampCase, count: int) -> Material:
        return case.whole_maps(self._scanned, count)

    def _scanned(self, photos: Tensor, towards: Tensor) -> Material:
        return measure(lamp_shots(photos, towards), self.predictor, keep=1).material


class LeastSquares:
    """It stands beside the models wherever lamp sets are tested with enough lamps."""

    name = "robust least squares"

    @property
    def files(self) -> list[Path]:
        return []

    def facts(self, flash: bool) -> dict[str, Any]:
        return {"description": "Lambert's law, solved four times with weights against highlights and shadows"}

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        assert isinstance(case, LampCase)
        return case.mapped_by(robust_least_squares, count)

    def whole_maps(self, name: str, case: LampCase, count: int) -> Material:
        return case.whole_maps(robust_least_squares, count)


class Predictions:
    """The maps in `folder/MATERIAL`, or in `folder/N/MATERIAL` for those that were made from N photos."""

    def __init__(
        self,
        name: str,
        folder: Path,
        materials: Sequence[str],
        counts: Sequence[int],
        convention: NormalConvention,
        channel_order: str | None = None,
    ) -> None:
        self.name, self.folder, self.convention = name, folder, convention
        option = f"--predictions {name}={folder}"
        if not folder.exists():
            raise UserError(f"{option}: {folder} does not exist")
        numbered = [path.name for path in folder.glob("*/") if path.name.isdecimal()]
        self.by_count = bool(numbered) and not set(numbered) & set(materials)
        self.by_count &= not any((folder / material).is_dir() for material in materials)
        self.places = {count: folder / str(count) if self.by_count else folder for count in counts}
        self.sources: dict[Path, dict[str, MaterialSource | str]] = {}
        for count, place in self.places.items():
            if not place.exists():
                raise UserError(f"{option}: there is no {place}, for --photos {count}")
            if place not in self.sources:
                self.sources[place] = found = _find_predictions(place, materials, channel_order)
                if all(isinstance(source, str) for source in found.values()):
                    raise UserError(f"{option} has maps for none of the tested materials: {found[materials[0]]}")

    @property
    def files(self) -> list[Path]:
        sources = [source for found in self.sources.values() for source in found.values()]
        return [file for source in sources if isinstance(source, MaterialSource) for file in source.files]

    def facts(self, flash: bool) -> dict[str, Any]:
        return {"predictions": str(self.folder), "by_count": self.by_count}

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        return case.framed(self.whole_maps(name, case, count))

    def whole_maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        source = self.sources[self.places[count]][name]
        if isinstance(source, str):
            raise UserError(source)
        return source.read(normal_convention=self.convention).material


Method = Model | Predictions | LeastSquares


def load_models(
    models: Models, counts: Sequence[int], intensity: float | None, direction: Direction, device: str
) -> list[Model]:
    """In the order given. For `direction` "both", each is followed by itself with the light's direction told."""
    named: list[tuple[str | None, OneModel]]
    if isinstance(models, Mapping):
        named = [(name, model) for name, runs in models.items() for model in listed(runs)]
    else:
        named = [_split_name(model) for model in listed(models)]
    loaded: list[Model] = []
    for name, model in named:
        if isinstance(model, str):
            model = None if model == PACKAGED and not Path(model).exists() else Path(os.path.expanduser(model))  # noqa: PTH111
        predictor = Predictor.load(model, device) if isinstance(model, Path | None) else model
        for count in counts:
            predictor.check_count(count)
        if name is None:
            taken = {other.name for other in loaded}
            numbered = (f"{predictor.name} ({number})" for number in range(2, len(taken) + 2))
            name = next(free for free in (predictor.name, *numbered) if free not in taken)
        loaded.append(Model(name, predictor, intensity, direction == "told"))
        if direction == "both":
            loaded.append(replace(loaded[-1], name=f"{name}, direction told", told_direction=True))
    return loaded


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def _split_name(model: OneModel) -> tuple[str | None, OneModel]:
    """The text NAME=MODEL. A run may be called `rate=0.1`, so a path that exists is taken whole."""
    if isinstance(model, str) and "=" in model and not Path(model).exists():
        name, _, path = model.partition("=")
        return name, path
    return None, model


def _find_predictions(folder: Path, materials: Sequence[str], order: str | None) -> dict[str, MaterialSource | str]:
    """For each material its maps, or why there are none. Beside folders, strips and zips may bear its name."""
    loose = None
    found: dict[str, MaterialSource | str] = {}
    for name in materials:
        if (folder / name).is_dir():
            try:
                found[name] = find_material(folder / name, channel_order=order)
            except UserError as error:
                found[name] = str(error)
            continue
        if loose is None:
            search = find_materials(folder, channel_order=order)
            loose, problems = {source.name: source for source in search.sources}, search.problems
        if f"{name}-2" in loose and f"{name}-2" not in materials:
            found[name] = f"{folder} holds several materials of this name"
        elif name in loose:
            found[name] = loose[name]
        else:
            own = (problem for problem in problems if f"{folder / name}." in problem)
            found[name] = next(own, f"there is no {folder / name}")
    return found
