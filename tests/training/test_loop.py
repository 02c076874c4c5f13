import errno
import shutil

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata
from tensorboard.summary.writer.record_writer import RecordWriter

import svbrdf
from svbrdf import metrics
from svbrdf.api.train import resolve_config
from svbrdf.config import load_config
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.weights import read_weights
from svbrdf.models.paper import network as paper
from svbrdf.render import standard
from svbrdf.training.distributed import World
from svbrdf.training.trainer import Trainer, new_network
from svbrdf.training.validation import Validation, validation_set
from tests.settings import METRICS

QUICK = {"data.val_count": 0}
TINY = {"network.kind": "examples.own_network:TinyNetwork", "data.procedural_count": 2, "scene.photos": 1}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return svbrdf.train(tmp_path_factory.mktemp("run"), "smoke", device="cpu").folder


@pytest.fixture(autouse=True)
def small_validation(monkeypatch):
    monkeypatch.setattr(standard, "SIZE", 48)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def hyperparameters(run):
    (start,) = EventAccumulator(str(run / "tensorboard")).Reload().PluginTagToContent("hparams").values()
    return metadata.parse_session_start_info_plugin_data(start).hparams


def test_hparams_are_the_last_sittings_and_arguments_are_numbers(tmp_path):
    for steps in (1, 2):
        svbrdf.train(tmp_path, "smoke", QUICK | TINY | {"network.arguments.width": 8}, steps=steps)
    settings = hyperparameters(tmp_path)
    assert (settings["train.steps"].number_value, settings["network.arguments.width"].number_value) == (2, 8)


def test_tensorboard_gets_curves_and_pictures(finished):
    events = EventAccumulator(str(finished / "tensorboard")).Reload()
    scalars = {f"loss/{term}" for term in ("total", "render", "normal", "diffuse", "roughness", "specular")}
    scalars |= {
        "train/learning_rate",
        "train/samples_per_second",
        *(f"validation/{key}" for key in METRICS),
    }
    assert scalars <= set(events.Tags()["scalars"])
    assert [event.step for event in events.Scalars("loss/total")] == [5, 10]
    assert events.Images("validation_pictures/0")[0].width > 7 * 256
    batch, renderings = (events.Images(f"training_pictures/{tag}")[0] for tag in ("batch", "loss_renderings"))
    assert batch.height // 146 == 4 and (renderings.height // 146, renderings.width // 128) == (2, 9)
    settings = hyperparameters(finished)
    assert settings["train.batch"].number_value == 4 and settings["network.kind"].string_value == "two-scale"


def test_validation_comes_every_few_steps_and_the_best_is_kept_across_sittings(tmp_path, monkeypatch):
    errors = iter([0.3, 0.1, 0.2, 0.4, 0.15])
    monkeypatch.setattr(Validation, "run", lambda *_: {"relight_rmse": next(errors)})
    settings = {**TINY, "train.validate_steps": 2, "optimizer.schedule": "constant"}
    svbrdf.train(tmp_path / "run", "smoke", settings, steps=6)
    svbrdf.train(tmp_path / "run", "smoke", settings, steps=9)
    best = read_weights(tmp_path / "run/best.safetensors")
    assert (best.steps, best.score, read_weights(tmp_path / "run").steps) == (4, 0.1, 9) and not list(errors)
    monkeypatch.undo()
    svbrdf.train(tmp_path / "four", "smoke", settings | QUICK, steps=4)
    torch.testing.assert_close(best.tensors, read_weights(tmp_path / "four").tensors, atol=0, rtol=0)


@pytest.mark.parametrize("scene", ["flash", "ambient", "paper-2019"])
def test_validation_has_one_size_in_every_scene(scene):
    config = load_config("smoke", {"scene.name": scene, "scene.photos": 1, "data.val_count": 1})
    assert validation_set(Library(config), config)[0].photos.shape == (1, 3, standard.SIZE, standard.SIZE)


def test_a_full_disk_under_tensorboard_costs_only_the_curves(tmp_path, monkeypatch, caplog):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(RecordWriter, "write", write)
    assert svbrdf.train(tmp_path, "smoke", QUICK | TINY, steps=2).steps == read_weights(tmp_path).steps == 2
    assert caplog.text.count("No space left on device") == 1


def test_the_runs_config_reproduces_it(finished, tmp_path):
    svbrdf.train(tmp_path, finished / "config.yaml", device="cpu")
    assert (tmp_path / "model.safetensors").read_bytes() == (finished / "model.safetensors").read_bytes()
    runs = (svbrdf.train(tmp_path / str(seed), "smoke", QUICK, seed=seed, steps=1).folder for seed in (0, 1))
    assert len({(run / "model.safetensors").read_bytes() for run in runs}) == 2


def test_an_ended_run_stays_and_a_larger_limit_extends_it(run):
    before = (run / "model.safetensors").read_bytes()
    assert svbrdf.train(run, "smoke").steps == 10 and (run / "model.safetensors").read_bytes() == before
    assert svbrdf.train(run, "smoke", steps=13).steps == read_weights(run).steps == 13
    assert load_config(run / "config.yaml").train.steps == 13


