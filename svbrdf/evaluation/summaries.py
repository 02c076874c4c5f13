"""From each material's figures to those of a set: means, medians, intervals, and differences between methods."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Scores = dict[str, float]
Table = Mapping[str, Scores]
"""One method's figures, by material."""

BY_MEDIAN = ("relief_strength", "detail_strength", "highlight_pattern")
"""Ratios, which are summarised by the median: one tiny denominator would decide their mean."""
RESAMPLES = 10_000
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


def describe(table: Table, groups: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """One block of metrics.json. `groups` holds the names of the materials of each kind."""

    def figures(scores: Sequence[Scores]) -> dict[str, Any]:
        columns = _columns(scores)
        return {
            "mean": means(scores),
            "median": {key: float(np.median(values)) for key, values in columns.items()},
            "interval": {key: interval(values, _centre(key)) for key, values in columns.items()},
        }

    return {
        **figures(list(table.values())),
        "groups": {kind: figures([table[name] for name in names]) for kind, names in groups.items()},
        "materials": dict(table),
    }


def interval(values: np.ndarray, statistic: Callable[..., Any] = np.mean) -> list[float] | None:
    """The 95% percentile bootstrap interval, the same in every run. One value has none."""
    if len(values) < 2:
        return None
    generator, parts = np.random.default_rng(0), 20  # In parts, to bound the memory for a large set.
    resampled = [statistic(generator.choice(values, (RESAMPLES // parts, len(values))), axis=1) for _ in range(parts)]
    return np.percentile(resampled, [2.5, 97.5]).tolist()


def differences(ours: Table, theirs: Table) -> dict[str, dict[str, Any]]:
    """For each figure that can be better or worse: ours minus theirs, paired by material."""
    paired = [
        {key: own[key] - theirs[name][key] for key in own if better_sign(key) and key in theirs[name]}
        for name, own in ours.items()
    ]
    result = {}
    for key, values in _columns(paired).items():
        wins, losses = (int((side * better_sign(key) * values >= NEGLIGIBLE).sum()) for side in (1, -1))
        result[key] = {
            "mean": float(values.mean()),
            "interval": interval(values),
            "wins": wins,
            "losses": losses,
            "ties": len(values) - wins - losses,
        }
    return result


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


def _columns(scores: Sequence[Scores]) -> dict[str, np.ndarray]:
    """Each figure's values, from the materials that have it."""
    return {key: np.array([own[key] for own in scores if key in own], dtype=float) for key in all_keys(scores)}


def _centre(key: str) -> Callable[..., Any]:
    return np.median if key in BY_MEDIAN else np.mean
