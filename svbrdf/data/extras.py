"""The further maps of training targets, such as height and opacity."""

from dataclasses import replace

import torch
from torch import Tensor

from svbrdf.config.settings import ExtraMaps
from svbrdf.errors import UserError
from svbrdf.io.materials.sources import StoredMaterial
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.height import height_from_normals
from svbrdf.render import surface_points
from svbrdf.render.shadows import relief


def read_target(stored: StoredMaterial, name: str, wanted: ExtraMaps) -> Material:
    """The material called `name`. Of the `wanted` maps, only height and opacity may be missing."""
    material = stored.material.with_extras(height=stored.scaled_height(name) if "height" in dict(wanted) else None)
    for key, channels in wanted:
        if key not in ("height", "opacity") and len(material.extras.get(key, ())) != channels:
            raise UserError(f"{name} has no map '{key}' of {channels} channel(s), which data.extras asks for")
    return material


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
