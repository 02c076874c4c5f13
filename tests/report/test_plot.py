import pytest

from svbrdf.evaluation.summaries import ratio
from svbrdf.report.plot import error_plot


def test_points_lie_on_linear_axes_with_round_ticks_from_zero():
    plot = error_plot([{1: 0.06, 2: 0.04, 5: 0.02}, dict.fromkeys((1, 2, 5), 0.074)])
    assert [label for _, label in plot.ticks] == ["0", "0.02", "0.04", "0.06", "0.08"]
    assert [point[0] for point in plot.lines[0]] == [0, 0.25, 1]
    assert [point[1] for point in plot.lines[0]] == pytest.approx([0.75, 0.5, 0.25])
    assert plot.lines[1][0][1] == pytest.approx(0.925)


def test_no_error_at_all_has_a_plot_and_no_ratio():
    assert error_plot([{1: 0.0}]).lines == [[(0.5, 0, 1, 0)]]
    assert ratio(0.01, 0.0) is None
