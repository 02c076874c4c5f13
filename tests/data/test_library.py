from types import SimpleNamespace

import pytest
import torch

from svbrdf.config import load_config
from svbrdf.data.atlas import pack
from svbrdf.data.library import Library, hold_out
from svbrdf.data.pool import Pool
from svbrdf.errors import UserError
from svbrdf.io.materials import read_material, write_material
from svbrdf.training.loop import run_training


@pytest.fixture
def folder(tmp_path, make_material):
    for index in range(7):
        write_material(tmp_path / f"m{index}", make_material((32, 32 + 8 * (index % 2)), index))
    return tmp_path


def config_for(folder, *overrides):
    return load_config("smoke", [f"data.paths={folder}", "data.procedural=0", "data.val_share=0", *overrides])


def test_the_cache_is_reused_until_a_file_changes(folder, make_material):
    def stamps():
        return [material.path.stat().st_mtime_ns for material in Library(config_for(folder)).read()]

    before = stamps()
    assert stamps() == before
    write_material(folder / "m2", make_material(seed=99))
    assert [new != old for new, old in zip(stamps(), before, strict=True)] == [i == 2 for i in range(7)]
    assert torch.equal(Library(config_for(folder)).read()[2].load(), pack(read_material(folder / "m2")))


def test_a_damaged_cache_entry_is_made_again(folder):
    cached = Library(config_for(folder)).read()[0]
    texels = cached.load().clone()
    cached.path.write_bytes(cached.path.read_bytes()[:200])
    assert torch.equal(Library(config_for(folder)).read()[0].load(), texels)


def test_a_bad_material_is_named_and_the_rest_are_used(folder, caplog):
    (folder / "m3" / "diffuse.png").write_bytes(b"")
    library = Library(config_for(folder))
    assert len(library.read()) == 6 and "m3" in library.problems[0] and "m3" in caplog.text
    with pytest.raises(UserError, match="m3"):
        run_training(config_for(folder), folder / "run", every_material=True)


def test_validation_materials_are_never_trained_on(folder):
    for overrides in (["data.val_share=0.3"], [f"data.val=[{folder / 'm1'}, {folder / 'm4'}]"]):
        library = Library(config_for(folder, *overrides))
        held, trained = {m.name for m in library.validation}, {m.name for m in library.training}
        assert (len(held), len(trained)) == (2, 5) and not held & trained


def test_a_small_library_still_holds_one_out(folder):
    library = Library(config_for(folder, "data.val_share=0.08"))
    assert (len(library.validation), len(library.training)) == (1, 6)


def test_variants_of_one_asset_stay_on_one_side():
    sources = [SimpleNamespace(name=f"Metal{number:03}{variant}") for number in range(20) for variant in "AB"]
    training, validation = hold_out(sources, 9)
    assert len(validation) == 8 and not {s.name[:-1] for s in training} & {s.name[:-1] for s in validation}


def test_a_large_library_streams_whole_through_a_bounded_pool(folder):
    config = config_for(folder, "data.memory_gib=9e-5", "data.refresh_steps=2")
    library = Library(config)
    pool, seen = Pool(library, config, torch.device("cpu")), set()
    for step in range(8):
        pool.advance(step)
        for atlas in pool.atlases():
            assert atlas.texels.numel() <= 9e-5 * 2**30 / 2
            for start in atlas.layout[:, 0, 0]:
                (name,) = [m.name for m in library.read() if atlas.texels[start : start + m.texels].equal(m.load())]
                seen.add(name)
    assert len(seen) == 7

    resumed = Pool(library, config, torch.device("cpu"))
    resumed.advance(7)
    assert torch.equal(resumed.atlases()[0].layout, pool.atlases()[0].layout)


def test_samples_take_every_material_equally_and_procedural_ones_in_their_share(folder):
    config = config_for(folder, "data.procedural=0.3", "data.procedural_count=2", "train.batch=3")
    pool, layouts = Pool(Library(config), config, torch.device("cpu")), []
    for step in range(390):
        pool.advance(step)
        layouts.append(torch.stack([atlas.layout[:, 0, 0] for atlas in pool.atlases()]))
    for starts in torch.cat(layouts, dim=1):
        shares = starts.unique(return_counts=True)[1] / len(starts)
        assert shares.tolist() == pytest.approx([0.15] * 2 + [0.1] * 7, abs=0.03)


def test_the_file_feed_refuses_maps_without_photos(folder):
    with pytest.raises(UserError, match="holds 0 photos"):
        Library(config_for(folder, "data.feed=files")).read()
