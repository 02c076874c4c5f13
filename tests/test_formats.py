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
from svbrdf.material.resampling import shrink
from svbrdf.models.light_classifier import FRAME, LightClassifier

FIXTURES = Path(__file__).parent / "fixtures"
FORMATS = [f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]
KINDS = [f"release-68a28f7/{kind}" for kind in ("two-scale", "daylight", "own")]


@pytest.fixture(scope="module")
def photos():
    return read_photo(FIXTURES / "format-1/photo.png").pixels[None]


@pytest.mark.parametrize("stored", FORMATS + KINDS)
def test_stored_weights_predict_the_stored_material(stored, photos):
    predictor = svbrdf.Predictor.load(FIXTURES / stored / "run/model.safetensors", "cpu")
    predicted = predictor(photos, patch_highlight=False)
    for ours, theirs in zip(predicted.maps, svbrdf.read_material(FIXTURES / stored / "material").maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=0.005, rtol=0)


def test_the_stored_light_classifier_gives_the_stored_odds(photos):
    folder, classifier = FIXTURES / "release-68a28f7/light", LightClassifier()
    classifier.load_state_dict(read_tensors(folder / "light.safetensors", "light")[0])
    odds = classifier.log_odds(shrink(photos, (FRAME, FRAME))).item()
    assert odds == pytest.approx(json.loads((folder / "log-odds.json").read_text()), abs=1e-3)


@pytest.mark.parametrize("stored", FORMATS + KINDS)
def test_a_stored_run_resumes(stored, tmp_path):
    """With the command that started it, where that was stored."""
    run = shutil.copytree(FIXTURES / stored / "run", tmp_path / "run")
    command = {"config": run / "config.yaml"}
    if stored in KINDS:
        command = json.loads((FIXTURES / stored / "command.json").read_text())
    before = read_weights(run)
    assert svbrdf.train(run, **command, steps=before.steps + 1, device="cpu").steps == before.steps + 1
    after = read_weights(run).tensors
    for name in before.tensors:
        if name.endswith(("weight", "bias")):  # A batch norm's statistics move faster.
            torch.testing.assert_close(after[name], before.tensors[name], atol=0.01, rtol=0)
