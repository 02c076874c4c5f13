"""Whatever svbrdf writes, it reads back: on seeded random sizes, values and names."""

import os
import random
from dataclasses import replace

import pytest
import torch

import svbrdf
from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.export import FORMATS
from svbrdf.export.targets import write_export
from svbrdf.io.captures import Capture, read_capture, write_capture
from svbrdf.io.materials import find_material, find_materials, write_material
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.outputs import Output, written_by
from svbrdf.io.weights import read_weights, write_weights
from svbrdf.material import Material, normal_from_tilt

SEEDS = int(os.environ.get("SVBRDF_SEEDS", 5))
"""Set it to some hundreds for a longer search."""
TAG_LIKE = ["normal", "Metal", "rough", "color", "height", "orm", "mask", "preview", "dx", "gl", "a", "n"]
FILE_LIKE = ["2K", "png", "lod1", "1001", "textures"]
AWKWARD = ["木材", "Камень", "chêne", "e\u0301", "🌲", "it's", '"q"', "a&b", "#1", "100%", "{x}", "[1]", "-", "$v"]
LEVEL = 0.51 / 255


class Draw(random.Random):
    def name(self):
        words = self.choices(TAG_LIKE + FILE_LIKE + AWKWARD, k=self.randint(1, 3))
        return self.choice("_-. ").join(words)

    def size(self):
        return tuple(self.choice([1, 2, 3, 16, 17, self.randint(4, 70)]) for _ in range(2))

    def image(self, *shape):
        """Noise, of which a tenth is exactly 0 and a tenth exactly 1."""
        noise = torch.rand(shape, generator=torch.Generator().manual_seed(self.getrandbits(32)))
        return (1.25 * noise - 0.125).clamp(0, 1)

    def material(self):
        size = self.size()
        normal = normal_from_tilt(self.choice([0, 0.1, 5]) * (self.image(2, *size) - 0.5))
        return Material(normal, *(self.image(channels, *size) for channels in (3, 1, 3)))

    def metalness_material(self):
        """One that base colour and metalness hold exactly."""
        normal, color, roughness, _ = self.material().maps
        return Material.from_metalness(normal, 0.3 + 0.7 * color, roughness, self.image(*roughness.shape).round())


@pytest.fixture(params=range(SEEDS))
def draw(request):
    return Draw(f"{request.node.originalname} {request.param}")


def assert_near(actual, expected, within):
    torch.testing.assert_close(actual, expected, atol=within, rtol=0)


def assert_kept(read, written, levels=1):
    """Within the rounding to 8 bits, and to 16 for the normals."""
    assert_near(read.normal, written.normal, 1e-4)
    assert_near(read.roughness, written.roughness, LEVEL)
    for name in ("diffuse", "specular"):
        assert_near(*(linear_to_srgb(getattr(each, name)) for each in (read, written)), levels * LEVEL)


def only_material(folder):
    found = find_materials(folder)
    assert not found.problems and len(found.sources) == 1, (found, sorted(folder.rglob("*")))
    return found.sources[0]


def test_material_folders(draw, tmp_path):
    material, source = draw.material(), {draw.name(): [draw.name(), "\udcff\n", draw.random(), None]}
    height = draw.choice([0, 1e-6, 1, 300]) * (draw.image(1, *material.size) - 0.5)
    write_material(tmp_path / draw.name(), material, height=height, source=source)
    found = only_material(tmp_path)
    stored = found.read()
    assert_kept(stored.material, material)
    assert_near(stored.height * stored.notes.height_range, height - height.min(), stored.notes.height_range / 65535)
    assert stored.notes.source == source


