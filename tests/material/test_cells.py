"""Tiles of bricks, planks and mosaics. Each made-up cell has a colour of its own, by which it is found again."""

import math

import cv2
import numpy as np
import pytest
import torch

from svbrdf.edits import Edits
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.finishing import finish

SIDE = 160
GROUT = 0.05


def laid(length, height, *, bond=0.0, degrees=0.0, colors=None, light=0.0, joint=1.5):
    """Cells of this size in pixels. Red tells the grout from a cell, and green one cell from another."""
    y, x = torch.meshgrid(torch.arange(SIDE) + 0.5, torch.arange(SIDE) + 0.5, indexing="ij")
    turn = math.radians(degrees)
    along, down = x * math.cos(turn) + y * math.sin(turn) + 0.7 * length, y * math.cos(turn) - x * math.sin(turn)
    course = down / height + 3.8
    along = along / length + (bond(course.floor()) if callable(bond) else bond * course.floor())
    face = torch.minimum((along - along.round()).abs() * length, (course - course.round()).abs() * height)
    face = ((face - joint) / 1.5).clamp(0, 1)
    chance = torch.Generator().manual_seed(0)
    colors = 0.15 + 0.5 * torch.rand(64, 64, generator=chance) if colors is None else colors
    own = colors[course.long() % len(colors), along.long() % len(colors)]
    color = torch.stack([torch.full_like(own, 0.5), own, own]) + 0.004 * torch.randn(SIDE, SIDE, generator=chance)
    color = (GROUT + face * (color - GROUT)) * (light * (x / SIDE - 0.5)).exp()
    rise_down, rise_across = torch.gradient(face)
    normal = normal_from_tilt(torch.stack([-rise_across, rise_down]))
    return Material(normal, color, 0.8 - 0.4 * face[None], torch.full_like(color, 0.04))


def cells_of(tile):
    """The width, height, colour and spread of colour of each cell, as it shows among the tile's neighbours."""
    (rows, columns), (red, green, _) = tile.size, tile.diffuse.tile(3, 3).numpy()
    _, labels, boxes, centres = cv2.connectedComponentsWithStats((red > 0.3).astype(np.uint8), connectivity=4)
    cores = cv2.erode((red > 0.3).astype(np.uint8), np.ones((7, 7), np.uint8)) * labels
    middle = [i for i, (x, y) in enumerate(centres) if i and columns <= x < 2 * columns and rows <= y < 2 * rows]
    return np.array([[*boxes[i, 2:4], green[cores == i].mean(), np.ptp(green[cores == i])] for i in middle])


@pytest.mark.parametrize("quarters", [0, 1])
@pytest.mark.parametrize(
    "form",
    [(37, 37, 0, 0), (70, 24, 0.5, 0), (95, 31, 0.5, 0), (98, 98, 0, 0), (21, 21, 0, 3), (46, 17, 1 / 3, -2)],
    ids=["tiles", "bricks", "one brick", "one tile", "mosaic by hand", "stepped"],
)
def test_a_tile_holds_whole_cells_in_their_own_colours(form, quarters):
    length, height, bond, degrees = form
    given = finish(laid(length, height, bond=bond, degrees=degrees), edits=Edits(rotate=90 * quarters)).material
    finished = finish(given, tileable=True)
    *sides, color, spread = cells_of(finished.material).T
    (widths, heights), (across, down) = sides[:: 1 - 2 * quarters], finished.kept[:: 1 - 2 * quarters]
    np.testing.assert_allclose(widths * across + 4.6, length, atol=0.04 * length + 1)
    np.testing.assert_allclose(heights * down + 4.6, height, atol=0.04 * height + 1)
    assert len(color) == round(SIDE * across / length) * round(SIDE * down / height) and spread.max() < 0.05
    own = given.diffuse[1][given.diffuse[0] > 0.49]
    assert all(((own - value).abs() < 0.012).sum() > 0.3 * length * height for value in color)
    grout = finished.material.diffuse[:, finished.material.roughness[0] > 0.795]
    assert (grout - GROUT).abs().mean() < 0.005
    strength = [tilt_from_normal(each.normal).norm(dim=0).quantile(0.99) for each in (finished.material, given)]
    assert 0.85 < strength[0] / strength[1] < 1.3


def test_a_running_bond_keeps_its_rhythm_and_a_chequerboard_its_colours():
    wall = finish(laid(60, 28, bond=0.5), tileable=True)
    assert round(wall.kept[1] * SIDE / 28) % 2 == 0
    board = finish(laid(42, 42, colors=torch.tensor([[0.2, 0.6], [0.6, 0.2]])), edits=Edits(extend=1.7))
    green, (across, down) = board.material.diffuse[1], (round(part * SIDE / 42) for part in board.kept)
    for axis, count in ((1, across), (0, down)):
        pair = green + green.roll(round(len(green) / count), axis)
        assert count % 2 == 0 and (pair - 0.8).abs().median() < 0.02


