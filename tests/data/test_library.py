from types import SimpleNamespace

import pytest
import torch

from svbrdf.config import load_config
from svbrdf.data.atlas import pack
from svbrdf.data.library import hold_out, open_library
from svbrdf.data.pool import Pool
from svbrdf.errors import UserError
from svbrdf.io.materials import read_material, write_material


@pytest.fixture
def folder(tmp_path, make_material):
    for index in range(7):
        write_material(tmp_path / f"m{index}", make_material((32, 32 + 8 * (index % 2)), index))
    return tmp_path


def config_for(folder, *overrides):
    return load_config("smoke", [f"data.paths={folder}", "data.procedural=0", "data.val_share=0", *overrides])


def test_the_cache_is_reused_until_a_file_changes(folder, make_material):
    def stamps():
        return [material.path.stat().st_mtime_ns for material in open_library(config_for(folder)).training]

    before = stamps()
    assert stamps() == before
    write_material(folder / "m2", make_material(seed=99))
    assert [new != old for new, old in zip(stamps(), before, strict=True)] == [i == 2 for i in range(7)]
    assert torch.equal(open_library(config_for(folder)).training[2].load(), pack(read_material(folder / "m2")))


def test_a_damaged_cache_entry_is_made_again(folder):
    cached = open_library(config_for(folder)).training[0]
    texels = cached.load().clone()
    cached.path.write_bytes(cached.path.read_bytes()[:200])
    assert torch.equal(open_library(config_for(folder)).training[0].load(), texels)


def test_a_bad_material_is_named_and_the_rest_are_used(folder, caplog):
    (folder / "m3" / "diffuse.png").write_bytes(b"")
    library = open_library(config_for(folder))
    assert len(library.training) == 6 and "m3" in library.problems[0] and "m3" in caplog.text
    with pytest.raises(UserError, match="m3"):
        open_library(config_for(folder), every_material=True)


def test_validation_materials_are_never_trained_on(folder):
    for overrides in (["data.val_share=0.3"], [f"data.val=[{folder / 'm1'}, {folder / 'm4'}]"]):
        library = open_library(config_for(folder, *overrides))
        held, trained = {m.name for m in library.validation}, {m.name for m in library.training}
        assert (len(held), len(trained)) == (2, 5) and not held & trained


def test_a_small_library_still_holds_one_out(folder):
    library = open_library(config_for(folder, "data.val_share=0.08"))
    assert (len(library.validation), len(library.training)) == (1, 6)


def test_variants_of_one_asset_stay_on_one_side():
    sources = [SimpleNamespace(name=f"Metal{number:03}{variant}") for number in range(20) for variant in "AB"]
    training, validation = hold_out(sources, 9)
    assert len(validation) == 8 and not {s.name[:-1] for s in training} & {s.name[:-1] for s in validation}


def test_a_large_library_streams_whole_through_a_bounded_pool(folder):
    config = config_for(folder, "data.memory_gib=9e-5", "data.refresh_steps=2")
    library = open_library(config).training
    pool, seen = Pool(library, config, torch.device("cpu")), set()
    assert pool.streaming and pool.atlas.texels.numel() <= 9e-5 * 2**30 / 2
    for step in range(0, 8, 2):
        pool.advance(step)
        for place, material in enumerate(pool.shard(step // 2)):
            start = pool.atlas.layout[place, 0, 0]
            assert torch.equal(pool.atlas.texels[start : start + material.texels], material.load())
            seen.add(material.name)
    assert len(seen) == 7

    resumed = Pool(library, config, torch.device("cpu"))
    resumed.advance(7)
    assert torch.equal(resumed.atlas.layout, pool.atlas.layout)


def test_the_file_feed_refuses_maps_without_photos(folder):
    with pytest.raises(UserError, match="holds 0 photos"):
        open_library(config_for(folder, "data.feed=files"))
