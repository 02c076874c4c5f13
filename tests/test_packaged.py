"""The weights inside the package, on inputs made here and on the real data where it is at hand."""

import json
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import avg_pool2d

import svbrdf
from svbrdf import metrics
from svbrdf.api.predict import predict_material
from svbrdf.color import linear_to_srgb
from svbrdf.data.procedural import held_out_materials
from svbrdf.evaluation.captures import relief_scores
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.io.images import write_image
from svbrdf.io.photos import read_photo
from svbrdf.io.weights import PACKAGED
from svbrdf.material import Material
from svbrdf.material.metalness import to_metalness
from svbrdf.material.resampling import blur
from svbrdf.render import Scene, render, standard, surface_points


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
    assert ours["relight_rmse"] < 0.45 * flat["relight_rmse"] and ours["roughness_rmse"] < 0.41 * flat["roughness_rmse"]
    assert ours["normal_degrees"] < 0.85 * flat["normal_degrees"] and ours["roughness_correlation"] > 0.31


def test_they_hold_their_figures_in_daylight(shared, tmp_path):
    figures = svbrdf.test(shared / "data/materials/test", tmp_path, light="daylight").metrics
    ours, flat = figures["photos"]["1"]["mean"], figures["baseline"]["mean"]
    assert ours["normal_degrees"] < 0.875 * flat["normal_degrees"] and ours["roughness_correlation"] > 0.15


@pytest.mark.parametrize("color", [(0.35, 0.2, 0.12), (0.2, 0.21, 0.24)])
@pytest.mark.parametrize("sigma", [0.7, 6])
def test_an_evenly_lit_clay_is_matte_and_has_no_blotches(color, sigma):
    noise = blur(torch.randn(1, 256, 256, generator=torch.Generator().manual_seed(0)), sigma)
    photo = torch.tensor(color)[:, None, None] * (1 + 0.06 * noise / noise.std())
    roughness = predict_material(svbrdf.Predictor.load(), photo[None]).finished.material.roughness
    assert roughness.mean() > 0.5 and avg_pool2d(roughness, 32).std() < 0.03


def test_in_sunlight_an_even_gloss_gets_no_clouds():
    noise = blur(torch.randn(1, 256, 256, generator=torch.Generator().manual_seed(0)), 8)
    gold = Material.uniform((256, 256), 0, 0.3, (1.0, 0.7, 0.3))
    photo = standard.daylight_photo(replace(gold, specular=gold.specular * (0.8 + 0.05 * noise / noise.std())), 40)
    material = svbrdf.Predictor.load()(photo, light="daylight")
    assert avg_pool2d(material.roughness, 32).std() < 0.02 and avg_pool2d(material.specular, 32).std() < 0.003


def test_they_hold_their_figures_on_the_real_captures(shared, tmp_path):
    ours = svbrdf.test(shared / "data/captures", tmp_path).metrics["photos"]["1"]["mean"]
    assert ours["matched_rmse"] < 0.096 and ours["detail_correlation"] > 0.28
    assert ours["unseen_rmse"] < 0.115 and ours["seen_rmse"] < 0.071 and ours["relief_strength"] > 0.78
    assert ours["relief_correlation"] > 0.27 and ours["metal_share"] < 0.01


def test_real_black_leather_is_not_pure_black(shared):
    photo = read_photo(shared / "data/photos/phone/black_leather.jpg").pixels
    assert 12 < 255 * linear_to_srgb(svbrdf.Predictor.load()(photo[None]).diffuse).mean() < 50


def test_one_real_lamp_gives_the_relief(shared):
    predictor, found = svbrdf.Predictor.load(), []
    for name in ("fresco", "clay_leaf", "coin"):
        case = LampCase.load(next(shared.glob(f"data/lamps/{name}/*.lp")))
        normal = predictor(case.photos[:1], light="daylight", light_from=case.light.azimuth).normal
        found.append(relief_scores(normal, case.reference)["relief_correlation"])
    assert sum(found) / 3 > 0.37


def test_a_scan_of_a_real_figure_has_its_true_normals(shared, tmp_path):
    case = LampCase.load(shared / "data/truth/cat/dirs.lp")
    material = svbrdf.read_material(svbrdf.scan(case.path, tmp_path).folder)
    assert case.normal_scores(material)["normal_degrees"] < 5


@pytest.mark.parametrize(("name", "least", "most"), [("coin", 0.8, 1), ("clay_leaf", 0, 0.03)])
def test_a_scan_tells_real_metal(shared, tmp_path, name, least, most):
    material = svbrdf.read_material(svbrdf.scan(shared / "data/lamps" / name, tmp_path).folder)
    assert least <= to_metalness(material.centre_square(96))[1][0, 18:-18, 18:-18].mean() <= most


def test_real_daylight_photos_are_not_taken_for_flash(shared):
    predictor, files = svbrdf.Predictor.load(), sorted(shared.glob("data/photos/daylight/*"))
    assert [predictor.tell_light(read_photo(file).pixels[None]) for file in files] == ["daylight"] * 5


@pytest.mark.parametrize("color", [(0.9, 0.6, 0.2), 0.55])
def test_a_metal_comes_out_as_metal(color):
    material = svbrdf.Predictor.load()(standard.capture_photos(Material.uniform((64, 64), 0, 0.4, color), 1))
    assert material.specular.mean() > 0.3 and material.diffuse.mean() < 0.02


