"""The further maps of training targets, such as height and opacity."""

import re
from dataclasses import replace

import torch
from torch import Tensor

from svbrdf.config.settings import Config, ExtraMaps
from svbrdf.errors import UserError
from svbrdf.io.images.decoding import read_raster
from svbrdf.io.materials.sources import MaterialSource
from svbrdf.material import Material, normal_from_tilt, resize, tilt_from_normal
from svbrdf.material.height import height_from_normals
from svbrdf.render import surface_points
from svbrdf.render.shadows import relief

_SPELLINGS = {"occlusion": "ao|occ|occlusion|ambientocclusion", "emission": "emission|emissive"}


def read_target(source: MaterialSource, config: Config) -> tuple[Material, Tensor | None]:
    """The maps, and any photos. Of the extras that `config` asks for, only height and opacity may be missing."""
    data, wanted = config.data, config.extra_maps
    stored = source.read(normal_convention=data.normal_convention, photo_encoding=data.photo_encoding)
    height = stored.scaled_height(source.name) if "height" in dict(wanted) else None
    material = stored.material.with_extras(height=height)
    for key, channels in wanted:
        if key in ("height", "opacity"):
            continue
        image = material.extras[key] if key in material.extras else _tagged_map(source, key, channels)
        if image is None or len(image) != channels:
            raise UserError(f"{source.name} has no map '{key}' of {channels} channel(s), which data.extras asks for")
        material = material.with_extras(**{key: resize(image, material.size)})
    return material, stored.photos


def _tagged_map(source: MaterialSource, key: str, channels: int) -> Tensor | None:
    """The first channels of the image that has `key` as a word of its name, beyond what the normal map's name has."""
    word = re.compile(rf"(?<![a-z])(?:{_SPELLINGS.get(key, key)})(?![a-z])", re.IGNORECASE)
    for file in source.spare:
        if len(word.findall(file.member or file.name)) > len(word.findall(source.key)):
            raster = read_raster(file, color=False)
            return raster.data(raster.rgb[:channels])
    return None


def completed(material: Material, wanted: ExtraMaps) -> Material:
    """With exactly the `wanted` extras. A missing height comes from the normals, opacity is 1, and any other 0."""

    def derived(name: str, channels: int) -> Tensor:
        grey = material.roughness
        if name == "height":
            each = [height_from_normals(normal) for normal in material.normal.reshape(-1, 3, *material.size)]
            return torch.stack(each).view_as(grey)
        return grey.new_full((*grey.shape[:-3], channels, *material.size), name == "opacity")

    held = material.extras
    return replace(material, extras={name: held[name] if name in held else derived(name, n) for name, n in wanted})


def carried_over(crops: Material, changed: Material) -> Material:
    """`changed` with the extras of the `crops` that it was made from. What changed the slopes changes the height."""
    extras = dict(crops.extras)
    if "height" in extras:
        added = tilt_from_normal(changed.normal) - tilt_from_normal(crops.normal)
        ramp = (added.mean((2, 3), keepdim=True) * surface_points(crops.size, crops.device)[:2]).sum(1, keepdim=True)
        height = extras["height"] + relief(normal_from_tilt(added))[0] * (2 / crops.size[0]) - ramp
        extras["height"] = height - height.mean((2, 3), keepdim=True)
    return replace(changed, extras=extras)
