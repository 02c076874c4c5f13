import pytest
import torch

from svbrdf.color import linear_to_srgb
from svbrdf.evaluation.settings import Settings
from svbrdf.evaluation.subjects import find_subjects
from svbrdf.io.materials.strips import write_strip
from svbrdf.render import Scene, render


@pytest.fixture
def load(tmp_path):
    """The case of a strip."""

    def case(material, photos=None, **options):
        write_strip(tmp_path / "oak.png", material, photos, "linear", 16)
        (subject,) = find_subjects(Settings.of([tmp_path], photos=2, **options), [])
        return subject.load()

    return case


def test_a_known_intensity_reaches_the_baseline_of_stored_photos(make_material, load):
    strip = make_material(), torch.rand(4, 3, 32, 32, generator=torch.manual_seed(0)) * 0.5
    for feed, factor in (("files", 0.5), ("render", 1)):
        told, plain = (load(*strip, feed=feed, intensity=intensity).flat() for intensity in (48, None))
        torch.testing.assert_close(told.diffuse, factor * plain.diffuse)


@pytest.mark.parametrize(
    ("size", "rows", "columns"),
    [((288, 288), slice(16, 272), slice(16, 272)), ((40, 300), slice(None), slice(22, 278))],
)
def test_stored_photos_and_maps_are_cut_alike_to_their_centre(make_material, load, size, rows, columns):
    material = make_material(size)
    case = load(material, material.diffuse.expand(2, -1, -1, -1))
    torch.testing.assert_close(case.truth.diffuse, material.diffuse[:, rows, columns])
    assert torch.equal(case.photos[0], case.truth.diffuse)


def test_the_rendered_feed_is_the_standard_capture_of_the_centre_square(make_material, load):
    material = make_material((512, 712))
    case = load(material)
    square = material.diffuse[:, :, 100:612]
    torch.testing.assert_close(case.truth.diffuse, square.reshape(3, 256, 2, 256, 2).mean((2, 4)))

    flashes = [(0, 0, 2.75), (-1, 1, 2.5)]
    expected = 255 * linear_to_srgb(render(case.truth, Scene.point(flashes, flashes, 24)).clamp(0, 1))
    torch.testing.assert_close(255 * linear_to_srgb(case.photos), expected.round(), atol=0.01, rtol=0)
