import random
from pathlib import Path

import pytest

from svbrdf.config import Config, differences, load_config, packaged_configs, to_yaml
from svbrdf.config.loading import known_keys
from svbrdf.errors import UserError

KEYS = known_keys()
ALIAS_BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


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
        ("train.batch=0", "train.batch must be a whole number from 1 to 65536"),
        ("train.batch=2.5", "whole number"),
        ("optimizer.rate=nan", "a number above 0"),
        ("network.pooling=sum", "one of max, mean, none"),
        ("network.pooling=none", "takes one photo"),
        ("scene.photos=[4,2]", "fewest, most"),
        ("data.size=100", "multiple of 16"),
        ("train.steps=1e30", "train.steps is beyond the limits"),
        ("loss.normal=1e400", "loss.normal is beyond the limits"),
        ("augment.scale=[1e-300, 1]", "augment.scale is beyond the limits"),
        ('data.paths="a\\0b"', "data.paths holds a NUL"),
        pytest.param("data.paths=" + "[" * 5000, "--set data.paths: cannot read", id="deep"),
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
        ("train: {batch: 2}\ntrain.batch: 3", "'train.batch' is given twice"),
        ("base: ~nobody-of-this-name/a.yaml", "no config '~nobody"),
        ('base: "~a\\0"', "no config"),
        ('train: {init: "C:\\Uffffffff"}', "not valid YAML"),
        ("data: &a {paths: *a}", "not valid YAML"),
        pytest.param("data: " + "[" * 100_000, "more than 20 levels", id="deep"),
        pytest.param(ALIAS_BOMB, "aliases written out", id="aliases"),
        pytest.param("#" * 5_000_000, "larger than 4 MiB", id="large"),
    ],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "bad.yaml")


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [key for key in KEYS if f"`{key}`" not in page] == []


def test_an_alias_repeats_a_value(tmp_path):
    (tmp_path / "a.yaml").write_text("network: {widths: &w [8, 16, 24], context_widths: *w}")
    assert load_config(tmp_path / "a.yaml").network.context_widths == (8, 16, 24)


def test_a_setting_given_twice_is_named(caplog):
    assert load_config("default", ["train.batch=2", "train.batch=3"]).train.batch == 3
    assert "--set train.batch is given twice" in caplog.text


def test_any_value_of_any_setting_is_refused_by_name_or_survives_saving(tmp_path):
    values = [
        *["0", "1", "3", "64", "0.5", "-1", "1e15", "1e16", "9" * 5000, "1e-320", "nan", "-inf", "0x10", "1_0", "٣"],
        *["", "~", "true", "No", "auto", "é", "\0", "\udcff", "~nobody", "a: b", "*a", "1,2", "[1, 2, 3]", "[[1]]"],
        *["[{a: 1}]", "[", "'", "[~]", "[]"],
    ]
    accepted = 0
    for key in KEYS:
        draw = random.Random(key)
        for value in [*draw.sample(values, 2), draw.choice(values[:5])]:
            try:
                config = load_config("default", [f"{key}={value}"])
            except UserError as error:
                assert key.partition(".")[2] in str(error) and len(str(error)) < 500, (key, value)
            else:
                if (accepted := accepted + 1) % 4 == 0:
                    (tmp_path / "saved.yaml").write_text(to_yaml(config), encoding="utf-8")
                    assert load_config(tmp_path / "saved.yaml") == config, (key, value)
    assert accepted > 30


def test_any_damage_to_a_file_gives_settings_or_a_message(tmp_path):
    draw, outcomes = random.Random(0), set()
    for _ in range(100):
        content = bytearray(packaged_configs()["smoke"].read_bytes())
        at = draw.randrange(len(content))
        content[at : at + draw.randrange(4)] = draw.choices(b"[]{}&*!|>?:-,#%'\"\\\t\n\0\xff 19e", k=draw.randrange(4))
        (tmp_path / "damaged.yaml").write_bytes(content)
        try:
            outcomes.add(type(load_config(tmp_path / "damaged.yaml")))
        except UserError:
            outcomes.add(UserError)
    assert outcomes == {Config, UserError}
