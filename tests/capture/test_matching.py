import cv2
import numpy as np
import pytest

from scripts.simulated_scans import phone_photo, stony, view
from svbrdf.capture.align.matching import confirm, match_by_keypoints, match_by_search
from svbrdf.capture.geometry import SQUARE, transform, translation
from svbrdf.capture.read.texture import Texture

SIZE = 192, 224


@pytest.mark.parametrize("method", [match_by_keypoints, match_by_search])
def test_a_match_is_within_half_a_pixel_and_another_surface_has_none(method):
    views = [((0, 0, 1.5), 0), ((0.4, -0.3, 1.35), 0.2)]
    first, second = (Texture(phone_photo(stony(256), place, SIZE, roll).mean(2)) for place, roll in views)
    ours, theirs = (transform(view(place, SIZE, roll)[0], 0.4 * SQUARE) for place, roll in views)
    assert np.abs(transform(method(first, second).homography, ours) - theirs).max() < 0.5
    assert method(first, Texture(phone_photo(stony(256, seed=1), views[1][0], SIZE).mean(2))) is None
    assert method(first, Texture(np.full(SIZE, 128))) is None


def test_a_pattern_is_placed_by_its_flaws_and_not_on_the_wrong_repeat():
    random = np.random.default_rng(0)
    pattern = np.tile(cv2.GaussianBlur(random.uniform(0, 255, (24, 24)), (0, 0), 1), (11, 11))
    flawed = pattern + cv2.GaussianBlur(random.normal(0, 30, pattern.shape), (0, 0), 1)
    first, second = Texture(flawed[:224, :224]), Texture(flawed[5:229, 7:231])
    match = confirm(first, second, translation((24 - 7, -5)))
    assert transform(match.homography, np.full(2, 100.0)) == pytest.approx([93, 95], abs=0.3)
