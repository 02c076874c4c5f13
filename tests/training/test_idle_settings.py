import shutil
from pathlib import Path

import pytest

from svbrdf.api.train import resolve_config
from svbrdf.config import load_config, packaged_configs, to_yaml
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.training.idle_settings import report_idle_beside


@pytest.mark.parametrize(
    ("config", "setting", "reason"),
    [
        ("paper-2019", "network.widths=16", "with network.kind=paper-2019"),
        ("paper-2019", "optimizer.muon_rate=5e-3", "with optimizer.kind=adam"),
        ("paper-2018", "loss.maps_weight=1", "with loss.kind=render"),
        ("paper-2018", "scene.misalign=2", "with one photo"),
        ("compact-cpu", "network.relief_widths=16", "with network.normals=direct"),
        ("default", "network.guide=1", "with network.kind=two-scale"),
        ("paper-2019", "data.window=16", "with network.kind=paper-2019"),
        ("cpu", "data.max_side=100", "without --data"),
        ("packaged", "scene.light_jitter=0.1", "in the scene phone"),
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
    with pytest.raises(UserError, match=f"{key} must be at most"):
        load_config("smoke", [f"{key}=1e12"])


def test_validation_with_nothing_held_out_is_warned_of(caplog):
    report_idle_beside(Library([], [], []), load_config("smoke", ["data.paths=few", "train.validate_steps=10"]))
    assert "nothing is held out" in caplog.text
