import json

import pytest
import torch

from svbrdf.api.export import export_material
from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.export import FORMATS
from svbrdf.io.images import write_image
from svbrdf.io.materials import find_material, write_material
from svbrdf.material import Material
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
    assert sorted(files) == sorted(map(str, (tmp_path / "out").iterdir()))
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
            export_material(material, format, out, name="old oak")
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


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
