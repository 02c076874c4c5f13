"""From each material's figures to those of a set: means, medians, intervals, and differences between methods."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Scores = dict[str, float]
Table = Mapping[str, Scores]
"""One method's figures, by material."""

BY_MEDIAN = ("relief_strength", "detail_strength", "highlight_pattern")
"""Ratios, which are summarised by the median: one tiny denominator would decide their mean."""
CONFIDENCE = 0.95
NEGLIGIBLE = 5e-5
"""An error that prints as zero: a ratio to it would be noise, and a difference below it is a tie."""
CARRIED_FACTOR = 1.25
_FEWEST_TO_CARRY = 5
"""Among fewer materials, any one sways the mean."""


def better_sign(key: str) -> int:
    """1 where more is better, -1 where less is, and 0 for a figure that only describes."""
    if key in (*BY_MEDIAN, "metal_share"):
        return 0
    return 1 if key.endswith(("_psnr", "_ssim", "_correlation")) else -1


def is_error(key: str) -> bool:
    """Whether the figure is 0 at best, so that a ratio of two means something."""
    return better_sign(key) < 0


def ratio(error: float, baseline: float) -> float | None:
    return error / baseline if baseline >= NEGLIGIBLE else None


def all_keys(scores: Iterable[Scores]) -> list[str]:
    """Every figure that any of them has, in the order of the most complete one."""
    return list(dict.fromkeys(key for own in sorted(scores, key=len, reverse=True) for key in own))


def means(scores: Sequence[Scores]) -> Scores:
    return {key: float(_centre(key)(values)) for key, values in _columns(scores).items()}


def describe(table: Table, groups: Mapping[str, Sequence[str]], runs: Sequence[Table] = ()) -> dict[str, Any]:
    """One block of metrics.json. `groups` holds the names of the materials of each kind. `table` may pool `runs`."""

    def figures(names: Collection[str]) -> dict[str, Any]:
        scores = [table[name] for name in names]
        columns, by_run = _columns(scores), _run_means(runs, names)
        reaches = {key: interval(values, _centre(key), [by_run.get(key, ())]) for key, values in columns.items()}
        return {
            "mean": means(scores),
            "median": {key: float(np.median(values)) for key, values in columns.items()},
            "interval": {key: _possible(key, reach) for key, reach in reaches.items()},
        } | ({"runs": {key: values.tolist() for key, values in by_run.items()}} if len(runs) > 1 else {})

    return {
        **figures(table),
        "groups": {kind: figures(names) for kind, names in groups.items()},
        "materials": dict(table),
    }


def interval(
    values: np.ndarray, statistic: Callable[..., Any] = np.mean, runs: Iterable[Any] = ()
) -> list[float] | None:
    """The 95% confidence interval of `np.mean` (Student's t; from 2 values) or of `np.median` (from 6 values).

    A percentile bootstrap is too narrow for a few materials: with 6 it misses 15% of the time.
    Each of `runs` holds the means of a method's runs. Their variance adds to a mean's, as in Welch's test.
    """
    from scipy import special  # Importing scipy.stats would take as long as testing three materials.

    if statistic is np.median:
        rank = (special.bdtr(np.arange(len(values)), len(values), 0.5) <= (1 - CONFIDENCE) / 2).sum()
        return np.sort(values)[[rank - 1, -rank]].tolist() if rank else None
    if len(values) < 2:
        return None
    samples = [np.asarray(sample) for sample in (values, *runs) if len(sample) > 1]
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    shares = variances / variances.sum() if variances.any() else np.ones(1)
    freedom = 1 / sum(share**2 / (len(sample) - 1) for share, sample in zip(shares, samples, strict=False))
    reach = special.stdtrit(freedom, (1 + CONFIDENCE) / 2) * math.sqrt(variances.sum())
    return [float(values.mean() - reach), float(values.mean() + reach)]


def differences(ours: Table, theirs: Table, runs: Iterable[Sequence[Table]] = ()) -> dict[str, dict[str, Any]]:
    """For each figure that can be better or worse: ours minus theirs, paired by material. `runs` are those of each."""
    by_run = [_run_means(each, ours) for each in runs]
    paired = [
        {key: own[key] - theirs[name][key] for key in own if better_sign(key) and key in theirs[name]}
        for name, own in ours.items()
    ]
    result = {}
    for key, values in _columns(paired).items():
        wins, losses = (int((side * better_sign(key) * values >= NEGLIGIBLE).sum()) for side in (1, -1))
        result[key] = {
            "mean": float(values.mean()),
            "interval": interval(values, runs=[each.get(key, ()) for each in by_run]),
            "wins": wins,
            "losses": losses,
            "ties": len(values) - wins - losses,
        }
    return result


def verdict(key: str, difference: Mapping[str, Any]) -> str:
    """What one entry of `differences` shows, in words. It is clear only if its interval excludes zero."""
    low, high = difference["interval"] or (0, 0)
    if low * high <= 0 or not difference["wins"] + difference["losses"]:
        return "no clear difference"
    return "better" if low * better_sign(key) > 0 else "worse"


def carried_means(ours: Table, flat: Table) -> dict[str, dict[str, Any]]:
    """The errors whose mean, or its ratio to the baseline's, hangs on a few materials; and both without those.

    The few are the tenth with the largest error, ours or the baseline's.
    """
    found = {}
    for key in filter(is_error, _columns(list(ours.values()))):
        names = [name for name in ours if key in ours[name] and key in flat[name]]
        own, base = (np.array([table[name][key] for name in names]) for table in (ours, flat))
        if len(names) < _FEWEST_TO_CARRY or own.mean() < NEGLIGIBLE:
            continue
        whole, most = ratio(own.mean(), base.mean()), CARRIED_FACTOR
        for errors in (own, base):
            few = np.argsort(-errors, kind="stable")[: max(1, len(names) // 10)]
            mean = float(np.delete(own, few).mean())
            share = ratio(mean, float(np.delete(base, few).mean()))
            factors = [own.mean() / max(mean, NEGLIGIBLE)]
            if whole and share:
                factors += [whole / share, share / whole]
            if max(factors) > most:
                most = max(factors)
                found[key] = {"materials": [names[index] for index in few], "mean": mean, "ratio": share}
    return found


def _possible(key: str, bounds: list[float] | None) -> list[float] | None:
    """However wide an interval is, it stays within the values that its figure can take."""
    if key.endswith(("_ssim", "_correlation")):
        return bounds and np.clip(bounds, -1, 1).tolist()
    return bounds and np.clip(bounds, 0, 1 if key == "metal_share" else math.inf).tolist()


def _columns(scores: Sequence[Scores]) -> dict[str, np.ndarray]:
    """Each figure's values, from the materials that have it."""
    return {key: np.array([own[key] for own in scores if key in own], dtype=float) for key in all_keys(scores)}


def _run_means(runs: Sequence[Table], names: Collection[str]) -> dict[str, np.ndarray]:
    return _columns([means([run[name] for name in names]) for run in runs])


def _centre(key: str) -> Callable[..., Any]:
    return np.median if key in BY_MEDIAN else np.mean
