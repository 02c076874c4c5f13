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
def test_dielectrics_and_metals_are_exact(metalness, storage):
    store = STORAGE[storage]
    stored = Material.from_metalness(FLAT.normal, colors(), FLAT.roughness, torch.tensor(metalness)).map(store)
    base_color, found = to_metalness(stored)
    assert (found == metalness).all()
    torch.testing.assert_close(base_color, store(colors()))


def test_mixtures_of_a_metal_come_back():
    color, metalness = 0.4 + 0.6 * colors(), torch.linspace(0.1, 1, 32).expand(1, 32, 32)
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
