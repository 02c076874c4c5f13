"""The GPU against the CPU. Without one these skip, and test_simulated.py runs them on a stand-in."""

import json

import pytest
import torch

import svbrdf
from examples.adversarial_loss import Adversarial
from examples.height_head import HeightNetwork
from svbrdf.color import linear_to_srgb
from svbrdf.config import load_config
from svbrdf.data.library import Library
from svbrdf.io.images import write_image
from svbrdf.io.materials.folders import write_material
from svbrdf.render import Scene, render, standard
from svbrdf.training import graphs, trials
from svbrdf.training import trainer as trainer_module
from svbrdf.training.distributed import World
from svbrdf.training.trainer import Trainer, new_network
from tests.truth.rigs import lamp_directions, make_sample, rendered, write_series

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def library(tmp_path_factory, make_material):
    folder = tmp_path_factory.mktemp("library")
    for seed in range(3):
        write_material(folder / f"material-{seed}", make_material((64, 64), seed))
    return folder


@pytest.fixture
def trainer(library):
    """Its library streams. It has no procedural materials, because each device draws its own."""

    def make(device, **settings):
        data = {"paths": [str(library)], "procedural": 0, "val_count": 0, "memory_gib": 1e-4, "refresh_steps": 2}
        settings |= {f"data.{key}": value for key, value in data.items()}
        config = load_config("smoke", {"speed.precision": "float32", "scene.photos": 2, **settings})
        made = Trainer(config, new_network(config), Library(config), World(torch.device(device)))
        assert made.pool._shard_size
        return made

    return make


def losses(trainer, count):
    return [terms["total"].item() for terms in [trainer.train_step(trainer.step / 6) for _ in range(count)]]


def assert_same_run(ours, theirs):
    """Measured on how far each has moved from the start."""
    start = {name: value.flatten() for name, value in new_network(ours.config).state_dict().items()}
    states = ours.state_dict(), theirs.state_dict()
    for part in ("network", "average"):
        a, b = (torch.cat([state[f"{part}.{k}"].flatten() - v for k, v in start.items()]) for state in states)
        assert (a - b).norm() < 0.1 * b.norm()


def assert_same_maps(ours, theirs):
    for a, b in zip(ours.maps, theirs.maps, strict=True):
        assert (a - b).abs().mean() < 3e-3


LAMPS = {"network.kind": "lamps", "scene.name": "lamps", "augment.form": 1, "augment.inlay": 1, "loss.metal": 0.2}


@pytest.mark.parametrize(
    "network", [{}, {"network.kind": "unet", "network.width": 8}, LAMPS], ids=["default", "unet", "lamps"]
)
def test_a_cuda_graph_replays_the_plain_steps(trainer, network):
    graphed, plain = trainer("cuda", **network, **{"speed.cuda_graph": True}), trainer("cuda", **network)
    assert losses(graphed, 6) == pytest.approx(losses(plain, 6), rel=0.01)
    assert_same_run(graphed, plain)


@pytest.mark.parametrize("network", [{}, {"network.kind": "unet", "network.width": 8}], ids=["default", "unet"])
def test_a_cuda_graph_replays_the_steps_on_real_photos(write_capture, tmp_path, network):
    def run(graph):
        settings = {"speed.precision": "float32", "scene.photos": 1, "data.procedural_count": 1, "train.batch": 2}
        config = load_config(
            "smoke", {**settings, **network, "speed.cuda_graph": graph, "data.paths": write_capture(tmp_path)}
        )
        return losses(Trainer(config, new_network(config), Library(config), World(torch.device("cuda"))), 5)

    assert run(True) == pytest.approx(run(False), rel=0.01)


@pytest.mark.slow
def test_graphs_for_several_numbers_of_photos_share_their_memory(trainer, monkeypatch):
    monkeypatch.setattr(graphs, "STEPS_BEFORE_CAPTURE", 1)
    monkeypatch.setattr(trainer_module, "photo_count", lambda config, seed, step: (1, 2, 1, 2, 2, 1)[step])
    graphed, plain = trainer("cuda", **{"speed.cuda_graph": True}), trainer("cuda")
    assert losses(graphed, 6) == pytest.approx(losses(plain, 6), rel=0.01)
    assert len({graph.pool() for graph, _ in graphed._graphs._graphs.values()}) == 1


