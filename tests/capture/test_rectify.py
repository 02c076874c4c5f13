import numpy as np
import torch

from svbrdf.capture.frame import straightening as rectify
from svbrdf.capture.geometry import transform
from svbrdf.render import surface_points

SLANTED = np.array([[170.0, 25, 300], [10, -160, 300], [0.1, 0.05, 1]])


def test_a_fine_pattern_becomes_its_linear_mean():
    checks = torch.from_numpy(np.indices((600, 600)).sum(0) % 2).float().expand(3, -1, -1)
    assert (rectify.rectify_photo(checks, SLANTED, (32, 32)) - 0.5).abs().max() < 0.03


def test_each_pixel_shows_its_own_point_also_across_bands(monkeypatch):
    monkeypatch.setattr(rectify, "SAMPLES_AT_ONCE", 10_000)
    coordinates = torch.from_numpy(np.indices((600, 600))[[1, 0, 0]]).float()
    seen = rectify.rectify_photo(coordinates, SLANTED, (48, 64))[:2].permute(1, 2, 0).numpy()
    points = surface_points((48, 64))[:2].permute(1, 2, 0).numpy()
    assert np.abs(seen - transform(SLANTED, points)).max() < 0.05
