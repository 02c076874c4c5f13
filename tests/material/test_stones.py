"""Tiles of cells that lie in no courses. As in test_cells, each has a green of its own."""

import numpy as np
import pytest
import torch
from scipy import ndimage, spatial

from svbrdf.edits import Edits
from svbrdf.material import Material, normal_from_tilt
from svbrdf.material.finishing import finish
from tests.material.test_cells import GROUT, cells_of

SIDE = 192
Y, X = np.indices((SIDE, SIDE)) + 300.3


def hexagons(jitter=0.0):
    across, down = np.indices((20, 20)).reshape(2, -1)
    centres = (
        np.stack([across + down % 2 / 2, 0.866 * down], 1) + np.random.default_rng(0).uniform(-1, 1, (400, 2)) * jitter
    )
    return spatial.KDTree(37 * centres).query(np.stack([X, Y], -1))[1]


def herringbone(length, width):
    across, down = (X + Y) // width, (X - Y + 300) // width
    step = (across - down) % (2 * length)
    return np.where(step < length, 64 * (across - step) + down, 64 * (across + 64) + down + step).astype(int)


def paved(numbers, greens=None, light=0.0):
    joints = ndimage.maximum_filter(numbers, 2) != ndimage.minimum_filter(numbers, 2)
    face = torch.tensor((ndimage.distance_transform_edt(~joints) - 0.7) / 1.5).float().clamp(0, 1)
    chance = torch.Generator().manual_seed(0)
    greens = 0.15 + 0.5 * torch.rand(9973, generator=chance) if greens is None else greens
    own = greens[numbers % len(greens)]
    color = torch.stack([torch.full_like(own, 0.5), own, own]) + 0.004 * torch.randn(SIDE, SIDE, generator=chance)
    color = (GROUT + face * (color - GROUT)) * (light * torch.linspace(-0.5, 0.5, SIDE)).exp()
    down, across = torch.gradient(face)
    normal = normal_from_tilt(torch.stack([-across, down]))
    return Material(normal, color, 0.8 - 0.4 * face[None], torch.full_like(color, 0.04))


@pytest.mark.parametrize("extend", [1, 1.6])
@pytest.mark.parametrize(
    "numbers", [hexagons(), herringbone(2, 27), herringbone(3, 23)], ids=["hexagons", "herringbone", "parquet"]
)
def test_a_pattern_is_cut_at_its_period_in_whole_cells(numbers, extend, caplog):
    finished = finish(paved(numbers), tileable=True, edits=Edits(extend=extend))
    width, height, green, spread = cells_of(finished.material).T
    assert np.ptp(width) <= 4 and np.ptp(height) <= 4 and green.std() > 0.1 and spread.max() < 0.05
    assert finished.kept == pytest.approx((extend, extend), rel=0.35) and not caplog.text


@pytest.mark.parametrize("extend", [1, 1.6])
def test_no_stone_of_a_crazy_paving_runs_into_another(extend):
    cells = cells_of(finish(paved(hexagons(0.35)), tileable=True, edits=Edits(extend=extend)).material)
    assert len(cells) > 18 * extend**2 and cells[:, 2].std() > 0.1 and cells[:, 3].max() < 0.05


def test_a_diagonal_chequerboard_keeps_its_colours_in_turn():
    board = paved(((X + Y) // 41 + (X - Y) // 41 * 101).astype(int), torch.tensor([0.1, 0.7]))
    greens = cells_of(finish(board, edits=Edits(extend=1.6)).material)[:, 2]
    assert (greens < 0.15).sum() == (greens > 0.65).sum() == len(greens) / 2


def test_plain_hexagons_lose_the_fall_of_the_light():
    assert (
        cells_of(finish(paved(hexagons(), torch.tensor([0.5]), light=0.5), tileable=True).material)[:, 2].std() < 0.015
    )


def test_a_cut_that_misses_the_pattern_is_warned_of(caplog):
    finish(paved(hexagons()), tileable=True, corners=[0, 0, 186, 0, 186, 175, 0, 175])
    assert "no cut fits its pattern" in caplog.text
