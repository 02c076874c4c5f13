import json
import shutil
from dataclasses import replace

import pytest
import torch
from PIL import Image

import svbrdf
from svbrdf.api.batches import Finishing
from svbrdf.api.predict import PredictOptions, predict_material
from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.io.images import write_image
from svbrdf.io.materials import find_material
from svbrdf.io.photos import read_photo
from svbrdf.material import Material, normal_from_tilt, resize
from svbrdf.material.resampling import blur
from svbrdf.material.seams import both_ways_neighbours
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard


@pytest.fixture
def shots(tmp_path, make_material):
    """Three aligned flash photos, 48 wide and 40 high."""
    paths = [tmp_path / "photos" / f"shot {index} é&;.png" for index in range(3)]
    for path, photo in zip(paths, standard.capture_photos(make_material((40, 48)), 3), strict=True):
        write_image(path, linear_to_srgb(photo))
    return paths


@pytest.fixture
def predict(cli, tiny_model, tmp_path):
    def run(*arguments):
        defaults = {"--model": tiny_model, "--out": tmp_path / "out"}
        unset = [word for flag, value in defaults.items() if flag not in arguments for word in (flag, value)]
        return cli("predict", *unset, *arguments)

    return run


class Spy(Predictor):
    """Keeps what it is told, and gives the photo back as the colour."""

    def __call__(self, photos, **told):
        self.told, flat = told, Material.uniform(photos.shape[-2:])
        return Material(flat.normal, photos[0], flat.roughness, flat.specular)


@pytest.fixture
def spy(tiny_model):
    loaded = Predictor.load(tiny_model, "cpu")
    return Spy(loaded.network, loaded.frame)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def document(folder):
    return json.loads((folder / "material.json").read_text())


def test_a_photo_gives_maps_height_a_preview_and_an_export(predict, shots, tmp_path):
    result, folder = predict(shots[0], "--export", "gltf"), tmp_path / "out" / shots[0].stem
    assert result.exit_code == 0 and str(folder) in result.stdout and "light: flash" in result.stderr
    assert {"height.png", "preview.jpg", "material.json"} < {path.name for path in folder.iterdir()}
    assert next((folder / "gltf").glob("*.glb")).read_bytes()[:4] == b"glTF"
    assert svbrdf.read_material(folder).size == (40, 48)


def test_arrays_in_memory_give_the_maps_that_files_give(tiny_model, shots, tmp_path):
    corners, photos = [4, 4, 44, 4, 44, 36, 4, 36], 1.5 * read_photo(shots[0]).pixels[None]
    write_image(tmp_path / "bright.exr", photos[0])
    (folder,) = svbrdf.predict(tmp_path / "bright.exr", tmp_path, model=tiny_model, corners=corners, size=64).folders
    given, predictor = photos.clone(), Predictor.load(tiny_model, "cpu")
    result = predict_material(predictor, photos, PredictOptions(corners=corners), Finishing(size=64))
    torch.testing.assert_close(result.finished.material.maps, svbrdf.read_material(folder).maps, atol=0.01, rtol=0)
    assert torch.equal(photos, given) and result.source["distance"] == document(folder)["source"]["distance"]


def test_size_sets_the_longer_side_and_tileable_wraps(predict, shots, tmp_path):
    assert predict(shots[0], "--size", 96, "--tileable").exit_code == 0
    diffuse = svbrdf.read_material(tmp_path / "out" / shots[0].stem).diffuse
    assert diffuse.shape == (3, 80, 96)
    assert (diffuse[..., 0] - diffuse[..., -1]).abs().mean() <= diffuse.diff(dim=-1).abs().mean((0, 1)).max()


def test_together_gives_one_material_whatever_the_order(predict, shots, tmp_path):
    predict(*shots, "--together")
    predict(*reversed(shots), "--together")
    first, second = (svbrdf.read_material(folder) for folder in sorted((tmp_path / "out").iterdir()))
    torch.testing.assert_close(first.normal, second.normal, atol=1e-4, rtol=0)


