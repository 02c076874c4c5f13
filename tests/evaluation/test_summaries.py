import numpy as np
import pytest

from svbrdf.evaluation.summaries import carried_means, describe, differences, interval, verdict


def table(values, key="relight_rmse"):
    return {f"m{index}": {key: value} for index, value in enumerate(values)}


def test_the_interval_of_many_values_is_that_of_the_normal_approximation():
    values = np.random.default_rng(1).normal(3, 2, 200)
    error = 1.96 * values.std() / 200**0.5
    assert interval(values) == pytest.approx([values.mean() - error, values.mean() + error], abs=0.05 * error)
    assert interval(values) == interval(values) and interval(values[:1]) is None


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (6, 2.571), (31, 2.042), (1001, 1.962)])
def test_the_interval_follows_the_table_of_students_t(count, t):
    values = np.arange(count) - (count - 1) / 2
    assert interval(values)[1] / (values.std(ddof=1) / count**0.5) == pytest.approx(t, abs=1e-3)


@pytest.mark.parametrize("count", [2, 3, 6, 23])
def test_equal_methods_are_told_apart_one_time_in_twenty(count):
    trials = np.random.default_rng(count).lognormal(-3, 0.5, (1000, 2, count))
    found = [differences(table(ours), table(theirs))["relight_rmse"] for ours, theirs in trials]
    assert 0.03 < np.mean([verdict("relight_rmse", each) != "no clear difference" for each in found]) < 0.065


@pytest.mark.parametrize(
    ("key", "gaps", "expected"),
    [
        ("relight_rmse", [-0.0008, 0.0005, 0.0011, 0.0142, 0.0051, 0.0004], "no clear difference"),
        ("relight_rmse", [0.01], "no clear difference"),
        ("relight_rmse", [1e-6] * 9, "no clear difference"),
        ("relight_rmse", [0.010, 0.012, 0.011], "worse"),
        ("relight_psnr", [0.010, 0.012, 0.011], "better"),
    ],
)
def test_verdicts(key, gaps, expected):
    assert verdict(key, differences(table(gaps, key), table([0] * len(gaps), key))[key]) == expected


def test_a_medians_interval_is_that_of_the_sign_test_and_an_errors_is_not_negative():
    found = [interval(np.arange(1.0, count + 1), np.median) for count in (5, 6, 9, 100)]
    assert found == [None, [1, 6], [2, 8], [40, 61]]
    assert describe(table([0.1, 0.2]), {})["interval"]["relight_rmse"] == pytest.approx([0, 0.785], abs=1e-3)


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


def test_equal_methods_whose_seeds_differ_are_seldom_told_apart():
    """Each run is off by an amount of its own on all materials, which pairing by material would take for a lead."""
    random, alarms = np.random.default_rng(0), {"pooled": 0, "by material": 0}
    for _ in range(200):
        errors = 1 + random.normal(0, 0.1, (2, 3, 1)) + random.normal(0, 0.02, (2, 3, 8))
        runs = [[{str(i): {"relight_rmse": e} for i, e in enumerate(run)} for run in method] for method in errors]
        tables = [{str(i): {"relight_rmse": e} for i, e in enumerate(method.mean(0))} for method in errors]
        for name, given in (("pooled", runs), ("by material", ())):
            low, high = differences(*tables, given)["relight_rmse"]["interval"]
            alarms[name] += low * high > 0
    assert alarms["pooled"] <= 16 and alarms["by material"] > 100


@pytest.mark.parametrize(("key", "low"), [("relight_ssim", -1), ("roughness_correlation", -1), ("metal_share", 0)])
def test_an_interval_stays_within_its_figures_range(key, low):
    assert describe({"a": {key: 0.99}, "b": {key: 0.5}}, {})["interval"][key] == [low, 1]
