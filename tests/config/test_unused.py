import shutil
from pathlib import Path

import pytest

import svbrdf
from svbrdf.api.train import resolve_config
from svbrdf.config import load_config, packaged_configs, to_yaml
from svbrdf.errors import UserError


@pytest.mark.parametrize(
    ("config", "setting", "reason"),
    [
        ("paper-2019", "network.widths=16", "with network.kind=paper-2019"),
        ("paper-2019", "optimizer.muon_rate=5e-3", "with optimizer.kind=adam"),
        ("default", "network.guide=1", "with network.kind=two-scale"),
        ("paper-2019", "data.window=16", "with network.kind=paper-2019"),
        ("packaged", "scene.light_jitter=0.1", "with scene.name=phone"),
    ],
)
def test_a_setting_without_effect_is_named_from_a_flag_and_from_a_file(config, setting, reason, caplog, tmp_path):
    key, value = setting.split("=")
    resolve_config(config, [setting])
    assert caplog.messages == [f"{key} has no effect {reason}"]
    (tmp_path / "mine.yaml").write_text(f"base: {config}\n{key}: {value if 'guide' in key else float(value) * 2}")
    resolve_config(tmp_path / "mine.yaml")
    assert caplog.messages == [f"{key} has no effect {reason}"] * 2


def test_packaged_configs_their_printouts_and_those_of_runs_get_no_complaint(caplog, tmp_path):
    for name in packaged_configs():
        resolve_config(name)
    (tmp_path / "printed.yaml").write_text(to_yaml(load_config("paper-2018")))
    resolve_config(tmp_path / "printed.yaml", ["optimizer.rate=1e-4"])
    run = Path(__file__).parents[1] / "fixtures/format-1/run"
    resolve_config(run / "config.yaml")
    resolve_config(shutil.copy(run / "config.yaml", tmp_path))
    assert caplog.messages == []


@pytest.mark.parametrize("key", ["train.batch", "data.procedural_count", "augment.scale", "train.epochs"])
def test_a_huge_number_is_refused(key):
    with pytest.raises(UserError, match=f"{key} must be .* to "):
        load_config("smoke", [f"{key}=1e12"])


def test_a_run_records_only_the_settings_of_its_network_and_scene():
    printed = to_yaml(load_config("cpu-unet", ["scene.name=daylight"]))
    assert "depth:" in printed and "lamp:" in printed
    assert not any(f" {key}:" in printed for key in ("context_widths", "log_input", "light_jitter", "arguments"))


def test_an_own_network_is_handed_only_its_arguments(caplog):
    resolve_config("smoke", ["network.width=8"], network="examples.own_network:TinyNetwork")
    assert caplog.messages == ["network.width has no effect with network.kind=examples.own_network:TinyNetwork"]


def test_validation_with_nothing_held_out_is_warned_of(make_material, tmp_path, caplog):
    svbrdf.write_material(tmp_path / "one", make_material())
    svbrdf.train(tmp_path / "run", "smoke", ["train.validate_steps=10"], data=tmp_path / "one", steps=1)
    assert "nothing is held out" in caplog.text
