from dataclasses import replace

import pytest
import torch

from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.evaluation.materials import Case, evaluate, summarise
from svbrdf.metrics import METRICS
from svbrdf.render import Scene, render


@pytest.fixture
def case(make_material):
    return Case.from_photos(make_material(), torch.rand(4, 3, 32, 32, generator=torch.manual_seed(0)) * 0.5)


def test_each_count_is_predicted_from_the_first_photos_and_scored(case):
    shown = []

    def predict(photos, *, intensity=None):
        shown.append((photos, intensity))
        return replace(case.truth, roughness=case.truth.roughness + 0.3 / len(photos))

    result = evaluate(predict, case, [1, 3])
    for (photos, intensity), count in zip(shown, [1, 3], strict=True):
        assert torch.equal(photos, case.photos[:count]) and intensity is None
        assert result.predictions[count].scores["roughness_rmse"] == pytest.approx(0.3 / count)
        assert result.predictions[count].scores["diffuse_rmse"] == 0
    assert tuple(result.baseline.scores) == METRICS


def test_a_known_intensity_reaches_the_predictor_and_the_baseline_of_stored_photos(case):
    hints = []

    def predict(photos, *, intensity=None):
        hints.append(intensity)
        return case.truth

    plain, told = (evaluate(predict, case, [1], hint).baseline.material.diffuse for hint in (None, 48.0))
    assert hints == [None, 48.0]
    torch.testing.assert_close(told, plain / 2)
    rendered = evaluate(predict, replace(case, feed="render"), [1], 48.0)
    torch.testing.assert_close(rendered.baseline.material.diffuse, plain)


def test_a_prediction_that_is_not_finite_is_refused(case):
    broken = replace(case.truth, diffuse=case.truth.diffuse * torch.nan)
    with pytest.raises(UserError, match="not finite"):
        evaluate(lambda photos, intensity: broken, case, [1])


@pytest.mark.parametrize(
    ("size", "rows", "columns"),
    [((288, 288), slice(16, 272), slice(16, 272)), ((40, 300), slice(None), slice(22, 278))],
)
def test_stored_photos_and_maps_are_cut_alike_to_their_centre(make_material, size, rows, columns):
    material = make_material(size)
    case = Case.from_photos(material, material.diffuse[None])
    assert torch.equal(case.truth.diffuse, material.diffuse[:, rows, columns])
    assert torch.equal(case.photos[0], case.truth.diffuse)


def test_the_rendered_feed_is_the_standard_capture_of_the_centre_square(make_material):
    material = make_material((512, 712))
    case = Case.rendered(material, 2)
    square = material.diffuse[:, :, 100:612]
    torch.testing.assert_close(case.truth.diffuse, square.reshape(3, 256, 2, 256, 2).mean((2, 4)))

    flashes = [(0, 0, 2.75), (-1, 1, 2.5)]
    expected = 255 * linear_to_srgb(render(case.truth, Scene.point(flashes, flashes, 24)).clamp(0, 1))
    torch.testing.assert_close(255 * linear_to_srgb(case.photos), expected.round(), atol=0.01, rtol=0)


def test_a_summary_has_the_mean_and_each_material():
    scores = {"a": {"x": 1.0}, "b": {"x": 2.0}}
    assert summarise(scores) == {"mean": {"x": 1.5}, "materials": scores}
