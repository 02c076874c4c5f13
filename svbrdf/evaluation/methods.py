"""What a test compares. Here are the methods that it runs; predictions.py has those whose maps it reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor

from svbrdf.capture.lamp_shots import lamp_shots
from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.capture.shots import FAR, Shots
from svbrdf.devices import describe_device
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.evaluation.materials import Case
from svbrdf.io.photos import photo_size
from svbrdf.material import Material
from svbrdf.prediction.least_squares import robust_least_squares
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.measuring import measure
from svbrdf.refinement.starts import with_located_flashes

BASELINE = "flat baseline"
PACKAGED = "packaged"
"""As a model, this name stands for the packaged weights, unless a file or folder has it."""

Run = TypeVar("Run")
Runs: TypeAlias = Run | Sequence[Run] | Mapping[str, Run | Sequence[Run]]
"""One, a list, or a dict by name. A text may also be NAME=RUN."""


@dataclass
class Method:
    """Methods that share a name are runs of one method, such as seeds."""

    name: str
    counts: Sequence[int]
    """The numbers of photos that it has results for."""
    files: list[Path] = field(default_factory=list, init=False)
    cautions: dict[str, list[str]] = field(default_factory=dict, init=False)
    """What a reader of its figures should know, with the materials that it holds for in place of {}."""

    def caution(self, text: str, material: str) -> None:
        self.cautions[text] = list(dict.fromkeys([*self.cautions.get(text, ()), material]))

    @property
    def identity(self) -> tuple[object, object]:
        """What the runs of one method share, and what tells them apart."""
        return type(self), None

    def facts(self, flash: bool) -> dict[str, Any]:
        return {}

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        assert isinstance(case, LampCase)
        return self.from_lamps(case.photos[:count], case.shots.lights[:count] / FAR)

    def whole_maps(self, name: str, case: LampCase, count: int) -> Material:
        """At the size of a lamp set's photos."""
        return self.from_lamps(*case.whole_photos(count))

    def from_lamps(self, photos: Tensor, towards: Tensor) -> Material:
        raise NotImplementedError


@dataclass
class Model(Method):
    predictor: Predictor
    predict: Callable[..., tuple[Material, str]]
    """The command `predict`: from photos and `light_from` to the maps and the light that it saw."""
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
        material, light = self.predict(shown, light_from=case.light.azimuth if self.told_direction else None)
        if (light == "flash") != case.light.flash:
            self.caution(f"took the light for {light} in {{}}", name)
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


class Flat(Method):
    """The baseline: what one gets without a network."""

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        return case.flat()

    def whole_maps(self, name: str, case: LampCase, count: int) -> Material:
        return Material.uniform(photo_size(case.files[0]))


class LeastSquares(Method):
    """It stands beside the models wherever lamp sets are tested with enough lamps."""

    def facts(self, flash: bool) -> dict[str, Any]:
        return {"description": "Lambert's law, solved four times with weights against highlights and shadows"}

    def from_lamps(self, photos: Tensor, towards: Tensor) -> Material:
        return robust_least_squares(photos, towards)


def load_models(models: Runs[str | Path | Predictor | None], device: str) -> list[tuple[str, Predictor]]:
    """Each with its name, in the order given."""
    loaded: list[tuple[str, Predictor]] = []
    for name, model in named_runs(models):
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


def named_runs(given: Runs[Any]) -> list[tuple[str | None, Any]]:
    if isinstance(given, Mapping):
        return [(name, run) for name, runs in given.items() for run in _listed(runs)]
    return [_split_name(run) if isinstance(run, str) else (None, run) for run in _listed(given)]


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def _split_name(text: str) -> tuple[str | None, str]:
    """NAME=PATH. Both may hold "=", as in `N=5=runs/rate=0.1`, so the path is the longest one that exists."""
    parts = text.split("=")
    paths = ["=".join(parts[count:]) for count in range(len(parts))]
    existing = (n for n, path in enumerate(paths) if any(map(_exists, (path, path.rpartition(":")[0]))))
    count = next(existing, min(1, len(parts) - 1))
    return "=".join(parts[:count]) if count else None, paths[count]


def _exists(path: str) -> bool:
    return bool(path) and Path(path).expanduser().exists()