def test_conflicting_settings_are_named_and_nothing_changes(cli, run):
    before = (run / "config.yaml").read_bytes()
    result = cli("train", "--config", "smoke", "--out", run, "--set", "train.batch=2", "--seed", 5)
    assert result.exit_code == 1 and (run / "config.yaml").read_bytes() == before
    assert "train.batch is 2, and was 4" in result.stderr and "train.seed is 5, and was 0" in result.stderr


def test_limits_in_epochs_and_minutes(tmp_path):
    assert svbrdf.train(tmp_path / "epochs", "smoke", QUICK, epochs=1.5).steps == 1.5 * 16 / 4
    timed = svbrdf.train(tmp_path / "minutes", "smoke", QUICK, minutes=0.01)
    assert timed.minutes >= 0.01 and timed.steps >= 1
    assert svbrdf.train(tmp_path / "minutes", "smoke", QUICK, minutes=0.01).steps == timed.steps


def test_a_dry_run_prints_a_valid_config_and_writes_nothing(cli, tmp_path):
    result = cli("train", "--config", "paper-2019", "--dry-run", "--out", tmp_path / "run")
    assert "# 80," in result.stdout and not (tmp_path / "run").exists()
    (tmp_path / "printed.yaml").write_text(result.stdout)
    assert load_config(tmp_path / "printed.yaml") == load_config("paper-2019")


def test_frozen_detail_leaves_only_the_survey_to_learn(finished, tmp_path):
    svbrdf.train(tmp_path, "smoke", {**QUICK, "train.freeze_detail": True}, init=finished, steps=2)
    before, after = read_weights(finished).tensors, read_weights(tmp_path).tensors
    assert {name.partition(".")[0] for name in before if not before[name].equal(after[name])} == {"surveyor"}


def test_init_loads_what_fits_and_names_the_rest(finished, tmp_path, caplog):
    settings = {
        **QUICK,
        "network.context_widths": [8, 16, 24],
        "optimizer.rate": 1e-9,
        "optimizer.muon_rate": 1e-9,
    }
    svbrdf.train(tmp_path, "smoke", settings, init=finished, steps=1)
    assert "not loaded: surveyor.again.0.weight ([16, 16] there, [24, 24] here)" in caplog.text
    assert "stem" not in caplog.text
    torch.testing.assert_close(
        read_weights(tmp_path).tensors["relief.stem.weight"], read_weights(finished).tensors["relief.stem.weight"]
    )


def test_a_network_overfits_one_material(make_material, tmp_path):
    material = make_material()
    svbrdf.write_material(tmp_path / "one", material)
    settings = {
        "augment.enabled": False,
        "data.procedural": 0,
        "data.window": 0,
        "scene.phone": 0,
        "scene.no_flash": 0,
        "scene.photos": 1,
        "loss.kind": "maps",
        "loss.relit": 0,
        "train.batch": 2,
        "optimizer.rate": 0.005,
        "optimizer.muon_rate": 0.01,
        "optimizer.warmup_steps": 10,
    }
    svbrdf.train(tmp_path / "run", "smoke", settings, data=tmp_path / "one", steps=120)
    photos = standard.capture_photos(material, 1)
    ours = metrics.compare(svbrdf.Predictor.load(tmp_path / "run")(photos), material)
    flat = metrics.compare(metrics.flat_baseline(photos[0]), material)
    assert all(ours[key] < 0.65 * flat[key] for key in ("relight_rmse", "roughness_rmse", "normal_degrees"))


def test_training_and_validating_on_photos_from_strips(make_material, tmp_path):
    for seed in range(4):
        material = make_material((48, 48), seed)
        write_strip(tmp_path / "strips" / f"{seed}.png", material, standard.capture_photos(material, 3))
    (tmp_path / "strips" / "cut.png").write_bytes((tmp_path / "strips" / "0.png").read_bytes()[:500])
    settings = {"data.feed": "files", "data.val_share": 0.4, "optimizer.warmup_steps": 50}
    result = svbrdf.train(tmp_path / "run", "smoke", settings, data=tmp_path / "strips")
    assert result.steps == 10 and 0 < result.validation["relight_rmse"] < 0.2
    assert len(result.problems) == 1 and "cut.png" in result.problems[0]


def test_rendered_training_validates_on_the_strips_own_photos(make_material, tmp_path):
    photos = torch.full((2, 3, 48, 48), 0.25)
    write_strip(tmp_path / "strips" / "grey.png", make_material((48, 48)), photos)
    settings = {**TINY, "scene.photos": 2, "data.val_feed": "files", "data.val": tmp_path / "strips"}
    config = load_config("smoke", settings)
    torch.testing.assert_close(validation_set(Library(config), config)[0].photos, photos, atol=0.005, rtol=0)
    assert svbrdf.train(tmp_path / "run", "smoke", settings, steps=1).validation["relight_rmse"] > 0


