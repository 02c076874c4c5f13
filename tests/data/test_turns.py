"""Epochs, and a run's first pass through its library."""

from collections import Counter

import pytest
import safetensors.torch
import torch

import svbrdf
from svbrdf.config import load_config
from svbrdf.data import cache, pool
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import feed
from svbrdf.data.library import Library
from svbrdf.data.pool import Pool
from svbrdf.material import Material

COUNT = 11
QUICK = {"data.val_count": 0, "data.procedural": 0, "network.kind": "examples.own_network:TinyNetwork"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Material i has the roughness (i + 1) / 20, and is blue."""
    folder = tmp_path_factory.mktemp("library")
    for index in range(COUNT):
        svbrdf.write_material(folder / f"m{index}", Material.uniform((32, 32 + index), (0, 0, 1), (index + 1) / 20))
    return folder


@pytest.fixture(autouse=True)
def few(monkeypatch):
    monkeypatch.setattr(pool, "_FEW", 2)


def config_for(folder, **settings):
    plain = {"data.paths": folder, "data.val_count": 0, "augment.enabled": False, "data.procedural_count": 2}
    return load_config("smoke", plain | settings)


def seen(materials, config, step):
    materials.advance(step)
    maps = feed(
        materials.atlases(), Draws(draw_table(0, step, config.train.batch), noise_bank(0, 32)), config, 1
    ).material
    ours = maps.diffuse[:, 2].amin((1, 2)) > 0.99
    return (maps.roughness[ours].mean((1, 2, 3)) * 20 - 1).round().int().tolist()


@pytest.mark.parametrize("unread", [False, True])
@pytest.mark.parametrize(("procedural", "memory"), [(0, 1), (0.3, 1), (0.3, 1e-5)])
def test_each_epoch_shows_each_material_once(folder, procedural, memory, unread):
    settings = {"train.epochs": 2, "data.procedural": procedural, "data.memory_gib": memory}
    config = config_for(folder, **settings, **{"train.quick_start": unread})
    materials = Pool(Library(config), config, torch.device("cpu"))
    steps = [seen(materials, config, step) for step in range(materials.steps_for(2))]
    assert (materials._shard_size is not None) == (memory < 1)
    for epochs in (1, 2):
        counts = Counter(index for step in steps[: materials.steps_for(epochs)] for index in step)
        assert all(counts[index] >= epochs for index in range(COUNT)) and counts.total() < epochs * COUNT + 4


def test_the_first_step_waits_for_few_materials_and_a_resumed_run_sees_the_same(folder, tmp_path, monkeypatch):
    decode, decoded = cache._decode, []
    monkeypatch.setenv("SVBRDF_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_decode", lambda source, *rest: decoded.append(source) or decode(source, *rest))
    monkeypatch.setattr(pool, "_FIRST_MATERIALS", 2)
    monkeypatch.setattr(pool, "_FIRST_PROCEDURAL_PIXELS", 64**2)
    config = config_for(folder, **{"train.batch": 6, "data.procedural_count": 9})

    def samples(steps):
        materials = Pool(Library(config), config, torch.device("cpu"))
        for step in steps:
            materials.advance(step)
            yield feed(materials.atlases(), Draws(draw_table(0, step, 6), noise_bank(0, 32)), config, 1).photos

    unbroken = samples(range(5))
    next(unbroken)
    assert len(decoded) == 2
    for step, photos in enumerate(unbroken, 1):
        assert torch.equal(photos, next(samples([step])))
    assert len(decoded) == COUNT


def test_a_bad_material_met_on_the_way_is_named_and_the_run_goes_on(folder, tmp_path):
    svbrdf.write_material(tmp_path / "bad", Material.uniform((32, 32)))
    (tmp_path / "bad/normal.png").write_bytes((tmp_path / "bad/normal.png").read_bytes()[:60])
    result = svbrdf.train(tmp_path / "run", "smoke", QUICK, data=[folder, tmp_path / "bad"], steps=3)
    assert result.steps == 3 and len(result.problems) == 1 and "bad" in result.problems[0]


@pytest.mark.parametrize("damage", [None, {"height": "x"}, {"width": "9"}, {"height": "-1"}, {"stamp": None}])
def test_a_cache_entry_with_a_damaged_header_is_made_again(folder, damage):
    before = Library(config_for(folder)).read()[0]
    with safetensors.safe_open(before.path, "pt") as file:
        header, texels = file.metadata(), file.get_tensor("texels").clone()
    damaged = damage and {key: value for key, value in (header | damage).items() if value}
    safetensors.torch.save_file({"texels": texels}, before.path, damaged)
    assert Library(config_for(folder)).read()[0] == before
