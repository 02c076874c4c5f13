import pytest
import torch

from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.shoot import frame_points, photograph
from svbrdf.material import Material
from svbrdf.models import build_network
from svbrdf.models.shared.roughness import FrameGloss
from svbrdf.prediction.predictor import Predictor
from tests.settings import network_config, scene_config


@pytest.fixture
def network():
    torch.manual_seed(0)
    return build_network(network_config(kind="daylight", context_widths=(8, 8, 8), relief_widths=(12, 12, 12)))


def test_every_parameter_learns_from_the_maps_or_the_lighting(network, make_material):
    shoot = draw_shoot(Draws(draw_table(0, 0, 8), noise_bank(0, 32)), scene_config(name="daylight"), 1, 32)
    photos, lighting = photograph(Material.stack([make_material(seed=seed) for seed in range(8)]), shoot)
    prediction = network(photos, frame_points(shoot, 32), lighting)
    maps = prediction.material.normal[:, :2], *prediction.material.maps[1:]
    (prediction.lighting_error + sum(image.square().mean() for image in maps)).backward()
    idle = [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()]
    assert idle == ["fine_votes.bias"]  # A direction has no bias that is the same in every mirror.


@pytest.mark.parametrize("size", [(1, 1), (33, 47), (20, 300)])
@pytest.mark.parametrize("light_from", [None, 30])
def test_any_size_gives_valid_maps_with_the_direction_or_without(network, size, light_from):
    material = Predictor(network, 64, "daylight")(torch.rand(2, 3, *size), light="daylight", light_from=light_from)
    assert material.size == size and all(image.min() >= 0 and image.max() <= 1 for image in material.maps[1:])
    torch.testing.assert_close(material.normal.norm(dim=0), torch.ones(size))


def test_weights_trained_without_a_flash_never_take_a_photo_for_one_with(network):
    assert Predictor(network, 64, "daylight").tell_light(torch.rand(1, 3, 8, 8), flash_fired=True) == "daylight"


def test_the_level_of_the_gloss_is_the_frames_and_a_roughness_pattern_stays():
    rows, columns = torch.meshgrid(torch.arange(64), torch.arange(256), indexing="ij")
    clouds, pattern = torch.cos(columns * (torch.pi / 256)), 0.2 * ((rows + columns) % 2 - 0.5)
    gloss = (1 + clouds + pattern).expand(1, 2, -1, -1)
    kept = torch.stack([pattern, 0 * pattern])[None]
    torch.testing.assert_close(FrameGloss()(gloss, None), 1 + kept, atol=0.04, rtol=0)
    told = FrameGloss()(gloss, torch.full((1, 2, 1, 1), 3.0))
    torch.testing.assert_close(told, 3 + kept, atol=0.04, rtol=0)
