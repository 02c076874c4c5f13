import json

import numpy as np
import pytest
import torch
from PIL import Image

from svbrdf.api.edit import edit
from svbrdf.api.export import export_material
from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.export import FORMATS
from svbrdf.io.images import write_image
from svbrdf.io.materials import find_material, write_material
from svbrdf.material import Material, normal_from_tilt
from svbrdf.material.height import height_from_normals
from svbrdf.material.metalness import through_metalness
from svbrdf.metrics import compare


@pytest.fixture
def folder(make_material, tmp_path):
    write_material(tmp_path / "old oak", make_material())
    return tmp_path / "old oak"


def read(path):
    return find_material(path).read()


@pytest.mark.parametrize("format", FORMATS)
def test_the_command_lists_what_it_wrote(cli, folder, tmp_path, format):
    result = cli("export", folder, "--format", format, "--out", tmp_path / "out")
    *files, report = result.stdout.splitlines()
    assert result.exit_code == 0
    assert sorted(files) == sorted(map(str, (tmp_path / "out").glob("[!.]*")))
    assert report.startswith("Relighting error") and ("exact" in report) == (format in ("maps", "strip"))


@pytest.mark.parametrize("format", ["maps", "strip"])
def test_our_own_formats_read_back_the_same(folder, tmp_path, format):
    result = export_material(str(folder), format, str(tmp_path / "out"))
    again = read(result.files[0] if format == "strip" else tmp_path / "out")
    torch.testing.assert_close(again.material.maps, read(folder).material.maps, atol=1e-4, rtol=0)


@pytest.mark.parametrize("format", ["blender", "unreal", "godot"])
def test_the_reported_error_is_that_of_the_files(folder, tmp_path, format):
    result = export_material(folder, format, tmp_path / "out")
    original, exported = read(folder).material, read(tmp_path / "out").material
    assert result.relight_error == pytest.approx(compare(exported, original)["relight_rmse"], abs=0.001)
    assert compare(exported, through_metalness(original))["relight_rmse"] < 0.004


def test_a_large_material_is_converted_in_blocks_and_judged_on_a_sample(make_material, tmp_path):
    write_material(tmp_path / "large", make_material((700, 800)))
    result = export_material(tmp_path / "large", "godot", tmp_path / "out")
    original, exported = (read(tmp_path / name).material[:, ::5, ::5] for name in ("large", "out"))
    assert result.relight_error == pytest.approx(compare(exported, original)["relight_rmse"], abs=0.001)


def test_a_stored_height_keeps_its_scale(make_material, tmp_path):
    write_material(tmp_path / "in", make_material(), height=torch.linspace(-0.1, 0.3, 32).expand(1, 32, 32))
    export_material(tmp_path / "in", "unity", tmp_path / "out", name="ramp")
    note = json.loads((tmp_path / "out/ramp_height.json").read_text())
    assert (note["height_range"], note["black_height"]) == pytest.approx((0.4, -0.2), abs=1e-5)


@pytest.mark.parametrize("flat_normals", [False, True])
def test_a_download_gets_the_scale_of_its_height_from_its_normals(make_material, tmp_path, flat_normals):
    material = make_material((64, 64))
    height = height_from_normals(material.normal)
    relief = (height.max() - height.min()).item()
    normal = Material.uniform((64, 64)).normal if flat_normals else material.normal
    write_image(tmp_path / "in/Rock_Color.png", linear_to_srgb(material.diffuse))
    write_image(tmp_path / "in/Rock_NormalGL.png", (normal + 1) / 2, bits=16)
    write_image(tmp_path / "in/Rock_Roughness.png", material.roughness)
    write_image(tmp_path / "in/Rock_Displacement.png", (height - height.min()) / relief, bits=16)
    assert export_material(tmp_path / "in", "godot", tmp_path / "out", name="rock").relight_error < 1e-5
    found = json.loads((tmp_path / "out/rock_height.json").read_text())["height_range"]
    assert found == pytest.approx(0.02 if flat_normals else relief, rel=0.02)


def test_tileable_maps_come_with_a_height_that_wraps(cli, folder, tmp_path):
    assert cli("export", folder, "--format", "maps", "--tileable", "--out", tmp_path / "out").exit_code == 0
    stored = read(tmp_path / "out")
    for image in (stored.height, stored.material.diffuse):
        assert (image[:, 0] - image[:, -1]).abs().mean() < 1.5 * image.diff(dim=1).abs().mean()


