import pytest
import torch

from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.prediction import enlarging
from svbrdf.prediction.predictor import Predictor


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((2048, 2048), (2048, 2048)),
        ((1000, 4000), (1000, 4000)),
        ((3024, 4032), (1512, 2016)),
        ((2400, 3200), (1500, 2000)),
        ((6000, 8000), (3000, 4000)),
    ],
)
def test_past_four_megapixels_a_pass_has_three_or_half_the_side(size, expected):
    assert enlarging.pass_size(size) == expected


def test_new_detail_goes_to_the_map_that_had_the_old(monkeypatch):
    """The photo's grain is colour on the left and shading on the right."""
    monkeypatch.setattr(enlarging, "pass_size", lambda size: (48, 48))
    left = torch.arange(96) < 48

    def material_of(photo):
        grain, on_left = photo[:1].sqrt() - 0.5, torch.arange(photo.shape[-1]) < photo.shape[-1] / 2
        normal = normal_from_tilt(torch.cat([grain * ~on_left, 0 * grain]))
        return Material(normal, torch.where(on_left, photo, 0.25), 0.4 + 0 * grain, 0.04 + 0 * photo)

    large = (0.5 + 0.05 * torch.randn(1, 96, 96, generator=torch.Generator().manual_seed(0))).square().expand(3, -1, -1)
    small = enlarging.reduced(large[None])[0]
    ours, truth = enlarging.enlarged(material_of(small), small, large), material_of(large)
    inside = (torch.arange(96) - 48).abs() > 20
    assert (ours.diffuse - truth.diffuse)[..., inside].std() < 0.1 * truth.diffuse[..., left].std()
    tilts = [tilt_from_normal(material.normal)[0] for material in (ours, truth)]
    assert (tilts[0] - tilts[1])[..., inside].std() < 0.1 * tilts[1][..., ~left].std()
    torch.testing.assert_close(ours.roughness, truth.roughness)


def test_only_large_photos_and_only_kinds_that_allow_it_are_mapped_smaller(tiny_compact, tiny_model, monkeypatch):
    photos = torch.rand(2, 3, 50, 70, generator=torch.Generator().manual_seed(0)) / 2
    compact, two_scale = (Predictor.load(model, "cpu") for model in (tiny_compact, tiny_model))
    before = compact(photos), two_scale(photos)
    for limit in ("LARGEST_PASS", "_REDUCED_PASS"):
        monkeypatch.setattr(enlarging, limit, 1000)
    assert torch.equal(compact(photos).normal, before[0].normal)
    assert torch.equal(two_scale(photos, every_pixel=True).normal, before[1].normal)
    smaller = two_scale(photos)
    assert smaller.size == (50, 70) and not torch.equal(smaller.normal, before[1].normal)
    torch.testing.assert_close(smaller.diffuse.mean(), before[1].diffuse.mean(), rtol=0.1, atol=0)
