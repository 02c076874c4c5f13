"""What each release stored opens whole, and means what it meant. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import examples.own_network  # noqa: F401  A weights file imports nothing.
import svbrdf
from svbrdf.io.photos import read_photo
from svbrdf.io.weights import FORMAT_VERSION, read_tensors, read_weights
from svbrdf.material.resampling import resize
from svbrdf.models.light_classifier import FRAME, LightClassifier
from tests.app.client import serving

FIXTURES = Path(__file__).parent / "fixtures"
FORMATS = [f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]
KINDS = [f"release-68a28f7/{kind}" for kind in ("two-scale", "daylight", "own")] + ["release-d16e487/unet"]

MERGED = "own", "unet"
"""Their stored maps hold the aliasing with which releases before 0.3.0 merged two resolutions."""


@pytest.fixture(scope="module")
def photos():
    return read_photo(FIXTURES / "format-1/photo.png").pixels[None]


@pytest.mark.parametrize("stored", FORMATS + KINDS)
def test_stored_weights_predict_the_stored_material(stored, photos):
    predictor = svbrdf.Predictor.load(FIXTURES / stored / "run/model.safetensors", "cpu")
    predicted = predictor(photos, patch_highlight=False)
    for ours, theirs in zip(predicted.maps, svbrdf.read_material(FIXTURES / stored / "material").maps, strict=True):
        assert (ours - theirs).abs().mean() < 0.004
        torch.testing.assert_close(ours, theirs, atol=0.025 if stored.endswith(MERGED) else 0.005, rtol=0)


def test_the_stored_light_classifier_gives_the_stored_odds(photos):
    folder, classifier = FIXTURES / "release-68a28f7/light", LightClassifier()
    classifier.load_state_dict(read_tensors(folder / "light.safetensors", "light")[0])
    odds = classifier.log_odds(resize(photos, (FRAME, FRAME), grow="area")).item()
    assert odds == pytest.approx(json.loads((folder / "log-odds.json").read_text()), abs=1e-3)


@pytest.mark.parametrize("stored", FORMATS + KINDS)
def test_a_stored_run_resumes(stored, tmp_path):
    run = shutil.copytree(FIXTURES / stored / "run", tmp_path / "run")
    before = read_weights(run)
    assert svbrdf.train(run, config=run / "config.yaml", steps=before.steps + 1, device="cpu").steps == before.steps + 1
    after = read_weights(run).tensors
    for name in before.tensors:
        if name.endswith(("weight", "bias")):  # A batch norm's statistics move faster.
            torch.testing.assert_close(after[name], before.tensors[name], atol=0.01, rtol=0)


def test_a_stored_scan_opens_with_its_height_and_its_photos(tmp_path):
    folder = FIXTURES / "release-d16e487/scan"
    stored = svbrdf.read_material(folder)
    torch.testing.assert_close(stored.diffuse, read_photo(folder / "diffuse.png").pixels)
    torch.testing.assert_close(
        stored.normal, 2 * read_photo(folder / "normal.png", "linear").pixels - 1, atol=1e-3, rtol=0
    )

    svbrdf.export_material(folder, "maps", tmp_path / "copy")
    assert (read_photo(tmp_path / "copy/height.png").pixels == read_photo(folder / "height.png").pixels).all()
    assert json.loads((tmp_path / "copy/material.json").read_text())["height_range"] == pytest.approx(0.010238, 1e-3)

    svbrdf.refine(folder / "capture/capture.json", tmp_path / "again", device="cpu")
    assert (svbrdf.read_material(tmp_path / "again").normal - stored.normal).abs().mean() < 0.03


def test_a_stored_shelf_opens_with_its_edits_and_its_finished_scan(tiny_model, tmp_path):
    stored = FIXTURES / "release-d16e487/shelf"
    with serving(shutil.copytree(stored, tmp_path / "shelf"), tiny_model) as app:
        overview = app.ask("GET", "shelf")
        assert not overview["problems"]
        assert sorted(item["kind"] for item in overview["items"]) == ["material", "photo", "scan"]
        for item in overview["items"]:
            assert (item["settings"]["relief"], item["settings"]["export"]) == (1.5, ["gltf"])
            assert app.run(item, "preview", settings=item["settings"])["maps"]
    for file in [*stored.glob("*/sources/**/*.*"), *stored.glob("*/scans/**/*.png")]:
        assert (tmp_path / "shelf" / file.relative_to(stored)).read_bytes() == file.read_bytes()
