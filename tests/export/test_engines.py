"""The targets that are loose textures: Blender, Unity, Unreal and Godot."""

import ast
import json
import re
import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
import yaml

from svbrdf.export.names import distinct_identifier, file_stem, identifier
from svbrdf.export.targets import write_export

ENGINES = ("blender", "unity", "unreal", "godot")
RELIEF = 0.1875  # the dome is z = -0.75 r² out to r = 0.5


def read(path):
    """Height × width × RGB(A), in 0..1."""
    image = np.atleast_3d(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))
    return image[..., [2, 1, 0, 3][: image.shape[2]] if image.shape[2] > 1 else [0]] / np.iinfo(image.dtype).max


@pytest.mark.parametrize(
    ("engine", "texture", "red_paint", "gold"),
    [
        ("blender", "basecolor", [0.906, 0.152, 0.152], [0.955, 0.798, 0.485]),
        ("blender", "metallic", [0], [1]),
        ("blender", "roughness", [0.8], [0.4]),
        ("unity", "maskmap", [0, 1, 1, 0.2], [1, 1, 1, 0.6]),
        ("unreal", "orm", [1, 0.8, 0], [1, 0.4, 1]),
        ("godot", "orm", [1, 0.8, 0], [1, 0.4, 1]),
    ],
)
def test_channels(dome, tmp_path, engine, texture, red_paint, gold):
    write_export(dome, engine, tmp_path, name="dome")
    image = read(tmp_path / f"dome_{texture}.png")
    np.testing.assert_allclose([image[0, 0], image[-1, -1]], [red_paint, gold], atol=0.003)


@pytest.mark.parametrize("engine", ENGINES)
def test_normals_and_height(dome, tmp_path, engine):
    result = write_export(dome, engine, tmp_path, name="dome")
    assert set(result.files) == set(tmp_path.iterdir()) and result.relight_error < 1e-5
    (path,) = tmp_path.glob("*normal*.png")
    normal = 2 * read(path) - 1
    assert normal[32, 66, 0] > 0.4
    assert normal[14, 48, 1] * (-1 if engine == "unreal" else 1) > 0.4
    note = json.loads((tmp_path / "dome_height.json").read_text())
    height = read(tmp_path / note["height_file"])
    assert height[32, 48] > 0.99 and height[0, 0] < 0.03 and len(np.unique(height)) > 256
    assert note["height_range"] == pytest.approx(RELIEF, rel=0.03)


@pytest.mark.parametrize(
    ("format", "texture", "channel"),
    [("unity", "maskmap", 1), ("unreal", "orm", 0), ("godot", "orm", 0)]
    + [(format, "occlusion", 0) for format in ("blender", "usd", "materialx")],
)
def test_a_groove_is_occluded(dome, tmp_path, format, texture, channel):
    height = torch.zeros(1, *dome.size)
    height[:, 20:22] = -0.1
    write_export(dome.with_extras(height=height), format, tmp_path, name="dome")
    occlusion = read(tmp_path / f"dome_{texture}.png")[..., channel]
    assert occlusion[20:22].max() < 0.5 and occlusion[30:].min() == 1


@pytest.mark.parametrize(
    ("engine", "cut_out", "blended"),
    [
        ("godot", "transparency = 2", "transparency = 1"),
        ("unity", "- _AlphaClip: 1", "- _Surface: 1"),
        ("unreal", "BLEND_MASKED", "BLEND_TRANSLUCENT"),
    ],
)
def test_opacity_is_the_colours_alpha(dome, leaf, veil, tmp_path, engine, cut_out, blended):
    for material, settings in [(dome, []), (leaf, [cut_out]), (veil, [blended])]:
        text = write_export(material, engine, tmp_path, name="a").files[0].read_text()
        assert [setting for setting in (cut_out, blended) if setting in text] == settings
        alpha = read(tmp_path / "a_basecolor.png")[..., 3:]
        if settings:
            np.testing.assert_allclose(alpha[..., 0], material.extras["opacity"][0], atol=0.003)
        assert bool(alpha.size) == bool(settings)
        assert engine != "unreal" or ast.parse(text)
        assert engine != "unity" or yaml.safe_load(text.split("\n", 3)[3])


def test_the_note_gives_the_real_size(dome, tmp_path):
    write_export(dome, "godot", tmp_path, name="dome", width=0.6)
    note = json.loads((tmp_path / "dome_height.json").read_text())
    assert note["width_metres"] == 0.6 and note["height_range_metres"] == pytest.approx(0.3 * RELIEF, rel=0.03)


def test_godot_resource_names_its_files(dome, awkward_name, tmp_path):
    text = write_export(dome, "godot", tmp_path, name=awkward_name).files[0].read_text("utf-8")
    paths = {key: json.loads(path) for path, key in re.findall(r'path=(".*") id="(\w+)"', text)}
    values = dict(line.split(" = ", 1) for line in text.split("[resource]\n")[1].splitlines())
    assert json.loads(values["resource_name"]) == awkward_name and values["ao_enabled"] == "true"
    for slot, name in {
        "albedo": "basecolor",
        "orm": "orm",
        "normal": "normal",
        "heightmap": "height",
    }.items():
        path = tmp_path / paths[values[f"{slot}_texture"].split('"')[1]]
        assert path.is_file() and path.name.endswith(f"_{name}.png")
    assert float(values["heightmap_scale"]) / 100 == pytest.approx(RELIEF / 2, rel=0.03)


