import math

import numpy as np
import pytest

from svbrdf.capture.frame.framing import frame_photo
from svbrdf.capture.geometry import SQUARE, camera_matrix, transform

PHOTO, FOCAL, CAMERA = (600, 800), 28.0, np.array([0.7, -1.6, 2.4])


def to_pixels():
    """The homography of a camera that looks at the surface's centre."""
    forward = -CAMERA / np.linalg.norm(CAMERA)
    right = np.cross(forward, [0, 1, 0.2])
    right /= np.linalg.norm(right)
    rotation = np.stack([right, np.cross(forward, right), forward])
    return camera_matrix(FOCAL, PHOTO) @ np.column_stack([rotation[:, :2], -rotation @ CAMERA])


CORNERS = (transform(to_pixels(), SQUARE * [1, 0.5]) + 0.5).ravel()


@pytest.mark.parametrize("focal", [FOCAL, None])
def test_a_slanted_rectangle_gets_its_true_proportions_and_its_camera(focal):
    framing = frame_photo(PHOTO, focal, corners=CORNERS, square=False, size=200)
    assert framing.size == (100, 200) and not framing.frontal
    assert framing.camera == pytest.approx(CAMERA, abs=0.02)


def test_square_takes_the_middle_and_measures_the_camera_in_its_units():
    framing = frame_photo(PHOTO, FOCAL, corners=CORNERS, square=True, size=64)
    assert framing.size == (64, 64) and framing.camera == pytest.approx(2 * CAMERA, abs=0.01)
    assert transform(framing.homography, SQUARE) == pytest.approx(transform(to_pixels(), SQUARE / 2), abs=0.05)


def test_a_direction_in_the_photo_is_carried_onto_the_surface():
    centre, toward = transform(to_pixels(), np.array([[0, 0], [0.1 * math.cos(1), 0.1 * math.sin(1)]]))
    seen = math.degrees(math.atan2(centre[1] - toward[1], toward[0] - centre[0]))
    framing = frame_photo(PHOTO, FOCAL, corners=CORNERS, square=False, size=None)
    assert framing.azimuth(seen) == pytest.approx(math.degrees(1), abs=0.05) != seen


def test_a_place_over_the_whole_photo_is_the_same_place_over_its_crop():
    framing = frame_photo(PHOTO, None, corners=[400, 0, 800, 0, 800, 300, 400, 300], square=False, size=None)
    assert framing.frontal and framing.size == (300, 400)
    assert framing.from_whole((0.5, 0, 3)) == pytest.approx((0, -0.75, 6), abs=1e-4)


def test_corners_that_only_an_unlikely_lens_makes_square_keep_their_proportions():
    corners = [92, 74, 545, 83, 541, 378, 88, 410]
    assert frame_photo((768, 1024), None, corners=corners, square=False, size=None).size == pytest.approx(
        (315, 453), 0.03
    )
