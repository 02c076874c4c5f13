"""Methods × photo counts × materials: scoring one material, and the figures of metrics.json from all."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.evaluation.materials import Case, Relit
from svbrdf.evaluation.methods import BASELINE, Flat, Method, Model, runs_by_name
from svbrdf.evaluation.settings import Settings
from svbrdf.evaluation.subjects import Subject
from svbrdf.evaluation.summaries import Scores, Table, carried_means, describe, differences
from svbrdf.metrics import average


class Estimate(NamedTuple):
    method: Method
    """Its first run."""
    place: int
    """Of the method, counted from 0."""
    photos: int
    relit: Relit


@dataclass(frozen=True)
class Trial:
    """Every method's results for one subject. The flat baseline's come last."""

    name: str
    case: Case | RealCase
    estimates: list[Estimate]


class Comparison:
    """Keeps only figures from one subject to the next, so memory does not grow with the test set.

    Methods that share a name are runs of one method. A material's figures are their means.
    """

    def __init__(self, methods: Sequence[Method], settings: Settings, figures: ImageFigures) -> None:
        self.real, self.image_figures = bool(settings.captures), figures
        # Which of a capture's photos are unseen depends on their number, so there each has its own baseline.
        self.runs = runs_by_name(methods) | {BASELINE: [Flat(BASELINE, settings.photos if self.real else [1])]}
        self.materials: dict[str, dict[str, Any]] = {}
        self.any_flash = False
        self._scores: dict[tuple[str, int], dict[str, list[Scores]]] = defaultdict(dict)
        """For a method and a number of photos: by material, each run's figures."""
        self._seconds: dict[tuple[str, int], list[float]] = defaultdict(list)
        self._trained_on: dict[str, list[str]] = defaultdict(list)

    def add(self, subject: Subject) -> Trial:
        """If any method fails, this raises and counts the subject for none: means over unequal sets would mislead."""
        trial = Trial(subject.name, case := subject.load(), [])
        results = [
            (runs[0], place, count, [self._scored(run, trial, count) for run in runs])
            for place, runs in enumerate(self.runs.values())
            for count in runs[0].counts
        ]
        for method, place, count, each in results:
            self._scores[method.name, count][subject.name] = [relit.scores for relit in each]
            trial.estimates.append(Estimate(method, place, count, each[0]))
        for name, runs in self.runs.items():
            learnt = [run.working(case.light.flash).trained_on for run in runs if isinstance(run, Model)]
            if any(digests and not digests.isdisjoint(subject.fingerprint().values()) for digests in learnt):
                self._trained_on[name].append(subject.name)
        self.materials[subject.name] = case.facts() | {"files": list(map(str, subject.files))}
        self.any_flash |= case.light.flash
        return trial

    def figures(self) -> dict[str, Any]:
        groups = defaultdict(list)
        for name, facts in () if self.real else self.materials.items():
            groups[facts["kind"]].append(name)
        flat = {count: describe(self._table(BASELINE, count), groups) for count in self.runs[BASELINE][0].counts}

        methods = {}
        for name in list(self.runs)[:-1]:
            blocks, paired, carried = {}, {}, {}
            for count in self.runs[name][0].counts:
                own, runs = self._table(name, count), self._each_run(name, count)
                blocks[str(count)] = describe(own, groups, runs) | ({"baseline": flat[count]} if self.real else {})
                paired[str(count)] = {
                    other: differences(own, theirs, (runs, self._each_run(other, count)))
                    for other in self.runs
                    if other != name and (theirs := self._table(other, count))
                }
                carried[str(count)] = carried_means(own, self._table(BASELINE, count))
            methods[name] = self._facts(name) | {"photos": blocks, "differences": paired, "carried": carried}
        name, first = next(iter(methods.items()))
        return {
            "model": {"name": name, "parameters": first.get("parameters")},
            "photos": first["photos"],
            "baseline": flat[min(flat)],
            "methods": methods,
            "materials": self.materials,
        }

    def _table(self, name: str, count: int) -> Table:
        scores = self._scores[name, 1 if name == BASELINE and not self.real else count]
        return {material: average(runs) for material, runs in scores.items()}

    def _each_run(self, name: str, count: int) -> list[Table]:
        scores = self._scores[name, count]
        return [dict(zip(scores, run, strict=True)) for run in zip(*scores.values(), strict=True)]

    def _facts(self, name: str) -> dict[str, Any]:
        runs = [run.facts(self.any_flash) for run in self.runs[name]]
        facts = runs[0] | ({"runs": runs} if len(runs) > 1 else {})
        facts["cautions"] = {text: names for run in self.runs[name] for text, names in run.cautions.items()}
        if isinstance(first := self.runs[name][0], Model):
            # The median leaves out the first, slow call.
            facts["seconds"] = {str(count): statistics.median(self._seconds[name, count]) for count in first.counts}
            facts["trained_on"] = self._trained_on[name]
        return facts

    def _scored(self, method: Method, trial: Trial, count: int) -> Relit:
        name, case, started = trial.name, trial.case, time.perf_counter()
        try:
            material = method.maps(name, case, count)
        except UserError as error:
            raise UserError(f"{method.name}: {error}") from error
        self._seconds[method.name, count].append(time.perf_counter() - started)
        relit = case.scored(material, count, self.image_figures)
        if isinstance(case, LampCase) and case.reference is not None and count >= FEWEST_LAMPS:
            relit.scores.update(case.normal_scores(method.whole_maps(name, case, count)))
        if not all(map(math.isfinite, relit.scores.values())):
            raise UserError(f"{method.name}: its maps hold values that are not finite")
        return relit
