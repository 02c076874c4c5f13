"""Methods × photo counts × materials: scoring one material, and the figures of metrics.json from all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.materials import Case, Relit, check_finite
from svbrdf.evaluation.methods import BASELINE, Method
from svbrdf.evaluation.subjects import Subject
from svbrdf.evaluation.summaries import Scores, carried_means, describe, differences


@dataclass(frozen=True)
class Trial:
    """Every method's result for one subject."""

    case: Case | RealCase
    baselines: dict[int, Relit]
    estimates: list[dict[int, Relit]]
    """For each method, by the number of photos shown."""


class Comparison:
    """Keeps only figures from one subject to the next, so memory does not grow with the test set."""

    def __init__(
        self, methods: Sequence[Method], counts: Sequence[int], figures: ImageFigures, intensity: float | None
    ) -> None:
        self.methods, self.counts, self.image_figures, self.intensity = methods, counts, figures, intensity
        self.names = [*(method.name for method in methods), BASELINE]
        self.tables: dict[tuple[str, int], dict[str, Scores]] = {(n, count): {} for n in self.names for count in counts}
        self.materials: dict[str, dict[str, Any]] = {}
        self.any_flash = False

    def add(self, subject: Subject) -> Trial:
        """If any method fails, this raises and counts the subject for none: means over unequal sets would mislead."""
        case = subject.load()
        if isinstance(case, RealCase):
            baselines = case.baselines(self.counts, self.image_figures)
        else:
            baselines = case.baselines(self.counts, self.image_figures, self.intensity)
        estimates = [{n: self._estimate(method, subject.name, case, n) for n in self.counts} for method in self.methods]
        for name, by_count in zip(self.names, [*estimates, baselines], strict=True):
            for count, estimate in by_count.items():
                self.tables[name, count][subject.name] = estimate.scores
        self.materials[subject.name] = case.facts() | {"files": [str(file) for file in subject.files]}
        self.any_flash |= case.light.flash
        return Trial(case, baselines, estimates)

    def figures(self) -> dict[str, Any]:
        groups: dict[str, list[str]] = {}
        for name, facts in self.materials.items():
            if "kind" in facts:
                groups.setdefault(facts["kind"], []).append(name)
        real = any(facts["feed"] == "capture" for facts in self.materials.values())
        flat = {count: describe(self.tables[BASELINE, count], groups) for count in self.counts[: None if real else 1]}

        methods = {}
        for method in self.methods:
            blocks, paired, carried = {}, {}, {}
            for count in self.counts:
                own, others = self.tables[method.name, count], [name for name in self.names if name != method.name]
                blocks[str(count)] = describe(own, groups) | ({"baseline": flat[count]} if real else {})
                paired[str(count)] = {other: differences(own, self.tables[other, count]) for other in others}
                carried[str(count)] = carried_means(own, self.tables[BASELINE, count])
            methods[method.name] = method.facts(self.any_flash) | {
                "photos": blocks,
                "differences": paired,
                "carried": carried,
            }
        return {
            "model": {"name": self.names[0], "parameters": methods[self.names[0]].get("parameters")},
            "photos": methods[self.names[0]]["photos"],
            "baseline": flat[self.counts[0]],
            "methods": methods,
            "materials": self.materials,
        }

    def _estimate(self, method: Method, name: str, case: Case | RealCase, count: int) -> Relit:
        try:
            material = check_finite(method.maps(name, case, count), "the prediction")
        except UserError as error:
            raise UserError(f"{method.name}: {error}") from error
        return case.scored(material, count, self.image_figures)
