"""Learning from real captures. Here they are renders, so the true maps are known."""

import dataclasses
import json

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import svbrdf
from svbrdf.api.finetune import resolve_finetuning
from svbrdf.capture.keeping import kept_capture
from svbrdf.capture.shots import Shots
from svbrdf.color import linear_to_srgb
from svbrdf.config import LossConfig, load_config
from svbrdf.data.draws import Draws, Turns, draw_table
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.io.images import write_image
from svbrdf.io.weights import read_weights
from svbrdf.material import Material, normal_from_tilt
from svbrdf.metrics import shown
from svbrdf.render import Scene, render
from svbrdf.training.distributed import World
from svbrdf.training.real.feed import RealFeed
from svbrdf.training.real.loss import match, real_losses
from svbrdf.training.real.reading import read_real_photos
from svbrdf.training.trainer import Trainer, new_network

CPU = torch.device("cpu")
GLOSSY = Material.uniform((32, 32), (0.3, 0.2, 0.1), 0.35)
LAMPS = [[0.6, 0, 0.8], [0, 0.6, 0.8], [-0.6, 0, 0.8], [0, -0.6, 0.8]]
QUICK = {"data.procedural_count": 2, "data.val_count": 0, "speed.precision": "float32"}


def batch_of(path, photos=1, rows=slice(None), **settings):
    config = load_config("smoke", {"augment.color": 0, "data.paths": path, **settings})
    feed = RealFeed(read_real_photos(Library(config), config.data), config, CPU)
    return feed(Draws(draw_table(0, 0, 24)[rows]), photos)


def write_lamps(folder, material):
    photos = render(material, Scene.point(200 * torch.tensor(LAMPS), [0, 0, 200], 1e5))
    for index, photo in enumerate(photos):
        write_image(folder / f"{index}.png", shown(photo))
    (folder / "dirs.lp").write_text("4\n" + "".join(f"{i}.png {x} {y} {z}\n" for i, (x, y, z) in enumerate(LAMPS)))
    return folder / "dirs.lp"


def write_scan(folder, material):
    """The second photo misses the left half."""
    lights = torch.tensor([[0, 0, 3.0], [0.8, 0, 3], [-0.5, 0.5, 3]])
    photos = render(material, Scene.point(lights, lights, 24))
    photos[1, ..., :16] = torch.nan
    svbrdf.write_material(folder, material)
    for name, content in kept_capture(Shots(photos, lights, lights)).items():
        write_bytes(folder / name, content)
    return folder / "capture/capture.json"


@pytest.mark.parametrize("size", [(64, 64), (48, 80)])
def test_the_lights_follow_every_crop_turn_and_mirroring(write_capture, tmp_path, size):
    batch = batch_of(write_capture(tmp_path, GLOSSY.resized(size)))
    scene = Scene.point(batch.lights, batch.cameras, 40)
    crops, frames = (shown(render(GLOSSY, scene, points[:, None])) for points in (batch.points, batch.frame_points))
    assert (crops - batch.targets_srgb).abs().mean((1, 2, 3, 4)).max() < 0.003
    assert (frames[:, :1] - linear_to_srgb(batch.frames)).abs().mean((1, 2, 3, 4)).max() < 0.004
    spans = batch.points[:, 0, 0, -1] - batch.points[:, 0, 0, 0]
    assert len(spans.round(decimals=3).unique()) == 3 and len(batch.lights[..., :2].sign().flatten(1).unique(dim=0)) > 8


@pytest.mark.parametrize("photos", [1, 3, 7])
def test_the_photos_to_compare_with_are_not_seen(write_capture, tmp_path, photos):
    batch = batch_of(write_capture(tmp_path, GLOSSY), photos)
    gaps = (linear_to_srgb(batch.photos)[:, :, None] - batch.targets_srgb[:, None]).abs().amax((3, 4, 5))
    assert batch.photos.shape[1] == photos and gaps[:, 0, 0].max() < 1e-4 and gaps[:, :, 1:].min() > 0.05


def test_a_sample_is_the_same_on_any_number_of_processes(write_capture, tmp_path):
    path = write_capture(tmp_path)
    whole, part = (batch_of(path, 2, rows, **{"augment.color": 0.5}) for rows in (slice(None), slice(1, None, 3)))
    assert all(torch.equal(value[1::3], getattr(part, name)) for name, value in vars(whole).items())


