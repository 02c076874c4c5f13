"""The targets that are loose textures: Blender, Unity, Unreal and Godot."""

import ast
import json
import re
import shutil
import subprocess

import cv2
import numpy as np
import pytest
import yaml

from svbrdf.export.names import file_stem, identifier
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


def test_godot_resource_names_its_files(dome, awkward_name, tmp_path):
    text = write_export(dome, "godot", tmp_path, name=awkward_name).files[0].read_text("utf-8")
    paths = {key: json.loads(path) for path, key in re.findall(r'path=(".*") id="(\w+)"', text)}
    values = dict(line.split(" = ", 1) for line in text.split("[resource]\n")[1].splitlines())
    assert json.loads(values["resource_name"]) == awkward_name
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
        "_ParallaxMap": "height",
    }
    for slot, name in expected.items():
        meta = metas[f"{name}.png.meta"]
        assert slots[slot]["m_Texture"]["guid"] == meta["guid"]
        assert meta["TextureImporter"]["mipmaps"]["sRGBTexture"] == (name == "basecolor")
        assert meta["TextureImporter"]["textureType"] == (name == "normal")
    assert len({meta["guid"] for meta in metas.values()}) == 4


@pytest.mark.parametrize("engine", ["blender", "unreal"])
def test_a_name_stays_a_string_in_a_script(dome, awkward_name, tmp_path, engine):
    script = write_export(dome, engine, tmp_path, name=awkward_name).files[0]
    assignments = [node for node in ast.parse(script.read_bytes()).body if isinstance(node, ast.Assign)]
    (stem,) = (node.value.value for node in assignments if ast.unparse(node.targets[0]) == "STEM")
    assert (tmp_path / f"{stem}_basecolor.png").is_file()


RENDER_FROM_ABOVE = """
import bpy, math, os
scene = bpy.context.scene
for name in ("Cube", "Light"):
    bpy.data.objects.remove(bpy.data.objects[name])
sun = bpy.data.objects.new("sun", bpy.data.lights.new("sun", "SUN"))
sun.data.energy, sun.rotation_euler = 2, (-math.pi / 4, 0, 0)
scene.collection.objects.link(sun)
scene.camera.location, scene.camera.rotation_euler = (0, 0, 3), (0, 0, 0)
scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 2
scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
scene.render.resolution_x, scene.render.resolution_y = 96, 64
scene.view_settings.view_transform, scene.render.filepath = "Standard", os.path.abspath("render.png")
bpy.ops.render.render(write_still=True)
"""


@pytest.mark.skipif(not shutil.which("blender"), reason="Blender is not on PATH")
def test_blender_lights_the_top_of_the_dome(dome, awkward_name, tmp_path):
    script = write_export(dome, "blender", tmp_path, name=awkward_name).files[0]
    blender = ["blender", "--background", "--factory-startup", "--threads", "1", "--python-exit-code", "1"]
    command = [*blender, "--python", script, "--python-expr", RENDER_FROM_ABOVE]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    picture = read(tmp_path / "render.png")
    assert picture[14, 48, 1] > picture[50, 48, 1] + 0.1
    assert picture[4, 4, 0] > 2 * picture[4, 4, 1]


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
