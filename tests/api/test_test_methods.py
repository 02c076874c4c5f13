"""Several methods in one test, and the photos that they are given."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import svbrdf
from svbrdf.color import encode
from svbrdf.io.captures import read_capture
from svbrdf.io.images import write_image
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.photos import read_photo
from svbrdf.material import Material
from svbrdf.render import Scene, render, standard
from tests.stand_ins import StandIn

SIZE = 32


def Recorder():
    return StandIn("recorder", lambda photos: Material.uniform((SIZE, SIZE)))


@pytest.fixture
def truths(tmp_path, make_material, monkeypatch):
    """In ./data. Sorted by code point, the capital comes first."""
    monkeypatch.setattr(standard, "SIZE", SIZE)
    monkeypatch.chdir(tmp_path)
    materials = {name: make_material((64, 64), seed) for seed, name in enumerate(["Steel", "ash", "oak"])}
    materials["Steel"] = replace(materials["Steel"], diffuse=torch.zeros(3, 64, 64))  # A metal, though a dark one.
    for name, material in materials.items():
        svbrdf.write_material(f"data/{name}", material)
    return {name: svbrdf.read_material(f"data/{name}") for name in materials}


def test_models_and_predictions_share_one_report(cli, truths, tiny_model, tmp_path):
    for name, truth in truths.items():
        svbrdf.write_material(f"rate=1/{name}", replace(truth, roughness=truth.roughness - 0.1))
    models = "--model", tiny_model, "--model", f"again={tiny_model}"
    result = cli("test", "--data", "data", "--out", "out", *models, "--predictions", "N=1=rate=1", "--photos", "1,2")
    assert result.exit_code == 0 and "better on 3 and worse on 0" in result.stdout
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    first, again, other = metrics["methods"].values()
    assert list(metrics["methods"]) == [str(tiny_model), "again", "N=1"]
    assert metrics["photos"] == first["photos"] == again["photos"]
    assert again["differences"]["2"][str(tiny_model)]["relight_rmse"]["ties"] == 3

    block = other["photos"]["1"]
    assert block["mean"]["roughness_rmse"] == pytest.approx(0.1, abs=0.003) and block["mean"]["normal_degrees"] < 0.01
    assert block["groups"]["metal"]["mean"] == block["materials"]["Steel"]
    assert (tmp_path / "out/methods/again/2/oak/normal.png").exists()
    with (tmp_path / "out/results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({(row["method"], row["photos"], row["material"]) for row in rows}) == len(rows) == 3 * 2 * 3
    for row in rows:
        own = metrics["methods"][row["method"]]["photos"][row["photos"]]["materials"][row["material"]]
        assert {key: float(row[key]) for key in own} == own
        assert float(row["flat_relight_rmse"]) == metrics["baseline"]["materials"][row["material"]]["relight_rmse"]


def test_maps_are_read_in_any_form_and_a_material_that_one_method_lacks_counts_for_none(cli, truths, tmp_path):
    write_strip("theirs/ash.png", truths["ash"].resized((SIZE, SIZE)), bits=16)
    svbrdf.write_material("theirs/oak", truths["oak"][..., :40])
    methods = "--no-model", "--predictions", "true=data", "--predictions", "theirs=theirs"
    result = cli("test", "--data", "data", "--out", "out", *methods)
    assert result.exit_code == 1
    assert "Steel: theirs: there is no" in result.stderr and "oak: theirs: its maps are 40 × 64" in result.stderr
    for method in json.loads((tmp_path / "out/metrics.json").read_text())["methods"].values():
        block = method["photos"]["1"]
        assert list(block["materials"]) == ["ash"] and block["mean"]["relight_rmse"] < 1e-3


@pytest.mark.parametrize(
    ("albedo", "alpha", "declared"),
    [("linear", True, ":linear,alpha"), ("gamma22", False, ":gamma22"), ("srgb", False, "")],
)
def test_the_truth_in_another_encoding_gets_a_warning_and_no_error_once_declared(cli, truths, albedo, alpha, declared):
    for name, truth in truths.items():
        images = (
            (truth.normal + 1) / 2,
            encode(truth.diffuse, albedo),
            truth.roughness ** (1 + alpha),
            encode(truth.specular, albedo),
        )
        for file, image in zip(("normal_gl", "diffuse", "roughness", "specular"), images, strict=True):
            write_image(f"theirs/{name}/{file}.png", image, 16)
    methods = "--no-model", "--predictions", "plain=theirs", "--predictions", f"declared=theirs{declared}"
    result = cli("test", "--data", "data", "--out", "out", *methods)
    assert (f"albedo of plain fits the truth far better as {albedo}" in result.stderr) == (albedo != "srgb")
    assert ("put :alpha after its folder" in result.stderr) == alpha and "of declared fits" not in result.stderr
    assert (
        json.loads(Path("out/metrics.json").read_text())["methods"]["declared"]["photos"]["1"]["mean"]["relight_rmse"]
        < 1e-3
    )


def test_maps_of_a_whole_strip_are_cut_as_its_truth_is(truths):
    write_strip("strips/oak.png", truths["oak"], truths["oak"].diffuse[None], bits=16)
    outcome = svbrdf.test("strips", "out", model=[], predictions={"true": "data"})
    assert outcome.metrics["photos"]["1"]["mean"]["relight_rmse"] < 1e-3


def test_daylight_is_scored_with_its_direction_unknown_and_told(truths, caplog):
    model = Recorder()
    metrics = svbrdf.test("data", "out", model=model, light="daylight", direction="both").metrics
    assert list(metrics["methods"]) == ["recorder", "recorder, direction told"]
    suns = {name: facts["light_from"] for name, facts in metrics["materials"].items()}
    assert suns == {"Steel": 0, "ash": 137.5, "oak": 275}
    assert [told["light_from"] for told in model.told] == [each for sun in suns.values() for each in (None, sun)]
    assert "recorder took the light for flash in 3 of the 3 materials" in caplog.text
    for photos, (name, sun) in zip(model.shown[::2], suns.items(), strict=True):
        assert torch.equal(photos, standard.daylight_photo(truths[name].resized((SIZE, SIZE)), sun))


def test_the_baseline_in_daylight_gets_a_flat_matte_surface_right(truths):
    svbrdf.write_material("matte", Material.uniform((SIZE, SIZE), (0.5, 0.3, 0.1), 1, 0))
    baseline = svbrdf.test("matte", "out", model=Recorder(), light="daylight").metrics["baseline"]
    assert baseline["mean"]["diffuse_rmse"] < 0.003


def test_another_method_gets_a_scenes_photos_and_where_they_were_taken(truths):
    model = Recorder()
    settings = {"scene": "plane", "overrides": ["scene.augment=false", "scene.ambient=false"], "seed": 3}
    svbrdf.test("data/oak", "out", model=model, photos=7, save_photos="photos", **settings)
    capture = read_capture("photos/oak")
    saved = torch.stack([read_photo(file).pixels for file in capture.files])
    torch.testing.assert_close(saved, model.shown[0], atol=1e-4, rtol=0)
    scene = Scene(light=capture.lights, camera=capture.cameras, intensity=torch.tensor([13 * torch.pi]))
    assert (render(truths["oak"].resized((SIZE, SIZE)), scene).clamp(0, 1) - saved).abs().mean() < 0.01


def test_a_setting_that_the_scene_ignores_is_named(cli, truths, tiny_model):
    scene = "--scene", "phone", "--set", "scene.light_jitter=0.2"
    result = cli("test", "--data", "data/oak", "--out", "out", "--model", tiny_model, *scene)
    assert "scene.light_jitter has no effect with scene.name=phone" in result.stderr


def test_a_scene_of_the_users_own(cli, truths, tiny_model, tmp_path):
    (tmp_path / "scene_under_test.py").write_text(
        "from svbrdf.data.shoot import Shoot\n"
        "from svbrdf.render import Scene\n"
        "from svbrdf.render.sensor import Sensor\n"
        "def high(draws, config, photos, size):\n"
        "    flash = draws.uniform(5, 6, photos, 3)\n"
        "    return Shoot(scene=Scene(light=flash, camera=flash, intensity=draws.constant(99)), sensor=Sensor())\n"
    )
    scene = "--scene", "scene_under_test:high", "--save-photos", "photos"
    result = cli("test", "--data", "data/oak", "--out", "out", "--model", tiny_model, *scene)
    assert "the scene scene_under_test:high, seed 0" in result.stdout and read_capture("photos/oak").lights.min() >= 5
