"""A photo for an empty shelf, which the package renders itself."""

import torch

from svbrdf.data.draws import generator_for
from svbrdf.data.procedural.canvas import Canvas, Layer, smoothstep
from svbrdf.io.images import encode_image
from svbrdf.material import Material
from svbrdf.metrics import shown
from svbrdf.render import standard

NAME = "Example cobbles.jpg"
_SIDE, _STONES = 768, 7


@torch.no_grad()
def example_photo() -> bytes:
    """A JPEG of worn cobbles under a phone's flash."""
    return encode_image(shown(standard.capture_photos(_cobbles(), 1)[0, 0]), ".jpg")


def _cobbles() -> Material:
    canvas, one = Canvas(1, _SIDE, generator_for(1)), torch.ones(1, 1, 1, 1)

    def rgb(*values: float) -> torch.Tensor:
        return torch.tensor(values).view(1, 3, 1, 1)

    cells = canvas.voronoi(_STONES * one, 0.75 * one, 0.015 * one)
    inside = canvas.blurred(cells.border, 5) - 0.055
    own, grain, grit = canvas.per_cell(cells.number, 2), canvas.noise(14, 2.1), canvas.noise(150, 1.5)
    tone = torch.lerp(rgb(0.20, 0.19, 0.19), rgb(0.42, 0.21, 0.11), (own[:, :1] + 1) / 2)
    mottle = 0.25 * own[:, 1:] + 0.12 * canvas.noise(25, 1.2) + 0.05 * grit
    dome = 0.016 * (1 - (-inside.clamp_min(0) / 0.11).exp())
    stone = Layer(dome + canvas.with_slope(grain, 0.16 * one), tone * mottle.exp(), 0.47 - 0.03 * grain, 0 * one)
    sand = Layer(canvas.with_slope(grit, 0.25 * one), rgb(0.11, 0.09, 0.065) * (0.25 * grit).exp(), 0.9 * one, 0 * one)
    return canvas.finish(stone.over(sand, smoothstep(inside / 0.02)))
