from dataclasses import replace

import onnxruntime
import pytest
import timm
import torch
import torch.distributed as dist

import svbrdf
from svbrdf.config import OptimizerConfig, load_config
from svbrdf.config.settings import MuonConfig
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.export.onnx import onnx_model
from svbrdf.models import Hints, build_network, parameter_count
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard, surface_points
from svbrdf.training.distributed import World
from svbrdf.training.optimizer import Optimizers
from svbrdf.training.trainer import Trainer, new_network
from tests.settings import network_config

CPU = torch.device("cpu")
SMALL = network_config(kind="unet", width=8)
SETTINGS = {"network.kind": "unet", "network.width": 8, "data.procedural_count": 2, "data.val_count": 0}


def lively(config):
    """With a head that is not near zero, so that the maps depend on every layer."""
    torch.manual_seed(0)
    network = build_network(config).eval()
    network.head.weight.data *= 20
    return network


@pytest.mark.parametrize("larger", [{"width": 16}, {"depth": 5}, {"blocks": 2}, {"encoder": "test_resnet"}])
def test_each_setting_grows_it_and_it_maps_any_size(larger):
    network = lively(replace(SMALL, **larger))
    assert parameter_count(network) > parameter_count(build_network(SMALL))
    assert Predictor(network, 64)(torch.rand(2, 3, 75, 101)).size == (75, 101)


def test_every_parameter_learns():
    any_light = {"scene.name": "any-light", "scene.no_flash": 0.5, "train.batch": 8}
    config = load_config("smoke", SETTINGS | any_light | {"scene.photos": 2})
    trainer = Trainer(config, new_network(config), Library(config), World(torch.device("cpu")))
    assert all(value.isfinite() for value in trainer.train_step(0).values())
    assert [name for name, p in trainer.network.named_parameters() if p.grad is None or not p.grad.any()] == []
    assert trainer.network.light_head.weight.grad.any(1).all()


def test_tiles_leave_no_seam(make_material):
    predictor = Predictor(lively(SMALL), 64)
    photos = standard.capture_photos(make_material((100, 400)), 1)
    whole = predictor(photos)
    predictor.network.tile = 240
    for ours, theirs in zip(predictor(photos).maps, whole.maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0)


@pytest.mark.parametrize("hints", [Hints(metal=True), Hints(light_from=90), Hints(intensity=50), Hints(flash=False)])
def test_it_hears_the_users_hints(make_material, hints):
    network = lively(SMALL)
    torch.nn.init.normal_(network.tell.weight, std=0.3)
    photos, points = standard.capture_photos(make_material((32, 32)), 1)[None], surface_points((32, 32))[None]
    told, untold = (network.detail(photos, points, network.survey(photos, points, h)) for h in (hints, Hints()))
    assert (told.diffuse - untold.diffuse).abs().max() > 1e-4


def test_a_hint_that_it_was_never_taught_changes_nothing(make_material, tmp_path):
    svbrdf.train(tmp_path, "smoke", SETTINGS, steps=2, device="cpu")
    predictor, photos = Predictor.load(tmp_path, "cpu"), standard.capture_photos(make_material((32, 32)), 1)
    assert torch.equal(predictor(photos, metal=True).normal, predictor(photos).normal)


def test_only_a_new_run_downloads_its_encoder(tmp_path, monkeypatch):
    create, downloads = timm.create_model, []

    def offline(name, pretrained=False, **options):
        model = create(name, **options)
        if pretrained:
            downloads.append(name)
            model.conv1[0].weight.data.fill_(0.25)
        return model

    monkeypatch.setattr(timm, "create_model", offline)
    settings = SETTINGS | {"network.encoder": "test_resnet"}
    for steps in (1, 2):
        svbrdf.train(tmp_path / "a", "smoke", settings, steps=steps, device="cpu")
    svbrdf.train(tmp_path / "b", "smoke", settings, init=tmp_path / "a", steps=1, device="cpu")
    network = Predictor.load(tmp_path / "b", "cpu").network
    assert downloads == ["test_resnet"]
    assert network.timm_encoder.model.conv1[0].weight.mean().item() == pytest.approx(0.25, abs=0.01)


def test_a_failed_download_is_not_blamed_on_the_encoder(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match=r"(?s)download .* failed.* copy its ~/\.cache/huggingface"):
        build_network(replace(SMALL, encoder="test_resnet")).fetch_pretrained()


def test_an_encoder_with_unused_stages_trains_in_several_processes():
    config = load_config("smoke", SETTINGS | {"network.encoder": "efficientnet_b0"})
    # One process is enough for DistributedDataParallel to miss a gradient.
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        trainer = Trainer(config, new_network(config), Library(config), World(torch.device("cpu"), size=2))
        assert all(trainer.train_step(0)["total"].isfinite() for _ in range(2))
    finally:
        dist.destroy_process_group()


def test_the_encoder_learns_more_slowly():
    network = build_network(replace(SMALL, encoder="test_resnet"))
    before = {name: value.clone() for name, value in network.named_parameters()}
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.grad = torch.ones_like(parameter)
        Optimizers(network, [], MuonConfig()).step(torch.ones(()), failed=torch.zeros(()))
    moved = {name: (value - before[name]).abs().max() for name, value in network.named_parameters()}
    of_encoder = [size for name, size in moved.items() if name.startswith("timm_encoder.")]
    assert 0 < min(of_encoder) <= max(of_encoder) < 0.2 * OptimizerConfig().rate < moved["head.bias"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("nothing", "no such model"), ("hf-hub:a/b", "no such model"), ("swin_tiny_patch4_window7_224", "for any size")],
)
def test_an_encoder_that_cannot_serve_is_named(name, message):
    with pytest.raises(UserError, match=message):
        build_network(replace(SMALL, encoder=name))


def test_a_crop_that_its_depth_does_not_divide_is_refused(tmp_path):
    with pytest.raises(UserError, match="multiple of 32"):
        svbrdf.train(tmp_path, "smoke", SETTINGS | {"network.depth": 5, "data.size": 48}, device="cpu")


def test_it_fine_tunes(tmp_path, make_material):
    svbrdf.train(tmp_path / "run", "smoke", SETTINGS, steps=1, device="cpu")
    svbrdf.write_material(tmp_path / "exemplar", make_material((64, 64)))
    svbrdf.finetune(tmp_path / "exemplar", tmp_path / "tuned", model=tmp_path / "run", steps=1, device="cpu")
    before, after = (Predictor.load(tmp_path / name, "cpu").network for name in ("run", "tuned"))
    assert after.config == before.config and not torch.equal(after.head.weight, before.head.weight)


@pytest.mark.slow
def test_it_exports_to_onnx():
    predictor = Predictor(lively(replace(SMALL, encoder="test_resnet")), 32)
    session = onnxruntime.InferenceSession(onnx_model(predictor))
    for photos in (torch.rand(1, 3, 32, 32), torch.rand(3, 3, 50, 170)):
        maps = session.run(None, {"photos": photos.numpy()})
        torch.testing.assert_close(tuple(map(torch.from_numpy, maps)), predictor(photos).maps, atol=2e-3, rtol=0)
