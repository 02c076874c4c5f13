import math

import pytest
import torch

from svbrdf.errors import UserError
from svbrdf.material import Material, tilt_from_normal
from svbrdf.material.edits import Edits, apply_edits
from svbrdf.material.metalness import to_metalness


def half_metal():
    metalness = torch.tensor([[[0.0, 1.0]]])
    color = torch.tensor([0.6, 0.3, 0.1]).reshape(3, 1, 1).expand(3, 1, 2)
    return Material.from_metalness(Material.uniform((1, 2)).normal, color, torch.full((1, 1, 2), 0.3), metalness)


def test_no_edit_changes_nothing(make_material):
    material = make_material()
    assert all(map(torch.equal, apply_edits(material, Edits(width=2)).maps, material.maps))
    assert Edits().changes() == {} and Edits(relief=2, even=True).changes() == {"relief": 2, "even": True}


@pytest.mark.parametrize("factor", [0, 0.5, 3, -1])
def test_relief_multiplies_the_slopes(make_material, factor):
    material = make_material()
    edited = apply_edits(material, Edits(relief=factor))
    torch.testing.assert_close(tilt_from_normal(edited.normal), factor * tilt_from_normal(material.normal))
    torch.testing.assert_close(edited.normal.norm(dim=0), torch.ones(32, 32))


def test_roughness_is_added_and_stays_in_range(make_material):
    material = make_material()
    edited = apply_edits(material, Edits(roughness=0.4))
    torch.testing.assert_close(edited.roughness, (material.roughness + 0.4).clamp(0, 1))
    assert torch.equal(material.roughness, make_material().roughness)


@pytest.mark.parametrize(("metal", "metalness"), [("auto", [0, 1]), ("no", [0, 0]), ("yes", [1, 1])])
def test_brightness_multiplies_the_base_colour_of_metal_and_dielectric_alike(metal, metalness):
    color, found = to_metalness(apply_edits(half_metal(), Edits(brightness=2, metal=metal)))
    torch.testing.assert_close(color[:, 0].T, torch.tensor([[1.0, 0.6, 0.2]] * 2), atol=1e-4, rtol=0)
    assert found.flatten().tolist() == pytest.approx(metalness, abs=1e-4)


def test_brightness_leaves_a_dielectric_its_own_reflectance():
    edited = apply_edits(Material.uniform((2, 2), diffuse=0.4, specular=0.02), Edits(brightness=0.5))
    torch.testing.assert_close(edited.maps, Material.uniform((2, 2), diffuse=0.2, specular=0.02).maps)


@pytest.mark.parametrize(
    "wrong",
    [{"relief": math.nan}, {"roughness": 30}, {"brightness": -1}, {"metal": "gold"}, {"width": 0}, {"width": math.inf}],
)
def test_a_wrong_value_names_its_option(wrong):
    with pytest.raises(UserError, match=f"--{next(iter(wrong))} "):
        Edits(**wrong)
