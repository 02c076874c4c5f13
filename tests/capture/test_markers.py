import io

import numpy as np
import pytest
from PIL import Image

from svbrdf.capture.align.marker_sheet import lay_out, to_png
from svbrdf.capture.align.markers import find_frame, marker_cells
from svbrdf.capture.geometry import SQUARE, transform
from svbrdf.errors import UserError
from tests.capture.phone_views import project, view

POSITION = (1.0, -0.7, 3.4)


@pytest.fixture(scope="module")
def grey():
    return view(POSITION)[..., 1].copy()


def corner_error(grey):
    return np.abs(transform(find_frame(grey).homography, SQUARE) + 0.5 - project(SQUARE, POSITION)).max()


def test_the_corners_are_found_to_a_part_of_a_pixel(grey):
    assert corner_error(grey) < 0.4


def test_markers_on_the_surface_itself_are_ignored(grey):
    grey = grey.copy()
    for index, left in ((3, 400), (30, 500)):
        grey[330:410, left : left + 80] = np.kron(np.pad(marker_cells(index), 1), np.ones((10, 10))) * -200 + 220
    assert corner_error(grey) < 0.4


def test_one_side_of_the_frame_is_not_enough():
    with pytest.raises(UserError, match="only 5 of"):
        find_frame(view(POSITION, cover=lambda x, y: y < 1)[..., 1].copy())


def test_the_window_must_be_in_view(grey):
    with pytest.raises(UserError, match="outside the photo"):
        find_frame(grey[:, :620].copy())


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (200, 300)])
def test_noise_holds_no_frame(size):
    with pytest.raises(UserError):
        find_frame(np.random.default_rng(0).integers(0, 256, size, dtype="u1"))


@pytest.mark.parametrize("window", [30, 87, 120, 133])
def test_a_frame_tells_its_printed_size(window):
    page = np.asarray(Image.open(io.BytesIO(to_png(lay_out("letter", window)))).reduce(4))
    sighting = find_frame(page)
    assert sighting.window == window and len(sighting.points) > 56
