import pytest

from scripts.simulated_scans import lamp_photo, stony
from svbrdf.render import standard
from tests.app.client import png, serving

SIDES = {"right": 0, "top": 90, "left": 180}


@pytest.fixture
def app(tmp_path, tiny_model):
    with serving(tmp_path / "shelf", tiny_model) as client:
        yield client


@pytest.fixture(scope="session")
def photo():
    """A PNG of 96 × 80 pixels."""
    return png(standard.capture_photos(stony(96)[:, :80], 1)[0])


@pytest.fixture(scope="session")
def lamp_photos():
    return {f"{side}.png": png(lamp_photo(stony(64), azimuth)) for side, azimuth in SIDES.items()}
