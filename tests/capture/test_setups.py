import shutil
from dataclasses import replace

import pytest
import torch

from scripts.simulated_scans import stony
from svbrdf.capture.align.setups import tell_setup
from svbrdf.capture.lights.directions import estimate_directions
from svbrdf.capture.read.views import View
from svbrdf.capture.request import Request
from svbrdf.capture.steps import arrange
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.io.photos import read_photo
from svbrdf.material import Material, normal_from_tilt, resize, size_within
from svbrdf.material.resampling import blur
from svbrdf.render import Scene, render, surface_points
from tests.truth.rigs import lamp_directions, make_sample, rendered, write_series

STONE = stony(96, roughness=0.25)
DARK_GLOSS = Material(STONE.normal, STONE.diffuse / 6, STONE.roughness, STONE.specular)
FLASHES = [(0, 0, 3), (-0.6, 0.5, 3), (0.6, -0.5, 3), (0.5, 0.6, 3), (-0.5, -0.6, 3)]


def setup_of(photos, tmp_path, **facts):
    views = (View.in_memory(tmp_path / f"{index}.png", photo.clamp(0, 1)) for index, photo in enumerate(photos))
    return tell_setup([replace(view, **facts) for view in views])


@pytest.mark.parametrize(("elevation", "distance", "camera"), [(45, 3, 2.5), (65, 3, 2.5), (60, 100, 2), (70, 5, 6)])
def test_a_lamps_wandering_highlight_is_no_flash(tmp_path, elevation, distance, camera):
    scene = Scene.point(distance * lamp_directions(6, elevation), (0, 0, camera), 3 * distance**2)
    assert setup_of(render(DARK_GLOSS, scene), tmp_path).setup == "lamp"


def test_a_sample_on_black_is_no_flash(tmp_path):
    photos = rendered(make_sample((96, 128), backdrop=True, boss=2), lamp_directions(8, 65), 4, 3)
    assert setup_of(photos, tmp_path).setup == "lamp"


def test_straightened_flash_photos_are_a_phones_but_a_cameras_own_are_not(tmp_path):
    photos = render(DARK_GLOSS, Scene.point(FLASHES, FLASHES, torch.tensor(27.0)))
    assert (setup_of(photos, tmp_path).setup, setup_of(photos, tmp_path, focal=50).setup) == ("phone", "lamp")


@pytest.mark.parametrize("size", [(96, 96), (72, 96)])
def test_so_are_those_of_a_matte_surface(tmp_path, size):
    flashes = torch.tensor(FLASHES) * torch.tensor([1.5, 1.5, 1])
    photos = render(stony(96, roughness=0.9)[:, : size[0]], Scene.point(flashes, flashes, 24))
    assert (setup_of(photos, tmp_path).setup, setup_of(photos, tmp_path, flash_fired=False).setup) == ("phone", "lamp")


@pytest.mark.parametrize(("elevation", "distance"), [(30, 3), (45, 4), (60, 6), (45, 100)])
def test_a_lamp_beside_the_camera_is_no_flash(tmp_path, elevation, distance):
    towards = torch.cat([lamp_directions(5, elevation), lamp_directions(2, 82)])
    photos = render(stony(96, roughness=0.7), Scene.point(distance * towards, (0, 0, 5), 2 * distance**2))
    assert setup_of(photos, tmp_path).setup == "lamp"


@pytest.mark.parametrize("near_camera", [1, 3])
def test_nor_is_it_under_a_lens_with_dark_corners(tmp_path, near_camera):
    towards = torch.cat([lamp_directions(4), lamp_directions(near_camera, 82)])
    photos = render(stony(96, roughness=0.8), Scene.point(4 * towards, (0, 0, 5), 32))
    assert setup_of(photos * (-0.15 * surface_points((96, 96)).square().sum(0)).exp(), tmp_path).setup == "lamp"


