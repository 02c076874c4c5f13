"""What was stored in each format version opens whole, and means what it meant. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import svbrdf
from svbrdf.io.photos import read_photo
from svbrdf.io.weights import FORMAT_VERSION, read_weights

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return FIXTURES / f"format-{request.param}"


def test_stored_weights_predict_the_stored_material(stored):
    photo = read_photo(stored / "photo.png").pixels
    predicted = svbrdf.Predictor.load(stored / "run/model.safetensors", "cpu")(photo[None])
    for ours, theirs in zip(predicted.maps, svbrdf.read_material(stored / "material").maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=0.005, rtol=0)
    assert json.loads((stored / "material/material.json").read_text())["version"] == int(stored.name[-1])


def test_a_stored_run_resumes(stored, tmp_path):
    run = shutil.copytree(stored / "run", tmp_path / "run")
    before = read_weights(run)
    assert svbrdf.train(run, run / "config.yaml", steps=before.steps + 1, device="cpu").steps == before.steps + 1
    torch.testing.assert_close(read_weights(run).tensors, before.tensors, atol=0.01, rtol=0)
