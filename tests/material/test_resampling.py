import pytest
import torch
import torch.nn.functional as F

from svbrdf.material import resize


@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize("size", [(12, 18), (6, 6), (4, 9), (1, 1), (5, 9), (4, 7), (11, 17), (24, 18), (5, 31)])
def test_resizing_is_by_exact_area_whether_or_not_the_sizes_divide(size, learning):
    image = torch.rand(2, 3, 12, 18, generator=torch.Generator().manual_seed(0)).requires_grad_(learning)
    finest = image.repeat_interleave(size[0], dim=2).repeat_interleave(size[1], dim=3)
    torch.testing.assert_close(resize(image, size, grow="area"), F.avg_pool2d(finest, (12, 18)))


@pytest.mark.parametrize("size", [(1, 1), (100, 111), (43, 200), (7, 333)])
def test_a_large_image_shrinks_to_the_same_means(size):
    image = torch.rand(2, 300, 333, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(resize(image, size), resize(image.clone().requires_grad_(), size), atol=3e-5, rtol=0)


@pytest.mark.parametrize("learning", [False, True])
def test_a_missing_pixel_spoils_only_its_own_place(learning):
    image = torch.ones(1, 12, 18)
    image[0, 0, 0] = torch.nan
    assert resize(image.requires_grad_(learning), (5, 7)).isnan().nonzero().tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("grow", ["linear", "cubic"])
def test_growing_keeps_a_ramp_straight_and_the_precision_as_it_is(grow):
    grown = resize(torch.arange(16.0).expand(2, 1, 4, 16).half(), (3, 32), grow=grow)
    assert grown.dtype == torch.half
    torch.testing.assert_close(grown[1, 0, 2, 4:-4].float(), torch.arange(4, 28) / 2 - 0.25, atol=0.06, rtol=0)