def test_patching_the_highlight_is_an_option_that_is_recorded(tmp_path):
    speckle = 0.1 + 0.1 * torch.rand(1, 128, 128, generator=torch.Generator().manual_seed(0))
    truth = replace(Material.uniform((128, 128), roughness=0.2), diffuse=speckle.expand(3, -1, -1))
    write_image(tmp_path / "a.png", linear_to_srgb(standard.capture_photos(truth, 1)[0]))
    grain = {}
    for patched in (False, True):
        (folder,) = svbrdf.predict(tmp_path / "a.png", tmp_path / str(patched), patch_highlight=patched).folders
        assert json.loads((folder / "material.json").read_text())["source"]["patch_highlight"] is patched
        grain[patched] = svbrdf.read_material(folder).diffuse[:, 58:70, 58:70].diff().std()
    assert grain[True] > 2 * grain[False]
    (folder,) = svbrdf.predict(tmp_path / "a.png", tmp_path / "tile", tileable=True).folders
    source = json.loads((folder / "material.json").read_text())["source"]
    assert source["healed_highlight"] and source["patch_highlight"] is True


@pytest.mark.parametrize("color", [0.3, (0.5, 0.1, 0.08)])
@pytest.mark.parametrize(("roughness", "x"), [(0.1, 0), (0.1, 0.4), (0.2, 0.5), (0.4, 0)])
def test_a_uniform_glossy_surface_gives_uniform_maps(roughness, x, color):
    flash = x, -x, standard.DISTANCE
    radiance = render(Material.uniform((256, 256), color, roughness), Scene.point(flash, flash, standard.INTENSITY))
    for image in svbrdf.Predictor.load()(radiance.clamp(0, 1)[None]).maps:
        assert (avg_pool2d(image, 16) - image.flatten(1).median(1).values[:, None, None]).abs().max() < 0.05


@pytest.mark.parametrize(("color", "roughness"), [((0.2, 0.07, 0.04), 0.8), ((0.1, 0.06, 0.03), 0.45), (0.08, 0.6)])
@pytest.mark.parametrize("place", [(0.45, 0.45), (-0.5, -0.1)])
def test_white_paper_beside_the_highlight_is_not_taken_for_it(color, roughness, place):
    grain = blur(torch.randn(1, 192, 256, generator=torch.Generator().manual_seed(0)), 2)
    ground = Material.uniform((192, 256), color, roughness)
    ground = replace(ground, diffuse=ground.diffuse * torch.exp(0.25 * grain / grain.std()))
    offset = (surface_points((192, 256))[:2] - torch.tensor(place)[:, None, None]).abs().sum(0, keepdim=True)
    truth = ground.mixed(Material.uniform((192, 256), 0.75, 0.7), (offset < 0.3).float())
    found = predict_material(svbrdf.Predictor.load(), standard.capture_photos(truth, 1)).finished.material
    assert found.diffuse[:, offset[0] < 0.25].mean() == pytest.approx(0.75, abs=0.15)


def test_in_daylight_they_find_the_light_and_gain_from_being_told():
    predictor, batch = svbrdf.Predictor.load(), held_out_materials(10, 128)
    errors = {"flat": 0, "unknown": 0, "told": 0, "backwards": 0}
    for index in range(10):
        azimuth = standard.daylight_azimuth(index)
        photo = standard.daylight_photo(batch[index], azimuth)
        for key, direction in {"unknown": None, "told": azimuth, "backwards": azimuth + 180}.items():
            found = predictor(photo, light="daylight", light_from=direction)
            errors[key] += metrics.compare(found, batch[index])["normal_degrees"]
        errors["flat"] += metrics.compare(metrics.flat_baseline(photo[0]), batch[index])["normal_degrees"]
    assert errors["told"] < errors["unknown"] < 0.85 * errors["flat"] and errors["unknown"] < errors["backwards"]


def test_broad_shading_leaves_the_colour_of_a_daylight_photo():
    speckle = 0.2 + 0.2 * torch.rand(1, 1, 96, 128, generator=torch.Generator().manual_seed(0))
    x, y, _ = surface_points((96, 128))
    photo = (speckle * torch.exp(0.35 * x - 0.2 * y - 0.1 * x * x)).expand(-1, 3, -1, -1)
    diffuse = svbrdf.Predictor.load()(photo, light="daylight").diffuse
    assert avg_pool2d(diffuse, 32).log().std() < 0.2 * avg_pool2d(photo[0], 32).log().std()


def test_they_tell_flash_from_daylight():
    predictor, batch = svbrdf.Predictor.load(), held_out_materials(19, 128)
    right = 0
    for index in range(19):
        daylight = standard.daylight_photo(batch[index], standard.daylight_azimuth(index))
        right += predictor.tell_light(standard.capture_photos(batch[index], 1), flash_fired=False) == "flash"
        right += predictor.tell_light(daylight) == "daylight"
    assert right >= 36
    assert predictor.tell_light(daylight, flash_fired=True) == "flash"
    assert svbrdf.Predictor.load("compact").tell_light(daylight) == "flash"
