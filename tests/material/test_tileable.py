import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from svbrdf.edits import Edits
from svbrdf.errors import UserError
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.finishing import finish
from svbrdf.material.height import height_from_normals


def tiled(material):
    return finish(material, tileable=True).material


def grain(size, seed=0, cell=4):
    """Noise in about -1..1 that does not tile."""
    coarse = torch.randn(1, 1, size[0] // cell, size[1] // cell, generator=torch.Generator().manual_seed(seed))
    return F.interpolate(coarse, size, mode="bicubic")[0] / 4


def material_of(pattern):
    """Four maps that all show `pattern`."""
    down, across = torch.gradient(pattern[0])
    return Material(
        normal_from_tilt(torch.stack([-across, down])),
        (0.4 + 0.2 * pattern).expand(3, -1, -1),
        0.5 + 0.2 * pattern,
        (0.1 + 0.02 * pattern).expand(3, -1, -1),
    )


def steps(image, axis):
    """The mean step from each row or column to the next; the last crosses the border."""
    return (image.roll(-1, axis) - image).abs().mean((0, 3 - axis))


@pytest.mark.parametrize("size", [(32, 32), (97, 131), (256, 64)])
def test_the_border_is_no_larger_a_step_than_the_inside(size):
    slope = torch.linspace(-0.5, 0.5, size[0])[:, None] + torch.linspace(-0.4, 0.4, size[1])
    material = material_of(grain(size) + slope)
    result = tiled(material)
    assert result.size == size
    for axis in (1, 2):
        before = steps(material.diffuse, axis)
        assert before[-1] > 5 * before[:-1].mean()
        for old, new in zip(material.maps, result.maps, strict=True):
            after = steps(new, axis)
            assert after[-1] < 1.3 * after[:-1].mean()
            # The seam must be gone, not moved.
            assert after.max() < 2 * steps(old, axis)[:-1].max()


def test_smooth_maps_wrap(make_material):
    for seed in range(4):
        for image in tiled(make_material((64, 80), seed)).maps:
            for axis in (1, 2):
                assert steps(image, axis)[-1] < steps(image, axis)[:-1].max()


def test_no_band_is_faded_or_mirrored():
    result = tiled(material_of(grain((256, 256), cell=2))).roughness[0]
    for image in (result, result.T):
        # A cross-fade of unrelated noise would leave 0.71 of the contrast.
        contrast = image.var(0).reshape(-1, 4).mean(1).sqrt()
        assert contrast.min() > 0.85 * contrast.median()
        left, right = image[:, 3:24], image[:, -24:-3].flip(1)
        assert torch.corrcoef(torch.stack([left.flatten(), right.flatten()]))[0, 1].abs() < 0.15


def test_a_regular_pattern_keeps_its_rhythm():
    # 12.5 periods: the edges meet in opposite phase.
    wave = torch.sin(torch.arange(200) * (2 * math.pi / 16)).expand(1, 64, 200)
    row = (tiled(material_of(wave)).roughness[0, 30] - 0.5) / 0.2
    peaks = ((row > row.roll(1)) & (row >= row.roll(-1))).nonzero()[:, 0]
    gaps = (peaks.roll(-1) - peaks) % 200
    assert row[peaks].min() > 0.85 and gaps.min() >= 13 and gaps.max() <= 19


def test_the_maps_stay_in_register_and_the_normals_still_describe_the_relief():
    result = tiled(material_of(grain((128, 128), cell=8)))
    torch.testing.assert_close(result.normal.norm(dim=0), torch.ones(128, 128))
    assert (result.diffuse - (result.roughness - 0.1)).abs().mean() < 0.002
    down, across = torch.gradient(result.roughness[0])
    pair = torch.stack([torch.stack([-across, down]).flatten(), tilt_from_normal(result.normal).flatten()])
    assert torch.corrcoef(pair)[0, 1] > 0.9
    height = height_from_normals(result.normal, periodic=True)
    assert all(steps(height, axis)[-1] < 1.3 * steps(height, axis).mean() for axis in (1, 2))


def test_the_input_is_untouched(make_material):
    material = make_material((100, 150))
    tiled(material)
    assert all(map(torch.equal, material.maps, make_material((100, 150)).maps))


def test_a_uniform_material_stays_as_it_is():
    material = Material.uniform((16, 17), diffuse=0, specular=(0.9, 0.6, 0.2))
    torch.testing.assert_close(tiled(material).maps, material.maps)


def test_a_sliver_is_refused():
    with pytest.raises(UserError, match="64 × 8 is too small"):
        tiled(Material.uniform((8, 64)))


def test_a_cut_out_keeps_its_outline():
    place = torch.linspace(-1, 1, 96)
    opacity = (torch.hypot(place, place[:, None]) < 0.9).float()[None]
    assert torch.equal(tiled(material_of(grain((96, 96))).with_extras(opacity=opacity)).extras["opacity"], opacity)


def test_a_red_patch_tints_neither_its_rows_nor_its_columns():
    material = material_of(grain((128, 128), cell=2))
    material = replace(material, diffuse=material.diffuse.clone())
    material.diffuse[1:, 50:70, 35:65] *= 0.15
    red, green, _ = tiled(material).diffuse
    tint = (green / red).log()
    assert (tint - tint.median())[tint > -0.2].abs().quantile(0.9) < 0.02


@pytest.mark.parametrize("extend", [1, 2])
def test_a_lone_hole_comes_once_and_whole(extend):
    opacity = torch.ones(1, 96, 96)
    opacity[:, 40:54, 38:52] = 0
    material = material_of(grain((96, 96))).with_extras(opacity=opacity)
    finished = finish(material, tileable=True, edits=Edits(extend=extend))
    share = 1 - finished.material.extras["opacity"].mean().item()
    assert share * math.prod(finished.kept) == pytest.approx(1 - opacity.mean().item(), rel=0.1)
