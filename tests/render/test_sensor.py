import pytest
import torch

from svbrdf.render.sensor import Sensor, develop


def developed(radiance, **settings):
    settings = {name: torch.tensor(v) if isinstance(v, float | list) else v for name, v in settings.items()}
    return develop(radiance, Sensor(**{"encoding": "linear", "bits": None} | settings))


def greys(values, **settings):
    return developed(torch.tensor(values).expand(3, 1, -1), **settings)[0, 0].tolist()


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def test_the_default_is_clipped_8_bit_srgb():
    photo = develop(torch.tensor([-1, 0.002, 0.18, 0.5, 7]).expand(3, 1, 5), Sensor())
    assert (255 * photo[0, 0]).tolist() == pytest.approx([0, 7, 118, 188, 255])


def test_exposure_and_white_balance_multiply_before_clipping():
    photo = developed(torch.full((3, 1, 1), 2.0), exposure=0.1, white_balance=[[[1.0]], [[2.0]], [[9.0]]])
    assert photo.flatten().tolist() == pytest.approx([0.2, 0.4, 1])


def test_noise_is_added_in_linear_light_after_exposure():
    assert greys([0.1], exposure=2.0, noise=0.05, encoding="gamma22") == pytest.approx([0.25 ** (1 / 2.2)])


def test_blur_and_sharpening():
    assert greys([0, 0, 0.8, 0, 0], blur=1.0) == pytest.approx([0, 0.2, 0.4, 0.2, 0])
    assert greys([0.4, 0.4, 0.6, 0.6], blur=-1.0) == pytest.approx([0.4, 0.35, 0.65, 0.6])


def test_the_shoulder_keeps_shadows_and_rolls_off_highlights():
    assert greys([0.01, 1, 3], shoulder=1.0) == pytest.approx([0.01, 0.5**0.5, 0.9**0.5], abs=1e-5)
    assert greys([0.01, 1, 3], shoulder=0.0) == pytest.approx([0.01, 1, 1])


def test_contrast_pivots_on_the_middle():
    assert greys([0, 0.25, 0.5, 0.75, 1], contrast=1.0) == pytest.approx([0, 5 / 32, 0.5, 27 / 32, 1])


def test_quantisation():
    assert greys([0.1, 0.2, 0.6, 0.9], bits=2) == pytest.approx([0, 1 / 3, 2 / 3, 1])


def test_jpeg_loses_more_at_a_larger_step_and_nothing_at_zero():
    images = noise(1, 3, 16, 24).expand(3, -1, -1, -1)
    photos = developed(images, jpeg_step=torch.tensor([0.0, 1, 8]).reshape(3, 1, 1, 1))
    none, fine, coarse = (photos - images).abs().mean((1, 2, 3)).tolist()
    assert none < 1e-6 and 1e-3 < fine < coarse / 3


@pytest.mark.parametrize("size", [(16, 16), (13, 21)])
def test_jpeg_keeps_a_flat_grey(size):
    photo = developed(torch.full((3, *size), 0.5), jpeg_step=4.0)
    assert photo.shape == (3, *size)
    assert (photo - 0.5).abs().max() < 1 / 255
