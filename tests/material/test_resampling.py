import pytest
import torch
import torch.nn.functional as F

from svbrdf.material.resampling import shrink


@pytest.mark.parametrize("size", [(12, 18), (6, 6), (4, 9), (1, 1), (5, 9), (4, 7), (11, 17), (24, 18)])
def test_shrinking_is_by_exact_area_whether_or_not_the_sizes_divide(size):
    image = torch.rand(2, 3, 12, 18, generator=torch.Generator().manual_seed(0))
    finest = image.repeat_interleave(size[0], dim=2).repeat_interleave(size[1], dim=3)
    torch.testing.assert_close(shrink(image, size), F.avg_pool2d(finest, (12, 18)))


def test_shrinking_to_the_same_size_gives_a_copy():
    image = torch.ones(3, 4, 4)
    shrink(image, (4, 4)).zero_()
    assert image.min() == 1