def test_planks_that_outrun_the_frame_end_in_joints_and_never_in_another_plank():
    planks = laid(190, 26, bond=lambda course: 0.45 + 0.4 * torch.sin(2.4 * course) ** 2)
    tile = finish(planks, tileable=True).material
    rows = (tile.roughness[0] < 0.45).float().mean(1)
    assert (rows < 0.05).sum() > 10 and (rows > 0.8).sum() > 0.7 * SIDE
    assert cells_of(tile)[:, 3].max() < 0.05


def test_a_fall_of_the_light_across_plain_tiles_goes_and_leaves_no_blotch():
    color, spread = cells_of(finish(laid(27, 27, colors=torch.full((1, 1), 0.5), light=0.5), tileable=True).material).T[
        2:
    ]
    assert color.std() < 0.015 and spread.max() < 0.05


def test_extending_lays_the_cells_anew_and_a_masked_part_once_and_whole():
    mask = torch.zeros(SIDE, SIDE)
    mask[55:100, 60:105] = 1
    finished = finish(laid(37, 37), edits=Edits(extend=2.5, regions=[{"mask": mask, "roughness_range": (0.1, 0.1)}]))
    cells = cells_of(finished.material)
    assert len(cells) in (100, 121) and cells[:, 3].max() < 0.05 and np.ptp(cells[:, :2]) <= 3
    green = finished.material.diffuse[1] - finished.material.diffuse[1].mean()
    likeness = torch.fft.irfft2(torch.fft.rfft2(green).abs().square()) / green.square().sum()
    assert likeness[20:-20].max() < 0.85
    boxes = cv2.connectedComponentsWithStats((finished.material.roughness[0] < 0.25).byte().numpy())[2][1:]
    assert len(boxes) == 1 and boxes[0, 4] == pytest.approx(45 * 45, rel=0.15)


def test_too_few_cells_are_warned_of(caplog):
    finish(laid(300, 380), tileable=True)
    assert "too few whole cells" in caplog.text


@pytest.mark.parametrize("cells", [1, 3])
def test_corners_place_the_cut(cells):
    left, top, side = 0.3 * 37, 0.2 * 37, 37 * cells
    corners = [left, top, left + side, top, left + side, top + side, left, top + side]
    finished = finish(laid(37, 37), corners=corners, tileable=True, edits=Edits(source_width=1.6))
    found = cells_of(finished.material)
    assert len(found) == cells**2 and found[:, 3].max() < 0.05
    assert finished.width_metres == pytest.approx(0.37 * cells, rel=0.02)


@pytest.mark.parametrize("edits", [Edits(), Edits(extend=1.5)])
def test_opacity_goes_with_the_cells_and_the_height_is_that_of_the_normals(edits):
    given = laid(70, 24, bond=0.5)
    stored = finish(given.with_extras(opacity=2 - 2.5 * given.roughness)).material
    tile = finish(stored, tileable=True, edits=edits).material
    torch.testing.assert_close(tile.extras["opacity"], 2 - 2.5 * tile.roughness, atol=0.03, rtol=0)
    height = tile.extras["height"][0] * tile.size[0] / 2
    rises = [(height.roll(-1, axis) - height.roll(1, axis)) / 2 for axis in (1, 0)]
    misfit = (torch.stack([-rises[0], rises[1]]) - tilt_from_normal(tile.normal)).abs()
    assert misfit.mean() < 0.03 and misfit[:, tile.roughness[0] < 0.401].quantile(0.9) < 0.05


def test_crooked_courses_are_levelled_and_keep_their_colours():
    cells = cells_of(finish(laid(36, 18, bond=0.5, degrees=20), tileable=True).material)
    assert np.median(cells[:, 0] / cells[:, 1]) > 2 and cells[:, 2].std() > 0.1 and np.median(cells[:, 3]) < 0.05


def test_an_extended_chequerboard_shows_a_masked_cell_once():
    mask, board = torch.zeros(SIDE, SIDE), laid(37, 37, colors=torch.tensor([[0.2, 0.6], [0.6, 0.2]]))
    mask[55:70, 60:75] = 1
    tile = finish(board, edits=Edits(extend=2, regions=[{"mask": mask, "roughness_range": (0.1, 0.1)}])).material
    assert cv2.connectedComponents((tile.roughness[0] < 0.25).byte().numpy())[0] == 2
    assert (cells_of(tile)[:, 2] < 0.4).mean() == 0.5
