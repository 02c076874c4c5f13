import pytest
import torch

from svbrdf.errors import UserError
from svbrdf.io.images import write_image
from svbrdf.io.materials import find_material, find_materials, read_material
from svbrdf.io.materials.strips import write_strip


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def row(material, photos=0):
    """A strip as other programs write it, with no note of its layout."""
    maps = [
        (material.normal + 1) / 2,
        material.diffuse,
        material.roughness.expand(3, -1, -1),
        material.specular,
    ]
    return torch.cat([*noise(photos, 3, *material.size), *maps], dim=2)


@pytest.mark.parametrize("size", [(32, 32), (20, 30), (64, 16), (16, 32), (1, 1)])
@pytest.mark.parametrize(("bits", "encoding", "tolerance"), [(8, "gamma22", 6e-3), (16, "linear", 5e-5)])
def test_a_written_strip_reads_back(tmp_path, make_material, size, bits, encoding, tolerance):
    material, photos = make_material(size), noise(2, 3, *size)
    write_strip(tmp_path / "a.png", material, photos, encoding, bits)
    stored = find_material(tmp_path).read()
    torch.testing.assert_close(stored.material.maps, material.maps, atol=tolerance, rtol=0)
    torch.testing.assert_close(stored.photos, photos, atol=tolerance, rtol=0)


@pytest.mark.parametrize(("rows", "photos"), [(1, 0), (1, 1), (1, 10), (2, 0), (2, 4), (3, 0), (4, 0), (5, 1)])
def test_the_content_settles_rows_and_photos(tmp_path, make_material, rows, photos):
    materials = [make_material(seed=seed) for seed in range(rows)]
    write_image(tmp_path / "a.png", torch.cat([row(material, photos) for material in materials], dim=1), 16)
    sources = find_materials([tmp_path]).sources
    assert [source.photo_count for source in sources] == [photos] * rows
    assert len({source.key for source in sources}) == rows
    for source, material in zip(sources, materials, strict=True):
        torch.testing.assert_close(source.read().material.maps, material.maps, atol=5e-5, rtol=0)


def test_photos_are_gamma_22_unless_told(tmp_path, make_material):
    write_image(tmp_path / "a.png", row(make_material(), 1), 16)
    source, levels = find_material(tmp_path / "a.png"), noise(1, 3, 32, 32)
    torch.testing.assert_close(source.read().photos, levels**2.2, atol=5e-5, rtol=0)
    torch.testing.assert_close(source.read(photo_encoding="linear").photos, levels, atol=5e-5, rtol=0)


@pytest.mark.parametrize("size", [(96, 128), (64, 64), (32, 128)])
@pytest.mark.parametrize("color", [(0.78, 0.78, 0.78), (0.5, 0.55, 0.95), (0.6, 0.4, 0.2)])
def test_a_photo_is_not_a_strip(tmp_path, size, color):
    write_image(tmp_path / "a.png", torch.tensor(color)[:, None, None] + 0.03 * noise(1, *size))
    assert not find_materials([tmp_path]).sources
    with pytest.raises(UserError, match=r"not a strip.*svbrdf predict"):
        read_material(tmp_path / "a.png")


@pytest.mark.parametrize("width", [159, 144, 150])
def test_a_strip_of_the_wrong_width_is_listed_and_the_rest_go_on(tmp_path, make_material, width):
    write_image(tmp_path / "cut.png", row(make_material(), 1)[..., :width])
    write_image(tmp_path / "good.png", row(make_material(), 1))
    (tmp_path / "empty.png").touch()
    found = find_materials([tmp_path])
    assert [source.name for source in found.sources] == ["good"]
    assert f"cut.png is {width} × 32, the wrong width" in found.problems[0]
    assert "empty.png is empty" in found.problems[1]


def test_a_panorama_among_strips_of_its_size_is_refused_when_read(tmp_path, make_material):
    write_image(tmp_path / "a.png", row(make_material()))
    write_image(tmp_path / "b.png", noise(3, 32, 128))
    with pytest.raises(UserError, match=r"b\.png is not laid out like"):
        find_materials([tmp_path]).sources[1].read()


def test_strips_named_like_maps(tmp_path, make_material):
    for name in ("rough_tiles", "metal_tiles"):
        write_image(tmp_path / f"{name}.png", row(make_material()))
    found = find_materials([tmp_path])
    assert ([source.name for source in found.sources], found.problems) == (["metal_tiles", "rough_tiles"], [])


def test_real_strips(shared):
    found = find_materials([shared / "data/strips", shared / "data/transfer", shared / "data/photos/linear"])
    assert not found.problems
    assert sorted(source.photo_count for source in found.sources) == [0, 0, 1, 1, 1, 10, 10]
    assert {source.read().material.size for source in found.sources} == {(256, 256), (288, 288)}


@pytest.mark.parametrize(("side", "value"), [(288, 0.4), (256, 0.4**2.2)])
def test_the_photo_of_a_strip_of_2018_is_linear(tmp_path, make_material, side, value):
    normal, diffuse, roughness, specular = make_material((side, side)).maps
    tiles = [torch.full_like(diffuse, 0.4), (normal + 1) / 2, diffuse, roughness.expand(3, -1, -1), specular]
    write_image(tmp_path / "a.png", torch.cat(tiles, 2))
    assert find_material(tmp_path / "a.png").read().photos.mean().item() == pytest.approx(value, abs=1e-3)