@pytest.mark.slow
def test_a_trial_of_a_graph_agrees_with_the_plain_steps_and_leaves_the_run_alone(trainer, monkeypatch):
    monkeypatch.setattr(trials, "_TIMED", 1)
    run = trainer("cuda", **{"train.steps": 500})
    before = run.state_dict()
    assert trials.open_paths(run) == ["graphed"] and not trials.open_paths(trainer("cuda"))
    assert trials.rehearse(run, {"graphed": True}).agrees_with(trials.rehearse(run, {}))
    torch.testing.assert_close(run.state_dict(), before, atol=0, rtol=0)


RESEARCH = {
    "network.kind": svbrdf.own_code.reference_to(HeightNetwork),
    "loss.extra": svbrdf.own_code.reference_to(Adversarial),
    "scene.name": "environment",
    "scene.lights": 4,
}


@pytest.mark.parametrize("settings", [{}, RESEARCH], ids=["default", "own"])
def test_a_run_from_the_cpu_goes_on_as_it_would_there(trainer, settings):
    first, second = trainer("cpu", **settings), trainer("cuda", **settings)
    losses(first, 2)
    second.load_state_dict(first.state_dict(), first.step)
    assert losses(second, 2) == pytest.approx(losses(first, 2), rel=0.01)
    assert_same_run(second, first)


def test_training_takes_the_gpu_by_itself_and_its_model_opens_on_a_cpu(cli, library, tmp_path):
    small = "--set", "data.val_count=1", "--set", "data.procedural_count=2"
    result = cli("train", "--config", "smoke", "--steps", 1, "--out", tmp_path / "run", *small)
    assert result.exit_code == 0 and "Device: cuda" in result.stderr and "validation: relight_rmse" in result.stderr
    outcomes = (svbrdf.test(library, tmp_path / each, model=tmp_path / "run", device=each) for each in ("cuda", "cpu"))
    on_gpu, on_cpu = (outcome.metrics["photos"]["1"]["mean"]["relight_rmse"] for outcome in outcomes)
    assert on_gpu == pytest.approx(on_cpu, rel=0.02)


def test_prediction_is_that_of_the_cpu(tiny_model, make_material):
    photos = standard.capture_photos(make_material((100, 800)), 2)
    assert_same_maps(*(svbrdf.Predictor.load(tiny_model, device)(photos) for device in ("cuda", "cpu")))


def test_refinement_is_that_of_the_cpu(tiny_model, make_material, tmp_path):
    lights = [[x, y, 3.0] for x, y in [(0, 0), (-1, 1), (1, -1), (1, 1)]]
    for index, photo in enumerate(render(make_material((24, 32)), Scene.point(lights, lights, 24))):
        write_image(tmp_path / f"{index}.png", linear_to_srgb(photo.clamp(0, 1)))
    photos = [{"file": f"{index}.png", "light": light, "camera": light} for index, light in enumerate(lights)]
    (tmp_path / "capture.json").write_text(json.dumps({"photos": photos}))
    for device in ("cuda", "cpu"):
        svbrdf.refine(tmp_path / "capture.json", tmp_path / device, model=tiny_model, steps=3, device=device)
    assert_same_maps(svbrdf.read_material(tmp_path / "cuda"), svbrdf.read_material(tmp_path / "cpu"))


def test_a_lamp_scan_is_that_of_the_cpu(tmp_path, monkeypatch):
    monkeypatch.delattr(torch.nn.functional, "adaptive_avg_pool2d")  # Apple's GPUs refuse sizes that do not divide.
    towards, sample = lamp_directions(3), make_sample((25, 33))
    photos, backlit = rendered(sample, towards, 6, 6), torch.where(sample.regions["gloss"], 0.9, 0.1)
    write_series(tmp_path / "set", photos, towards)
    others = torch.cat([0.9 * photos, backlit.expand(1, 3, -1, -1)])
    write_series(tmp_path / "set", others, names=["cross1", "cross2", "cross3", "backlit"])
    ours, theirs = (svbrdf.scan(tmp_path / "set", tmp_path / to, device=to, grey=(7, 4)) for to in ("cuda", "cpu"))
    # One device may have bfloat16, and the other not.
    assert (svbrdf.read_material(ours.folder).normal - svbrdf.read_material(theirs.folder).normal).abs().mean() < 0.01
