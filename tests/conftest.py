import json
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from click.testing import CliRunner

from svbrdf.cli.main import main
from svbrdf.color import linear_to_srgb
from svbrdf.config import load_config
from svbrdf.io.images import write_image
from svbrdf.io.weights import Weights, write_weights
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import Scene, render
from svbrdf.training.trainer import new_network

SLOWEST = [
    f"test_{name}.py"
    for name in ("own_code", "processes", "simulated", "loop", "packaged", "speed", "install", "viewer")
]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the variants that take minutes to compile.")


def pytest_collection_modifyitems(config, items):
    """The slow files start first, so that parallel workers end together."""
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip(reason="compiles for minutes: give --slow"))
    items.sort(key=lambda item: SLOWEST.index(item.path.name) if item.path.name in SLOWEST else len(SLOWEST))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values, where it lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def make_material():
    """make_material(size, seed): a smooth, varied material."""

    def make(size=(32, 32), seed=0):
        coarse = torch.rand(1, 9, 6, 6, generator=torch.Generator().manual_seed(seed))
        tilt, diffuse, roughness, specular = F.interpolate(coarse, size, mode="bilinear")[0].split([2, 3, 1, 3])
        return Material(
            normal_from_tilt(0.6 * tilt - 0.3),
            0.05 + 0.7 * diffuse,
            0.2 + 0.6 * roughness,
            0.03 + 0.1 * specular,
        )

    return make


@pytest.fixture(scope="session")
def cli():
    """cli("render", path, ...): run a command in this process. An exception other than an exit is raised."""

    def run(*arguments):
        return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)

    return run


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SVBRDF_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A weights file of the smoke network, untrained, with heads large enough for every layer to show."""
    return untrained(load_config("smoke"), tmp_path_factory)


@pytest.fixture(scope="session")
def tiny_compact(tmp_path_factory):
    return untrained(load_config("compact-smoke"), tmp_path_factory)


@pytest.fixture(scope="session")
def write_capture(make_material):
    """write_capture(folder, material): five flash photos and their capture.json. The third is nearest the axis."""

    def write(folder, material=None):
        lights = [[x, y, 4.0] for x, y in [(-0.7, 0.6), (0.6, -0.5), (0.1, 0), (0.7, 0.7), (-0.5, -0.6)]]
        material = material or make_material((32, 32))
        for index, photo in enumerate(render(material, Scene.point(lights, lights, 40))):
            write_image(folder / f"{index}.png", linear_to_srgb(photo.clamp(0, 1)))
        write_image(folder / "reference_normal.jpg", (material.normal + 1) / 2)
        photos = [{"file": f"{index}.png", "light": light, "camera": light} for index, light in enumerate(lights)]
        (folder / "capture.json").write_text(json.dumps({"photos": photos}))
        return folder / "capture.json"

    return write


def untrained(config, tmp_path_factory):
    tensors = new_network(config).state_dict()
    tensors = {name: value * (10 if "head" in name else 1) for name, value in tensors.items()}
    path = tmp_path_factory.mktemp("model") / "tiny.safetensors"
    write_weights(path, Weights(tensors=tensors, network=config.network, frame=64, scene="flash", steps=0))
    return path
