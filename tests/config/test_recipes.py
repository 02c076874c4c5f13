"""`default` and `cpu` train the two-scale network, and commands written for release 0.1.0 do what they did."""

import pytest

import svbrdf
from svbrdf.api.train import resolve_config
from svbrdf.config import Config, differences, load_config, packaged_configs, to_yaml

RECIPES = pytest.mark.parametrize(("name", "earlier"), [("default", "compact"), ("cpu", "compact-cpu")])


def test_the_compact_recipes_are_those_of_the_release():
    def changes(name):
        return {key: new for key, (_, new) in differences(Config(), load_config(name)).items()}

    assert changes("compact") == {"train.minutes": 20}
    assert changes("compact-cpu") == {
        "data.size": 128,
        "data.procedural": 0.15,
        "scene.phone": 0,
        "scene.no_flash": 0,
        "scene.fewest_share": 0.65,
        "scene.misalign": 0,
        "network.normals": "direct",
        "loss.pixels": 1024,
        "train.batch": 12,
        "train.minutes": 20,
        "train.validate_minutes": 5,
    }


@pytest.mark.parametrize("name", ["default", "cpu"])
def test_a_new_run_trains_the_two_scale_network_from_a_random_start(name, tmp_path):
    config = resolve_config(name, out=tmp_path)
    assert (config.network.kind, config.train.init) == ("two-scale", None)
    assert config.network == load_config("packaged").network


@RECIPES
@pytest.mark.parametrize("setting", ["network.kind=paper-2019", "network.normals=guided", "network.widths=8,8,8"])
def test_settings_of_another_network_get_the_earlier_recipe(name, earlier, setting, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"base: {name}")
    for source in (name, packaged_configs()[name], tmp_path / "mine.yaml"):
        assert load_config(source, [setting]) == load_config(earlier, [setting])


@RECIPES
def test_the_same_command_goes_on_with_a_compact_run_or_model(name, earlier, tiny_model, tmp_path):
    assert resolve_config(name, init=tiny_model) == resolve_config(earlier, init=tiny_model)
    assert resolve_config(name, init="compact") == resolve_config(earlier, init="compact")
    (tmp_path / "config.yaml").write_text(to_yaml(load_config(earlier)))
    assert resolve_config(name, out=tmp_path) == load_config(earlier)
    assert resolve_config(name, ["network.kind=two-scale"], out=tmp_path) == load_config(name)
    assert resolve_config("packaged", out=tmp_path) == load_config("packaged")


def test_a_dataset_keeps_its_size():
    assert svbrdf.MaterialDataset(config="cpu").config.data.size == 128


def test_frames_smaller_than_the_window_train(tmp_path):
    small = {"data.size": 32, "data.procedural_count": 2, "data.val_count": 0, "train.batch": 2, "scene.photos": 1}
    assert svbrdf.train(tmp_path, overrides=small, steps=1, device="cpu").steps == 1