def test_the_2019_variant_joins_photos_along_the_channels(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(paper, "WIDTHS", (8,) * 8)
    settings = {"data.size": 32, "train.batch": 2, "data.procedural_count": 2, "network.pooling": "concat"}
    svbrdf.train(tmp_path, "paper-2019", settings | QUICK | {"network.photos": 3, "scene.photos": [1, 3]}, steps=2)
    assert read_weights(tmp_path).tensors["encoder.0.weight"].shape[1] == 3 * 3 + 2
    predictor, photos = svbrdf.Predictor.load(tmp_path), torch.rand(3, 3, 32, 32)
    assert not torch.equal(predictor(photos).diffuse, predictor(photos[[0, 2, 1]]).diffuse)
    assert torch.equal(predictor(photos[:2]).diffuse, predictor(photos[[0, 1, 0]]).diffuse)
    with pytest.raises(UserError, match="make them agree"):
        load_config("paper-2019", settings | {"network.photos": 3})


@pytest.mark.parametrize("name", ["paper-2018", "paper-2019", "paper-2020"])
def test_the_papers_configs_train(name, tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "WIDTHS", (8,) * 8)
    settings = {"data.size": 32, "train.batch": 2, "data.procedural_count": 9, "data.val_count": 1}
    result = svbrdf.train(tmp_path, name, settings, steps=2)
    assert result.validation["relight_rmse"] > 0 and svbrdf.Predictor.load(tmp_path).network.config.kind == name


def poison(monkeypatch, steps):
    feed, calls = Trainer.feed, iter(range(1000))

    def poisoned(self, draws, photos):
        batch = feed(self, draws, photos)
        if next(calls) in steps:
            batch.material.diffuse[0, 0, 0, 0] = torch.nan
        return batch

    monkeypatch.setattr(Trainer, "feed", poisoned)


def test_a_step_that_is_not_finite_is_skipped_aloud(tmp_path, monkeypatch, caplog):
    poison(monkeypatch, {2, 3})
    svbrdf.train(tmp_path, "smoke", QUICK, steps=5)
    assert "skipped 2 of the last 5 steps" in caplog.text
    assert all(tensor.isfinite().all() for tensor in read_weights(tmp_path).tensors.values())


@pytest.mark.parametrize("kind", ["two-scale", "examples.own_network:TinyNetwork"])
def test_a_step_that_is_not_finite_changes_no_weight_moment_or_buffer(kind, monkeypatch):
    config = resolve_config("smoke", network=kind)
    trainer = Trainer(config, new_network(config), Library(config), World(torch.device("cpu")))
    trainer.train_step(0)
    before, feed = trainer.state_dict(), trainer.feed

    def poisoned(draws, photos):
        batch = feed(draws, photos)
        batch.photos[0, 0, 0, 0, 0] = torch.nan
        return batch

    trainer.feed = poisoned
    assert trainer.train_step(0)["total"].isnan()
    torch.testing.assert_close(trainer.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize(("steps", "failures"), [(100, 20), (13, 3)])
def test_a_lasting_fault_stops_the_run_and_leaves_good_weights(run, monkeypatch, steps, failures):
    before = read_weights(run).tensors
    poison(monkeypatch, range(1000))
    with pytest.raises(UserError, match=f"not been finite for {failures} steps.*weights of step 10"):
        svbrdf.train(run, "smoke", steps=steps)
    torch.testing.assert_close(read_weights(run).tensors, before, atol=0, rtol=0)


@pytest.mark.parametrize("steps", [1, 4])
def test_a_diverged_run_says_so_and_can_be_started_again(cli, tmp_path, steps):
    command = "train", "--config", "smoke", "--steps", steps, "--set", "data.val_count=0", "--out", tmp_path
    command += "--set", "data.procedural_count=2"
    result = cli(*command, "--set", "optimizer.rate=1e6")
    assert result.exit_code == 1 and "diverged" in result.stderr and "Trained" not in result.stdout
    assert not list(tmp_path.glob("*.safetensors")) and cli(*command).exit_code == 0


def test_finite_weights_that_give_no_maps_do_not_replace_the_last_good_ones(tmp_path, monkeypatch):
    step = Trainer.train_step

    def overflowing(self, progress):
        terms = step(self, progress)
        for parameter in self.network.parameters() if self.step == 3 else ():
            parameter.data.fill_(1000)
        return terms

    monkeypatch.setattr(Trainer, "train_step", overflowing)
    with pytest.raises(UserError, match=r"maps are not finite.*weights of step 2"):
        svbrdf.train(tmp_path, "smoke", {**QUICK, "train.save_minutes": 0})
    assert svbrdf.Predictor.load(tmp_path)(torch.rand(1, 3, 32, 32)).diffuse.isfinite().all()


def test_running_out_of_memory_says_what_to_lower(tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "feed", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(UserError, match=r"out of memory: lower train.batch \(now 4\)"):
        svbrdf.train(tmp_path, "smoke", QUICK)
    monkeypatch.undo()
    assert svbrdf.train(tmp_path, "smoke", {**QUICK, "train.batch": 2}, steps=1).steps == 1
