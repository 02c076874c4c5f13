import pytest
import torch

from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.material import Material
from svbrdf.material.metalness import through_metalness, to_metalness
from svbrdf.metrics import compare

STORAGE = {
    "float": lambda image: image,
    "8-bit sRGB": lambda image: srgb_to_linear((linear_to_srgb(image) * 255).round() / 255),
    "8-bit linear": lambda image: (image * 255).round() / 255,
}
FLAT = Material.uniform((32, 32))


def colors():
    """Many of them dark, and some black."""
    color = torch.rand(3, 32, 32, generator=torch.Generator().manual_seed(0)) ** 4
    color[:, 0] = 0
    return color


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("metalness", [0.0, 1.0])
@pytest.mark.parametrize("authored", [False, True])
def test_dielectrics_and_metals_are_exact(metalness, storage, authored):
    store, color = STORAGE[storage], colors()
    if metalness and not authored:
        color = torch.where(color.amax(0) < 0.1, 0.1, color)
    stored = Material.from_metalness(FLAT.normal, color, FLAT.roughness, torch.tensor(metalness)).map(store)
    base_color, found = to_metalness(stored, authored=authored)
    torch.testing.assert_close((base_color, found), (store(color), torch.full_like(found, metalness)))


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("specular", [0, 0.02, 0.05, 0.06, 0.07, 0.08, (0.08, 0.07, 0.06)])
def test_a_black_or_glossy_dielectric_is_no_metal(specular, storage):
    glossy = Material.uniform((32, 32), specular=specular)
    material = Material(FLAT.normal, colors(), FLAT.roughness, glossy.specular).map(STORAGE[storage])
    assert to_metalness(material)[1].max() < 0.07


def test_a_dark_coloured_highlight_with_no_diffuse_is_a_metal():
    assert to_metalness(Material.uniform((1, 1), diffuse=0, specular=(0.08, 0.03, 0.01)))[1] == 1


def test_mixtures_of_a_metal_come_back():
    color, metalness = 0.4 + 0.6 * colors(), torch.linspace(0.25, 1, 32).expand(1, 32, 32)
    found = to_metalness(Material.from_metalness(FLAT.normal, color, FLAT.roughness, metalness))
    torch.testing.assert_close(found, (color, metalness), atol=1e-4, rtol=0)


def test_scatter_about_a_dielectric_makes_no_metal():
    specular = 0.03 + 0.02 * torch.rand(3, 32, 32, generator=torch.Generator().manual_seed(1))
    material = Material(FLAT.normal, colors() + 0.002, FLAT.roughness, specular)
    assert not to_metalness(material)[1].any()
    assert compare(through_metalness(material), material)["relight_rmse"] < 0.01


def test_metalness_rises_without_a_jump():
    specular = torch.linspace(0, 1, 2000).expand(3, 1, -1)
    flat = Material.uniform((1, 2000), diffuse=0.1)
    rise = to_metalness(Material(flat.normal, flat.diffuse, flat.roughness, specular))[1].diff()
    assert rise.min() >= 0 and rise.max() < 0.02
