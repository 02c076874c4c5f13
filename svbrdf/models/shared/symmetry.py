"""Convolutions whose output turns and mirrors with their input (after Cohen and Welling 2016).

The weights are ordinary ones. They start symmetric and get only symmetric gradients, so each sample teaches what
all eight of its turned and mirrored copies would, and prediction costs nothing more.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from svbrdf.models.shared.layers import initialise

Mirror = tuple[tuple[int, int], ...]
"""For each channel of a mirrored image, the channel of the original that it shows, and its sign."""


@dataclass(frozen=True)
class Channels:
    """What each channel becomes under three mirrors that make up all eight symmetries of a square:
    left-right, top-bottom, and the transpose. Combine them as tuples, with + and *."""

    mirrors: tuple[Mirror, ...] = ((), (), ())

    def __len__(self) -> int:
        return len(self.mirrors[0])

    def __add__(self, other: "Channels") -> "Channels":
        pairs = zip(self.mirrors, other.mirrors, strict=True)
        return Channels(tuple(own + tuple((len(self) + source, sign) for source, sign in more) for own, more in pairs))

    def __mul__(self, count: int) -> "Channels":
        return sum([self] * count, Channels())

    def unshuffled(self) -> "Channels":
        """The channels that a pixel shuffle by 2 turns into these."""
        pairs = zip(self.mirrors, _CORNERS.mirrors, strict=True)
        return Channels(
            tuple(tuple((4 * source + at, sign) for source, sign in own for at, _ in corners) for own, corners in pairs)
        )


def _facing(directions: Sequence[tuple[int, int]]) -> Channels:
    """One channel for each (down, right) direction."""
    moved = [[(y, -x) for y, x in directions], [(-y, x) for y, x in directions], [(x, y) for y, x in directions]]
    return Channels(tuple(tuple((directions.index(direction), 1) for direction in mirror) for mirror in moved))


SCALAR = _facing([(0, 0)])
VECTOR = Channels((((0, -1), (1, 1)), ((0, 1), (1, -1)), ((1, -1), (0, -1))))
"""x to the right and y up."""
_SIDES = _facing([(-1, 0), (0, -1), (0, 1), (1, 0)])
_CORNERS = _facing([(-1, -1), (-1, 1), (1, -1), (1, 1)])
_OCTANTS = _facing([(y, x) for y in (-2, -1, 1, 2) for x in (-2, -1, 1, 2) if abs(x) != abs(y)])


def hidden_channels(width: int) -> Channels:
    """A mix for hidden layers. Mirrors only reorder these channels, so any activation may follow."""
    directed = _OCTANTS * (width // 12) + (_SIDES + _CORNERS) * (width // 32)
    return directed + SCALAR * (width - len(directed))


class SymmetricConv(nn.Conv2d):
    inputs: Tensor
    outputs: Tensor

    def __init__(self, inputs: Channels, outputs: Channels, kernel: int = 3, stride: int = 1, gain: float = 1) -> None:
        super().__init__(len(inputs), len(outputs), kernel, stride, (kernel - 1) // 2)
        self.register_buffer("inputs", torch.tensor(inputs.mirrors), persistent=False)
        self.register_buffer("outputs", torch.tensor(outputs.mirrors), persistent=False)
        initialise(self, gain)
        with torch.no_grad():
            symmetric = self.symmetric(self.weight)
            self.weight.copy_(symmetric * (self.weight.norm() / symmetric.norm().clamp_min(1e-12)))
        for parameter in self.parameters():
            parameter.register_hook(self.symmetric)

    def symmetric(self, values: Tensor) -> Tensor:
        """The mean of a kernel, or a bias, over the eight symmetries."""
        for mirror in range(3):
            source, sign = self.outputs[mirror].unbind(1)
            mirrored = values[source] * sign.view(-1, *[1] * (values.dim() - 1))
            if values.dim() == 4:
                source, sign = self.inputs[mirror].unbind(1)
                mirrored = mirrored[:, source] * sign[:, None, None]
                mirrored = mirrored.mT if mirror == 2 else mirrored.flip(-1 - mirror)
            values = (values + mirrored) / 2
        return values