def test_together_refuses_different_sizes_before_any_work(predict, shots, tmp_path):
    write_image(shots[1], torch.rand(3, 40, 50))
    result = predict(*shots, "--together")
    assert result.exit_code == 1 and "48 × 40" in result.stderr and "50 × 40" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_batch_goes_past_bad_files_and_keeps_equal_stems_apart(predict, shots, tmp_path):
    shots[1].write_bytes(shots[1].read_bytes()[:300])
    Image.open(shots[0]).save(shots[0].with_suffix(".tif"))
    result = predict(shots[0].parent, tmp_path / "absent.jpg")
    assert result.exit_code == 1 and shots[1].name in result.stderr and "absent.jpg" in result.stderr
    folders = sorted(path for path in (tmp_path / "out").iterdir() if path.is_dir())
    assert len(folders) == 3
    assert (folders[0] / "normal.png").read_bytes() == (folders[1] / "normal.png").read_bytes()


def test_a_tree_of_folders_gives_telling_names_a_list_of_the_rest_and_one_overview(spy, shots, tmp_path, caplog):
    root, out = shots[0].parent, shots[0].parent / "maps"
    for shot, name in zip(shots, ("wall/IMG_1.png", "floor/near/IMG_1.png", "floor/IMG_2.png"), strict=True):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shot.rename(root / name)
    for name in ("notes.txt", "sweep.MP4"):
        (root / name).write_text("not a photo")
    for _ in range(2):
        result = svbrdf.predict(root, out, model=spy)
        assert sorted(folder.name for folder in result.folders) == ["IMG_2", "floor-near-IMG_1", "wall-IMG_1"]
        assert [path.name for path in result.passed_over] == ["notes.txt", "sweep.MP4"] and not result.problems
        assert Image.open(result.overview).width > 1000 and "sweep.MP4: it is a video" in caplog.text
    result.overview.write_text("mine")
    assert svbrdf.predict(root, out, model=spy).overview is None and result.overview.read_text() == "mine"


def test_no_error_in_one_file_or_folder_ends_a_batch(spy, shots, tmp_path):
    spy.flash_odds = lambda photos, fired: 9 if photos.shape[-1] == 48 else [][0]
    write_image(shots[0], torch.rand(3, 20, 20))
    (tmp_path / "empty").mkdir()
    result = svbrdf.predict([tmp_path / "empty", *shots], tmp_path / "out", model=spy)
    assert len(result.folders) == 2 and "holds no photos" in result.problems[0] and "IndexError" in result.problems[1]


def test_an_input_is_never_overwritten(predict, tmp_path):
    photo = tmp_path / "out" / "diffuse" / "diffuse.png"
    write_image(photo, torch.rand(3, 32, 32))
    before = photo.read_bytes()
    assert "overwrite" in predict(photo).stderr and photo.read_bytes() == before


@pytest.mark.parametrize("out", ["maps", "."])
def test_a_second_run_does_not_take_its_results_for_photos(spy, shots, out):
    shots[1].unlink()
    shots[2].unlink()
    for _ in range(2):
        result = svbrdf.predict(shots[0].parent, shots[0].parent / out, model=spy, export="blender")
    assert len(result.folders) == 1 and not result.problems


def test_a_photo_inside_out_is_mapped(spy, shots):
    (inner := shots[0].parent / "sub").mkdir()
    shots[1].rename(inner / "inner.png")
    assert inner / "inner" in svbrdf.predict(shots[0].parent, inner, model=spy).folders


def test_a_users_material_is_kept_until_overwrite(predict, shots, tmp_path):
    folder = tmp_path / "out" / shots[0].stem
    svbrdf.write_material(folder, Material.uniform((8, 8)))
    before, result = contents(folder), predict(shots[0])
    assert result.exit_code == 1 and "--overwrite" in result.stderr and contents(folder) == before
    assert predict(shots[0], "--overwrite").exit_code == 0 and svbrdf.read_material(folder).size == (40, 48)


@pytest.mark.parametrize("together", [False, True])
def test_the_result_of_another_photo_with_the_same_name_is_kept(spy, shots, tmp_path, together):
    first = shots if together else shots[:1]
    other = shutil.copytree(shots[0].parent, tmp_path / "other")
    svbrdf.predict(first, tmp_path / "out", model=spy, together=together)
    before = contents(tmp_path / "out")
    with pytest.raises(UserError, match="another input"):
        svbrdf.predict([other / shot.name for shot in first], tmp_path / "out", model=spy, together=together)
    assert contents(tmp_path / "out") == before


