"""The geometry of the plot of a figure against the number of photos. The report draws it as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Plot:
    """Positions are in 0..1, from the bottom left of the axes."""

    lines: list[list[tuple[float, float, int, float]]]
    """For each method, (x, y, number of photos, error)."""
    ticks: list[tuple[float, str]]
    """(y, label)"""


def error_plot(methods: Sequence[Mapping[int, float]]) -> Plot:
    """The vertical axis starts at zero, so that a small gain looks small."""
    highest = max(1e-4, *(error for errors in methods for error in errors.values()))
    power = 10 ** math.floor(math.log10(highest / 4))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if 4 * power * factor >= highest)
    steps = math.ceil(highest / step)
    top, first, span = step * steps, min(methods[0]), max(methods[0]) - min(methods[0])
    return Plot(
        [[((n - first) / span if span else 0.5, error / top, n, error) for n, error in m.items()] for m in methods],
        [(index / steps, f"{index * step:.3g}") for index in range(steps + 1)],
    )
