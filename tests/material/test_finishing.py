import math
from dataclasses import replace

import cv2
import pytest
import torch
import torch.nn.functional as F

from svbrdf.color import luminance
from svbrdf.edits import Edits
from svbrdf.material import Material, normal_from_tilt, resize, tilt_from_normal
from svbrdf.material.finishing import finish
from svbrdf.render import surface_points

SIZE = 96, 96
X, Y, _ = surface_points(SIZE)


def grain(seed=0, cell=2):
    coarse = torch.randn(1, 1, 96 // cell, 96 // cell, generator=torch.Generator().manual_seed(seed))
    return F.interpolate(coarse, SIZE, mode="bicubic")[0, 0]


def material_of(pattern, light=1.0):
    """Colour, roughness and relief all show `pattern`, which is about 0 to 1."""
    down, across = torch.gradient(pattern)
    color = (0.15 + 0.25 * pattern[None]) * light * torch.tensor([1.0, 0.8, 0.6])[:, None, None]
    return Material(
        normal_from_tilt(torch.stack([-across, down])), color, 0.7 - 0.2 * pattern[None], torch.full_like(color, 0.04)
    )


def bricks(across, down, *, bond=0.0, degrees=0.0, taper=0.0):
    """With so many periods each way. In a running `bond` a period is two courses."""
    turn = math.radians(degrees)
    x, y = X * math.cos(turn) + Y * math.sin(turn), Y * math.cos(turn) - X * math.sin(turn)
    x, y = x / (1 + taper * y), y / (1 + taper * y)
    course = (y + 1) / 2 * down * (2 if bond else 1) + 0.3
    along = (x + 1) / 2 * across + bond * course.floor() + 0.2
    joints = [(place - place.round()).abs() * 96 / count for place, count in ((along, across), (course, down * 2))]
    return (torch.minimum(*joints) / 2.5).clamp_max(1) + 0.04 * grain()


def off_period(image, axis):
    """The waves across the image that its strongest has, and the share of the power that is no multiple of them."""
    power = torch.fft.fft(image - image.mean(), dim=axis).abs().square().sum(1 - axis)[1:48]
    count = int((power > 0.3 * power.max()).nonzero()[0]) + 1
    return count, 1 - (power[count - 1 :: count].sum() / power.sum()).item()


def assert_no_seam(finished):
    for image in (*finished.material.maps, finished.height):
        for axis in (1, 2):
            steps = (image.roll(-1, axis) - image).abs().mean((0, 3 - axis))
            assert steps[-1] <= 1.3 * steps.mean() + 1e-6


def blotchiness(material):
    cells = resize(luminance(material.diffuse), (6, 6))
    return (cells.std() / cells.mean()).item()


@pytest.mark.parametrize(
    ("pattern", "counts"),
    [
        (bricks(4.9, 4.9), (4, 4)),
        (bricks(4.1, 3.9, bond=0.5), (3, 3)),
        (bricks(1.6, 1.6, bond=0.5), (1, 1)),
        (bricks(5.6, 5.5, degrees=3, taper=0.02), None),
    ],
    ids=["tiles", "bricks", "one period", "by hand"],
)
def test_a_regular_pattern_is_cut_at_whole_periods(pattern, counts):
    finished = finish(material_of(pattern, 1 + 0.3 * X), tileable=True, width_metres=2)
    assert finished.material.size == SIZE and finished.width_metres == pytest.approx(2 * finished.kept[0])
    assert_no_seam(finished)
    (down, stray_down), (across, stray_across) = (off_period(finished.material.diffuse[0], axis) for axis in (0, 1))
    if counts:
        assert across % counts[0] == 0 and down % counts[1] == 0 and max(stray_down, stray_across) < 0.12
    else:
        assert min(across, down) >= 4 and max(stray_down, stray_across) < 0.12


def test_a_border_within_a_tile_of_the_wrong_length_is_not_taken_to_tile():
    assert max(finish(material_of(bricks(4.4, 4.4)), tileable=True).kept) < 0.95


def test_a_material_that_tiles_stays_in_place_and_tiles_at_another_size():
    material = material_of(bricks(4, 4) - 0.04 * grain())
    finished = finish(material, tileable=True)
    assert finished.kept == (1, 1) and (finished.material.diffuse - material.diffuse).abs().max() < 0.02
    shifted = finish(material.map(lambda image: image.roll(12, 2)), size=192).material
    torch.testing.assert_close(shifted.diffuse.roll(-24, 2), finish(material, size=192).material.diffuse)


@pytest.mark.parametrize("knot", [0, 1])
def test_an_irregular_tile_has_no_seam_no_blotch_and_nothing_twice(knot):
    light = (1 + 0.3 * Y) * (1 + 0.5 * torch.exp(-((X - 0.2) ** 2 + Y**2) / 0.2))
    spot = (torch.hypot(X + 0.1, Y - 0.2) < 0.06).float()
    material = material_of(0.5 + 0.12 * grain() + 1.5 * knot * spot, light)
    finished = finish(material, tileable=True)
    assert_no_seam(finished)
    assert blotchiness(finished.material) < 0.2 * blotchiness(material)
    assert finished.material.roughness.diff().std() > 0.75 * material.roughness.diff().std()
    if knot:
        places = (finished.material.roughness[0] < 0.45).nonzero()
        assert (places.amax(0) - places.amin(0)).max() < 10
    else:
        assert finished.kept == (1, 1)


def boards(degrees):
    """Of uneven widths, so that no shift but one along them brings the pattern back."""
    across = Y * math.cos(math.radians(degrees)) - X * math.sin(math.radians(degrees))
    joints = torch.tensor([-1.3, -1.05, -0.62, -0.4, -0.08, 0.3, 0.52, 0.95, 1.2])
    return ((across[..., None] - joints).abs().amin(-1) * 48 / 2.5).clamp_max(1) + 0.03 * grain()


def test_slanting_boards_are_straightened_and_run_on_unbroken():
    rows = finish(material_of(boards(35)), tileable=True).material.roughness[0]
    assert (rows - rows.mean(1, keepdim=True)).std() < 0.35 * rows.std()


def whole_stones(seed):
    """For each stone of a tile made from equal ones, whether it still has their size."""
    centres = torch.quasirandom.SobolEngine(2, scramble=True, seed=seed).draw(400) * 2.4 - 1.2
    apart = [centres[0]]
    for centre in centres:
        apart += [centre] if (torch.stack(apart) - centre).norm(dim=1).min() > 0.28 else []
    distance = (torch.stack([X, Y], -1)[..., None, :] - torch.stack(apart)).norm(dim=-1).amin(-1)
    finished = finish(material_of((1 - (distance / 0.13) ** 4).clamp_min(0)), tileable=True)
    stones = (finished.material.roughness[0] < finished.material.roughness.mean() - 0.02).roll((48, 48), (0, 1))
    left, top, width, height, area = torch.from_numpy(cv2.connectedComponentsWithStats(stones.byte().numpy())[2][1:]).T
    area = area[(left > 0) & (top > 0) & (left + width < 96) & (top + height < 96)]
    return (area / area.median() - 1).abs() < 0.25


def test_seams_go_around_stones():
    whole = torch.cat([whole_stones(seed) for seed in range(4)])
    assert len(whole) >= 40 and whole.float().mean() > 0.85


def test_faint_streaks_do_not_become_bands():
    streaks = 1 + 0.035 * grain(seed=3, cell=4)[0]
    color = finish(material_of(0.5 + 0.05 * grain(cell=1), streaks), tileable=True).material.diffuse[:1]
    assert (resize(color, (1, 32)) / color.mean()).std() < 0.015


@pytest.mark.parametrize("factor", [2, 1.5])
def test_an_extended_tile_keeps_its_scale_and_does_not_repeat(factor):
    material = material_of(0.5 + 0.1 * grain(cell=3)[:48, :48])
    finished = finish(material, width_metres=1, edits=Edits(extend=factor))
    assert finished.material.size == (48 * factor,) * 2 and finished.width_metres == factor
    assert_no_seam(finished)
    grown = finished.material.roughness[0] - finished.material.roughness.mean()
    assert 0.8 < grown.diff().std() / material.roughness.diff().std() < 1.1
    likeness = torch.fft.irfft2(torch.fft.rfft2(grown).abs().square(), grown.shape) / grown.square().sum()
    likeness = likeness.roll((4, 4), (0, 1))
    likeness[:9, :9] = 0
    assert likeness.max() < 0.35


def test_an_extended_pattern_stays_in_step():
    finished = finish(material_of(bricks(4.5, 4.4)), edits=Edits(extend=1.4))
    for axis in (0, 1):
        count, stray = off_period(finished.material.diffuse[0], axis)
        assert count in (6, 7) and stray < 0.12


def test_a_long_thin_material_tiles():
    noise = torch.rand(16, 640, generator=torch.Generator().manual_seed(0))
    finished = finish(material_of(noise + 3 * torch.linspace(0, 1, 640) ** 2), tileable=True)
    assert finished.material.size == (16, 640)
    assert_no_seam(finished)


def test_a_calm_patch_gets_the_grain_of_the_rest():
    calm = 1 - 0.6 * torch.exp(-(X**2 + Y**2) / 0.3)
    for image in finish(material_of(0.5 + 0.15 * grain() * calm), tileable=True).material.maps[:3]:
        assert image[0, 36:60, 36:60].std() > 0.75 * image[0].std()


def test_slopes_and_their_shading_do_not_turn_around_the_flash():
    towards = F.normalize(torch.stack([X, Y]), dim=0)
    tilt = 0.1 * torch.stack([grain(1), grain(2)])
    facing = (tilt * towards).sum(0)
    plain = Material.uniform(SIZE)
    shaded = plain.diffuse * (facing + 0.05 * grain(3)).exp()
    given = Material(normal_from_tilt(tilt + towards * facing), shaded, plain.roughness, plain.specular)

    def unevenness(material):
        """How much more the slopes run across at the left than at the top; and how the left's colour follows them."""
        slopes, left = tilt_from_normal(material.normal), (slice(36, 60), slice(8, 30))
        across = [slopes[0][part].std() / slopes[1][part].std() for part in (left, left[::-1])]
        pair = torch.stack([slopes[0][left].flatten(), material.diffuse[0][left].flatten()])
        return across[0] / across[1], torch.corrcoef(pair)[0, 1].abs()

    before, after = unevenness(given), unevenness(finish(given, tileable=True).material)
    assert before[0] > 2.5 and before[1] > 0.8
    assert after[0] < before[0] / 2 and after[1] < 0.3


def test_a_materials_own_height_is_cut_with_it_and_still_fits_the_normals():
    pattern = bricks(4.5, 3.5)
    given = pattern[None] * 2 / 96
    finished = finish(material_of(pattern).with_extras(height=given), tileable=True, edits=Edits(relief=2))
    assert_no_seam(finished)
    down, across = torch.gradient(finished.height[0] * 96 / 2)
    slopes, tilt = torch.stack([-across, down]).flatten(), tilt_from_normal(finished.material.normal).flatten()
    assert slopes @ tilt / (tilt @ tilt) == pytest.approx(1, abs=0.15)


def test_estimated_height_has_no_dome_under_the_flash():
    relief = torch.sin(30 * X) * torch.sin(25 * Y)
    height = finish(material_of(relief + 6 * torch.exp(-(X**2 + Y**2) / 0.2) + 8 * X)).height
    assert torch.corrcoef(torch.stack([height.flatten(), relief.flatten()]))[0, 1] > 0.9


def test_even_takes_out_a_gradient_and_spares_large_tiles():
    checks = (torch.sin(7.5 * X) * torch.sin(7.5 * Y) > 0).float()
    even = finish(material_of(checks, 1 + 0.4 * X - 0.2 * Y), edits=Edits(even=True)).material.diffuse[0]
    assert all(even[checks == value].std() < 0.06 * even[checks == value].mean() for value in (0, 1))
    assert even[checks == 1].mean() / even[checks == 0].mean() == pytest.approx(0.4 / 0.15, rel=0.1)


@pytest.mark.parametrize("size", [(16, 16), (16, 90), (37, 19)])
def test_small_and_blank_materials_stay_finite(make_material, size):
    for material in (make_material(size), Material.uniform(size, diffuse=0, specular=0)):
        finished = finish(material, tileable=True)
        assert finished.material.size == size
        assert all(image.isfinite().all() for image in (*finished.material.maps, finished.height))


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 3)])
def test_a_sliver_can_be_evened_and_gets_a_height(make_material, size):
    finished = finish(make_material(size), edits=Edits(even=True))
    assert finished.height.shape == (1, *size) and finished.height.isfinite().all()
    assert finished.material.diffuse.isfinite().all()


