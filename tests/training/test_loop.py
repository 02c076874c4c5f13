import shutil

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import svbrdf
from svbrdf import metrics
from svbrdf.config import load_config
from svbrdf.data.feeds import RenderFeed
from svbrdf.errors import UserError
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.weights import read_weights
from svbrdf.models import paper
from svbrdf.render import standard

QUICK = {"data.val_count": 0}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return svbrdf.train(tmp_path_factory.mktemp("run"), "smoke", device="cpu").folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_tensorboard_gets_curves_and_pictures(finished):
    events = EventAccumulator(str(finished / "tensorboard")).Reload()
    scalars = {f"loss/{term}" for term in ("total", "render", "normal", "diffuse", "roughness", "specular")}
    scalars |= {
        "train/learning_rate",
        "train/samples_per_second",
        *(f"validation/{key}" for key in metrics.METRICS),
    }
    assert scalars <= set(events.Tags()["scalars"])
    assert [event.step for event in events.Scalars("loss/total")] == [5, 10]
    assert events.Images("validation_pictures/0")[0].width > 7 * 256


def test_the_runs_config_reproduces_it(finished, tmp_path):
    svbrdf.train(tmp_path, finished / "config.yaml", device="cpu")
    assert (tmp_path / "model.safetensors").read_bytes() == (finished / "model.safetensors").read_bytes()
    svbrdf.train(tmp_path / "other", "smoke", seed=1, device="cpu")
    assert (tmp_path / "other/model.safetensors").read_bytes() != (finished / "model.safetensors").read_bytes()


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


@pytest.mark.parametrize("name", ["model.safetensors", "config.yaml"])
def test_a_users_file_in_the_folder_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("train: {steps: 1}")
    with pytest.raises(UserError, match="would be overwritten"):
        svbrdf.train(tmp_path, "smoke")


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


def test_init_loads_what_fits_and_names_the_rest(finished, tmp_path, caplog):
    settings = {
        **QUICK,
        "network.context_widths": [8, 16, 24],
        "optimizer.rate": 1e-9,
        "optimizer.muon_rate": 1e-9,
    }
    svbrdf.train(tmp_path, "smoke", settings, init=finished, steps=1)
    assert "not loaded: global_path.think.2.weight ([16, 16] there, [24, 24] here)" in caplog.text
    assert "stem" not in caplog.text
    torch.testing.assert_close(
        read_weights(tmp_path).tensors["stem.weight"], read_weights(finished).tensors["stem.weight"]
    )


def test_a_network_overfits_one_material(make_material, tmp_path):
    material = make_material()
    svbrdf.write_material(tmp_path / "one", material)
    settings = {
        "augment.enabled": False,
        "data.procedural": 0,
        "scene.phone": 0,
        "scene.no_flash": 0,
        "scene.photos": 1,
    }
    svbrdf.train(tmp_path / "run", "smoke", {**settings, "optimizer.rate": 0.01}, data=tmp_path / "one", steps=150)
    photos = standard.capture_photos(material, 1)
    ours = metrics.compare(svbrdf.Predictor.load(tmp_path / "run")(photos), material)
    flat = metrics.compare(metrics.flat_baseline(photos[0]), material)
    assert all(ours[key] < 0.6 * flat[key] for key in ("relight_rmse", "roughness_rmse", "normal_degrees"))


def test_training_and_validating_on_photos_from_strips(make_material, tmp_path):
    for seed in range(4):
        material = make_material((48, 48), seed)
        write_strip(tmp_path / "strips" / f"{seed}.png", material, standard.capture_photos(material, 3))
    (tmp_path / "strips" / "cut.png").write_bytes((tmp_path / "strips" / "0.png").read_bytes()[:500])
    result = svbrdf.train(
        tmp_path / "run", "smoke", {"data.feed": "files", "data.val_share": 0.4}, data=tmp_path / "strips"
    )
    assert result.steps == 10 and 0 < result.validation["relight_rmse"] < 0.2
    assert len(result.problems) == 1 and "cut.png" in result.problems[0]


@pytest.mark.parametrize("name", ["paper-2018", "paper-2019", "paper-2020"])
def test_the_papers_configs_train(name, tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "WIDTHS", (8,) * 8)
    settings = {"data.size": 32, "train.batch": 2, "data.procedural_count": 9, "data.val_count": 1}
    result = svbrdf.train(tmp_path, name, settings, steps=2)
    assert result.validation["relight_rmse"] > 0 and svbrdf.Predictor.load(tmp_path).network.config.kind == name


def poison(monkeypatch, steps):
    feed, calls = RenderFeed.__call__, iter(range(1000))

    def poisoned(self, draws, photos):
        batch = feed(self, draws, photos)
        if next(calls) in steps:
            batch.material.diffuse[0, 0, 0, 0] = torch.nan
        return batch

    monkeypatch.setattr(RenderFeed, "__call__", poisoned)


def test_a_step_that_is_not_finite_is_skipped_aloud(tmp_path, monkeypatch, caplog):
    poison(monkeypatch, {2, 3})
    svbrdf.train(tmp_path, "smoke", QUICK)
    assert "skipped 2 of the last 5 steps" in caplog.text
    assert all(tensor.isfinite().all() for tensor in read_weights(tmp_path).tensors.values())


def test_a_lasting_fault_stops_the_run_and_leaves_good_weights(run, monkeypatch):
    poison(monkeypatch, range(1000))
    with pytest.raises(UserError, match="not been finite for 20 steps"):
        svbrdf.train(run, "smoke", {"train.save_minutes": 0}, steps=100)
    assert all(tensor.isfinite().all() for tensor in read_weights(run).tensors.values())


def test_running_out_of_memory_says_what_to_lower(tmp_path, monkeypatch):
    monkeypatch.setattr(RenderFeed, "__call__", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(UserError, match=r"out of memory: lower train.batch \(now 4\)"):
        svbrdf.train(tmp_path, "smoke", QUICK)
    monkeypatch.undo()
    assert svbrdf.train(tmp_path, "smoke", {**QUICK, "train.batch": 2}).steps == 10
