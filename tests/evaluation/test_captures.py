from dataclasses import replace

import pytest
import torch

from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.summaries import means
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.render import surface_points


@pytest.fixture(scope="module")
def truth():
    x, y, _ = surface_points((256, 256))
    slopes = 0.1 * torch.stack([(40 * x).cos() * (40 * y).sin(), (40 * x).sin() * (40 * y).cos()])
    return replace(Material.uniform((256, 256), (0.3, 0.2, 0.1), 0.35), normal=normal_from_tilt(slopes))


@pytest.fixture(scope="module")
def case(truth, write_capture, tmp_path_factory):
    return RealCase.load(write_capture(tmp_path_factory.mktemp("capture"), truth))


def test_the_photo_nearest_the_axis_comes_first_and_the_others_keep_their_order(case):
    assert case.shots.lights[:, 0].tolist() == pytest.approx([0.1, -0.7, 0.6, 0.7, -0.5])


def test_the_true_maps_score_best_under_an_intensity_that_nobody_told(truth, case):
    scores = case.scored(truth, 1).scores
    assert scores["unseen_rmse"] < 0.003 and scores["seen_rmse"] < 0.003 and scores["metal_share"] == 0
    assert (scores["relief_correlation"], scores["relief_strength"]) == pytest.approx((1, 1), abs=0.02)


def test_relief_is_compared_without_its_broad_lean(truth, case):
    leaning = replace(truth, normal=normal_from_tilt(0.1 - 0.5 * tilt_from_normal(truth.normal)))
    scores = case.scored(leaning, 1).scores
    assert (scores["relief_correlation"], scores["relief_strength"]) == pytest.approx((-1, 0.5), abs=0.02)


def test_the_baseline_explains_its_own_photo_and_not_the_others(case):
    scores = case.scored(case.flat(), 1).scores
    assert scores["seen_rmse"] < 0.5 * scores["unseen_rmse"] and scores["relief_strength"] == 0


def test_figures_that_cannot_be_had_are_left_out(truth, case):
    assert list(replace(case, reference=None).scored(truth, 5).scores) == ["seen_rmse", "metal_share"]
    scores = [{"seen_rmse": 1, "relief_strength": s} for s in (1, 2, 9)] + [{"seen_rmse": 5}]
    assert means(scores) == {"seen_rmse": 2, "relief_strength": 2}


def test_matched_figures_forgive_exposure_and_a_misplaced_flash(truth, case):
    gains, shift = torch.tensor([1, 0.5, 0.8, 0.6, 0.7])[:, None, None, None], torch.tensor([0.3, -0.2, 0])
    shots = replace(case.shots, photos=case.photos * gains, lights=case.shots.lights + shift)
    scores = replace(case, shots=replace(shots, cameras=shots.lights)).scored(truth, 1).scores
    assert list(scores)[:3] == ["matched_rmse", "detail_correlation", "detail_strength"]
    assert scores["matched_rmse"] < 0.006 and scores["unseen_rmse"] > 0.08
    assert (scores["detail_correlation"], scores["detail_strength"]) == pytest.approx((1, 1), abs=0.05)


def test_inverted_relief_has_detail_that_runs_against_the_light(truth, case):
    inverted = replace(truth, normal=normal_from_tilt(-0.5 * tilt_from_normal(truth.normal)))
    scores = case.scored(inverted, 1).scores
    assert scores["detail_correlation"] < -0.7 and scores["detail_strength"] == pytest.approx(0.5, abs=0.15)


def test_a_blank_under_the_highlight_has_no_pattern(case):
    speckle = 0.2 + 0.2 * torch.rand(1, 256, 256, generator=torch.Generator().manual_seed(0)).expand(3, -1, -1)
    photos, blank = speckle.repeat(5, 1, 1, 1), speckle.clone()
    photos[0, :, 100:160, 100:160], blank[:, 95:165, 95:165] = 1, 0.3
    shot, flat = replace(case, shots=replace(case.shots, photos=photos)), Material.uniform((256, 256))
    whole, lost = (shot.scored(replace(flat, diffuse=d), 5).scores["highlight_pattern"] for d in (speckle, blank))
    assert whole == pytest.approx(1, abs=0.01) and lost < 0.1