def test_the_loss_forgives_exposure_and_a_misplaced_flash_but_not_wrong_gloss(write_capture, tmp_path):
    batch = batch_of(write_capture(tmp_path, GLOSSY), rows=slice(4))
    error, gains = torch.tensor([0.25, -0.5, 0]), torch.tensor([1, 0.5, 1.5, 0.7, 1])[:, None, None, None]
    photos = shown(gains * render(GLOSSY, Scene.point(batch.lights, batch.cameras, 40), batch.points[:, None]))
    given = dataclasses.replace(batch, targets_srgb=photos, lights=batch.lights + error, cameras=batch.cameras + error)

    def loss(material):
        matched = match(material.map(lambda image: image.expand(4, -1, -1, -1)), given)
        return matched.scene, real_losses(LossConfig(), matched, given)

    scene, terms = loss(GLOSSY)
    assert torch.allclose(scene.light, batch.lights, atol=1e-4) and terms["real_photos"] < 1e-3
    assert torch.allclose(scene.intensity, 40 * gains[..., 0, 0], rtol=0.01) and terms["real_exposure"] == 0
    assert loss(dataclasses.replace(GLOSSY, roughness=GLOSSY.roughness + 0.3))[1]["real_photos"] > 0.02
    dark = torch.tensor(0.02, requires_grad=True)
    dimmed = dataclasses.replace(GLOSSY, diffuse=GLOSSY.diffuse * dark, specular=GLOSSY.specular * dark)
    assert torch.autograd.grad(loss(dimmed)[1]["real_exposure"], dark)[0] < 0


def test_the_loss_gains_nothing_by_flattening_a_doubtful_relief(write_capture, tmp_path):
    batch = batch_of(write_capture(tmp_path, GLOSSY), rows=slice(4))
    tilt = 0.2 * torch.randn(4, 2, 32, 32)
    tilt = (tilt - tilt.mean((2, 3), keepdim=True)).requires_grad_()
    guess = dataclasses.replace(Material.stack([GLOSSY] * 4), normal=normal_from_tilt(tilt))
    (gradient,) = torch.autograd.grad(real_losses(LossConfig(), match(guess, batch), batch)["real_photos"], tilt)
    assert gradient.any() and torch.cosine_similarity(gradient.flatten(), tilt.flatten(), dim=0).abs() < 1e-3


def test_a_scan_stands_for_its_photos_and_their_gaps_are_neither_seen_nor_scored(tmp_path):
    path = write_scan(tmp_path / "scans/tile", GLOSSY)
    library = Library(load_config("smoke", {"data.paths": [tmp_path / "scans"]}))
    assert (library.real, library.training, library.problems) == ([path], [], [])
    batch = batch_of(path, 2)
    assert batch.covered[:, 0].all() and batch.covered[:, 1:].float().mean() == 0.5
    matched = match(GLOSSY.map(lambda image: image.expand(24, -1, -1, -1)), batch)
    assert real_losses(LossConfig(), matched, batch)["real_photos"] < 0.003
    seen = svbrdf.inspect(tmp_path / "scans")
    assert (len(seen.materials), len(seen.captures), seen.skipped) == (1, 1, [])
    as_exemplar = Library(resolve_finetuning(tmp_path / "scans"))
    assert not as_exemplar.real and [material.name for material in as_exemplar.training] == ["tile"]


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.75, 1])
def test_real_steps_are_an_even_share(share):
    steps = Turns(1, share)
    others = [step for step in range(200) if steps.at(step)]
    assert len(others) == round(200 * (1 - share))
    assert all(list(steps.at(s)) == [n] and steps.steps_for(n + 1) == s + 1 for n, s in enumerate(others))


def test_whole_captures_are_held_out_and_those_in_val_are_never_trained_on(write_capture, tmp_path):
    paths = [write_capture(tmp_path / name) for name in "abcd"] + [write_lamps(tmp_path / "e", GLOSSY)]
    library = Library(load_config("smoke", {"data.paths": [tmp_path]}))
    assert len(library.captures) == 1 and sorted(library.real + library.captures) == paths and not library.problems
    library = Library(load_config("smoke", {"data.paths": [tmp_path], "data.val": [tmp_path / "e"]}))
    assert (library.real, library.captures) == (paths[:4], paths[4:])


