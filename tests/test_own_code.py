"""The examples, and what may be imported when."""

import dataclasses
import sys
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import svbrdf
from examples.own_loss import normal_edges
from examples.own_network import TinyNetwork
from examples.own_scene import ring_of_lamps
from svbrdf import own_code
from svbrdf.color import linear_to_srgb
from svbrdf.config import load_config
from svbrdf.errors import UserError
from svbrdf.io.images import write_image
from svbrdf.io.weights import read_tensors, read_weights, write_weights
from svbrdf.models import OwnNetwork
from tests.settings import network_config

EXAMPLES = Path(__file__).parents[1] / "examples"
QUICK = {"data.val_count": 0, "data.procedural_count": 2, "optimizer.schedule": "constant"}
OBJECTS = {"network": TinyNetwork, "losses": {normal_edges: 2}, "scene": ring_of_lamps}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return svbrdf.train(tmp_path_factory.mktemp("own"), "smoke", QUICK, steps=4, **OBJECTS).folder


@pytest.fixture
def stranger(run, tmp_path, monkeypatch):
    """Weights of the kind mine:TinyNetwork, beside a mine.py that has not been imported."""
    (tmp_path / "mine.py").write_text((EXAMPLES / "own_network.py").read_text())
    weights = dataclasses.replace(read_weights(run), network=network_config(kind="mine:TinyNetwork"))
    write_weights(tmp_path / "mine.safetensors", weights)
    write_image(tmp_path / "photo.png", linear_to_srgb(torch.rand(3, 40, 56)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(own_code, "_moved", {})
    yield "mine.safetensors"
    sys.modules.pop("mine", None)


def test_the_examples_are_short():
    assert all(len(file.read_text().splitlines()) < 80 for file in EXAMPLES.glob("*.py"))


def test_names_and_objects_train_and_resume_alike(cli, run, tmp_path):
    names = {
        "network.kind": "examples.own_network:TinyNetwork",
        "loss.extra": "examples.own_loss:normal_edges=2",
        "scene.name": "examples.own_scene:ring_of_lamps",
    }
    settings = [part for key, value in (names | QUICK).items() for part in ("--set", f"{key}={value}")]
    assert cli("train", "--config", "smoke", *settings, "--steps", 2, "--out", tmp_path).exit_code == 0
    assert cli("train", "--config", tmp_path / "config.yaml", "--steps", 4, "--out", tmp_path).exit_code == 0
    assert (tmp_path / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()
    assert (
        "loss/examples.own_loss.normal_edges" in EventAccumulator(str(run / "tensorboard")).Reload().Tags()["scalars"]
    )


def test_an_extra_term_is_weighted_into_the_total(tmp_path):
    def total(name, **own):
        svbrdf.train(tmp_path / name, "smoke", QUICK, steps=1, **own)
        return EventAccumulator(str(tmp_path / name / "tensorboard")).Reload().Scalars("loss/total")[0].value

    assert total("with", losses={lambda ours, _: 0 * ours.diffuse.mean() + 3: 2}) == pytest.approx(total("without") + 6)


def test_the_averaged_weights_have_the_networks_buffers(run):
    state, key = read_tensors(run / "state.safetensors", "state")[0], "own.encode.1.running_mean"
    assert state[f"network.{key}"].any() and torch.equal(read_weights(run).tensors[key], state[f"network.{key}"])


def test_prediction_at_the_trained_size_is_the_networks_forward(run):
    predictor, photos = svbrdf.Predictor.load(run, "cpu"), torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(predictor(photos).maps, predictor.network.own(photos[None])[0].maps)
    assert predictor(torch.rand(1, 3, 45, 900)).size == (45, 900)


@pytest.mark.parametrize(
    "command",
    [
        ("predict", "photo.png", "--out", "out", "--model"),
        ("test", "--data", "material", "--out", "out", "--model"),
        ("finetune", "--exemplar", "material", "--steps", 1, "--out", "out", "--model"),
    ],
    ids=lambda command: command[0],
)
def test_weights_import_nothing_and_open_with_code(cli, stranger, command, make_material):
    svbrdf.write_material("material", make_material())
    refused = cli(*command, stranger)
    assert refused.exit_code == 1 and "--code mine:TinyNetwork" in refused.stderr and "mine" not in sys.modules
    assert cli(*command, stranger, "--code", "mine").exit_code == 0


def test_code_that_moved_is_named_with_its_class(cli, stranger):
    command = "predict", "photo.png", "--out", "out", "--model", stranger, "--code"
    assert cli(*command, "examples.own_network").exit_code == 1
    assert cli(*command, "examples.own_network:TinyNetwork").exit_code == 0 and "mine" not in sys.modules


def test_a_header_can_call_nothing_but_a_network(run, tmp_path):
    weights = dataclasses.replace(read_weights(run), network=network_config(kind="builtins:print"))
    write_weights(tmp_path / "print.safetensors", weights)
    with pytest.raises(UserError, match="must be a subclass"):
        svbrdf.Predictor.load(tmp_path / "print.safetensors")


def test_an_own_network_exports_to_onnx(run, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(str(svbrdf.export_model(run, tmp_path)))
    for photos in (torch.rand(1, 3, 32, 32), torch.rand(3, 3, 50, 70)):
        maps = session.run(None, {"photos": photos.numpy()})
        expected = svbrdf.Predictor.load(run, "cpu")(photos).maps
        torch.testing.assert_close(tuple(map(torch.from_numpy, maps)), expected, atol=2e-3, rtol=0)


class Shrinking(TinyNetwork):
    def forward(self, photos):
        return super().forward(photos[..., ::2, ::2])


class Demanding(OwnNetwork):
    def __init__(self, width):
        super().__init__()


class OnlySixtyFour(TinyNetwork):
    def forward(self, photos):
        return super().forward(photos + torch.zeros(64, 64))


class OnePhoto(TinyNetwork):
    def forward(self, photos):
        return super().forward(photos.view(-1, 1, 3, *photos.shape[-2:]))


class Wide(TinyNetwork):
    stride = 64


class Spare(TinyNetwork):
    def __init__(self):
        super().__init__()
        self.spare = torch.nn.LazyLinear(4)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"network": "absent:Net"}, "cannot import absent: it is neither installed nor in"),
        ({"network": "examples.own_network:Absent"}, "defines no 'Absent'"),
        ({"network": "examples.own_network.TinyNetwork"}, "or your own as package.module:name"),
        ({"network": torch.nn.Linear}, "must be a subclass"),
        ({"network": TinyNetwork()}, "class, not an instance"),
        ({"network": Demanding}, "cannot call .*width"),
        ({"network": Shrinking}, r"normal map of \[1, 3, 16, 16\]"),
        ({"network": OnlySixtyFour}, r"32 × 32 pixels: RuntimeError: .*test_own_code.py, line .*set data.size"),
        ({"network": OnePhoto}, "fails on 3 photos: .*network.pooling=none"),
        ({"network": Wide}, "stride of 64: make data.size"),
        ({"network": Spare}, r"lazy layer .*own\.spare"),
        ({"losses": [ring_of_lamps]}, r"function of \(predicted, target\)"),
        ({"losses": [lambda ours, _: ours.diffuse]}, "one number"),
        ({"losses": ["examples.own_loss:normal_edges=much"]}, "name=WEIGHT"),
        ({"scene": lambda *_: None}, "must return a Shoot"),
    ],
)
def test_code_that_breaks_its_protocol_is_named(own, message, tmp_path):
    with pytest.raises(UserError, match=message):
        svbrdf.train(tmp_path, "smoke", QUICK, **own)


def test_terms_are_a_list_or_a_mapping(tmp_path):
    (tmp_path / "mine.yaml").write_text("loss:\n  extra:\n    a.b:c: 0.5\n    d:e: 1\n")
    terms = load_config(tmp_path / "mine.yaml").loss.extra
    assert terms == load_config("default", ["loss.extra=[a.b:c=0.5, d:e]"]).loss.extra == ("a.b:c=0.5", "d:e=1.0")