def test_unity_material_finds_its_textures_also_after_another_export(dome, make_material, awkward_name, tmp_path):
    path = write_export(dome, "unity", tmp_path, name=awkward_name).files[0]
    material = yaml.safe_load(path.read_text("utf-8").split("\n", 3)[3])["Material"]
    write_export(make_material(), "unity", tmp_path, name=awkward_name)
    metas = {meta.name.split("_")[-1]: yaml.safe_load(meta.read_text()) for meta in tmp_path.glob("*.meta")}
    slots = {slot: entry[slot] for entry in material["m_SavedProperties"]["m_TexEnvs"] for slot in entry}
    expected = {
        "_BaseMap": "basecolor",
        "_BumpMap": "normal",
        "_MetallicGlossMap": "maskmap",
        "_OcclusionMap": "maskmap",
        "_ParallaxMap": "height",
    }
    for slot, name in expected.items():
        meta = metas[f"{name}.png.meta"]
        assert slots[slot]["m_Texture"]["guid"] == meta["guid"]
        assert meta["TextureImporter"]["mipmaps"]["sRGBTexture"] == (name == "basecolor")
        assert meta["TextureImporter"]["textureType"] == (name == "normal")
        assert meta["TextureImporter"]["nPOTScale"] == 0
    assert len({meta["guid"] for meta in metas.values()}) == 4


def test_unity_guids_differ_between_exports_and_repeat_for_the_same_one(dome, tmp_path):
    def guids(material, folder):
        files = write_export(material, "unity", tmp_path / folder, name="dome").files
        found = {yaml.safe_load(file.read_text())["guid"] for file in files if file.suffix == ".meta"}
        shutil.rmtree(tmp_path / folder)
        return found

    first, glossy = guids(dome, "a"), replace(dome, roughness=dome.roughness / 2)
    assert len(first | guids(dome, "b") | guids(glossy, "a")) == 12 and guids(dome, "a") == first


@pytest.mark.parametrize("engine", ["blender", "unreal"])
def test_a_name_stays_a_string_in_a_script(dome, awkward_name, tmp_path, engine):
    script = write_export(dome, engine, tmp_path, name=awkward_name).files[0]
    assignments = [node for node in ast.parse(script.read_bytes()).body if isinstance(node, ast.Assign)]
    (stem,) = (node.value.value for node in assignments if ast.unparse(node.targets[0]) == "STEM")
    assert (tmp_path / f"{stem}_basecolor.png").is_file()


@pytest.fixture
def unreal(monkeypatch):
    """A stand-in for the editor, which tests only the script's logic. Like Interchange, it ignores destination_name."""
    editor, project = Mock(AssetImportTask=Mock), {}

    def import_tasks(tasks):
        for task in tasks:
            file = Path(task.filename)
            task.imported_object_paths = [f"{task.destination_path}/{file.stem}.{file.stem}"] * file.exists()
            project.update({path: Mock() for path in task.imported_object_paths})

    tools = editor.AssetToolsHelpers.get_asset_tools()
    tools.import_asset_tasks.side_effect = import_tasks
    tools.create_asset.side_effect = lambda name, folder, *_: project.setdefault(f"{folder}/{name}", Mock())
    editor.EditorAssetLibrary = Mock(load_asset=project.get, does_asset_exist=project.__contains__)
    monkeypatch.setitem(sys.modules, "unreal", editor)
    return editor


def test_unreal_keeps_materials_apart_whose_names_are_not_ascii(dome, tmp_path, unreal):
    for name in ("木材", "камень"):
        runpy.run_path(script := write_export(dome, "unreal", tmp_path, name=name).files[0])
    assert unreal.AssetToolsHelpers.get_asset_tools().create_asset.call_count == 2
    (tmp_path / "камень_orm.png").unlink()
    with pytest.raises(RuntimeError, match=r"did not import .*камень_orm\.png"):
        runpy.run_path(script)


def test_different_names_give_different_identifiers():
    names = ["木材", "камень", "material", "木 1", "石 1", "1", "chêne", "chene", "a b", "a-b", "a_b", "🌲", "🪨"]
    words = [distinct_identifier(name) for name in names]
    assert len(set(words)) == len(names) and all(word.isascii() and word.isidentifier() for word in words)
    assert distinct_identifier("Oak_2") == "Oak_2"
    assert distinct_identifier("che\u0302ne") == distinct_identifier("chêne")


def test_the_unreal_script_wires_a_new_material_and_keeps_the_graph_of_an_old_one(dome, tmp_path, unreal):
    script = write_export(dome, "unreal", tmp_path, name="dome").files[0]
    editing, sockets = unreal.MaterialEditingLibrary, unreal.MaterialProperty
    editing.get_num_material_expressions = lambda material: editing.create_material_expression.call_count
    for _ in range(2):
        runpy.run_path(script)
    imports = unreal.AssetToolsHelpers.get_asset_tools().import_asset_tasks.call_args_list
    assert sorted(call.args[0][0].filename for call in imports) == sorted(2 * [*map(str, tmp_path.glob("*.png"))])
    assert [call.args[1:] for call in editing.connect_material_property.call_args_list] == [
        ("RGB", sockets.MP_BASE_COLOR),
        ("R", sockets.MP_AMBIENT_OCCLUSION),
        ("G", sockets.MP_ROUGHNESS),
        ("B", sockets.MP_METALLIC),
        ("RGB", sockets.MP_NORMAL),
    ]
    assert not editing.delete_all_material_expressions.called


@pytest.mark.parametrize(
    ("name", "stem", "word"),
    [
        ("Chêne; clair & co", "Chêne; clair & co", "Chene_clair_co"),
        ("../up", "_up", "up"),
        ("2\n\udcff", "2__", "material_2"),
        ("..", "material", "material"),
        ("木" * 100, "木" * 66, "material"),
    ],
    ids=range(5),
)
def test_names(name, stem, word):
    assert (file_stem(name), identifier(name)) == (stem, word)