@pytest.mark.parametrize("kind", ["two-scale", "unet", "daylight", "compact", "examples.own_network:TinyNetwork"])
def test_every_kind_learns_from_captures_and_lamp_sets(write_capture, make_material, tmp_path, kind):
    svbrdf.own_code.require("examples.own_network:TinyNetwork")
    paths = write_capture(tmp_path / "flash"), write_lamps(tmp_path / "lamps", make_material())
    small = {"network.widths": 8, "network.width": 8, "scene.photos": 1}
    config = load_config("smoke", {**QUICK, **small, "network.kind": kind, "data.paths": paths})
    trainer = Trainer(config, new_network(config), Library(config), World(CPU))
    before = trainer.real_loss(Draws(draw_table(1, 0, 8)), 1)["total"]
    assert all(trainer.train_step(0)["gradient_norm"].isfinite() for _ in range(6))
    assert trainer.real_loss(Draws(draw_table(1, 0, 8)), 1)["total"] < before


def test_a_mixed_run_resumes_exactly_and_shows_real_beside_rendered(write_capture, make_material, tmp_path):
    write_capture(tmp_path / "data/flash")
    svbrdf.write_material(tmp_path / "data/maps", make_material())
    settings = {**QUICK, "optimizer.schedule": "constant", "data.refresh_steps": 2}
    for name, steps in (("whole", 6), ("broken", 3), ("broken", 6)):
        svbrdf.train(tmp_path / name, "smoke", settings, data=tmp_path / "data", steps=steps, device="cpu")
    assert (tmp_path / "whole/model.safetensors").read_bytes() == (tmp_path / "broken/model.safetensors").read_bytes()
    tags = EventAccumulator(str(tmp_path / "whole/tensorboard")).Reload().Tags()
    assert {"loss/real_photos", "loss/relit"} <= set(tags["scalars"])
    assert {"training_pictures/real_and_rendered", "training_pictures/batch"} <= set(tags["images"])


def test_finetune_keeps_the_model_and_reports_before_and_after(cli, write_capture, tiny_model, tmp_path):
    captures = [write_capture(tmp_path / name) for name in "ab"]
    command = "finetune", "--data", captures[0], "--val", captures[1], "--model", tiny_model, "--steps", 1
    result = cli(*command, "--out", tmp_path / "run")
    assert result.exit_code == 0 and "Step 0, captures" in result.stderr and "Step 1, captures" in result.stderr
    assert "Warning" not in result.stderr
    tuned, start = read_weights(tmp_path / "run/best.safetensors"), read_weights(tiny_model)
    assert (tuned.network, tuned.frame, tuned.scene) == (start.network, start.frame, start.scene)
    changed = {name.partition(".")[0] for name, value in start.tensors.items() if not value.equal(tuned.tensors[name])}
    assert "relief" in changed and "surveyor" not in changed
    lamps = resolve_finetuning(write_lamps(tmp_path / "lamps", GLOSSY))
    assert lamps.scene.name == "daylight" and lamps.train.init.endswith("daylight.safetensors")


def test_a_capture_that_cannot_serve_is_named(write_capture, tmp_path):
    good, lone, unplaced = (write_capture(tmp_path / "data" / name) for name in ("good", "lone", "unplaced"))
    photos = json.loads(good.read_text())["photos"]
    lone.write_text(json.dumps({"photos": photos[:1]}))
    unplaced.write_text(json.dumps({"photos": [{"file": photo["file"]} for photo in photos]}))
    first, second = svbrdf.train(tmp_path / "run", "smoke", QUICK, data=tmp_path / "data", steps=1).problems
    assert f"{lone} has one usable photo" in first and f"{unplaced} does not say where" in second
    with pytest.raises(UserError, match="one usable photo"):
        svbrdf.train(tmp_path / "none", "smoke", data=lone)
    with pytest.raises(UserError, match=r"fit in data\.memory_gib"):
        svbrdf.train(tmp_path / "none", "smoke", {"data.memory_gib": 1e-5}, data=good)


def test_a_model_from_lamp_sets_alone_expects_no_flash(tmp_path):
    svbrdf.train(tmp_path / "run", "smoke", QUICK, data=write_lamps(tmp_path / "lamps", GLOSSY), steps=1)
    assert not svbrdf.Predictor.load(tmp_path / "run").expects_flash