def test_every_export_is_written_under_the_name_and_the_folder_stays_readable(predict, shots, tmp_path):
    result = predict(shots[0], "--name", "wall", "--width", 0.8, "--export", "gltf", "--export", "blender")
    folder = tmp_path / "out" / "wall"
    for file in (folder / "gltf/wall.glb", folder / "blender/wall_blender.py"):
        assert str(file) in result.stdout and file.exists()
    assert b"partial" not in b"".join(contents(folder).values())
    assert svbrdf.read_material(folder).size == (40, 48) and document(folder)["width_metres"] == 0.8
    assert "blender still holds the earlier maps" in predict(shots[0], "--name", "wall", "--export", "gltf").stderr
    warnings = predict(shots[0], "--name", "wall").stderr
    assert "blender still holds" in warnings and "gltf still holds" in warnings


def test_a_failed_export_leaves_the_earlier_result_whole(spy, shots, tmp_path, monkeypatch):
    svbrdf.predict(shots[0], tmp_path / "out", model=spy)
    before = contents(tmp_path / "out")

    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr("svbrdf.api.batches.write_export", fail)
    with pytest.raises(UserError, match="out of memory"):
        svbrdf.predict(shots[0], tmp_path / "out", model=spy, brightness=0.5, export="gltf")
    assert contents(tmp_path / "out") == before


def test_a_strip_is_not_taken_for_a_photo(predict, make_material, tmp_path):
    material = make_material()
    maps = [(material.normal + 1) / 2, material.diffuse, material.roughness.expand(3, -1, -1), material.specular]
    write_image(tmp_path / "five.png", torch.cat([linear_to_srgb(standard.capture_photos(material, 1)[0]), *maps], 2))
    assert "is a strip" in predict(tmp_path / "five.png").stderr and not (tmp_path / "out" / "five").exists()


def test_the_edits_are_applied_and_recorded(spy, shots, tmp_path):
    (folder,) = svbrdf.predict(shots[0], tmp_path, model=spy, roughness=-0.2, metal="yes").folders
    material = svbrdf.read_material(folder)
    assert material.diffuse.max() == 0 and material.roughness.mean() == pytest.approx(0.4, abs=0.003)
    assert document(folder)["source"]["edits"] == {"roughness": -0.2, "metal": "yes"}


def test_corners_crop_and_the_flash_keeps_its_place(spy, shots, tmp_path):
    corners = [24, 0, 48, 0, 48, 16, 24, 16]
    (folder,) = svbrdf.predict(shots[0], tmp_path, model=spy, corners=corners, fov=40, light="flash").folders
    crop = read_photo(shots[0]).pixels[:, :16, 24:]
    torch.testing.assert_close(svbrdf.read_material(folder).diffuse, crop, atol=0.005, rtol=0)
    assert spy.told["flash_at"] == pytest.approx((-1, -1), abs=0.01)
    assert spy.told["distance"] == pytest.approx(2 * 2.747, abs=0.02)


def test_a_mask_lies_over_the_whole_photo_and_is_not_taken_for_one(spy, shots, tmp_path):
    write_image(mask := shots[0].parent / "mask.png", (torch.arange(48) >= 36).float().expand(1, 40, 48))
    result = svbrdf.predict(
        mask.parent, tmp_path, model=spy, corners=[24, 0, 48, 0, 48, 16, 24, 16], mask=mask, roughness=0.2
    )
    roughness = svbrdf.read_material(result.folders[0]).roughness[0, 8]
    assert len(result.folders) == 3 and roughness.tolist() == pytest.approx([0.6] * 12 + [0.8] * 12, abs=0.01)


def test_a_photo_that_tiles_gives_maps_that_tile(tmp_path):
    noise = torch.randn(1, 96, 96, generator=torch.Generator().manual_seed(0))
    write_image(tmp_path / "tile.png", (0.5 + 0.6 * blur(noise, 1.5, wraps=True)).clamp(0, 1).expand(3, -1, -1))
    (folder,) = svbrdf.predict(tmp_path / "tile.png", tmp_path, light="daylight").folders
    stored = find_material(folder).read()
    for image in (*stored.material.maps, stored.height):
        for axis in (1, 2):
            steps = (image.roll(-1, axis) - image).abs().mean((0, 3 - axis))
            assert steps[-1] <= 1.5 * steps.mean() + 1e-4


