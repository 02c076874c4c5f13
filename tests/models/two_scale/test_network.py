import pytest
import torch

from svbrdf.config import load_config
from svbrdf.data.draws import Draws, draw_table
from svbrdf.data.library import Library
from svbrdf.data.windows import draw_windows
from svbrdf.models import Hints
from svbrdf.models.shared.fields import read_field
from svbrdf.models.two_scale.thumbnails import Rings
from svbrdf.render import surface_points
from svbrdf.training.distributed import World
from svbrdf.training.trainer import Trainer, new_network


def trainer(**settings):
    config = load_config("smoke", {"speed.precision": "float32", **settings})
    return Trainer(config, new_network(config), Library(config), World(torch.device("cpu")))


@pytest.mark.parametrize("scene", ["phone", "ambient", "paper-2019"])
def test_every_parameter_learns(scene):
    made = trainer(**{"data.window": 16, "scene.photos": 2, "scene.name": scene})
    assert all(value.isfinite() for value in made.train_step(0).values())
    assert [name for name, p in made.network.named_parameters() if p.grad is None or not p.grad.any()] == []


def test_a_window_has_the_maps_of_its_place_in_the_frame():
    made = trainer(**{"data.size": 160, "data.window": 128, "data.window_share": 1, "train.batch": 1})
    made.pool.advance(0)
    batch = made.feed(made.draws(), 1)
    windows = draw_windows(Draws(torch.full((1, 2), 0.5)), made.config.data)
    with torch.no_grad():
        whole, part = (made.network(batch.photos, batch.points, None, w).material for w in (None, windows))
    for ours, theirs in zip(part.maps, whole.map(windows.cut).maps, strict=True):
        torch.testing.assert_close(ours[..., 56:-56, 56:-56], theirs[..., 56:-56, 56:-56], atol=2e-3, rtol=0)


def test_windows_lie_in_the_frame_and_reach_its_edges():
    config = load_config("smoke", {"data.window_share": 0.5}).data
    windows = draw_windows(Draws(draw_table(0, 0, 200)), config)
    x, y, _ = windows.cut(surface_points((32, 32)).expand(200, -1, -1, -1)).unbind(1)
    assert x.shape == (100, 16, 16) and (x.diff(dim=2) == 1 / 16).all() and (y.diff(dim=1) == -1 / 16).all()
    assert x.min() == y.min() == -31 / 32 and x.max() == y.max() == 31 / 32


def test_hints_replace_the_estimates():
    network = trainer().network
    survey = network.survey(
        torch.rand(1, 1, 3, 32, 32), surface_points((32, 32))[None], Hints(distance=6, intensity=48)
    )
    assert network.flashes(survey)[0, 0, 2].item() == pytest.approx(6)
    assert survey.exposure.item() == pytest.approx(48 / (torch.pi * 2.75**2))


def test_rings_keep_what_is_round_about_the_flash():
    points = surface_points((32, 32))[None, None]
    rings = Rings(points, torch.tensor([[[0.2, -0.1]]]))
    spot, stripes = torch.exp(-2 * rings.radius**2), torch.cos(20 * points[:, :, :1])
    assert (rings.evened(spot) - spot).abs().mean() < 0.01
    assert rings.evened(stripes).abs().mean() < 0.25 * stripes.abs().mean()


def test_a_field_is_read_at_each_pixels_place_in_an_oblong_frame():
    extent, points = torch.tensor([[1, 0.5]]), surface_points((64, 128))[None]
    field = surface_points((32, 32))[None, :2] * extent[..., None, None]
    torch.testing.assert_close(read_field(field, extent, points)[..., 2:-2, 2:-2], points[:, :2, 2:-2, 2:-2])


@pytest.mark.parametrize("metal", [True, False])
def test_the_survey_keeps_to_what_it_is_told_of_metal(metal):
    network = new_network(load_config("smoke"))
    network.surveyor.head.bias.data[1] = -3 if metal else 3  # The level of the specular map: it guesses wrongly.
    photos, points = torch.full((1, 1, 3, 32, 32), 0.2), surface_points((32, 32))[None]
    told, untold = (
        network.detail(photos, points, network.survey(photos, points, Hints(metal=m))) for m in (metal, None)
    )
    assert (told.specular.mean() > 0.3) == metal != (untold.specular.mean() > 0.3)
    assert (told.diffuse.mean() < 0.01) == metal