def test_no_export_replaces_its_input(folder, tmp_path):
    (strip,) = export_material(folder, "strip", tmp_path / "strip").files
    export_material(folder, "blender", tmp_path / "set")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    cases = [
        (folder, "maps", folder),
        (strip, "strip", strip.parent),
        (tmp_path / "set", "godot", tmp_path / "set"),
    ]
    for material, format, out in cases:
        with pytest.raises(UserError, match="overwrite the input"):
            export_material(material, format, out, name="old oak", overwrite=True)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("format", "file"), [("maps", "normal.png"), ("strip", "old oak.png"), ("godot", "old oak_orm.png")]
)
def test_a_users_file_is_kept_unless_it_may_be_overwritten(cli, folder, tmp_path, format, file):
    theirs = tmp_path / "out" / file
    theirs.parent.mkdir()
    theirs.write_bytes(b"mine")
    command = ["export", folder, "--format", format, "--out", theirs.parent]
    result = cli(*command)
    assert result.exit_code == 1 and str(theirs) in result.stderr and "--overwrite" in result.stderr
    assert [path.read_bytes() for path in theirs.parent.iterdir()] == [b"mine"]
    assert cli(*command, "--overwrite").exit_code == 0 and theirs.read_bytes() != b"mine"


def test_an_export_replaces_its_own_files_but_not_another_materials(folder, make_material, tmp_path):
    out = tmp_path / "out"
    export_material(folder, "unity", out)
    settings = {path: path.read_bytes() for path in out.glob("*.meta")}
    write_material(folder, make_material(seed=1))
    for format in ("unity", "blender"):
        export_material(folder, format, out)
    assert settings == {path: path.read_bytes() for path in out.glob("*.meta")}  # with the GUIDs in them
    write_material(tmp_path / "other/old oak", make_material(seed=2))
    with pytest.raises(UserError, match="another input"):
        export_material(tmp_path / "other/old oak", "unity", out)


def test_the_real_width_comes_from_the_materials_folder(folder, tmp_path):
    (folder / "material.json").write_text('{"version": 1, "width_metres": 0.25}')
    for format, file in [("maps", "material.json"), ("blender", "old oak_height.json")]:
        export_material(folder, format, tmp_path / format)
        assert json.loads((tmp_path / format / file).read_text())["width_metres"] == 0.25


def test_black_lacquer_is_no_metal_and_a_downloads_dark_metal_stays_one(cli, tmp_path):
    black = Material.uniform((8, 8), diffuse=0, roughness=0.3, specular=0.06)
    write_material(tmp_path / "lacquer", black)
    maps = {"Color": linear_to_srgb(black.specular), "NormalGL": (black.normal + 1) / 2, "Roughness": black.roughness}
    for tag, image in (maps | {"Metalness": torch.ones(1, 8, 8)}).items():
        write_image(tmp_path / f"steel/steel_{tag}.png", image)
    export_material(tmp_path / "steel", "maps", tmp_path / "converted")
    edit(tmp_path / "steel", tmp_path, name="rough", roughness=0.1, metal="yes")
    for name, metalness in [("lacquer", 0), ("steel", 1), ("converted", 1), ("rough", 1)]:
        result = cli("export", tmp_path / name, "--format", "godot", "--out", tmp_path / "out")
        orm = np.array(Image.open(tmp_path / f"out/{name}_orm.png")) / 255
        assert orm[..., 2] == pytest.approx(metalness, abs=0.01) and ("exact" in result.stdout) == metalness


def test_a_download_whose_normals_tile_and_lean_gets_a_height_that_tiles(tmp_path):
    tilt = torch.zeros(2, 32, 32)
    tilt[1] = (0.3 + 0.2 * torch.sin(torch.arange(32) * torch.pi / 4))[:, None]
    maps = {"Color": torch.full((3, 32, 32), 0.5), "NormalGL": (normal_from_tilt(tilt) + 1) / 2}
    for tag, image in (maps | {"Roughness": maps["Color"][:1]}).items():
        write_image(tmp_path / f"in/Roof_{tag}.png", image, bits=16)
    export_material(tmp_path / "in", "maps", tmp_path / "out")
    height = read(tmp_path / "out").height[0]
    assert (height[0] - height[-1]).abs().max() <= 2 * height.diff(dim=0).abs().max()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["usd", "--specular"], "Blender misreads"), (["unity"], "powers of two")],
)
def test_what_the_target_will_get_wrong_is_said(cli, make_material, tmp_path, arguments, message):
    write_material(tmp_path / "in", make_material((16, 24)))
    result = cli("export", tmp_path / "in", "--out", tmp_path / "out", "--format", *arguments)
    assert result.exit_code == 0 and message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format", "gltf"], "needs a MATERIAL"),
        (["nowhere", "--format", "gltf"], "nowhere"),
        (["nowhere", "--format", "unity", "--specular"], "drop --specular"),
        (["--format", "onnx", "--tileable"], "--tileable is for materials"),
    ],
)
def test_a_mistake_gives_one_message(cli, tmp_path, arguments, message):
    result = cli("export", *arguments, "--out", tmp_path / "out")
    assert result.exit_code != 0 and message in result.stderr and not (tmp_path / "out").exists()


def test_an_unknown_format_lists_the_known_ones(folder, tmp_path):
    with pytest.raises(UserError, match="gltf, materialx"):
        export_material(folder, "fbx", tmp_path)