def test_what_the_flash_clipped_is_healed_and_recorded_unless_that_is_turned_off(cli, tmp_path):
    speckle = 0.1 + 0.1 * torch.rand(1, 128, 128, generator=torch.Generator().manual_seed(0))
    truth = replace(Material.uniform((128, 128), roughness=0.2), diffuse=speckle.expand(3, -1, -1))
    write_image(tmp_path / "a.png", linear_to_srgb(standard.capture_photos(truth, 1)[0]))
    cli("predict", tmp_path / "a.png", "--out", tmp_path, "--name", "on")
    cli("predict", tmp_path / "a.png", "--out", tmp_path, "--name", "off", "--no-patch-highlight")
    on, off = (svbrdf.read_material(tmp_path / name).diffuse[:, 58:70, 58:70].diff().std() for name in ("on", "off"))
    ((left, top, right, bottom),) = document(tmp_path / "on")["source"]["healed_highlight"]["boxes"]
    assert on > 2 * off and 0.2 < left < 0.45 and 0.2 < top < 0.45 and 0.55 < right < 0.8 and 0.55 < bottom < 0.8
    assert "healed_highlight" not in document(tmp_path / "off")["source"]


def test_square_and_size_give_a_square_without_stretching(spy, shots, tmp_path):
    (folder,) = svbrdf.predict(shots[0], tmp_path, model=spy, square=True, size=20).folders
    crop = resize(read_photo(shots[0]).pixels[:, :, 4:44], (20, 20))
    torch.testing.assert_close(svbrdf.read_material(folder).diffuse, crop, atol=0.005, rtol=0)


def test_the_light_is_told_said_and_recorded(spy, shots, tmp_path, caplog):
    spy.flash_odds = lambda photos, fired: -9
    with caplog.at_level("INFO", "svbrdf"):
        (folder,) = svbrdf.predict(shots[0], tmp_path, model=spy).folders
    assert spy.told["light"] == document(folder)["source"]["light"] == "daylight" and "light: daylight" in caplog.text
    assert "trained on flash photos" in caplog.text
    svbrdf.predict(shots[0], tmp_path, model=spy, light="flash")
    assert spy.told["light"] == "flash"


@pytest.mark.parametrize("light", ["flash", "daylight"])
def test_a_model_of_any_light_takes_either_without_a_warning(spy, shots, tmp_path, caplog, light):
    spy.scene = "any-light"
    svbrdf.predict(shots[0], tmp_path, model=spy, light=light)
    assert spy.told["light"] == light and "was trained on" not in caplog.text


def test_a_crop_that_misses_the_flash_is_judged_by_the_whole_frame(spy, shots, tmp_path):
    spy.flash_odds = lambda photos, fired: 9 if photos.shape[-1] == 48 else -9
    for corners, light in [([0, 0, 18, 0, 18, 18, 0, 18], "flash"), ([4, 4, 44, 4, 44, 36, 4, 36], "daylight")]:
        svbrdf.predict(shots[0], tmp_path, model=spy, corners=corners)
        assert spy.told["light"] == light


@pytest.mark.parametrize(("whole", "light"), [(9, "flash"), (-9, "daylight")])
def test_square_does_not_change_the_light(spy, shots, tmp_path, whole, light):
    spy.flash_odds = lambda photos, fired: whole if photos.shape[-1] == 48 else -whole
    svbrdf.predict(shots[0], tmp_path, model=spy, square=True)
    assert spy.told["light"] == light


@pytest.mark.parametrize(("odds", "advice"), [(1, "--light daylight"), (-1, "--light flash"), (9, None), (-9, None)])
def test_doubt_about_the_light_is_said(spy, shots, tmp_path, caplog, odds, advice):
    spy.flash_odds = lambda photos, fired: odds
    svbrdf.predict(shots[0], tmp_path, model=spy)
    assert advice in caplog.text if advice else "unclear" not in caplog.text


