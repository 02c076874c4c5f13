"""A first run of an own network, before it trains or loads its weights.

It gives lazy layers their shapes, finds out whether the network takes only one size, and turns what would fail later
into one message.
"""

import logging

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from svbrdf.errors import UserError, is_out_of_memory
from svbrdf.models.network import Hints, Network
from svbrdf.models.own import AdaptedNetwork
from svbrdf.own_code import describe_error
from svbrdf.render import surface_points

log = logging.getLogger(__name__)


@torch.no_grad()
def try_out(network: Network, frame: int, device: torch.device, photos: int = 1) -> None:
    """Moves it to `device`. `frame` is the side that it trains at, and `photos` the most that it gets."""
    kind = network.config.kind
    if frame % network.stride and isinstance(network, AdaptedNetwork):
        raise UserError(f"{kind} has a stride of {network.stride}: make data.size, now {frame}, a multiple of it")
    network.to(device).eval()
    # A layer that sets itself up from its first input must not keep this one.
    before = {name: value.clone() for name, value in network.state_dict().items() if not is_lazy(value)}
    if why := _failure(network, 1, (frame, frame), device):
        raise UserError(
            f"{kind} fails on one photo of {frame} × {frame} pixels: {why}. "
            "If it takes only one size, set data.size to that"
        )
    if photos > 1 and (why := _failure(network, photos, (frame, frame), device)):
        raise UserError(
            f"{kind} fails on {photos} photos: {why}. If it takes only one, set network.pooling=none and scene.photos=1"
        )
    if unshaped := [name for name, value in network.state_dict().items() if is_lazy(value)]:
        raise UserError(f"{kind} has a lazy layer that prediction does not use, {unshaped[0]}: give its input's size")
    other = frame + network.stride, frame + 2 * network.stride
    if isinstance(network, AdaptedNetwork) and _failure(network, 1, other, device):
        log.info("%s takes only %d × %d pixels, so other sizes are mapped in tiles of that one", kind, frame, frame)
        network.only_side = frame
    network.load_state_dict(before, strict=False)
    network.train()


def _failure(network: Network, count: int, size: tuple[int, int], device: torch.device) -> str | None:
    points = surface_points(size, device)[None]
    photos: Tensor = (0.5 + 0.25 * points[:, None]).repeat(1, count, 1, 1, 1)
    try:
        network.detail(photos, points, network.survey(photos, points, Hints()))
    except Exception as error:  # The network is the user's, and may raise anything.
        if is_out_of_memory(error):
            raise
        return str(error) if isinstance(error, UserError) else describe_error(error)
    return None
