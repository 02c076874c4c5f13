"""The weights inside the package, on inputs made here and on the real data where it is at hand."""

import pytest
from torch.nn.functional import avg_pool2d

import svbrdf
from svbrdf import metrics
from svbrdf.data.procedural import held_out_materials
from svbrdf.io.weights import PACKAGED
from svbrdf.material import Material
from svbrdf.render import Scene, render, standard


def test_the_weights_fit_their_limit():
    assert sum(file.stat().st_size for file in PACKAGED.parent.glob("*.safetensors")) <= 30 * 2**20


def test_they_beat_the_flat_baseline_and_gain_from_more_photos():
    predictor, batch = svbrdf.Predictor.load(), held_out_materials(19, 128)
    scores = {"flat": [], 1: [], 5: []}
    for index in range(19):
        photos = standard.capture_photos(batch[index], 5)
        for key, found in scores.items():
            material = metrics.flat_baseline(photos[0]) if key == "flat" else predictor(photos[:key])
            found.append(metrics.compare(material, batch[index]))
    flat, one, five = map(metrics.average, scores.values())
    assert one["relight_rmse"] < 0.7 * flat["relight_rmse"] and one["normal_degrees"] < 0.85 * flat["normal_degrees"]
    assert five["normal_degrees"] < 0.75 * one["normal_degrees"]


def test_they_hold_their_figures_on_the_real_test_set(shared, tmp_path):
    figures = svbrdf.test(shared / "data/materials/test", tmp_path).metrics
    ours, flat = figures["photos"]["1"]["mean"], figures["baseline"]["mean"]
    assert flat["relight_rmse"] == pytest.approx(0.074, abs=0.0005)
    assert ours["relight_rmse"] < 0.45 * flat["relight_rmse"] and ours["roughness_rmse"] < 0.55 * flat["roughness_rmse"]
    assert ours["normal_degrees"] < 0.84 * flat["normal_degrees"]


@pytest.mark.parametrize("color", [0.3, (0.5, 0.1, 0.08)])
@pytest.mark.parametrize(("roughness", "x"), [(0.1, 0), (0.1, 0.4), (0.2, 0.5), (0.4, 0)])
def test_a_uniform_glossy_surface_gives_uniform_maps(roughness, x, color, request):
    if (roughness, x) == (0.1, 0.4) and color != 0.3:
        request.applymarker(pytest.mark.xfail(reason="a gradient of 0.06 remains: see the model card", strict=True))
    flash = x, -x, standard.DISTANCE
    radiance = render(Material.uniform((256, 256), color, roughness), Scene.point(flash, flash, standard.INTENSITY))
    for image in svbrdf.Predictor.load()(radiance.clamp(0, 1)[None]).maps:
        assert (avg_pool2d(image, 16) - image.flatten(1).median(1).values[:, None, None]).abs().max() < 0.05
