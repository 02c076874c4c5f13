from dataclasses import replace

import pytest
import torch

from svbrdf.color import linear_to_srgb
from svbrdf.evaluation.materials import Case
from svbrdf.evaluation.photography import Photography
from svbrdf.render import Scene, render


def test_a_known_intensity_reaches_the_baseline_of_stored_photos(make_material):
    case = Case.from_photos(make_material(), torch.rand(4, 3, 32, 32, generator=torch.manual_seed(0)) * 0.5, 256)
    torch.testing.assert_close(case.flat(48.0).diffuse, case.flat().diffuse / 2)
    torch.testing.assert_close(replace(case, feed="render").flat(48.0).diffuse, case.flat().diffuse)


@pytest.mark.parametrize(
    ("size", "rows", "columns"),
    [((288, 288), slice(16, 272), slice(16, 272)), ((40, 300), slice(None), slice(22, 278))],
)
def test_stored_photos_and_maps_are_cut_alike_to_their_centre(make_material, size, rows, columns):
    material = make_material(size)
    case = Case.from_photos(material, material.diffuse[None], 256)
    assert torch.equal(case.truth.diffuse, material.diffuse[:, rows, columns])
    assert torch.equal(case.photos[0], case.truth.diffuse)


def test_the_rendered_feed_is_the_standard_capture_of_the_centre_square(make_material):
    material = make_material((512, 712))
    case = Case.rendered(material, 2, 256, Photography(), "oak", 0)
    square = material.diffuse[:, :, 100:612]
    torch.testing.assert_close(case.truth.diffuse, square.reshape(3, 256, 2, 256, 2).mean((2, 4)))

    flashes = [(0, 0, 2.75), (-1, 1, 2.5)]
    expected = 255 * linear_to_srgb(render(case.truth, Scene.point(flashes, flashes, 24)).clamp(0, 1))
    torch.testing.assert_close(255 * linear_to_srgb(case.photos), expected.round(), atol=0.01, rtol=0)
