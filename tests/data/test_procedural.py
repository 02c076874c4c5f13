import pytest
import torch

from svbrdf.data.draws import generator_for
from svbrdf.data.procedural import FAMILIES, held_out_materials, training_materials
from svbrdf.data.procedural.canvas import Canvas, Layer


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_valid_and_varied(family):
    canvas = Canvas(16, 64, generator_for(1))
    batch = canvas.finish(FAMILIES[family](canvas))
    torch.testing.assert_close(batch.normal.norm(dim=1), torch.ones(16, 64, 64))
    assert all(image.min() >= 0 and image.max() <= 1 for image in batch.maps[1:])
    assert batch.diffuse.mean((1, 2, 3)).std() > 0.02 and batch.roughness.mean((1, 2, 3)).std() > 0.05
    assert batch.normal[:, :2].std() > 0.005


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_tiles(family):
    canvas = Canvas(32, 48, generator_for(2))
    layer = FAMILIES[family](canvas)
    for field in (layer.height, layer.color):
        field = field.expand(32, -1, 48, 48)
        for axis in (2, 3):
            steps = (field - field.roll(1, axis)).abs().mean(5 - axis).mean((0, 1))
            assert steps[0] <= 2 * steps[1:].max()


def test_normals_point_away_from_a_hill():
    canvas = Canvas(1, 32, generator_for(0))
    hill = -((canvas.x - 0.5) ** 2) - (canvas.y - 0.5) ** 2
    normal = canvas.finish(Layer(hill, canvas.color(), canvas.uniform(), canvas.chance(0))).normal[0]
    assert normal[0, 16, 24] > 0.3 and normal[1, 8, 16] > 0.3


def test_held_out_materials_are_fixed_and_never_trained_on():
    test, validation = held_out_materials(9, 32), held_out_materials(9, 32, validation=True)
    assert torch.equal(test.diffuse, held_out_materials(9, 32).diffuse)
    trained = torch.cat([batch.roughness for batch in training_materials(9, 32, 0, 0, torch.device("cpu"))])
    assert len(torch.cat([test.roughness, validation.roughness, trained]).flatten(1).unique(dim=0)) == 27