def test_real_sets_are_told_apart_without_their_names_and_files(shared, tmp_path):
    found = {}
    for folder in (each for kind in ("captures", "lamps", "truth") for each in (shared / "data" / kind).iterdir()):
        files = [file for file in sorted(folder.glob("*.[jp][pn]g")) if "reference" not in file.name]
        photos = (read_photo(file).pixels for file in files[:: 1 + len(files) // 10])
        small = [resize(photo, size_within(photo.shape[1:], 256)) for photo in photos]
        found[folder] = setup_of(small, tmp_path).setup
    assert found == {folder: "phone" if folder.parent.name == "captures" else "lamp" for folder in found}


def smooth(height, color=0.5):
    """A matte surface of one colour, or of a colour map, under lamps at the right, top, left and bottom."""
    down, right = torch.gradient(height, spacing=2 / len(height))
    plain = Material.uniform(height.shape, 1.0, 0.8)
    material = Material(normal_from_tilt(torch.stack([-right, down])), plain.diffuse * color, *plain.maps[2:])
    photos = render(material, Scene.point(6 * lamp_directions(4), (0, 0, 6), 100)).clamp(0, 1)
    return photos + 0.002 * torch.randn(photos.shape, generator=torch.Generator().manual_seed(0))


X, Y, _ = surface_points((128, 128))
GRAIN = blur(torch.randn(1, 128, 128, generator=torch.Generator().manual_seed(1)), 2)[0]
PLAIN = {
    "boss": smooth(0.25 * torch.exp(-6 * (X * X + Y * Y))),
    "ridges": smooth(0.02 * (40 * X).sin()),
    "weave": smooth(0.006 * ((40 * X).sin() + (40 * Y).sin())),
    "paper": smooth(0 * X),
    "dark hollows": smooth(0.03 * GRAIN, 0.4 * (3 * GRAIN).exp()),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_surfaces_under_named_lamps_have_no_phone_no_slip_and_no_fault(tmp_path, name):
    write_series(tmp_path, PLAIN[name], names=["right", "top", "left", "bottom"])
    files = [tmp_path / f"{side}.png" for side in ("right", "top", "left", "bottom")]
    arranged = arrange(find_photo_set(files), Request())
    assert arranged.setup == "lamp" and arranged.failure is None
    assert (arranged.shots.photos - PLAIN[name]).abs().max() < 0.01


@pytest.mark.parametrize("offs", [["off_1", "off_2"], ["a", "z"]])
def test_two_photos_with_the_lamp_off_are_both_left_out(tmp_path, offs):
    room = 0.05 * (3 * GRAIN).exp().expand(2, 3, -1, -1)
    write_series(
        tmp_path, torch.cat([PLAIN["dark hollows"] + room[0], room]), names=["right", "top", "left", "bottom", *offs]
    )
    arranged = arrange(find_photo_set([tmp_path]), Request())
    assert sorted(arranged.series.left_out) == [f"{name}.png" for name in offs] and len(arranged.shots) == 4


def test_sides_that_are_all_reversed_show_in_the_fall_off(tmp_path):
    write_series(tmp_path, PLAIN["dark hollows"], names=["left", "bottom", "right", "top"])
    assert "shadows' sides" in arrange(find_photo_set([tmp_path]), Request()).failure


@pytest.mark.parametrize("name", ["paper", "ridges"])
def test_without_relief_in_two_directions_the_fall_off_tells_the_sides(name):
    found = estimate_directions(PLAIN[name].clamp_min(0), [None] * 4)
    assert (found.towards * lamp_directions(4)).sum(1).min() > 0.98


def test_ridged_metal_under_four_lamps_is_no_swap(tmp_path):
    ridges = normal_from_tilt(torch.stack([0.45 * (30 * X).sin(), 0 * X]))
    metal = replace(Material.uniform((128, 128), 0.0, 0.3, 0.9), normal=ridges)
    write_series(tmp_path, render(metal, Scene.point(20 * lamp_directions(4), (0, 0, 20), 300)), lamp_directions(4))
    assert arrange(find_photo_set([tmp_path]), Request()).failure is None


@pytest.mark.parametrize(("name", "size"), [("a sheet", (100, 300)), ("sheet", (96, 96))])
def test_a_contact_sheet_and_a_copy_are_left_out_by_name(tmp_path, name, size):
    photos = render(STONE, Scene.point(6 * lamp_directions(6), (0, 0, 6), 100))
    write_series(tmp_path, photos, names=[f"p{index}" for index in range(6)])
    write_series(
        tmp_path, resize(torch.cat([torch.cat([*row], 2) for row in photos.split(3)], 1), size)[None], names=[name]
    )
    shutil.copy(tmp_path / "p1.png", tmp_path / "p1 copy.png")
    arranged = arrange(find_photo_set([tmp_path]), Request())
    assert arranged.setup == "lamp" and len(arranged.shots) == 6
    assert len(arranged.series.left_out) == 2 and f"{name}.png" in arranged.series.left_out


def test_a_second_ring_of_higher_lamps_is_no_set_of_polarised_pairs(tmp_path):
    towards = torch.cat([lamp_directions(4, 40), lamp_directions(4, 55)])
    write_series(tmp_path, render(stony(96, roughness=0.8), Scene.point(50 * towards, (0, 0, 6), 6000)))
    assert not arrange(find_photo_set([tmp_path]), Request()).series.roles


def test_a_lit_figure_on_black_is_not_backlit(tmp_path):
    figure = smooth(0.8 * (0.5 - X * X - Y * Y).clamp_min(0).sqrt()) * (X * X + Y * Y < 0.5)
    write_series(tmp_path, torch.cat([figure, figure.mean(0, keepdim=True)]))
    assert "backlit" not in arrange(find_photo_set([tmp_path]), Request(setup="lamp")).series.roles.values()