def test_an_edit_of_the_colour_leaves_the_height_alone(make_material):
    material = make_material((72, 96))
    material.diffuse[:, 8:12, :20] = 0
    for edits in (Edits(brightness=3), Edits(brightness=0.1), Edits(saturation=0), Edits(metal="yes")):
        assert torch.equal(finish(material, edits=edits).height, finish(material).height)


@pytest.mark.parametrize(("white", "warned"), [(1 / 255, True), (1.0, False)])
def test_a_mask_without_white_is_warned_of(caplog, white, warned):
    finish(Material.uniform(SIZE), edits=Edits(brightness=2, mask=white * (X > 0)[None]))
    assert ("--mask: the mask has no white" in caplog.text) == warned


def test_an_extended_grain_shows_a_masked_part_once_and_whole():
    spot = torch.hypot(X - 0.1, Y) < 0.25
    edits = Edits(extend=2, regions=[{"mask": spot, "metal": "yes"}])
    metal = finish(material_of(0.5 + 0.1 * grain()), edits=edits).material.diffuse[0] < 0.05
    boxes = cv2.connectedComponentsWithStats(metal.byte().numpy())[2][1:]
    assert len(boxes) == 1 and boxes[0, 4] == pytest.approx(spot.sum().item(), rel=0.05)


def test_tiling_keeps_the_slopes_of_a_bold_relief_of_one_colour():
    relief = material_of(grain(cell=16)).normal
    given = replace(Material.uniform(SIZE), normal=relief)
    slopes = [tilt_from_normal(each.normal).std() for each in (finish(given, tileable=True).material, given)]
    assert slopes[0] > 0.75 * slopes[1]


def test_patches_copy_no_lone_hole_in_the_opacity():
    solid = (torch.hypot(X - 0.1, Y) > 0.2).float()[None]
    given = material_of(0.5 + 0.1 * grain()).with_extras(opacity=solid)
    holes = finish(given, corners=[0, 0, 96, 0, 96, 96, 0, 96], tileable=True).material.extras["opacity"] < 0.5
    assert torch.equal(holes, solid < 0.5)
