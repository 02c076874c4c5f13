"""The layers that are written for speed against their plain forms, on values and gradients."""

import pytest
import torch
import torch.nn.functional as F

from svbrdf.models.shared.cues import compress
from svbrdf.models.shared.layers import Residual, enlarge, fourth_power, halve, modulate
from svbrdf.render.sensor import binomial_blur

BLOCK = Residual(4)
TAPS = torch.tensor([0.25, 0.5, 0.25])
PAIRS = {
    "halve": (halve, lambda x: F.avg_pool2d(x, 2)),
    "enlarge": (lambda x: enlarge(x, 8), lambda x: F.interpolate(x, scale_factor=8, mode="bilinear")),
    "fourth_power": (fourth_power, lambda x: x**4),
    "compress": (compress, lambda x: 16 * x / (1 + 48 * x.abs()).sqrt()),
    "modulate": (
        lambda x: modulate(x[:, :2], x.flip(0)),
        lambda x: x[:, :2] * (1 + x.flip(0)[:, :2]) + x.flip(0)[:, 2:],
    ),
    "residual": (BLOCK, lambda x: x + BLOCK.second(F.relu(BLOCK.first(x)))),
    "blur": (
        binomial_blur,
        lambda x: F.conv2d(F.pad(x, (1,) * 4, mode="replicate"), TAPS.outer(TAPS).expand(4, 1, 3, 3), groups=4),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_fast_layer_is_the_plain_one_and_leaves_its_input_alone(name):
    generator = torch.Generator().manual_seed(0)
    original = torch.randn(2, 4, 6, 10, generator=generator)
    image = original.clone().requires_grad_()
    fast, plain = (function(image * 1) for function in PAIRS[name])
    torch.testing.assert_close(fast, plain)

    weights = torch.randn(plain.shape, generator=generator)
    gradients = (torch.autograd.grad(result, image, weights) for result in (fast, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)

    with torch.no_grad():
        torch.testing.assert_close(PAIRS[name][0](image), plain)
    assert torch.equal(image, original)
