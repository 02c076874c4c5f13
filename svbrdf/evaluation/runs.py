"""Several runs of one method, such as seeds: methods that share a name."""

import statistics
from collections.abc import Sequence

from svbrdf.errors import UserError
from svbrdf.evaluation.methods import BASELINE, Method, Model, Predictions
from svbrdf.evaluation.summaries import Scores


def runs_by_name(methods: Sequence[Method]) -> dict[str, list[Method]]:
    if not methods:
        raise UserError("there is nothing to test: give a --model or --predictions")
    found: dict[str, list[Method]] = {}
    for method in methods:
        if not method.name.strip():
            raise UserError("a method's name is empty: write NAME=PATH")
        found.setdefault(method.name, []).append(method)
    for name, runs in found.items():
        if name == BASELINE or any(_design(run) != _design(runs[0]) for run in runs):
            raise UserError(
                f"two methods are called '{name}': give each its own NAME in NAME=PATH. "
                "Only runs of one network may share a name"
            )
        if len(set(map(_content, runs))) < len(runs):
            raise UserError(f"'{name}' is given the same run twice: pool runs with different seeds")
    return found


def pooled(runs: Sequence[Scores]) -> Scores:
    """One material's figures: the mean of each over the runs that have it."""
    keys = dict.fromkeys(key for scores in runs for key in scores)
    return {key: statistics.fmean(scores[key] for scores in runs if key in scores) for key in keys}


def _design(method: Method) -> object:
    if not isinstance(method, Model):
        return None
    return method.predictor.parameter_count, getattr(getattr(method.predictor, "network", None), "config", None)


def _content(method: Method) -> object:
    if not isinstance(method, Model):
        return method.folder.resolve() if isinstance(method, Predictions) else method.name
    return getattr(method.predictor, "sha256", None) or id(method.predictor)
