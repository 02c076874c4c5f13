"""The exports in real Blender: the `bpy` wheel, which scripts/test.sh installs apart from the other packages."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from svbrdf.color import linear_to_srgb
from svbrdf.export.targets import write_export
from svbrdf.render import Scene, render

BLENDER = Path(os.environ.get("SVBRDF_BPY") or Path(sys.prefix) / "blender")
pytestmark = pytest.mark.skipif(
    not (BLENDER / "bpy").is_dir(), reason=f"no bpy in {BLENDER}: scripts/test.sh installs it where it has a wheel"
)
GOLD = (..., slice(-10, -2), slice(-10, -2))


@pytest.fixture(scope="module")
def folder(dome, leaf, awkward_name, tmp_path_factory):
    """After one run of in_blender.py on the dome, as a material of 0.6 × 0.4 m."""
    folder = tmp_path_factory.mktemp("blender")
    write_export(leaf, "blender", folder / "real", name=awkward_name, width=0.6)
    write_export(dome, "blender", folder / "unsized", name="dome")
    write_export(leaf, "gltf", folder / "gltf", name="dome", width=0.6)
    write_export(leaf, "usd", folder / "usd", name=awkward_name, width=0.6)
    write_export(dome, "usd", folder / "usd-specular", name="dome", width=0.6, specular=True)
    environment = os.environ | {"PYTHONPATH": str(BLENDER), "BLENDER_USER_RESOURCES": str(folder / "user")}
    command = [sys.executable, "-S", Path(__file__).with_name("in_blender.py")]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    if missing := re.search(r"ImportError: (lib\S+): cannot open shared object", run.stderr):
        pytest.skip(f"bpy needs the system's {missing[1]}")
    assert run.returncode == 0, run.stdout + run.stderr
    return folder


@pytest.fixture(scope="module")
def found(folder):
    return json.loads((folder / "found.json").read_text())


@pytest.fixture(scope="module")
def expected(leaf):
    light, camera = torch.tensor([[0.0, 1, 1]]), torch.tensor([0.0, 0, 1])
    scene = Scene(light=light, camera=camera, intensity=torch.tensor([2.0]), directional=True, orthographic=True)
    return linear_to_srgb(render(leaf, scene)[0].clamp(0, 1)) * leaf.extras["opacity"]


def picture(folder, name):
    return torch.from_numpy(np.array(Image.open(folder / f"{name}.png").convert("RGB"))).permute(2, 0, 1) / 255


@pytest.mark.parametrize("name", ["script", "usd", "gltf"])
def test_cycles_shows_what_our_renderer_shows_at_the_real_size(folder, expected, name):
    difference = (picture(folder, name) - expected).abs()
    assert difference.mean() < 0.015 and difference[GOLD].max() < 0.03
    assert picture(folder, name)[:, -19:-5, 5:19].max() < 0.01  # the hole


@pytest.mark.parametrize("name", ["selection", "no UVs"])
def test_a_floor_three_times_as_large_shows_three_by_three_tiles(folder, expected, name):
    # Each pixel's centre falls on the middle one of 3 × 3 texels.
    assert (picture(folder, name) - expected.repeat(1, 3, 3)[:, 1::3, 1::3]).abs().mean() < 0.015


def test_with_nothing_selected_a_plane_is_added_and_one_mapping_node_places_every_texture(found, awkward_name):
    plane = found["new plane"]
    assert plane["material"] == awkward_name and plane["size"] == pytest.approx([0.6, 0.4])
    assert plane["repeats"] == [pytest.approx([1, 1])]
    assert plane["relief"] == [pytest.approx(0.1875 * 0.3, rel=0.03)]
    textures = ("basecolor", "metallic", "roughness", "normal", "height", "occlusion", "opacity")
    assert plane["coordinates"] == {name: ["ShaderNodeMapping"] for name in textures}


def test_each_selected_object_gets_the_real_size_and_nothing_else_changes(found):
    objects = found["selection"]
    assert set(objects) == {"floor", "twin", "shelf", "other", "Point", "Text"}
    assert objects["other"] is None and objects["Text"] is not None
    assert objects["floor"]["material"] == objects["twin"]["material"]
    assert objects["floor"]["repeats"] == [pytest.approx([5, 5])]
    assert objects["shelf"]["repeats"] == [pytest.approx([2, 0.5])]


def test_the_scenes_unit_counts_and_an_unknown_size_fills_the_uv_square(found):
    assert found["centimetres"]["repeats"] == [pytest.approx([5, 5])]
    assert found["centimetres"]["relief"] == [pytest.approx(18.75 * 0.3, rel=0.03)]
    assert found["unsized"]["repeats"] == [[1, 1]]


def test_the_warning_about_usds_specular_workflow_still_holds(folder, expected):
    assert picture(folder, "usd-specular")[GOLD].mean() < 0.5 * expected[GOLD].mean()
