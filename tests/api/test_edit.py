import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import svbrdf
from svbrdf.api.edit import edit
from svbrdf.color import linear_to_srgb
from svbrdf.edits import Edits
from svbrdf.errors import UserError
from svbrdf.io.images import write_image
from svbrdf.io.materials import find_material
from svbrdf.material import Material, tilt_from_normal


@pytest.fixture
def wall(tmp_path, make_material):
    """Our folder, 48 wide and 32 high, with a height that its normals do not tell."""
    height = 0.05 * torch.rand(1, 32, 48, generator=torch.Generator().manual_seed(0))
    svbrdf.write_material(tmp_path / "lib/wall", make_material((32, 48)), height=height, source={"command": "predict"})
    return tmp_path / "lib/wall"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def document(folder):
    return json.loads((folder / "material.json").read_text())


def download(folder, material):
    write_image(folder / "Roof_Color.png", linear_to_srgb(material.diffuse))
    write_image(folder / "Roof_NormalGL.png", (material.normal + 1) / 2)
    write_image(folder / "Roof_Roughness.png", material.roughness)
    return folder


def test_the_command_edits_a_copy_and_records_it(cli, wall, tmp_path):
    before, folder = contents(wall), tmp_path / "out/wall"
    options = ["--relief", "2", "--roughness", "-0.1", "--width", "1.5", "--export", "gltf", "--export", "godot"]
    result = cli("edit", wall, "--out", tmp_path / "out", *options)
    assert result.exit_code == 0 and str(folder) in result.stdout and contents(wall) == before
    old, new = find_material(wall).read(), find_material(folder).read()
    slopes = [tilt_from_normal(stored.material.normal) for stored in (old, new)]
    torch.testing.assert_close(slopes[1], 2 * slopes[0], atol=1e-3, rtol=0)
    torch.testing.assert_close(new.material.roughness, old.material.roughness - 0.1, atol=0.004, rtol=0)
    assert torch.equal(new.material.diffuse, old.material.diffuse)
    torch.testing.assert_close(new.height, old.height, atol=1e-4, rtol=0)
    assert new.notes.height_range == pytest.approx(2 * old.notes.height_range)
    source = document(folder)["source"]
    assert source["edits"] == {"relief": 2, "roughness": -0.1, "width": 1.5} and source["from"]["command"] == "predict"
    assert (folder / "gltf/wall.glb").exists() and (folder / "godot/wall.tres").exists()


def test_a_crop_keeps_the_real_size_of_what_is_left(wall, tmp_path):
    (first,) = edit(wall, tmp_path / "a", width=1.5).folders
    (second,) = edit(first, tmp_path / "b", square=True, size=64).folders
    assert svbrdf.read_material(second).size == (64, 64) and document(second)["width_metres"] == pytest.approx(1)
    metres = [document(folder)["height_range"] * document(folder)["width_metres"] / 2 for folder in (first, second)]
    assert metres[1] == pytest.approx(metres[0], rel=0.01)


def test_a_folder_is_edited_past_a_bad_material_and_its_own_results(wall, make_material, tmp_path):
    download(wall.parent / "Roof", make_material())
    svbrdf.write_material(wall.parent / "cut", make_material())
    (wall.parent / "cut/normal.png").write_bytes((wall / "normal.png").read_bytes()[:200])
    for _ in range(2):
        result = edit(wall.parent, wall.parent / "edited", brightness=0.5)
        assert [folder.name for folder in result.folders] == ["Roof", "wall"]
        assert len(result.problems) == 1 and "normal.png" in result.problems[0]


def test_a_dark_metal_stays_metal_through_an_edit(tmp_path):
    steel = download(tmp_path / "Roof", Material.uniform((8, 8), diffuse=0.12))
    write_image(steel / "Roof_Metalness.png", torch.ones(1, 8, 8))
    (folder,) = edit(steel, tmp_path / "out", brightness=0.5).folders
    svbrdf.export_material(folder, "blender", tmp_path / "export")
    assert np.asarray(Image.open(tmp_path / "export/Roof_metallic.png")).min() == 255


def test_a_material_can_be_edited_any_number_of_times(tmp_path, monkeypatch):
    monkeypatch.setattr("svbrdf.io.materials.notes.MAX_STEPS", 20)
    nested = {"command": "edit", "from": {"command": "edit", "from": {"command": "predict"}}}
    svbrdf.write_material(folder := tmp_path / "wall", Material.uniform((8, 8)), source=nested)
    for step in range(24):
        (folder,) = edit(folder, tmp_path / str(step), width=step + 1, metal="auto" if step else "yes").folders
    source = document(folder)["source"]
    assert [step["edits"]["width"] for step in (source, source["from"], source["before"][0])] == [24, 23, 22]
    assert len(source["before"]) == 19 and source["before"][-1] == {"command": "predict"}


def test_a_zipped_material_keeps_its_width_and_its_steps(wall, tmp_path):
    (wide,) = edit(wall, tmp_path / "wide", width=1.5).folders
    (again,) = edit(shutil.make_archive(tmp_path / "packed", "zip", wide), tmp_path / "again").folders
    assert document(again)["width_metres"] == 1.5 == document(again)["source"]["from"]["edits"]["width"]


def test_the_widest_material_can_be_extended_and_read_back(wall, tmp_path):
    (wide,) = edit(wall, tmp_path / "wide", width=1e6).folders
    (wider,) = edit(wide, tmp_path / "wider", extend=1.5).folders
    assert document(edit(wider, tmp_path / "again").folders[0])["width_metres"] == 1.5e6


