import io
import json
import subprocess

import numpy as np
import pytest
import torch
from PIL import Image

from svbrdf.color import linear_to_srgb
from svbrdf.export.targets import write_export
from svbrdf.material import Material
from svbrdf.render import Scene, render
from tests.browser import browser  # noqa: F401

VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(bytes).then(report => console.log(JSON.stringify(report.issues)));
"""

PAGE = """<script type="importmap">{"imports": {"three": "/three/build/three.module.js"}}</script>"""
DRAW = """async ({lights, width, height}) => {
    const THREE = await import("three");
    const {GLTFLoader} = await import("/three/examples/jsm/loaders/GLTFLoader.js");
    const {scene} = await new GLTFLoader().loadAsync("/model.glb");
    const renderer = new THREE.WebGLRenderer();
    renderer.setSize(width, height);
    const camera = new THREE.OrthographicCamera(-1, 1, height / width, -height / width, 0.1, 10);
    camera.position.z = 3;
    const sun = new THREE.DirectionalLight(0xffffff, 2);
    scene.add(sun);
    return lights.map(light => {
        sun.position.set(...light);
        renderer.render(scene, camera);
        const gl = renderer.getContext(), pixels = new Uint8Array(4 * width * height);
        gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
        return Array.from(pixels);
    });
}"""
TOP, RIGHT = (0.0, 1.0, 1.0), (1.0, 0.0, 1.0)


def unpack(path):
    content = path.read_bytes()
    end = 20 + int.from_bytes(content[12:16], "little")
    return json.loads(content[20:end]), content[end + 8 :]


@pytest.mark.parametrize("specular", [False, True])
def test_the_khronos_validator_has_no_complaint(leaf, awkward_name, node_modules, tmp_path, specular):
    (path,) = write_export(leaf, "gltf", tmp_path, name=awkward_name, specular=specular).files
    run = subprocess.run(["node", "-e", VALIDATE, path], cwd=node_modules.parent, capture_output=True, check=True)
    issues = json.loads(run.stdout)
    assert issues["numErrors"] == issues["numWarnings"] == 0, issues["messages"]
    assert unpack(path)[0]["materials"][0]["name"] == awkward_name


def test_the_alpha_mode_follows_the_opacity(dome, leaf, veil, tmp_path):
    documents = [unpack(write_export(each, "gltf", tmp_path, name="a").files[0])[0] for each in (dome, leaf, veil)]
    assert [document["materials"][0].get("alphaMode") for document in documents] == [None, "MASK", "BLEND"]


def test_occlusion_is_red_roughness_green_and_metalness_blue(dome, tmp_path):
    document, binary = unpack(write_export(dome, "gltf", tmp_path, name="dome").files[0])
    texture = document["materials"][0]["pbrMetallicRoughness"]["metallicRoughnessTexture"]["index"]
    view = document["bufferViews"][document["images"][document["textures"][texture]["source"]]["bufferView"]]
    image = np.array(Image.open(io.BytesIO(binary[view["byteOffset"] :][: view["byteLength"]])))
    assert image[0, 0, 1:].tolist() == [204, 0] and image[-1, -1, 1:].tolist() == [102, 255]
    assert document["materials"][0]["occlusionTexture"]["index"] == texture
    assert image[32, 48, 0] == 255 and image[32, 23, 0] < 250  # the dome's top, and its foot


@pytest.mark.parametrize(("width", "corner"), [(None, [2 / 3, 1, 0]), (0.4, [0.2, 0.3, 0])])
def test_the_plane_has_the_real_width_across_its_columns(make_material, tmp_path, width, corner):
    document, _ = unpack(write_export(make_material((12, 8)), "gltf", tmp_path, name="a", width=width).files[0])
    positions = document["accessors"][document["meshes"][0]["primitives"][0]["attributes"]["POSITION"]]
    assert positions["max"] == pytest.approx(corner)


def test_the_extension_keeps_what_metalness_loses(tmp_path):
    material = Material.uniform((8, 8), diffuse=(0.5, 0.05, 0.05), roughness=0.4, specular=(0.05, 0.1, 0.4))
    assert write_export(material, "gltf", tmp_path, name="a").relight_error > 0.02
    assert write_export(material, "gltf", tmp_path, name="a", specular=True).relight_error < 1e-5


@pytest.mark.parametrize("specular", [False, True])
def test_three_js_shows_what_our_renderer_shows(leaf, node_modules, browser, tmp_path, specular):  # noqa: F811
    (model,) = write_export(leaf, "gltf", tmp_path, name="dome", specular=specular).files

    def serve(route):
        path = route.request.url.removeprefix("http://localhost/")
        if path:
            route.fulfill(path=model if path == "model.glb" else node_modules / path)
        else:
            route.fulfill(body=PAGE, content_type="text/html")

    with browser.new_page() as page:
        page.route("http://localhost/**", serve)
        page.goto("http://localhost/")
        pixels = page.evaluate(DRAW, {"lights": [TOP, RIGHT], "width": 96, "height": 64})
    # WebGL's first row is the bottom one.
    pictures = torch.tensor(pixels).reshape(2, 64, 96, 4).flip(1).permute(0, 3, 1, 2)[:, :3] / 255

    from_top, from_right = pictures.mean(1)
    assert from_top[14, 48] > from_top[50, 48] + 0.15
    assert from_right[32, 66] > from_right[32, 30] + 0.15
    assert pictures[0, 0, 4, 4] > 2 * pictures[0, 1, 4, 4]
    scene = Scene(
        light=torch.tensor([TOP, RIGHT]),
        camera=torch.tensor([0.0, 0, 1]),
        intensity=torch.tensor([2.0]),
        directional=True,
        orthographic=True,
    )
    difference = (pictures - linear_to_srgb(render(leaf, scene)) * leaf.extras["opacity"]).abs()
    assert difference.mean() < 0.005 and difference.max() < 0.04
