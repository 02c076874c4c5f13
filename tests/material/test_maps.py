import pytest
import torch

from svbrdf.material import Material


def with_height(size=(8, 16)):
    return Material.uniform(size).with_extras(height=torch.rand(1, *size))


def test_extras_follow_indexing_stacking_and_resizing():
    material = with_height()
    height = material.extras["height"]
    assert torch.equal(Material.stack([material, material])[1, :, :4].extras["height"], height[:, :4])
    assert material.to(torch.float64).extras["height"].dtype == torch.float64
    torch.testing.assert_close(material.resized((1, 1)).extras["height"].sum(), height.mean())
    assert not material.with_extras(height=None).extras


def test_a_crop_states_its_height_in_its_own_units():
    material = with_height()
    assert torch.equal(material.centre_square(8).extras["height"], 2 * material.extras["height"][..., 4:12])


def test_extras_blend_and_mix_and_a_material_without_opacity_is_solid():
    one, other = with_height(), with_height().with_extras(opacity=torch.zeros(1, 8, 16))
    weight = torch.full((1, 8, 16), 0.25)
    for result in (one.blended(other, weight), one.mixed(other, weight)):
        torch.testing.assert_close(result.extras["height"], one.extras["height"].lerp(other.extras["height"], 0.25))
        assert (result.extras["opacity"] == 0.75).all()
    assert one.mixed(Material.uniform((8, 16)), weight).extras["height"] is one.extras["height"]


def test_an_extra_of_another_size_is_refused_by_name():
    with pytest.raises(ValueError, match="height"):
        Material.uniform((8, 8)).with_extras(height=torch.zeros(8, 8))


@pytest.mark.parametrize("material", [with_height(), Material.uniform((8, 16))])
def test_extras_compile_as_one_graph(material):
    def work(material):
        pair = Material.stack([material, material.with_extras(wear=material.roughness)])
        return pair[0].blended(pair[1], material.roughness).resized((3, 5)).with_extras(wear=torch.ones(2, 3, 5))

    compiled = torch.compile(work, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(material).images, work(material).images)
