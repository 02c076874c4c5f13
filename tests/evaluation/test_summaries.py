import numpy as np
import pytest

from svbrdf.evaluation.summaries import carried_means, describe, differences, interval


def table(values, key="relight_rmse"):
    return {f"m{index}": {key: value} for index, value in enumerate(values)}


def test_the_interval_of_many_values_is_that_of_the_normal_approximation():
    values = np.random.default_rng(1).normal(3, 2, 200)
    error = 1.96 * values.std() / 200**0.5
    assert interval(values) == pytest.approx([values.mean() - error, values.mean() + error], abs=0.05 * error)
    assert interval(values) == interval(values) and interval(values[:1]) is None


def test_a_block_has_the_figures_of_the_whole_and_of_each_kind():
    block = describe(table([1, 2, 9]), {"metal": ["m2"], "dielectric": ["m0", "m1"]})
    assert (block["mean"], block["median"]) == ({"relight_rmse": 4}, {"relight_rmse": 2})
    assert [group["mean"]["relight_rmse"] for group in block["groups"].values()] == [9, 1.5]


@pytest.mark.parametrize(("key", "wins", "losses"), [("relight_rmse", 8, 1), ("relight_psnr", 1, 8)])
def test_pairing_finds_a_small_steady_difference_among_unlike_materials(key, wins, losses):
    theirs = np.arange(1.0, 11)
    paired = differences(table(theirs + np.array([-0.1] * 8 + [0.1, 0]), key), table(theirs, key))[key]
    assert (paired["wins"], paired["losses"], paired["ties"]) == (wins, losses, 1)
    assert paired["mean"] == pytest.approx(-0.07) and paired["interval"][1] < 0


def test_a_mean_or_a_ratio_that_hangs_on_a_few_materials_is_found():
    even, peaked = [0.1] * 20, [0.1] * 18 + [0.9, 1.0]
    assert carried_means(table(even), table(even)) == {}
    for ours, flat in [(peaked, even), (even, peaked)]:
        found = carried_means(table(ours), table(flat))["relight_rmse"]
        assert found == {"materials": ["m19", "m18"], "mean": pytest.approx(0.1), "ratio": pytest.approx(1)}
