"""Losses with weights, own training steps and extra maps, as the examples use them."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.optim import lr_scheduler as schedulers

import svbrdf
from examples.adversarial_loss import Adversarial
from examples.flow_matching import FlowNetwork
from examples.height_head import HeightNetwork
from svbrdf.color import linear_to_srgb
from svbrdf.config import load_config
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.io.images import write_image
from svbrdf.io.weights import read_tensors
from svbrdf.material import normal_from_tilt, tilt_from_normal
from svbrdf.models import OwnNetwork
from svbrdf.render import render, standard, surface_points
from svbrdf.training.own_optimizers import OwnOptimizers

QUICK = {"data.val_count": 0, "data.procedural_count": 2, "optimizer.schedule": "constant", "scene.photos": 1}
VALIDATED = QUICK | {"data.val_count": 1, "network.arguments.width": 8}
ONLY_CROPS = {f"augment.{key}": 0 for key in ("color", "roughness", "relief", "coat")}


@pytest.fixture(autouse=True)
def small_validation(monkeypatch):
    monkeypatch.setattr(standard, "SIZE", 48)


def state_of(run):
    return read_tensors(run / "state.safetensors", "state")[0]


def tags_of(run):
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()
    return {*tags["scalars"], *tags["images"]}


class Balanced(nn.Module):
    """Learns its own weight, and has a buffer and a frozen layer."""

    def __init__(self):
        super().__init__()
        self.log_scale, self.norm = nn.Parameter(torch.zeros(())), nn.BatchNorm2d(3).requires_grad_(False)

    def forward(self, predicted, target):
        error = self.norm(predicted.diffuse - target.diffuse).abs().mean()
        return {"error": error * (-self.log_scale).exp(), "prior": self.log_scale, "shown": 1000}


def test_losses_with_weights_are_trained_shown_and_resumed_exactly(tmp_path):
    for name, steps in (("whole", 4), ("broken", 2), ("broken", 4)):
        own = {"network": HeightNetwork, "losses": {Adversarial: 0.1, Balanced(): 1}}
        result = svbrdf.train(tmp_path / name, "smoke", VALIDATED, steps=steps, **own)
        if steps == 2:
            halfway = state_of(tmp_path / name)
    whole = state_of(tmp_path / "whole")
    torch.testing.assert_close(state_of(tmp_path / "broken"), whole, atol=0, rtol=0)
    unchanged = {name for name in whole if name.startswith("losses.") and whole[name].equal(halfway[name])}
    assert unchanged == {f"losses.held.1.function.norm.{name}" for name in ("weight", "bias")}
    assert 0 < result.validation["critic_fooled"] < 1
    shown = {"loss/examples.adversarial_loss.Adversarial/critic", "validation_pictures/0/critic_belief"}
    assert shown | {f"loss/{__name__}.Balanced/shown", "validation/critic_fooled"} <= tags_of(tmp_path / "whole")
    assert EventAccumulator(str(tmp_path / "whole/tensorboard")).Reload().Scalars("loss/total")[0].value < 100


class Annealed(nn.Module):
    """Its optimiser is in a list, has a scheduler, and counts in plain numbers, as many outside torch do."""

    def __init__(self):
        super().__init__()
        self.level = nn.Parameter(torch.zeros(()))
        self.optimizers = [torch.optim.SGD(self.parameters(), 0.1)]
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizers[0], lambda step: np.exp(-step))

    def forward(self, predicted, target):
        state = self.optimizers[0].state[self.level]
        state["count"] = state.get("count", 0) + 1
        self.level.grad = torch.tensor(-1.0 * state["count"])
        self.optimizers[0].step()
        self.scheduler.step()
        return predicted.diffuse.mean()


def test_a_losses_scheduler_and_counts_are_resumed(tmp_path):
    for steps in (2, 4):
        svbrdf.train(tmp_path, "smoke", QUICK, network=HeightNetwork, losses=[Annealed], steps=steps)
    expected = sum(0.1 * np.exp(-step) * (step + 1) for step in range(4))
    assert state_of(tmp_path)["losses.held.0.function.level"].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    "schedule",
    [
        lambda adam: schedulers.OneCycleLR(adam, 0.1, 9),
        lambda adam: schedulers.MultiStepLR(adam, [1, 4]),
        lambda adam: schedulers.LambdaLR(adam, lambda step: np.float32(0.7) ** step),
        lambda adam: schedulers.SequentialLR(adam, [schedulers.LinearLR(adam), schedulers.StepLR(adam, 1)], [2]),
        lambda adam: schedulers.ReduceLROnPlateau(adam, patience=1),
    ],
)
def test_schedulers_go_on_exactly_from_a_state_of_tensors_and_json(schedule):
    def new():
        term = nn.ParameterList([torch.ones(2)])
        term.adam = torch.optim.Adam(term.parameters(), 0.1)
        term.scheduler = schedule(term.adam)
        return term

    def advanced(term):
        for _ in range(3):
            term[0].grad = term[0].detach().sin()
            term.adam.step()
            term.scheduler.step(*[1.0] * isinstance(term.scheduler, schedulers.ReduceLROnPlateau))
        return term

    whole, resumed = advanced(new()), new()
    resumed.load_state_dict(whole.state_dict())
    stored = safetensors.torch.load(safetensors.torch.save(OwnOptimizers(whole).state_dict()))
    assert json.loads(bytes(stored["outline"].tolist()))
    OwnOptimizers(resumed).load_state_dict(stored)
    assert torch.equal(advanced(resumed)[0], advanced(whole)[0])


def test_an_optimiser_within_a_network_is_refused(tmp_path):
    class WithCritic(FlowNetwork):
        def __init__(self):
            super().__init__()
            self.critic = Annealed()

    with pytest.raises(UserError, match="in a loss"):
        svbrdf.train(tmp_path, "smoke", QUICK, network=WithCritic, steps=1)


def test_an_optimiser_that_never_steps_is_warned_of(tmp_path, caplog):
    class Forgetful(Adversarial):
        def forward(self, predicted, target):
            return self.judge(predicted).mean()

    svbrdf.train(tmp_path, "smoke", QUICK, network=HeightNetwork, losses=[Forgetful], steps=10)
    assert "never called its `step`" in caplog.text


def test_two_processes_train_a_loss_as_one_does(pytestconfig, tmp_path, monkeypatch):
    (tmp_path / "scaled.py").write_text(
        "import torch\nclass Scaled(torch.nn.Module):\n"
        "    def __init__(self):\n        super().__init__()\n        self.map = torch.nn.Conv2d(3, 3, 1)\n"
        "    def forward(self, ours, truth):\n        return (self.map(ours.diffuse) - truth.diffuse).square().mean()\n"
    )
    settings = QUICK | {"optimizer.kind": "adam", "speed.precision": "float32", "train.batch": 3}
    settings |= {"network.kind": "examples.height_head:HeightNetwork"}
    settings |= {"loss.extra": "examples.adversarial_loss:Adversarial,scaled:Scaled"}
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    monkeypatch.chdir(tmp_path)
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    command = "--nproc-per-node=2", "-m", "svbrdf", "train", "--config=smoke", "--steps=3", "--out=two", "--device=cpu"
    subprocess.run([*torchrun, *command, *(f"--set={k}={v}" for k, v in settings.items())], check=True, timeout=300)
    svbrdf.train("one", "smoke", settings, steps=3, device="cpu")
    one, two = state_of(tmp_path / "one"), state_of(tmp_path / "two")
    moments = [name for name in one if name.endswith("exp_avg")]
    assert {name[:11] for name in moments} == {"optimizer.0", "optimizer.1", "own.state.0"}
    assert all((one[name] - two[name]).norm() <= 0.02 * one[name].norm() + 1e-7 for name in moments)


def test_a_training_step_replaces_our_losses_and_resumes_exactly(tmp_path):
    for name, steps in (("whole", 40), ("broken", 15), ("broken", 40)):
        result = svbrdf.train(tmp_path / name, "smoke", VALIDATED, network=FlowNetwork, steps=steps)
    torch.testing.assert_close(state_of(tmp_path / "broken"), state_of(tmp_path / "whole"), atol=0, rtol=0)
    assert {tag for tag in tags_of(result.folder) if tag.startswith("loss/")} == {"loss/total", "loss/flow"}
    first, *_, last = EventAccumulator(str(result.folder / "tensorboard")).Reload().Scalars("loss/flow")
    assert last.value < 0.6 * first.value and result.validation["relight_rmse"] < 0.4


def test_training_and_validation_steps_get_the_lights_of_their_photos(tmp_path):
    seen = []

    def look(batch):
        renders = render(batch.material[:, None], batch.lights, batch.points[:, None]).clamp(0, 1)
        seen.append((int(batch.step), bool((renders - batch.photos).abs().max() < 0.01), *batch.material.extras))

    class Looking(HeightNetwork):
        def training_step(self, batch):
            look(batch)
            return self(batch.photos).diffuse.mean()

        def validation_step(self, predicted, batch):
            look(batch)
            return {"answer": 42}

    clean = VALIDATED | {"scene.name": "flash", "scene.phone": 0, "scene.no_flash": 0}
    result = svbrdf.train(tmp_path, "smoke", clean, network=Looking, losses=[Adversarial], steps=2)
    assert seen == [(step, True, "height", "opacity") for step in range(3)] and result.validation["answer"] == 42


def hills(make_material, size):
    x, y, _ = surface_points(size)
    height = 0.03 * (9 * x).sin() * (7 * y + 1).sin()
    tilt = -0.03 * torch.stack([9 * (9 * x).cos() * (7 * y + 1).sin(), 7 * (9 * x).sin() * (7 * y + 1).cos()])
    return dataclasses.replace(make_material(size), normal=normal_from_tilt(tilt)), height[None]


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "derived"])
def test_a_targets_height_is_that_of_its_normals_after_every_change(make_material, tmp_path, stored):
    material, height = hills(make_material, (96, 128))
    svbrdf.write_material(tmp_path, material, height=height if stored else None)
    changes = {"augment.mask": 0, "augment.blend": 0.3, "augment.coat": 0, "augment.relief": 1, "augment.form": 0.5}
    dataset = svbrdf.MaterialDataset(tmp_path, "smoke", changes | {"augment.scale": [0.6, 2]}, photos=1, seed=0)
    for dataset.step in range(12):
        target = dataset[0][1]
        across, down = torch.gradient(target.extras["height"] * 16, dim=(2, 1))
        tilt = tilt_from_normal(target.normal)
        assert (torch.cat([-across, down]) - tilt)[:, 1:-1, 1:-1].norm() < 0.25 * tilt.norm()
        assert target.extras["opacity"].eq(1).all()


def test_extras_follow_every_crop_turn_and_mix(make_material, tmp_path):
    for seed in range(2):
        material = make_material((64, 80), seed)
        extras = {"opacity": material.roughness, "flow": torch.cat([5 * material.roughness, -material.roughness])}
        svbrdf.write_material(tmp_path / f"m{seed}", material.with_extras(**extras))
    settings = ONLY_CROPS | {"augment.blend": 0.4, "augment.mask": 0.4, "data.extras": "opacity,flow:2"}
    dataset = svbrdf.MaterialDataset(tmp_path, "smoke", settings, photos=1)
    _, target = next(iter(torch.utils.data.DataLoader(dataset, batch_size=16, sampler=[0, 1] * 8)))
    expected = {"opacity": target.roughness, "flow": torch.cat([5 * target.roughness, -target.roughness], dim=1)}
    torch.testing.assert_close(dict(target.extras), expected, atol=0.02, rtol=0)
    with pytest.raises(UserError, match="no map 'flwo'"):
        svbrdf.MaterialDataset(tmp_path, "smoke", {"data.extras": "flwo"})


@pytest.mark.parametrize("ours", [True, False], ids=["folder", "download"])
def test_extras_are_read_from_plain_files_and_again_when_those_change(make_material, tmp_path, ours):
    material = make_material((32, 32))
    svbrdf.write_material(tmp_path, material.with_extras(wear=material.roughness) if ours else material)
    start = "" if ours else "Wear_Oak_"
    if not ours:
        (tmp_path / "material.json").unlink()
        for file in list(tmp_path.glob("*.png")):
            file.rename(tmp_path / f"{start}{file.name}")
    lowest, highest = (material.roughness.min(), material.roughness.max()) if ours else (0, 1)
    for level in (0.2, 0.8):
        write_image(tmp_path / f"{start}AO.png", torch.full((1, 16, 16), 1 - level))
        write_image(tmp_path / f"{start}wear.png", torch.full((1, 32, 32), level))
        extras = svbrdf.MaterialDataset(tmp_path, "smoke", {"data.extras": "occlusion,wear"})[0][1].extras
        assert (extras["occlusion"] - (1 - level)).abs().max() < 0.01
        assert (extras["wear"] - (lowest + level * (highest - lowest))).abs().max() < 0.01


def test_a_run_without_own_code_stores_no_extras(make_material, tmp_path):
    svbrdf.write_material(tmp_path, make_material().with_extras(opacity=torch.rand(1, 32, 32)))
    assert Library(load_config("smoke", {"data.paths": tmp_path})).read()[0].load().shape[1] == 10


def test_a_height_head_is_scored_and_validated(tmp_path):
    result = svbrdf.train(tmp_path, "smoke", VALIDATED, network=HeightNetwork, steps=2)
    assert "loss/extra_height" in tags_of(tmp_path) and result.validation["height_error"] > 0
    assert state_of(tmp_path)["optimizer.0.8.exp_avg"].any()


class Copying(OwnNetwork):
    """Its extras are channels of the photo."""

    def __init__(self, side=None):
        super().__init__()
        self.head, self.places = nn.Conv2d(3, 9, 1), torch.zeros(side or 1, side or 1)

    def forward(self, photos):
        photo = photos.mean(1) + self.places
        extras = {"height": 0.1 * photo[:, :1], "opacity": photo[:, 1:2], "glow": 3 * photo}
        return self.to_material(self.head(photo)).with_extras(**extras)


@pytest.mark.parametrize(("side", "size"), [(None, (96, 1536)), (32, (64, 64))])
def test_predicted_extras_pass_through_tiles_into_the_files(tmp_path, side, size):
    svbrdf.train(tmp_path / "run", "smoke", QUICK | {"network.arguments.side": side}, network=Copying, steps=1)
    photo = 0.1 + 0.7 * torch.rand(3, *size)
    photo[0] = 0.2 + 0.5 * (torch.arange(size[0]) % 2)[:, None]  # Ridges that only the finest pass can see.
    write_image(tmp_path / "photo.png", linear_to_srgb(photo))
    (folder,) = svbrdf.predict(tmp_path / "photo.png", tmp_path / "maps", model=tmp_path / "run", light="flash").folders
    # The network's height is for a surface of 32 pixels.
    height = 0.1 * (photo[:1] - photo[0].mean()) * 32 / size[1]
    extras = svbrdf.read_material(folder).extras
    torch.testing.assert_close((extras["opacity"], extras["glow"] / 3), (photo[1:2], photo), atol=0.03, rtol=0)
    assert (extras["height"] - height).norm() < 0.05 * height.norm()
