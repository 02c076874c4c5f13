"""A loss term of your own. From the checkout:

svbrdf train --config cpu --set loss.extra=examples.own_loss:normal_edges=2 --out runs/edges
"""

from torch import Tensor

from svbrdf.material import Material


def normal_edges(predicted: Material, target: Material) -> Tensor:
    """The error in how the normals change from one pixel to the next. Maps are [batch, channels, h, w]."""
    error = predicted.normal - target.normal
    return error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean()
