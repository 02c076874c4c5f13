"""Own networks and losses beyond the examples: arguments, unusual layers, and what a loss may ask for."""

import sys

import pytest
import torch
from torch import nn

import svbrdf
from examples.own_network import TinyNetwork
from svbrdf.config import load_config, to_yaml
from svbrdf.data.draws import Draws, draw_table
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.io.weights import read_weights
from svbrdf.models import OwnNetwork
from svbrdf.render import render
from svbrdf.training.distributed import World
from svbrdf.training.trainer import Trainer, new_network

QUICK = {"data.val_count": 0, "data.procedural_count": 2, "optimizer.schedule": "constant"}
CLEAN = {"scene.name": "flash", "scene.phone": 0, "scene.no_flash": 0, "scene.misalign": 0, "augment.coat": 0}


class Unusual(OwnNetwork):
    """Has a shared weight, lazy layers, both kinds of weight norm, and a layer that sets itself up."""

    def __init__(self, width=4):
        super().__init__()
        self.stem = nn.Sequential(nn.LazyConv2d(width, 1), nn.LazyBatchNorm2d())
        self.first, self.second = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.second.weight = self.first.weight
        self.normed = nn.utils.parametrizations.weight_norm(nn.Conv2d(width, width, 1))
        self.head = nn.utils.weight_norm(nn.Conv2d(width, 9, 1))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, photos):
        self.calls += 1
        return self.to_material(self.head(self.normed(self.second(self.first(self.stem(photos.mean(1))).relu()))))


class Pointwise(OwnNetwork):
    def __init__(self, side=None):
        super().__init__()
        self.head, self.places = nn.Conv2d(3, 9, 1), torch.zeros(side or 1, side or 1)

    def forward(self, photos):
        return self.to_material(self.head(photos.mean(1) + self.places))


def trainer_with(term, settings=(), captures=()):
    config = load_config(
        "smoke", {**QUICK, **dict(settings), "data.paths": captures, "loss.extra": svbrdf.own_code.reference_to(term)}
    )
    return Trainer(config, new_network(config), Library(config), World(torch.device("cpu")))


def test_arguments_are_typed_merged_and_written_back(tmp_path):
    (tmp_path / "a.yaml").write_text("network: {kind: a:B, arguments: {width: 8, rate: 1e-3, sizes: [1, .5], norm: x}}")
    config = load_config(
        tmp_path / "a.yaml", ["network.arguments.width=16", "network.arguments={bias: False, x: null}"]
    )
    expected = {"width": 16, "rate": 0.001, "sizes": [1, 0.5], "norm": "x", "bias": False, "x": None}
    assert repr(config.network.arguments) == repr(expected)
    (tmp_path / "b.yaml").write_text(to_yaml(config))
    assert load_config(tmp_path / "b.yaml") == config
    for bad in ({"network.arguments": "8"}, {"network.arguments.act": nn.ReLU}, {"network.arguments.a.b": 1}):
        with pytest.raises(UserError, match=r"network\.arguments"):
            load_config(tmp_path / "a.yaml", bad)


def test_arguments_reach_the_network_in_every_command(tmp_path, make_material, caplog):
    run = svbrdf.train(tmp_path / "run", "smoke", QUICK | {"network.arguments.width": 6}, network=TinyNetwork, steps=1)
    svbrdf.write_material(tmp_path / "m", make_material())
    tuned = svbrdf.finetune(tmp_path / "m", tmp_path / "tuned", model=run.folder, steps=1).run
    assert svbrdf.Predictor.load(tuned.folder).network.own.head.in_channels == 6
    with pytest.raises(UserError, match=r"other settings: network\.arguments"):
        svbrdf.train(run.folder, "smoke", QUICK | {"network.arguments.width": 7}, network=TinyNetwork)
    with pytest.raises(UserError, match=r"TinyNetwork\(depth=2\): .*depth"):
        svbrdf.train(tmp_path / "typo", "smoke", QUICK | {"network.arguments.depth": 2}, network=TinyNetwork)
    svbrdf.api.train.resolve_config("smoke", {"network.arguments.depth": 2})
    assert "network.arguments.depth has no effect" in caplog.text


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_shared_lazy_and_normed_layers_train_resume_and_load(cli, tmp_path):
    settings = QUICK | {"data.val_count": 1, "scene.photos": 1, "network.arguments.width": 16}
    for name, steps in (("whole", 3), ("broken", 2), ("broken", 3)):
        svbrdf.train(tmp_path / name, "smoke", settings, network=Unusual, steps=steps)
    whole, broken = (read_weights(tmp_path / name).tensors for name in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole if name != "own.calls")
    predictor = svbrdf.Predictor.load(tmp_path / "whole/best.safetensors")
    assert predictor.network.own.first.weight is predictor.network.own.second.weight
    assert predictor(torch.rand(1, 3, 20, 50)).size == (20, 50)
    dry = cli("train", "--config", tmp_path / "whole/config.yaml", "--dry-run")
    assert dry.stdout.endswith(f"# {predictor.parameter_count:,} parameters\n")

    config = load_config(tmp_path / "whole/config.yaml")
    trainer = Trainer(config, new_network(config), Library(config), World(torch.device("cpu")))
    assert trainer.network.own.calls == 0
    trainer.train_step(0)
    assert trainer.twin().rehearse(0).isfinite()