def test_masks_are_read_recorded_and_never_overwritten(cli, wall, tmp_path):
    layer = np.full((8, 12, 4), 255, np.uint8)
    layer[:, 3:, 3] = 0
    Image.fromarray(layer).save(mask := tmp_path / "left.png")
    result = cli("edit", wall, "--out", tmp_path / "out", "--heal", mask, "--mask", mask, "--metal", "yes")
    diffuse, source = svbrdf.read_material(tmp_path / "out/wall").diffuse, document(tmp_path / "out/wall")["source"]
    assert result.exit_code == 0 and diffuse[..., :8].max() == 0
    assert torch.equal(diffuse[..., 20:], svbrdf.read_material(wall).diffuse[..., 20:])
    assert source["edits"]["heal"] == "left.png" and source["healed"]["share"] == pytest.approx(0.25, abs=0.03)
    with pytest.raises(UserError, match="would overwrite the input"):
        edit(wall, tmp_path / "out", mask=tmp_path / "out/wall/roughness.png", overwrite=True)


def test_a_bad_mask_is_refused_before_any_work(wall, tmp_path, monkeypatch):
    monkeypatch.setattr("svbrdf.io.masks.MAX_PIXELS", 100)
    (tmp_path / "text.png").write_text("no image")
    for mask in (tmp_path / "absent.png", tmp_path / "text.png", wall / "height.png", wall):
        with pytest.raises(UserError, match=mask.name):
            edit(wall, tmp_path / "out", heal=mask)
    assert not (tmp_path / "out").exists()


def test_a_source_is_never_written_to(wall, make_material):
    download(wall.parent / "Roof", make_material())
    before = contents(wall.parent)
    result = edit(wall.parent, wall.parent, relief=2, overwrite=True)
    assert len(result.problems) == 2 and contents(wall.parent) == before


def test_the_edit_of_another_material_is_kept_until_overwrite(wall, tmp_path):
    svbrdf.write_material(tmp_path / "wall", Material.uniform((8, 8)))
    edit(wall, tmp_path / "out")
    with pytest.raises(UserError, match="--overwrite"):
        edit(tmp_path / "wall", tmp_path / "out")
    assert svbrdf.read_material(edit(tmp_path / "wall", tmp_path / "out", overwrite=True).folders[0]).size == (8, 8)


@pytest.mark.parametrize("width", ["1 m", -1, True])
def test_a_wrong_width_in_the_file_is_named(wall, tmp_path, width):
    (wall / "material.json").write_text(json.dumps(document(wall) | {"width_metres": width}))
    with pytest.raises(UserError, match="width_metres"):
        edit(wall, tmp_path / "out")


def test_a_folder_without_materials_is_named(tmp_path):
    with pytest.raises(UserError, match="holds no material"):
        edit(tmp_path, tmp_path / "out")


def test_the_words_of_edits_make_the_command_do_what_the_call_does(cli, wall, tmp_path):
    write_image(mask := tmp_path / "my foil.png", (torch.arange(48) < 12).expand(1, 32, 48).float())
    regions = [{"mask": mask, "metal": "yes", "roughness_range": (0.1, 0.25)}, {"mask": mask, "fine_relief": -2.0}]
    options = {"warmth": -0.5, "even": True, "roughness_range": (0.3, 0.9), "source_width": 3.0, "regions": regions}
    (called,) = edit(wall, tmp_path / "call", square=True, **options).folders
    assert cli("edit", wall, "--out", tmp_path / "line", "--square", *Edits(**options).words()).exit_code == 0
    for name in ("normal.png", "diffuse.png", "roughness.png", "specular.png", "height.png", "material.json"):
        assert (called / name).read_bytes() == (tmp_path / "line/wall" / name).read_bytes()
    assert document(called)["width_metres"] == pytest.approx(2)
    assert document(called)["source"]["edits"]["regions"][1] == {"mask": "my foil.png", "fine_relief": -2}


@pytest.mark.parametrize(
    ("edits", "message"), [("rotate=3", "no edit rotate"), ("relief", "metal=yes relief=2"), ("metal=gold", "--metal")]
)
def test_a_wrong_region_is_explained(cli, wall, tmp_path, edits, message):
    result = cli("edit", wall, "--out", tmp_path / "out", "--region", wall / "height.png", edits)
    assert result.exit_code == 1 and message in result.stderr


def test_corners_crop_a_material_with_its_height_and_opacity(cli, make_material, tmp_path):
    opacity, height = (torch.arange(48) % 8 < 4).expand(1, 32, 48).float(), 0.05 * make_material((32, 48)).roughness
    svbrdf.write_material(tmp_path / "net", make_material((32, 48)).with_extras(opacity=opacity, height=height))
    assert cli("edit", tmp_path / "net", "--out", tmp_path / "out", "--corners", "6,4,30,4,30,20,6,20").exit_code == 0
    whole, part = svbrdf.read_material(tmp_path / "net"), svbrdf.read_material(tmp_path / "out/net")
    wanted = whole.cropped((..., slice(4, 20), slice(6, 30)))
    torch.testing.assert_close(part.maps, wanted.maps, atol=1e-3, rtol=0)
    assert torch.equal(part.extras["opacity"], wanted.extras["opacity"])
    assert (part.extras["height"] - wanted.extras["height"]).std() < 1e-5
    assert "go round" in cli("edit", tmp_path / "net", "--out", tmp_path / "b", "--corners", "0,0,9,9,9,0,0,9").stderr
