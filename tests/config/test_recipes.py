"""A setting changes only itself, and a config's name has one meaning."""

from contextlib import suppress
from pathlib import Path

import pytest

import svbrdf
from svbrdf.api.train import resolve_config
from svbrdf.config import Config, differences, load_config, packaged_configs
from svbrdf.config.loading import from_values, read_values
from svbrdf.errors import UserError
from svbrdf.models import KINDS

OWN = "examples.own_network:TinyNetwork"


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
    config = resolve_config(name)
    assert (config.network.kind, config.train.init, caplog.messages) == ("two-scale", None, [])


@pytest.mark.parametrize("kind", ["unet", "daylight", "compact", "paper-2019", OWN])
def test_every_kind_trains_under_the_default_recipe(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("svbrdf.models.paper.network.WIDTHS", (8,) * 8)
    settings = {"data.procedural_count": 2, "data.val_count": 0, "network.kind": kind}
    assert svbrdf.train(tmp_path, "smoke", settings, steps=1, device="cpu").steps == 1


def test_a_daylight_network_on_flash_photos_is_warned_of(caplog):
    resolve_config("default", network="daylight")
    assert caplog.messages == ["network.kind=daylight is made for scene.name=daylight, not phone"]


@pytest.mark.parametrize("setting", ["network.normals=guided", "network.widths=8,8,8", "train.init=compact"])
def test_no_setting_swaps_a_recipe(setting):
    assert set(differences(resolve_config("cpu"), resolve_config("cpu", [setting]))) <= {setting.partition("=")[0]}


@pytest.mark.parametrize("setting", ["train.part=normals", "network.pooling=concat"])
def test_what_a_kind_cannot_do_is_refused(cli, setting):
    result = cli("train", "--dry-run", "--set", "network.kind=two-scale", "--set", setting)
    assert result.exit_code == 1 and setting in result.stderr


@pytest.mark.parametrize("name", ["default", "cpu", "smoke"])
def test_a_dataset_has_the_recipe_that_train_has(name):
    changed = differences(svbrdf.MaterialDataset(config=name).config, resolve_config(name))
    assert set(changed) <= {"data.val_count", "data.extras"}


def test_frames_smaller_than_the_window_train(tmp_path):
    small = {"data.window": 64, "data.procedural_count": 2, "data.val_count": 0}
    assert svbrdf.train(tmp_path, "smoke", small, steps=1, device="cpu").steps == 1
