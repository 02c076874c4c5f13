"""The geometry of the plot of error against the number of photos. The report draws it as SVG."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Plot:
    """Positions are in 0..1, from the bottom left of the axes."""

    points: list[tuple[float, float, int, float]]
    """(x, y, number of photos, error)"""
    baseline: float
    ticks: list[tuple[float, str]]
    """(y, label)"""


def error_plot(errors: Mapping[int, float], baseline: float) -> Plot:
    """The vertical axis starts at zero, so that a small gain looks small."""
    highest = max(*errors.values(), baseline, 1e-4)
    power = 10 ** math.floor(math.log10(highest / 4))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if 4 * power * factor >= highest)
    steps = math.ceil(highest / step)
    top, first, span = step * steps, min(errors), max(errors) - min(errors)
    return Plot(
        [((n - first) / span if span else 0.5, error / top, n, error) for n, error in errors.items()],
        baseline / top,
        [(index / steps, f"{index * step:.3g}") for index in range(steps + 1)],
    )