def test_a_network_of_one_size_maps_any_photo_as_a_free_one_would(tmp_path):
    for name, side in (("fixed", 32), ("free", None)):
        svbrdf.train(tmp_path / name, "smoke", QUICK | {"network.arguments.side": side}, network=Pointwise, steps=1)
    fixed, free = (svbrdf.Predictor.load(tmp_path / name) for name in ("fixed", "free"))
    assert (fixed.network.only_side, free.network.only_side) == (32, None)
    for photos in (torch.rand(1, 3, 9, 13), torch.rand(3, 3, 45, 100)):
        torch.testing.assert_close(fixed(photos).maps, free(photos).maps, atol=1e-4, rtol=0)
    with pytest.raises(UserError, match="takes only 32 × 32"):
        svbrdf.export_model(tmp_path / "fixed", tmp_path / "onnx")


@pytest.mark.parametrize("window", [0, 16])
def test_a_loss_gets_the_photos_that_its_lights_make_of_the_target(window):
    seen = []

    def term(predicted, target, photos, lights, points, step=None, size=2):
        renders = render(target[:, None], lights, points[:, None]).clamp(0, 1)
        seen.append((int(step), size, bool((renders - photos).abs().max() < 0.01)))
        return predicted.diffuse.mean()

    trainer = trainer_with(term, CLEAN | {"data.window": window})
    trainer.train_step(0), trainer.train_step(0)
    assert seen == [(0, 2, True), (1, 2, True)]


def test_a_default_named_step_is_left_alone():
    def term(predicted, target, step=5):
        return 0 * predicted.diffuse.mean() + step

    assert trainer_with(term).train_step(0)[f"{__name__}.term"] == 5


def test_a_loss_runs_on_real_photos_only_if_it_needs_no_target(write_capture, tmp_path, caplog):
    def relit(predicted, target=None, *, photos, lights, points):
        renders = render(predicted[:, None], lights, points[:, None])
        return (svbrdf.metrics.shown(renders) - svbrdf.metrics.shown(photos)).square().mean((2, 3, 4)).sqrt().mean()

    captures = [write_capture(tmp_path)]
    terms = trainer_with(relit, captures=captures).real_loss(Draws(draw_table(0, 0, 2)), 1)
    assert terms[f"{__name__}.relit"].item() == pytest.approx(terms["real_photos"].item(), rel=1e-3)
    assert not caplog.records
    assert trainer_with(lambda ours, truth: truth.diffuse.mean(), captures=captures).train_step(0)["total"] > 0
    assert "real photos have no target" in caplog.text


def test_a_loss_without_a_gradient_gets_one_warning(caplog):
    trainer = trainer_with(lambda ours, _: ours.diffuse.detach().mean().requires_grad_())
    trainer.train_step(0), trainer.train_step(0)
    assert caplog.text.count("without a gradient") == 1


def test_changed_code_is_named_on_resuming_and_on_loading(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_layers.py").write_text(
        "from examples.own_network import TinyNetwork\nclass Base(TinyNetwork): ...\n"
    )
    (tmp_path / "my_net.py").write_text("from my_layers import Base\nclass Net(Base): ...\n")
    try:
        for steps in (1, 2):
            svbrdf.train("run", "smoke", QUICK, network="my_net:Net", steps=steps)
        svbrdf.Predictor.load("run")
        assert "has changed" not in caplog.text
        (tmp_path / "my_layers.py").write_text("stride = 32\n")
        svbrdf.train("run", "smoke", QUICK, network="my_net:Net", steps=3)
        svbrdf.Predictor.load("run")
        assert caplog.text.count("the code of my_layers has changed since the run of run began") == 2
    finally:
        for name in ("my_layers", "my_net"):
            sys.modules.pop(name, None)
