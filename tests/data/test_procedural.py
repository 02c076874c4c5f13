import pytest
import torch

from svbrdf.data.draws import generator_for
from svbrdf.data.procedural import held_out_materials, training_materials
from svbrdf.data.procedural.canvas import Canvas, Layer
from svbrdf.data.procedural.families import FAMILIES


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_valid_and_varied(family):
    canvas = Canvas(16, 64, generator_for(1))
    batch = canvas.finish(FAMILIES[family](canvas))
    torch.testing.assert_close(batch.normal.norm(dim=1), torch.ones(16, 64, 64))
    assert all(image.min() >= 0 and image.max() <= 1 for image in batch.maps[1:])
    assert batch.diffuse.mean((1, 2, 3)).std() > 0.02 and batch.roughness.mean((1, 2, 3)).std() > 0.05
    assert batch.normal[:, :2].std() > 0.005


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
