"""The pictures that a run shows in TensorBoard. Each is one grid of labelled tiles, as sRGB."""

import math

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.config import LossConfig
from svbrdf.data.feeds import Batch
from svbrdf.io.images.sheets import as_image, grid, labelled
from svbrdf.losses import Probes, log_renders
from svbrdf.material import MAP_NAMES, Material
from svbrdf.metrics import shown
from svbrdf.render import render, standard

Tiles = dict[str, Tensor]
"""By their labels."""
_SMALLEST_TILE = 128


def comparison(seen: Float[Tensor, "n 3 h w"], truth: Material, prediction: Material) -> Image.Image:
    def row(whose: str, material: Material) -> Tiles:
        high, low = shown(render(material, standard.relight_scene().for_each_light()[[0, 5]]))
        relit = {f"{whose}, lit from 70°": high, f"{whose}, lit from 45°": low}
        return _photos(seen) | _maps(whose, material, prediction) | relit

    return _grid([row("true", truth), row("predicted", prediction)])


def training_batch(batch: Batch, prediction: Material) -> Image.Image:
    return _grid(
        [
            _photos(photos) | _maps("true", batch.material[i], prediction[i]) | _maps("predicted", prediction[i])
            for i, photos in enumerate(batch.photos)
        ]
    )


def real(photos_srgb: Float[Tensor, "batch m 3 h w"], renders_srgb: Tensor, prediction: Material) -> Image.Image:
    """The network saw only the first photo of each sample."""
    rows = [_maps("predicted", prediction[i]) for i in range(len(photos_srgb))]
    for tiles, photos, renders in zip(rows, photos_srgb, renders_srgb, strict=True):
        for number, (photo, rendered) in enumerate(zip(photos, renders, strict=True), 1):
            tiles |= {f"{'seen' if number == 1 else 'unseen'} photo {number}": photo, f"render {number}": rendered}
    return _grid(rows)


def loss_renderings(batch: Batch, prediction: Material, probes: Probes, config: LossConfig) -> Image.Image:
    """The log renders of one sample. Black is R = 0, and white R = 1."""
    black, white = math.log(config.epsilon), math.log(1 + config.epsilon)

    def row(whose: str, material: Material) -> Tiles:
        renders = (log_renders(material, batch.points, probes.scene, config)[0] - black) / (white - black)
        return {f"{whose}, light {number}": image for number, image in enumerate(renders, 1)}

    return _grid([row("true", batch.material), row("predicted", prediction)])


def _photos(seen: Tensor) -> Tiles:
    return {f"seen photo {number}": photo for number, photo in enumerate(linear_to_srgb(seen), 1)}


def _maps(whose: str, material: Material, like: Material | None = None) -> Tiles:
    """With the extras that `like` has. Each but opacity goes from black at its least to white at its most."""
    normal, diffuse, roughness, specular = material.maps
    images = [(normal + 1) / 2, linear_to_srgb(diffuse), roughness, linear_to_srgb(specular)]
    tiles = dict(zip(MAP_NAMES, images, strict=True))
    for name in (like or material).extras:
        image = material.extras.get(name, 0 * roughness)
        image = image if len(image) == 3 else image[:1]
        tiles[name] = image if name == "opacity" else (image - image.min()) / (image.max() - image.min() + 1e-9)
    return {f"{whose} {name}": image for name, image in tiles.items()}


def _grid(rows: list[Tiles]) -> Image.Image:
    def cell(label: str, tile: Tensor) -> Image.Image:
        image = as_image(tile.nan_to_num())
        zoom = math.ceil(_SMALLEST_TILE / image.width)
        return labelled(label, image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST))

    return grid([cell(*tile) for row in rows for tile in row.items()], len(rows[0]), gap=2)