def test_strips_beside_each_other(draw, tmp_path):
    written = {}
    for _ in range(3):
        material, count, bits = draw.material(), draw.choice([0, 1, 5]), draw.choice([8, 16])
        photos = draw.image(count, 3, *material.size) if count else None
        path = tmp_path / f"{draw.name()}.png"
        write_strip(path, material, photos, draw.choice(["srgb", "gamma22", "linear"]), bits)
        written[path] = material, photos, 3 / 2**bits
    found = find_materials(tmp_path)
    assert not found.problems and {source.files[0] for source in found.sources} == set(written)
    for source in found.sources:
        stored, (material, photos, within) = source.read(), written[source.files[0]]
        assert_near((stored.material.maps, stored.photos), (material.maps, photos), within)


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "gltf"])
def test_exports(draw, tmp_path, format):
    """Two of them share a folder, as in an engine's project."""
    first, second = draw.name(), draw.name() + "_other"
    materials = {name: draw.metalness_material() for name in ([first] if format == "maps" else [first, second])}
    files = {
        name: write_export(material, format, tmp_path, name=name, width=draw.choice([None, 0.3])).files
        for name, material in materials.items()
    }
    found = find_materials(tmp_path)
    assert not found.problems and len(found.sources) == len(materials), (list(materials), found)
    for name, material in materials.items():
        (source,) = (source for source in found.sources if set(source.files) <= set(files[name]))
        assert_kept(source.read().material, material)


def test_captures(draw, tmp_path):
    count, scale = draw.randint(1, 6), draw.choice([1e-3, 1, 1e4])
    files = [tmp_path / draw.choice(["", "a b", "capture/below"]) / f"{draw.name()}.png" for _ in range(count)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    lights, cameras = scale * (draw.image(2, count, 3) + torch.tensor([-0.5, -0.5, 0.01]))
    encoding, intensity = draw.choice([None, "srgb", "linear"]), draw.choice([None, scale * (draw.image(3) + 0.01)])
    write_capture(tmp_path / "capture/capture.json", Capture(files, lights, cameras, encoding, intensity))
    read = read_capture(tmp_path / "capture")
    assert [file.resolve() for file in read.files] == files and read.encoding == encoding
    torch.testing.assert_close((read.lights, read.cameras, read.intensity), (lights, cameras, intensity))


def test_weights(draw, tiny_model, tmp_path):
    shapes = [(), (0,), draw.size(), (2, *draw.size())]
    tensors = {f"{draw.name()}.{index}": 1e4 * draw.image(*shape) - 5e3 for index, shape in enumerate(shapes)}
    tensors |= {"turned": draw.image(3, 5).T, "count": torch.tensor(draw.getrandbits(60))}
    facts = {"frame": 16 * draw.randint(2, 128), "scene": draw.name(), "steps": draw.choice([0, 10**9])}
    weights = replace(read_weights(tiny_model), tensors=tensors, score=draw.choice([None, 0.0, draw.random()]), **facts)
    write_weights(path := tmp_path / f"{draw.name()}.safetensors", weights)
    read = read_weights(path)
    torch.testing.assert_close(read.tensors, tensors, atol=0, rtol=0)
    assert replace(read, tensors={}, sha256=None) == replace(weights, tensors={}, sha256=None)


def test_the_record_knows_our_files_until_they_change(draw, tmp_path):
    names = [f"{draw.choice(['', 'below/'])}{draw.name()}{ending}" for ending in (".png", "\udcff", "\n.txt")]
    for _ in range(2):
        with Output(tmp_path, names, command="test", whole=draw.random() < 0.5).writing() as stage:
            for name in names:
                (stage / name).parent.mkdir(exist_ok=True)
                (stage / name).write_bytes(draw.randbytes(9))
    assert [written_by(tmp_path / name) for name in names] == ["test"] * 3
    (tmp_path / draw.choice(names)).write_text("the user's")
    with pytest.raises(UserError, match="has been changed"):
        Output(tmp_path, names, command="test")


def test_a_long_chain_of_edits_and_exports(tmp_path, make_material):
    draw, material, width = Draw(0), make_material((8, 8)), None
    write_material(folder := tmp_path / "start", material)
    for step in range(24):
        if draw.random() < 0.5:
            width = draw.choice([1e-6, draw.random(), 1e6])
            (folder,) = svbrdf.edit(folder, tmp_path / str(step), name=draw.name(), width=width).folders
        else:
            svbrdf.export_material(folder, "maps", folder := tmp_path / str(step))
        assert find_material(folder).read().notes.width_metres == width
    assert_kept(find_material(folder).read().material, material)
