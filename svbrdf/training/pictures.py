"""The pictures that a run shows in TensorBoard. Each is one grid of tiles, as sRGB."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.config import LossConfig
from svbrdf.data.feeds import Batch
from svbrdf.losses import Probes, log_renders
from svbrdf.material import Material
from svbrdf.render import standard

Picture = Float[Tensor, "3 h w"]
KEY = (
    "Validation, top row: the first photo, then the true normal, diffuse, roughness and specular maps, and two "
    "renderings. Bottom row: the last photo, then the same from the prediction with one photo.\n\n"
    "Real captures: the first photo and its render, the predicted maps, then the last photo and its render.\n\n"
    "Training batch: a row for each sample, with its photos, its true maps and the predicted ones.\n\n"
    "Real and rendered: a row for each crop of a capture, with its predicted maps, then pairs of a real photo and its "
    "render. The network saw only the first photo.\n\n"
    "Loss renderings: the log renders of one sample that the loss compares, the true above the predicted."
)


def comparison(photos: Float[Tensor, "n 3 h w"], truth: Material, prediction: Material) -> Picture:
    def row(photo: Tensor, material: Material) -> list[Tensor]:
        return [linear_to_srgb(photo), *_maps(material), *standard.relit_srgb(material)[torch.tensor([0, 5])]]

    return _grid([row(photos[0], truth), row(photos[-1], prediction)])


def capture(photos: Float[Tensor, "n 3 h w"], prediction: Material, renders_srgb: Tensor) -> Picture:
    first, last = linear_to_srgb(photos[0]), linear_to_srgb(photos[-1])
    return _grid([[first, renders_srgb[0], *_maps(prediction), last, renders_srgb[-1]]])


def training_batch(batch: Batch, prediction: Material) -> Picture:
    photos = linear_to_srgb(batch.photos)
    return _grid([[*photos[i], *_maps(batch.material[i]), *_maps(prediction[i])] for i in range(len(photos))])


def real_batch(photos_srgb: Float[Tensor, "batch m 3 h w"], renders_srgb: Tensor, prediction: Material) -> Picture:
    pairs = torch.stack([photos_srgb, renders_srgb], dim=2).flatten(1, 2)
    return _grid([[*_maps(prediction[i]), *pairs[i]] for i in range(len(pairs))])


def loss_renderings(batch: Batch, prediction: Material, probes: Probes, config: LossConfig) -> Picture:
    """Black is R = 0, and white R = 1."""
    black, white = math.log(config.epsilon), math.log(1 + config.epsilon)
    renders = [log_renders(material, batch.points, probes.scene, config) for material in (batch.material, prediction)]
    return _grid([list((images[0] - black) / (white - black)) for images in renders])


def _maps(material: Material) -> list[Tensor]:
    roughness = material.roughness.expand(3, -1, -1)
    return [(material.normal + 1) / 2, linear_to_srgb(material.diffuse), roughness, linear_to_srgb(material.specular)]


def _grid(rows: list[list[Tensor]]) -> Picture:
    from torchvision.utils import make_grid  # The first step should not wait for this import.

    return make_grid([tile.cpu() for row in rows for tile in row], len(rows[0]))
