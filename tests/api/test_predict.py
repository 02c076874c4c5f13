import json

import pytest
import torch
from PIL import Image

import svbrdf
from svbrdf.color import linear_to_srgb
from svbrdf.io.images import write_image
from svbrdf.material import Material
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
    return lambda *arguments: cli("predict", "--model", tiny_model, "--out", tmp_path / "out", *arguments)


def test_a_photo_gives_maps_height_a_preview_and_an_export(predict, shots, tmp_path):
    result, folder = predict(shots[0], "--export", "gltf"), tmp_path / "out" / shots[0].stem
    assert result.exit_code == 0 and str(folder) in result.stdout and "no flash" not in result.stderr
    assert {"height.png", "preview.jpg", "material.json"} < {path.name for path in folder.iterdir()}
    assert next((folder / "gltf").glob("*.glb")).read_bytes()[:4] == b"glTF"
    assert svbrdf.read_material(folder).size == (40, 48)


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
    folders = sorted((tmp_path / "out").iterdir())
    assert len(folders) == 3
    assert (folders[0] / "normal.png").read_bytes() == (folders[1] / "normal.png").read_bytes()


def test_an_input_is_never_overwritten(predict, tmp_path):
    photo = tmp_path / "out" / "diffuse" / "diffuse.png"
    write_image(photo, torch.rand(3, 32, 32))
    before = photo.read_bytes()
    assert "overwrite" in predict(photo).stderr and photo.read_bytes() == before


def test_a_second_run_does_not_take_its_results_for_photos(tiny_model, shots):
    for _ in range(2):
        result = svbrdf.predict(shots[0].parent, shots[0].parent / "maps", model=tiny_model, export="unity")
    assert len(result.folders) == 3


def test_a_photo_without_flash_gets_a_warning(predict, tmp_path):
    write_image(tmp_path / "wall.png", 0.4 + 0.1 * torch.rand(3, 64, 64, generator=torch.Generator().manual_seed(0)))
    assert "seems to have no flash" in predict(tmp_path / "wall.png").stderr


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
