"""A setting changes only itself, and what an earlier release started goes on with the same command."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

import svbrdf
from svbrdf.api.finetune import resolve_finetuning
from svbrdf.api.train import resolve_config
from svbrdf.config import Config, differences, load_config, packaged_configs, to_yaml
from svbrdf.config.loading import from_values, read_values
from svbrdf.errors import UserError
from svbrdf.models import KINDS

RELEASE = json.loads((Path(__file__).parents[1] / "fixtures/release-68a28f7.json").read_text())
DEFAULTS = {f"{name}.{key}": value for name, section in RELEASE["defaults"].items() for key, value in section.items()}
OWN = "examples.own_network:TinyNetwork"
RECIPES = pytest.mark.parametrize(
    ("name", "earlier"), [("default", "compact"), ("cpu", "compact-cpu"), ("smoke", "compact-smoke")]
)


@pytest.mark.parametrize("name", ["default", "cpu", "smoke", "paper-2018"])
@pytest.mark.parametrize("kind", [*KINDS, OWN])
def test_the_kind_changes_no_other_setting(name, kind):
    assert set(differences(resolve_config(name), resolve_config(name, network=kind))) <= {"network.kind"}


def test_no_setting_changes_another():
    """Each setting takes the values that the packaged configs give it. A new limit replaces the old one."""
    values = read_values("default")
    changes = {item for name in packaged_configs() for item in differences(load_config(name), Config()).items()}
    start, changed = from_values(values), set()
    for key, value in [(key, value) for key, pair in changes for value in pair if key != "train.steps"]:
        with suppress(UserError):  # It contradicts another setting.
            found = differences(start, from_values(values, {key: value}))
            assert set(found) <= {key}
            changed |= set(found)
    assert len(changed) > 50


@pytest.mark.parametrize("name", ["default", "cpu", "smoke", "mine.yaml"])
def test_a_new_run_trains_the_two_scale_network_from_a_random_start(name, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text("train: {steps: 5}")
    config = resolve_config(name, out=tmp_path)
    assert (config.network.kind, config.train.init, caplog.messages) == ("two-scale", None, [])


@pytest.mark.parametrize("kind", ["unet", "daylight", "compact", "paper-2019", OWN])
def test_every_kind_trains_under_the_default_recipe(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("svbrdf.models.paper.network.WIDTHS", (8,) * 8)
    settings = {"data.procedural_count": 2, "data.val_count": 0, "network.kind": kind}
    assert svbrdf.train(tmp_path, "smoke", settings, steps=1, device="cpu").steps == 1


def test_a_daylight_network_on_flash_photos_is_warned_of(caplog):
    resolve_config("default", network="daylight")
    assert caplog.messages == ["network.kind=daylight is made for scene.name=daylight, not phone"]


@pytest.mark.parametrize("command", RELEASE["commands"], ids=lambda c: "-".join([c["config"], *c["overrides"]]))
def test_the_command_that_started_a_stored_run_gives_its_settings(command, tmp_path, caplog):
    stored = from_values(DEFAULTS | command["resolved"])
    (tmp_path / "config.yaml").write_text(to_yaml(stored))
    assert resolve_config(command["config"], command["overrides"], out=tmp_path) == stored
    said = "was started with the recipes of svbrdf 0.1.0" in caplog.text
    assert said == (load_config(command["config"], command["overrides"]) != stored)


@RECIPES
def test_a_run_from_when_compact_was_the_default_keeps_its_recipe_and_another_command_does_not(name, earlier, tmp_path):
    (tmp_path / "config.yaml").write_text(to_yaml(load_config(earlier)))
    assert resolve_config(name, steps=7, out=tmp_path) == resolve_config(earlier, steps=7)
    assert resolve_config(name, seed=3, out=tmp_path) == resolve_config(name, seed=3)


def test_a_config_file_with_no_base_resumes_its_compact_run(tmp_path):
    (tmp_path / "mine.yaml").write_text("train: {minutes: 20}")
    (tmp_path / "config.yaml").write_text(to_yaml(load_config("compact")))
    assert resolve_config(tmp_path / "mine.yaml", out=tmp_path) == load_config("compact")


def test_a_stored_finetuning_keeps_its_recipe(tmp_path):
    stored = resolve_finetuning("exemplar", config="compact-cpu")
    (tmp_path / "config.yaml").write_text(to_yaml(stored))
    assert resolve_finetuning("exemplar", config="cpu", out=tmp_path) == stored


@RECIPES
@pytest.mark.parametrize("setting", ["network.normals=guided", "network.widths=8,8,8", "train.init=compact"])
def test_what_only_compact_can_use_gets_its_recipe_aloud_unless_a_kind_is_named(
    name, earlier, setting, tmp_path, caplog
):
    (tmp_path / "mine.yaml").write_text(f"base: {name}\n{setting.replace('=', ': ')}")
    assert resolve_config(name, [setting]) == resolve_config(tmp_path / "mine.yaml") == load_config(earlier, [setting])
    assert caplog.text.count("is for the compact network, so its recipe of svbrdf 0.1.0 is used") == 2
    named = [setting, "network.kind=compact"]
    assert resolve_config(name, named) == load_config(name, named)


def test_retired_recipes_keep_their_names_and_their_paths():
    assert packaged_configs()["packaged-maps-2"].parent.name == "compact"
    assert load_config("configs/packaged-maps-2.yaml") == load_config("packaged-maps-2") != Config()


@pytest.mark.parametrize("setting", ["train.part=normals", "network.pooling=concat"])
def test_what_a_kind_cannot_do_is_refused(cli, setting):
    result = cli("train", "--dry-run", "--set", "network.kind=two-scale", "--set", setting)
    assert result.exit_code == 1 and setting in result.stderr


def test_a_dataset_keeps_the_recipes_of_its_release():
    config = svbrdf.MaterialDataset(config="cpu").config
    assert (config.data.size, config.scene) == (128, load_config("compact-cpu").scene)


def test_frames_smaller_than_the_window_train(tmp_path):
    small = {"data.window": 64, "data.procedural_count": 2, "data.val_count": 0}
    assert svbrdf.train(tmp_path, "smoke", small, steps=1, device="cpu").steps == 1
