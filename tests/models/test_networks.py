import dataclasses

import pytest
import torch

from svbrdf import metrics
from svbrdf.config import load_config
from svbrdf.config.networks import NETWORKS
from svbrdf.config.values import OWN
from svbrdf.models import KINDS, Hints, build_network, parameter_count
from svbrdf.models.paper import network as paper
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard, surface_points
from tests.settings import network_config

OTHER_NETWORKS = [
    {"kind": "two-scale", "context_widths": (16, 16, 32), "relief_widths": (12, 12, 12)},
    {"kind": "daylight", "context_widths": (16, 16, 32), "relief_widths": (12, 12, 12)},
    {"kind": "unet", "width": 8},
    {"kind": "compact", "normals": "direct"},
    {"kind": "compact", "normals": "guided"},
    {"kind": "paper-2018", "coordinates": False},
    {"kind": "paper-2019"},
    {"kind": "paper-2019", "pooling": "mean", "log_input": False, "log_albedos": True},
    {"kind": "paper-2020", "coordinates": False},
]


@pytest.fixture(
    params=[None, *OTHER_NETWORKS],
    ids=lambda options: "-".join(map(str, (options or {"": "compact"}).values())),
)
def network(request, tiny_compact, monkeypatch):
    if request.param is None:
        return Predictor.load(tiny_compact, "cpu").network
    monkeypatch.setattr(paper, "WIDTHS", (8,) * 8)
    torch.manual_seed(0)
    return build_network(network_config(**request.param)).eval()


def inputs(make_material, photos=3, size=64):
    return standard.capture_photos(make_material((size, size)), photos)[None], surface_points((size, size))[None]


def assert_same(a, b, tolerance=1e-4):
    for ours, theirs in zip(a.maps, b.maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize(("name", "millions"), [("paper-2018", 80.5), ("paper-2019", 80.8), ("paper-2020", 57.3)])
def test_the_papers_networks_have_their_published_size(name, millions):
    with torch.device("meta"):
        assert parameter_count(build_network(load_config(name).network)) == pytest.approx(millions * 1e6, rel=0.01)


def test_the_table_of_kinds_is_that_of_the_settings():
    assert {*KINDS, OWN} == set(NETWORKS)


def test_the_compact_network_has_a_few_million_parameters():
    assert 2e6 < parameter_count(build_network(network_config(kind="compact"))) < 4e6


def test_maps_are_valid_and_every_parameter_learns(network, make_material):
    if network.config.kind in ("two-scale", "daylight", "unet"):
        pytest.skip("its survey learns from the true lighting: see the tests of its kind")
    material = network(*inputs(make_material, 2, 288 if network.config.kind == "paper-2020" else 160)).material
    assert all(image.min() >= 0 and image.max() <= 1 for image in material.maps[1:])
    assert (material.normal.norm(dim=1) - 1).abs().max() < 1e-5
    sum(image.square().mean() for image in (material.normal[:, :2], *material.maps[1:])).backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []


def test_the_order_of_the_photos_changes_nothing(network, make_material):
    photos, points = inputs(make_material)
    assert_same(network(photos, points).material, network(photos[:, [2, 0, 1]], points).material)


def test_a_survey_and_one_tile_are_the_training_pass(network, make_material):
    photos, points = inputs(make_material)
    assert_same(
        network.detail(photos, points, network.survey(photos, points, Hints(flash=False))),
        network(photos, points).material,
    )


def test_only_a_guided_network_tells_the_first_photo_apart(make_material, monkeypatch):
    monkeypatch.setattr(paper, "WIDTHS", (8,) * 8)
    network, (photos, points) = (
        build_network(network_config(kind="paper-2019", guide=True)).eval(),
        inputs(make_material),
    )
    first = network(photos, points).material
    assert_same(first, network(photos[:, [0, 2, 1]], points).material)
    assert (first.diffuse - network(photos[:, [1, 0, 2]], points).material.diffuse).abs().max() > 1e-3


def test_an_untrained_network_starts_at_the_flat_baseline(make_material):
    photos, points = inputs(make_material, photos=1)
    torch.manual_seed(0)
    start = build_network(network_config(kind="compact"))(photos * 0.7, points).material[0]
    assert metrics.compare(start, metrics.flat_baseline(photos[0, 0] * 0.7))["relight_rmse"] < 0.015


def test_five_photos_give_normals_before_any_training(make_material):
    bumps = torch.nn.functional.normalize(
        torch.randn(3, 64, 64) * 0.15 + torch.tensor([0, 0, 1.0])[:, None, None], dim=0
    )
    material = dataclasses.replace(make_material((64, 64)), normal=bumps)
    network = build_network(network_config(kind="compact"))
    photos, points = standard.capture_photos(material, 5)[None], surface_points((64, 64))[None]
    survey = network.survey(photos, points, Hints())
    flash = torch.tensor([[x / z, y / z, 1 / z] for x, y, z in standard.FLASH_POSITIONS])[None]
    light = dataclasses.replace(survey.light, flash=flash, falloff=flash)
    predicted = network.detail(photos, points, dataclasses.replace(survey, light=light))[0]
    flat = metrics.flat_baseline(photos[0, 0])
    assert (
        metrics.compare(predicted, material)["normal_degrees"]
        < 0.75 * metrics.compare(flat, material)["normal_degrees"]
    )
