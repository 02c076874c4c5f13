"""The lamp network on a whole series, of any number of photos."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from svbrdf.devices import has_fast_bfloat16
from svbrdf.material import Material, unit
from svbrdf.material.maps import DARK
from svbrdf.models.lamps import MOST_LAMPS, LampNetwork
from svbrdf.prediction.predictor import Predictor
from svbrdf.prediction.tiles import add_tiles
from svbrdf.render import Scene, surface_points
from svbrdf.render.shading import incident_light

_HIGHEST = 4
"""So many lamps are in every group: those nearest the camera, which alone show the gloss and the metal."""
_DECISIVE = 4
_DIM_METAL = 0.05
"""The reflectance that a metal seems to have when the photos are exposed for its highlights."""


class LampMaps(NamedTuple):
    """The colour is in the units of the lamps' intensity, and may be above 1."""

    normal: Float[Tensor, "3 h w"]
    base_color: Float[Tensor, "3 h w"]
    roughness: Float[Tensor, "1 h w"]
    metalness: Float[Tensor, "1 h w"]

    def material(self) -> Material:
        color = self.base_color / self.base_color.amax(0).clamp_min(1)
        material = Material.from_metalness(self.normal, color, self.roughness, self.metalness)
        # What is darker than any paint, as a backdrop is, gets too little light to show the usual gloss.
        return replace(material, specular=material.specular * (color.amax(0) / DARK).clamp_max(1))


@torch.no_grad()
def predict_under_lamps(
    predictor: Predictor,
    photos: Float[Tensor, "n 3 h w"],
    lamps: Scene,
    beams: Float[Tensor, "n 1 #h #w"],
    most_groups: int = 3,
) -> LampMaps:
    """`beams` is a factor on each lamp's light. More photos than the network knows are mapped in groups."""
    network, lamps = predictor.network, lamps.for_each_light()
    assert isinstance(network, LampNetwork)
    groups, total = _groups(lamps)[:most_groups], torch.zeros(8, *photos.shape[-2:])

    def estimate(told: Scene, tile: Tensor, points: Tensor) -> Tensor:
        with torch.autocast(tile.device.type, torch.bfloat16, has_fast_bfloat16(tile.device)):
            return torch.cat(network.estimate(tile, points, told), dim=1)[0] / len(groups)

    for group in groups:
        own = photos[group].float().div_(beams[group])
        told = replace(lamps[group], ambient=_most_ambient(own, lamps[group]).expand(len(group), 3))[None]
        add_tiles(network, own, partial(estimate, told), total)
    normal, color, roughness, metal_logit = total.split([3, 3, 1, 1])
    # The network is blind to the lamps' strength, so it cannot know that no metal is as dark as a black backdrop.
    metal_logit = metal_logit + 6 * (color.mean(0) / _DIM_METAL).clamp(1e-3, 1).log()
    # The network gives the odds, but a surface is metal or not.
    return LampMaps(unit(normal), color, roughness, (_DECISIVE * metal_logit).sigmoid())


def _groups(lamps: Scene) -> list[Int[Tensor, " lamps"]]:
    """Each has at most `MOST_LAMPS`, from all around."""
    x, y, z = F.normalize(lamps.light, dim=1).T
    highest = z.argsort(descending=True)[:_HIGHEST].tolist()
    others = [index for index in torch.atan2(y, x).argsort().tolist() if index not in highest]
    count = max(1, math.ceil(len(others) / (MOST_LAMPS - _HIGHEST)))
    return [torch.tensor(highest + others[first::count]) for first in range(count)]


def _most_ambient(photos: Float[Tensor, "n 3 h w"], lamps: Scene) -> Float[Tensor, " 1"]:
    """The room's light can be no more than what is left in the deepest shadows."""
    stride = math.ceil(max(photos.shape[-2:]) / 128)
    points = surface_points(photos.shape[-2:], lamps.light.device)[:, ::stride, ::stride]
    to_light, arriving = incident_light(lamps, points)
    grey = (photos[..., ::stride, ::stride].to(points.device) / arriving).mean(1)
    albedo = grey.quantile(0.5, dim=0) / to_light[:, 2].mean(0)
    share = (grey.amin(0) / (albedo + 1e-9))[albedo >= albedo.mean() / 2]
    return (share.quantile(0.01) * arriving.mean() / math.pi)[None]
