"""Methods × photo counts × materials: scoring one material, and the figures of metrics.json from all."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.evaluation.materials import Case, Relit, check_finite
from svbrdf.evaluation.methods import BASELINE, Method, Model, runs_by_name
from svbrdf.evaluation.subjects import Subject
from svbrdf.evaluation.summaries import Scores, Table, carried_means, describe, differences
from svbrdf.material import Material
from svbrdf.metrics import average


@dataclass(frozen=True)
class Trial:
    """Every method's result for one subject."""

    case: Case | RealCase
    baselines: dict[int, Relit]
    estimates: dict[str, dict[int, Relit]]
    """Of each method's first run, by its name and the number of photos shown."""


class Comparison:
    """Keeps only figures from one subject to the next, so memory does not grow with the test set.

    Methods that share a name are runs of one method. A material's figures are their means.
    """

    def __init__(
        self, methods: Sequence[Method], counts: Sequence[int], figures: ImageFigures, intensity: float | None
    ) -> None:
        self.runs, self.counts, self.image_figures, self.intensity = runs_by_name(methods), counts, figures, intensity
        self.names = [*self.runs, BASELINE]
        self.materials: dict[str, dict[str, Any]] = {}
        self.any_flash = False
        self._scores: dict[tuple[str, int], dict[str, list[Scores]]] = defaultdict(dict)
        """For a method and a number of photos: by material, each run's figures."""
        self._seconds: dict[tuple[str, int], list[float]] = defaultdict(list)
        self._trained_on: dict[str, list[str]] = defaultdict(list)

    def add(self, subject: Subject) -> Trial:
        """If any method fails, this raises and counts the subject for none: means over unequal sets would mislead."""
        case = subject.load()
        if isinstance(case, RealCase):
            baselines = case.baselines(self.counts, self.image_figures)
            for count, flat in baselines.items():
                if _has_true_normals(case, count):
                    baselines[count] = _with_degrees(flat, case, None)
        else:
            baselines = case.baselines(self.counts, self.image_figures, self.intensity)
        estimates = {
            (name, count): [self._estimate(run, subject.name, case, count) for run in runs]
            for name, runs in self.runs.items()
            for count in runs[0].counts
        }
        for key, each in (estimates | {(BASELINE, count): [flat] for count, flat in baselines.items()}).items():
            self._scores[key][subject.name] = [estimate.scores for estimate in each]
        for name, runs in self.runs.items():
            learnt = [run.working(case.light.flash).trained_on for run in runs if isinstance(run, Model)]
            if any(digests and not digests.isdisjoint(subject.fingerprint().values()) for digests in learnt):
                self._trained_on[name].append(subject.name)
        self.materials[subject.name] = case.facts() | {"files": [str(file) for file in subject.files]}
        self.any_flash |= case.light.flash
        firsts = {name: {n: estimates[name, n][0] for n in runs[0].counts} for name, runs in self.runs.items()}
        return Trial(case, baselines, firsts)

    def figures(self) -> dict[str, Any]:
        groups: dict[str, list[str]] = {}
        for name, facts in self.materials.items():
            if "kind" in facts:
                groups.setdefault(facts["kind"], []).append(name)
        real = any(facts["feed"] == "capture" for facts in self.materials.values())
        tables = {key: {name: average(runs) for name, runs in scores.items()} for key, scores in self._scores.items()}
        flat = {count: describe(tables[BASELINE, count], groups) for count in self.counts[: None if real else 1]}

        methods = {}
        for name in self.runs:
            blocks, paired, carried = {}, {}, {}
            for count in self.runs[name][0].counts:
                own, runs = tables[name, count], self._each_run(name, count)
                blocks[str(count)] = describe(own, groups, runs) | ({"baseline": flat[count]} if real else {})
                paired[str(count)] = {
                    other: differences(own, tables[other, count], (runs, self._each_run(other, count)))
                    for other in self.names
                    if other != name and (other, count) in tables
                }
                carried[str(count)] = carried_means(own, tables[BASELINE, count])
            methods[name] = self._facts(name) | {"photos": blocks, "differences": paired, "carried": carried}
        return {
            "model": {"name": self.names[0], "parameters": methods[self.names[0]].get("parameters")},
            "photos": methods[self.names[0]]["photos"],
            "baseline": flat[self.counts[0]],
            "methods": methods,
            "materials": self.materials,
        }

    def _each_run(self, name: str, count: int) -> list[Table]:
        scores = self._scores[name, count]
        return [dict(zip(scores, run, strict=True)) for run in zip(*scores.values(), strict=True)]

    def _facts(self, name: str) -> dict[str, Any]:
        runs = [run.facts(self.any_flash) for run in self.runs[name]]
        facts = runs[0] | ({"runs": runs} if len(runs) > 1 else {})
        facts["cautions"] = {
            text: list(dict.fromkeys(names)) for run in self.runs[name] for text, names in run.cautions.items()
        }
        if isinstance(first := self.runs[name][0], Model):
            # The median leaves out the first, slow call.
            facts["seconds"] = {str(count): statistics.median(self._seconds[name, count]) for count in first.counts}
            facts["trained_on"] = self._trained_on[name]
        return facts

    def _estimate(self, method: Method, name: str, case: Case | RealCase, count: int) -> Relit:
        try:
            started = time.perf_counter()
            material = method.maps(name, case, count)
            self._seconds[method.name, count].append(time.perf_counter() - started)
            check_finite(material, "the prediction")
        except UserError as error:
            raise UserError(f"{method.name}: {error}") from error
        relit = case.scored(material, count, self.image_figures)
        if _has_true_normals(case, count):
            return _with_degrees(relit, case, method.whole_maps(name, case, count))
        return relit


def _has_true_normals(case: Case | RealCase, count: int) -> TypeGuard[LampCase]:
    return isinstance(case, LampCase) and case.reference is not None and count >= FEWEST_LAMPS


def _with_degrees(relit: Relit, case: LampCase, whole: Material | None) -> Relit:
    return replace(relit, scores=relit.scores | case.normal_scores(whole))