@pytest.mark.parametrize(
    ("metal", "masked", "told"), [("yes", 0, True), ("no", 0, False), ("auto", 0, None), ("yes", 1, None)]
)
def test_the_network_is_told_of_metal_unless_a_mask_confines_it(spy, shots, tmp_path, metal, masked, told):
    write_image(tmp_path / "mask.png", torch.ones(1, 40, 48))
    svbrdf.predict(shots[0], tmp_path / "out", model=spy, metal=metal, mask=tmp_path / "mask.png" if masked else None)
    assert spy.told["metal"] is told


def test_light_from_means_daylight_and_turns_with_the_corners(spy, shots, tmp_path):
    # The photo's right edge becomes the material's top.
    svbrdf.predict(shots[0], tmp_path, model=spy, corners=[48, 0, 48, 40, 0, 40, 0, 0], light_from=10)
    assert spy.told["light"] == "daylight" and spy.told["light_from"] == pytest.approx(100, abs=0.01)


def test_the_exif_focal_length_is_used(predict, tmp_path):
    write_image(tmp_path / "bare.png", linear_to_srgb(standard.capture_photos(Material.uniform((48, 64)), 1)[0]))
    exif = Image.Exif()
    exif[0x8769] = {41989: 26}
    Image.open(tmp_path / "bare.png").save(tmp_path / "phone.png", exif=exif)
    predict(tmp_path / "bare.png", tmp_path / "phone.png")
    source = json.loads((tmp_path / "out/phone/material.json").read_text())["source"]
    assert source["field_of_view"] == pytest.approx(67.3, abs=0.1)
    bare, phone = (svbrdf.read_material(tmp_path / "out" / name) for name in ("bare", "phone"))
    assert not torch.equal(bare.normal, phone.normal)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--size", 0], "--size 0"),
        (["--intensity", "nan"], "--intensity"),
        (["--fov", 200], "--fov"),
        (["--corners", "0,0,60,0,60,30,0,30"], "48 pixels wide"),
        (["--corners", "0,0,0,30,40,30,40,0"], "top left, top right"),
        (["--light", "flash", "--light-from", 90], "--light-from"),
        (["--light-from", "inf"], "--light-from"),
        (["--name", "../wall"], "--name"),
        (["--name", "wall", "second.png"], "there would be 2"),
        (["--relief", "nan"], "--relief"),
        (["--extend", 9], "from 1 to 8"),
        (["--warmth", 2], "--warmth"),
        (["--size", 16, "--tileable"], "too small"),
        (["--device", "cuda:99"], "--device cpu"),
        (["--device", "abacus"], "unknown device"),
        (["--model", "nowhere"], "no model at nowhere"),
    ],
)
def test_a_wrong_option_gives_one_message(predict, shots, arguments, message):
    result = predict(shots[0], *arguments)
    assert result.exit_code == 1 and message in result.stderr and len(result.stderr.splitlines()) == 1


def test_an_unwritable_out_is_named(predict, shots):
    assert "cannot write to" in predict(shots[0], "--out", shots[1] / "maps").stderr


@pytest.mark.parametrize("light", ["flash", "daylight"])
def test_a_joint_on_the_border_of_a_tile_does_not_bend_the_planks_beside_it(light):
    rows = torch.arange(128)[:, None].expand(128, 128) % 32
    grain = blur(torch.randn(1, 128, 128, generator=torch.Generator().manual_seed(0)), 1.2, wraps=True)
    tilt = torch.stack([torch.zeros(128, 128), 0.7 * ((rows < 3).float() - (rows > 28).float())])
    planks = Material.uniform((128, 128), 0.3, 0.5)
    planks = replace(planks, normal=normal_from_tilt(tilt), diffuse=planks.diffuse * (1 + grain))
    photo = standard.capture_photos(planks, 1) if light == "flash" else standard.daylight_photo(planks, 90)
    assert both_ways_neighbours(photo[0])
    maps = predict_material(Predictor.load(), photo, PredictOptions(light=light)).finished.material
    for plank in maps.normal[1].split(32):
        assert plank[6:-6].mean().abs() < 0.04
