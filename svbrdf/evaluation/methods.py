"""What a test compares. Here are the methods that it runs; predictions.py has those whose maps it reads."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from svbrdf.capture.lamp_shots import lamp_shots
from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.capture.shots import Shots
from svbrdf.devices import describe_device
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.evaluation.materials import Case
from svbrdf.material import Material
from svbrdf.prediction.least_squares import robust_least_squares
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.measuring import measure
from svbrdf.refinement.starts import with_located_flashes

BASELINE = "flat baseline"
PACKAGED = "packaged"
"""As a model, this name stands for the packaged weights, unless a file or folder has it."""

Direction = Literal["unknown", "told", "both"]
OneModel = str | Path | Predictor | None
Models = OneModel | Sequence[OneModel] | Mapping[str, OneModel | Sequence[OneModel]]


@dataclass
class Method:
    """Methods that share a name are runs of one method, such as seeds."""

    name: str
    counts: Sequence[int]
    """The numbers of photos that it has results for."""
    cautions: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list), init=False)
    """What a reader of its figures should know, with the materials that it holds for in place of {}."""

    @property
    def files(self) -> list[Path]:
        return []

    @property
    def identity(self) -> tuple[object, object]:
        """What the runs of one method share, and what tells them apart."""
        return type(self), None

    def facts(self, flash: bool) -> dict[str, Any]:
        raise NotImplementedError

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        assert isinstance(case, LampCase)
        return self.from_lamps(*case.lit_photos(count))

    def whole_maps(self, name: str, case: LampCase, count: int) -> Material:
        """At the size of a lamp set's photos."""
        return self.from_lamps(*case.whole_photos(count))

    def from_lamps(self, photos: Tensor, towards: Tensor) -> Material:
        raise NotImplementedError


@dataclass
class Model(Method):
    predictor: Predictor
    predict: Callable[..., tuple[Material, str]]
    """The command `predict`: from the predictor, photos and `light_from` to the maps and the light that it saw."""
    told_direction: bool = False
    under_lamps: bool = False
    """Whether a lamp network does its work, as in `scan`: its own, or else the packaged one."""

    @property
    def identity(self) -> tuple[object, object]:
        return (type(self), self.predictor.network.config), self.predictor.sha256 or id(self.predictor)

    def facts(self, flash: bool) -> dict[str, Any]:
        working = self.working(flash)
        return {
            "model": self.predictor.name,
            "parameters": working.parameter_count,
            "sha256": working.sha256,
            "device": describe_device(working.device),
            "told_direction": self.told_direction,
        }

    def working(self, flash: bool) -> Predictor:
        """The packaged weights have a network for each light."""
        if self.under_lamps:
            return self.predictor.for_lamps
        return (not flash and self.predictor.daylight) or self.predictor

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        if self.told_direction and case.light.azimuth is None:
            raise UserError("--direction: this scene has no sun to tell of")
        if isinstance(case, LampCase) and count >= FEWEST_LAMPS:
            return super().maps(name, case, count)
        if case.light.lamps is not None:
            return self.working(True)(case.photos[:count], lamps=case.light.lamps[:count])
        shown = case.photos[: 1 if isinstance(case, LampCase) else count]
        material, light = self.predict(self.predictor, shown, case.light.azimuth if self.told_direction else None)
        if (light == "flash") != case.light.flash:
            self.cautions[f"took the light for {light} in {{}}"].append(name)
        return material

    def from_lamps(self, photos: Tensor, towards: Tensor) -> Material:
        return measure(lamp_shots(photos, towards), self.predictor, keep=1).material


class Fitted(Model):
    """What `scan` makes of aligned flash photos. Like the model, it is told no position."""

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        if not case.light.flash or case.light.lamps is not None:
            raise UserError("--fit is for flash photos")
        unplaced = Shots(case.photos[:count], torch.empty(0), torch.empty(0), positions_known=False)
        return measure(with_located_flashes(self.predictor, unplaced), self.predictor).material


class LeastSquares(Method):
    """It stands beside the models wherever lamp sets are tested with enough lamps."""

    def facts(self, flash: bool) -> dict[str, Any]:
        return {"description": "Lambert's law, solved four times with weights against highlights and shadows"}

    def from_lamps(self, photos: Tensor, towards: Tensor) -> Material:
        return robust_least_squares(photos, towards)


def load_models(models: Models, device: str) -> list[tuple[str, Predictor]]:
    """Each with its name, in the order given."""
    named: list[tuple[str | None, OneModel]]
    if isinstance(models, Mapping):
        named = [(name, model) for name, runs in models.items() for model in listed(runs)]
    else:
        named = [_split_name(model) for model in listed(models)]
    loaded: list[tuple[str, Predictor]] = []
    for name, model in named:
        if isinstance(model, str):
            model = None if model == PACKAGED and not Path(model).exists() else Path(model).expanduser()
        predictor = model if isinstance(model, Predictor) else Predictor.load(model, device)
        numbered = (f"{predictor.name} ({number})" for number in range(2, len(loaded) + 2))
        free = (each for each in (predictor.name, *numbered) if each not in dict(loaded))
        loaded.append((next(free) if name is None else name, predictor))
    return loaded


def runs_by_name(methods: Sequence[Method]) -> dict[str, list[Method]]:
    found: dict[str, list[Method]] = {}
    for method in methods:
        if not method.name.strip():
            raise UserError("a method's name is empty: write NAME=PATH")
        found.setdefault(method.name, []).append(method)
    for name, runs in found.items():
        if name == BASELINE or any(
            (run.identity[0], run.counts) != (runs[0].identity[0], runs[0].counts) for run in runs
        ):
            raise UserError(
                f"two methods are called '{name}': give each its own NAME in NAME=PATH. "
                "Only runs of one network, for the same numbers of photos, may share a name"
            )
        if len({run.identity[1] for run in runs}) < len(runs):
            raise UserError(f"'{name}' is given the same run twice: pool runs with different seeds")
    return found


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def _split_name(model: OneModel) -> tuple[str | None, OneModel]:
    """The text NAME=MODEL. A run may be called `rate=0.1`, so a path that exists is taken whole."""
    if isinstance(model, str) and "=" in model and not Path(model).exists():
        name, _, path = model.partition("=")
        return name, path
    return None, model
