import math

import numpy as np
import pytest
import torch

from svbrdf.material import Material, unit
from svbrdf.render import brdf
from svbrdf.render.brdf import ggx_distribution

COUNT = 400


def pixels(table):
    """[count, channels] as a one-row image."""
    return torch.as_tensor(table).T[:, None]


def directions(seed, degrees, dtype=torch.float64):
    """Unit vectors within `degrees` of +Z."""
    tilt, turn = torch.rand(2, 1, COUNT, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    tilt, turn = tilt * math.radians(degrees), turn * math.tau
    return torch.stack([tilt.sin() * turn.cos(), tilt.sin() * turn.sin(), tilt.cos()]).to(dtype)


def textbook(material, light, view):
    n, d, r, s = material.maps
    h, alpha = unit(light + view), r.clamp_min(0.05) ** 2
    nh, nl, nv, vh = ((a * b).sum(0).clamp_min(0) for a, b in ((n, h), (n, light), (n, view), (view, h)))
    k = alpha / 2
    distribution = alpha**2 / (math.pi * (nh**2 * (alpha**2 - 1) + 1) ** 2)
    fresnel = s + (1 - s) * 2 ** ((-5.55473 * vh - 6.98316) * vh)
    return d * (1 - s) / math.pi + distribution * fresnel / (4 * (nl * (1 - k) + k) * (nv * (1 - k) + k))


def test_the_authors_values(shared):
    table = pixels(np.loadtxt(shared / "reference/brdf.csv", np.float32, delimiter=",", skiprows=1))
    *maps, light, view, expected = table.split([3, 3, 1, 3, 3, 3, 3])
    torch.testing.assert_close(brdf(Material(*maps), light, view), expected, rtol=2e-4, atol=0)


def test_the_textbook_form_also_below_the_horizon(make_material):
    material = Material(directions(0, 70), *make_material((1, COUNT)).to(torch.float64).maps[1:])
    light, view = directions(1, 89), directions(2, 89)
    torch.testing.assert_close(brdf(material, light, view), textbook(material, light, view))


@pytest.mark.parametrize(("roughness", "tolerance"), [(0.05, 0.002), (0.1, 0.002), (0.3, 0.013), (0.8, 0.044)])
def test_mitsuba_roughconductor(roughness, tolerance):
    mi = pytest.importorskip("mitsuba")
    mi.set_variant("scalar_rgb")
    # Mitsuba's conductor of material "none" reflects everything, as s = 1 does.
    judge = mi.load_dict({"type": "roughconductor", "distribution": "ggx", "alpha": roughness**2, "material": "none"})
    light, view = directions(1, 30, torch.float32), directions(2, 30, torch.float32)
    view[..., ::4] = light[..., ::4] * torch.tensor([-1, -1, 1])[:, None, None]
    hit, expected = mi.SurfaceInteraction3f(), []
    for to_light, to_viewer in zip(light[:, 0].T.tolist(), view[:, 0].T.tolist(), strict=True):
        hit.wi = to_viewer
        expected.append(judge.eval(mi.BSDFContext(), hit, to_light)[0] / to_light[2])
    ours = brdf(Material.uniform((1, COUNT), 0, roughness, 1), light, view)[0, 0]
    torch.testing.assert_close(ours, torch.tensor(expected), rtol=tolerance, atol=0)


def test_reciprocity(make_material):
    material, a, b = make_material((1, COUNT)).to(torch.float64), directions(1, 85), directions(2, 85)
    torch.testing.assert_close(brdf(material, a, b), brdf(material, b, a))


@pytest.mark.parametrize("roughness", [0.05, 0.2, 0.6, 1.0])
def test_the_projected_distribution_integrates_to_one(roughness):
    angle = torch.linspace(0, 1, 20_000, dtype=torch.float64) ** 3 * math.pi / 2
    density = ggx_distribution(1 - angle.cos(), torch.tensor(roughness**2))
    assert math.tau * torch.trapezoid(density * angle.cos() * angle.sin(), angle) == pytest.approx(1, abs=1e-5)


def test_float32_resolves_the_sharpest_highlight():
    material = Material.uniform((1, COUNT), 0, 0.05, 1)
    light, view = directions(1, 0.5), directions(2, 0.5)
    exact = textbook(material.to(torch.float64), light, view)
    assert exact.max() > 50 * exact.min()
    torch.testing.assert_close(brdf(material, light.float(), view.float()), exact.float(), rtol=1e-4, atol=0)


def test_roughness_has_a_floor_and_the_highlight_has_no_cap():
    up = torch.tensor([0.0, 0, 1])[:, None, None]
    for roughness in (0.0, 0.05):
        peak = brdf(Material.uniform((1, 1), 0, roughness, 1), up, up)[0].item()
        assert peak == pytest.approx(1 / (4 * math.pi * 0.05**4), rel=1e-4)
