import dataclasses
from pathlib import Path

import pytest

from svbrdf.config import Config, differences, load_config, packaged_configs, to_yaml
from svbrdf.errors import UserError


@pytest.mark.parametrize("name", packaged_configs())
def test_a_resolved_config_reads_back_the_same(name, tmp_path):
    config = load_config(name, {"data.paths": ["a: b", "null", "é;&"]})
    (tmp_path / "config.yaml").write_text(to_yaml(config), encoding="utf-8")
    assert load_config(tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    "content",
    [
        b"optimizer:\n  rate: 1e-3\ntrain:\n  steps: 10\n",
        b"\xef\xbb\xbfoptimizer:\r\n  rate: 0.001\r\ntrain:\r\n  steps: 010  # ten\r\n",
        "optimizer: {rate: '1E-3'}\ntrain: {steps: 1e1}\nscene:\n".encode("utf-16"),
        b"---\noptimizer.rate: .001\ntrain.steps: 10.0",
        b'{"optimizer": {"rate": 1e-3}, "train": {"steps": 10}}',
    ],
)
def test_configs_as_people_type_them(content, tmp_path):
    (tmp_path / "typed.yaml").write_bytes(content)
    changed = differences(Config(), load_config(tmp_path / "typed.yaml"))
    assert {key: new for key, (_, new) in changed.items()} == {"optimizer.rate": 0.001, "train.steps": 10}


def test_overrides_follow_the_type_of_their_setting():
    config = load_config(
        "smoke", ["scene.photos=3", "augment.scale=1,2", "augment.flip=No", "data.paths=C:\\new\\maps"]
    )
    assert config.scene.photos == (3, 3)
    assert config.augment.scale == (1.0, 2.0)
    assert config.augment.flip is False
    assert config.data.paths == ("C:\\new\\maps",)


def test_a_new_limit_replaces_the_old_one():
    train = load_config("cpu", **{"train.steps": 5}).train
    assert (train.steps, train.minutes) == (5, None)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.bacth=4", "did you mean train.batch"),
        ("batch=4", "did you mean train.batch"),
        ("train.batch=0", "train.batch must be a whole number of at least 1"),
        ("train.batch=2.5", "whole number"),
        ("optimizer.rate=nan", "a number above 0"),
        ("network.pooling=sum", "one of max, mean, none"),
        ("network.pooling=none", "takes one photo"),
        ("network.guide=true", "option of the papers' networks"),
        ("scene.photos=[4,2]", "fewest, most"),
        ("data.size=100", "multiple of 16"),
        ("train.batch", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(UserError, match=message):
        load_config("default", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("train: [", "not valid YAML"),
        ("train: {batch: 2}\ntrain: {steps: 3}", "'train' is given twice"),
        ("version: 2", "format version 2"),
        ("- 1", "holds no settings"),
        ("", "holds no settings"),
        ("base:", "no config ''"),
        ("base: bad.yaml", "its own base"),
        ("trian: {batch: 2}", "bad.yaml: unknown setting 'trian.batch': did you mean train.batch"),
        ("train: {steps: 2, minutes: 3}", "one limit"),
    ],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "bad.yaml")


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    keys = [f"{name}.{key}" for name, section in dataclasses.asdict(Config()).items() for key in section]
    assert [key for key in keys if f"`{key}`" not in page] == []
