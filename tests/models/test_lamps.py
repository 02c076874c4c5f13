import math

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import svbrdf
from svbrdf.io.weights import PACKAGED_LAMPS, read_weights
from svbrdf.material import Material, unit
from svbrdf.metrics import angle_between
from svbrdf.models.lamps import solve_lambert
from svbrdf.render import Scene, render
from tests.truth.rigs import lamp_directions, make_sample

SMALL = {"network.width": 8, "train.batch": 2, "data.procedural_count": 16, "data.val_count": 1, "scene.photos": [3, 5]}


@pytest.fixture(scope="module")
def predictor():
    return svbrdf.Predictor.load(PACKAGED_LAMPS)


def lit(material, count):
    lamps = Scene.point(50 * lamp_directions(count), (0, 0, 6), math.pi * 50**2).for_each_light()
    return render(material, lamps).clamp_max(1), lamps


def test_least_squares_gives_a_matte_surfaces_normal_and_ignores_a_photo_without_weight():
    normal, towards = unit(torch.tensor([0.3, -0.2, 1.0])[:, None, None]), lamp_directions(5)[None, ..., None, None]
    brightness, weights = 0.7 * (normal * towards).sum(2, keepdim=True), torch.ones(1, 5, 1, 1, 1)
    brightness[:, 2], weights[:, 2] = 0, 0
    assert torch.allclose(solve_lambert(brightness, towards, weights)[0, 0], 0.7 * normal, atol=0.01)


def test_the_order_of_the_photos_does_not_matter_and_the_lamps_strength_only_to_the_colour(predictor):
    photos, lamps = lit(make_sample((32, 40), 3).material, 5)
    first, order = predictor(photos, lamps=lamps), [3, 0, 4, 2, 1]
    for ours, theirs in zip(first.maps, predictor(photos[order], lamps=lamps[order]).maps, strict=True):
        assert torch.allclose(ours, theirs, atol=1e-4)
    darker = predictor(photos, lamps=lamps.brighter(torch.tensor(2.0)))
    assert torch.allclose(darker.normal, first.normal, atol=1e-4)
    assert (darker.diffuse / first.diffuse).median().item() == pytest.approx(0.5, abs=1e-3)


def test_tiles_leave_no_seam(predictor, monkeypatch):
    photos, lamps = lit(make_sample((64, 200), 3).material, 4)
    whole = predictor(photos, lamps=lamps)
    monkeypatch.setattr(predictor.network, "tile", 112)
    assert angle_between(predictor(photos, lamps=lamps).normal, whole.normal).mean(0).max() < math.radians(0.5)


def test_black_photos_give_flat_maps(predictor):
    photos, lamps = lit(Material.uniform((16, 16)), 4)
    material = predictor(0 * photos, lamps=lamps)
    assert material.normal[2].min() > 0.999 and all(image.isfinite().all() for image in material.maps)


def test_without_lamps_it_points_to_scan(predictor):
    with pytest.raises(svbrdf.UserError, match="svbrdf scan"):
        predictor(torch.rand(1, 3, 16, 16))


def test_the_packaged_recipe_trains_resumes_exactly_and_is_tested(tmp_path):
    settings = SMALL | {"optimizer.schedule": "constant"}
    for folder, steps in (("whole", 4), ("resumed", 2), ("resumed", 4)):
        svbrdf.train(tmp_path / folder, "packaged-lamps", steps=steps, overrides=settings)
    whole, resumed = (read_weights(tmp_path / name).tensors for name in ("whole", "resumed"))
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    curves = EventAccumulator(str(tmp_path / "whole/tensorboard")).Reload().Tags()
    assert {"loss/render", "loss/metal", "validation/normal_degrees"} <= {*curves["scalars"], *curves["tensors"]}

    models = {"packaged": None, "mine": tmp_path / "whole"}
    methods = svbrdf.test("procedural:1", tmp_path / "report", model=models, scene="lamps", photos=4).metrics["methods"]
    packaged, mine = (methods[name]["photos"]["4"]["mean"]["normal_degrees"] for name in models)
    assert packaged < mine
