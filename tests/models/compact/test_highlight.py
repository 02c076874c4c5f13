import dataclasses

import pytest
import torch

from svbrdf.material import Material
from svbrdf.models.compact.highlight import even_out, survey_surround
from svbrdf.models.shared.layers import enlarge
from svbrdf.render import surface_points

RADIUS = surface_points((128, 128)).norm(dim=0)[None, None]
GLOSS, FILL = torch.exp(-((RADIUS / 0.3) ** 2)), (RADIUS < 0.15).float()
PLAIN = Material.uniform((128, 128), (0.4, 0.2, 0.1), 0.2)[None]


def evened(material):
    found = material, material.diffuse + GLOSS, FILL
    return even_out(*found, enlarge(survey_surround(*found, 16), 8)).diffuse


def test_a_grey_spot_and_its_bright_rim_take_the_colour_around_them():
    flawed = torch.where(RADIUS < 0.15, 0.27, PLAIN.diffuse + 0.08 * (RADIUS < 0.22))
    assert (evened(dataclasses.replace(PLAIN, diffuse=flawed)) - PLAIN.diffuse).abs().max() < 0.01


def test_a_fill_among_a_pattern_takes_the_patterns_mean():
    striped = PLAIN.diffuse * torch.where(torch.arange(128) % 8 < 4, 0.4, 1.6)
    centre = evened(dataclasses.replace(PLAIN, diffuse=torch.where(RADIUS < 0.15, 0.27, striped)))[0, :, 64, 64]
    torch.testing.assert_close(centre, torch.tensor([0.4, 0.2, 0.1]), atol=0.01, rtol=0)


def test_a_fill_takes_the_colour_of_its_own_panel():
    panel = torch.where(RADIUS < 0.55, 0.8, PLAIN.diffuse)
    centre = evened(dataclasses.replace(PLAIN, diffuse=torch.where(RADIUS < 0.15, 0.4, panel)))[0, :, 64, 64]
    assert (centre - 0.8).abs().max() < 0.05


def test_faint_grain_under_faint_gloss_stays():
    grain = 0.005 * torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    asphalt = dataclasses.replace(PLAIN, diffuse=PLAIN.diffuse / 4 + grain)
    found = asphalt, asphalt.diffuse + 0.05, torch.zeros_like(FILL)
    kept = even_out(*found, enlarge(survey_surround(*found, 16), 8)).diffuse
    assert (kept - asphalt.diffuse).std() < 0.15 * grain.std()


def test_the_surfaces_own_grain_stays_under_strong_gloss():
    grain = 0.02 * torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    kept = evened(dataclasses.replace(PLAIN, diffuse=PLAIN.diffuse + grain)) - PLAIN.diffuse
    assert (kept * grain * FILL).mean() > 0.6 * (grain * grain * FILL).mean()


def test_a_mark_in_the_halo_stays():
    mark = (surface_points((128, 128)) - torch.tensor([0.35, 0, 0])[:, None, None]).norm(dim=0) < 0.04
    marked = torch.where(mark, 0.02, PLAIN.diffuse)
    assert (evened(dataclasses.replace(PLAIN, diffuse=marked)) - marked).abs().max() < 0.03


def test_a_pattern_in_the_halo_stays():
    striped = PLAIN.diffuse * torch.where(torch.arange(128) % 8 < 4, 0.4, 1.6)
    change = (evened(dataclasses.replace(PLAIN, diffuse=striped)) - striped).abs()
    assert (change * (RADIUS > 0.4)).max() < 0.03


@pytest.mark.parametrize(("inside", "expected"), [(0.12, 0.04), (0.6, 0.6)])
def test_a_slight_rise_of_specular_in_the_spot_goes_and_a_metal_stays(inside, expected):
    raised = dataclasses.replace(PLAIN, specular=torch.where(RADIUS < 0.15, inside, PLAIN.specular))
    found = raised, raised.diffuse + GLOSS, FILL
    specular = even_out(*found, enlarge(survey_surround(*found, 16), 8)).specular
    assert (specular[0, :, 64, 64] - expected).abs().max() < 0.005


def test_metal_among_paint_gets_no_colour():
    metal = RADIUS < 0.4
    mixed = Material.from_metalness(PLAIN.normal, PLAIN.diffuse, PLAIN.roughness, metal.float())
    assert (evened(mixed) * metal).max() < 1e-6
