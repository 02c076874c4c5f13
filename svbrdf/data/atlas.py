"""Materials of any sizes as 8-bit mipmaps in one flat tensor, and crops cut from it a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor

from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.material import MAP_CHANNELS, Material, unit

LEVELS = 6
MATERIAL_CHANNELS = sum(MAP_CHANNELS)


def level_sizes(size: Sequence[int]) -> list[tuple[int, int]]:
    return [(max(1, size[0] >> level), max(1, size[1] >> level)) for level in range(LEVELS)]


def pack(material: Material, photos: Float[Tensor, "n 3 h w"] | None = None) -> UInt8[Tensor, "*batch texels channels"]:
    """All mip levels, one after another. Colours take the sRGB curve, which keeps dark albedos apart."""
    levels = []
    for size in level_sizes(material.size):
        material = material.resized(size)
        # 127 is exactly 0, so that a flat normal stays flat.
        normal = (material.normal + 1) * (127 / 255)
        planes = [
            normal,
            linear_to_srgb(material.diffuse),
            material.roughness,
            linear_to_srgb(material.specular),
        ]
        if photos is not None:
            planes.append(linear_to_srgb(photos).flatten(0, 1))
        levels.append((torch.cat(planes, -3).clamp(0, 1) * 255).round().byte().flatten(-2).transpose(-1, -2))
        if photos is not None:
            break  # A photo is only ever cropped: its noise and clipping belong to its own resolution.
    return torch.cat(levels, dim=-2)


@dataclass(frozen=True, kw_only=True)
class Crop:
    """Where a square crop lies in a material."""

    index: Int[Tensor, " batch"]
    level: Int[Tensor, " batch"]
    centre: Float[Tensor, "batch 2"]
    """(column, row), in texels of that level."""
    axes: Float[Tensor, "batch 2 2"]
    """Takes a step (right, down) in the crop to a direction (right, down) in the material."""
    spacing: Float[Tensor, " batch"]
    """Texels from one pixel to the next."""


@dataclass(frozen=True)
class Atlas:
    texels: UInt8[Tensor, "texels channels"]
    layout: Int[Tensor, "materials levels 3"]
    """First texel, width and height of each level."""

    def crop(self, crop: Crop, size: int) -> tuple[Material, Float[Tensor, "batch n 3 size size"]]:
        """The crops' maps and stored photos. Past its edge a material is mirrored, so it need not tile."""
        start, width, height = self.layout[crop.index, crop.level][..., None, None].unbind(1)
        steps = torch.arange(size, device=self.texels.device) - (size - 1) / 2
        axes = (crop.axes * crop.spacing[:, None, None])[..., None, None]
        position = crop.centre[..., None, None] + axes[:, :, 0] * steps + axes[:, :, 1] * steps[:, None]
        left, right, across, mirror_x = _taps(position[:, 0], width)
        top, bottom, down, mirror_y = _taps(position[:, 1], height)

        def row(y: Tensor) -> Tensor:
            first = start + y * width
            return torch.lerp(self._fetch(first + left), self._fetch(first + right), across[:, None])

        values = torch.lerp(row(top), row(bottom), down[:, None]) / 255
        normal, diffuse, roughness, specular = values[:, :MATERIAL_CHANNELS].split(list(MAP_CHANNELS), dim=1)

        # Normals turn with the picture: into (right, down), through the transpose of the axes, and back to +Y up.
        x, y, z = (normal * (255 / 127) - 1).unbind(1)
        turned = crop.axes[:, 0, :, None, None] * (x * mirror_x)[:, None]
        turned = turned - crop.axes[:, 1, :, None, None] * (y * mirror_y)[:, None]
        normal = unit(torch.stack([turned[:, 0], -turned[:, 1], z.clamp_min(0.01)], dim=1))
        photos = srgb_to_linear(values[:, MATERIAL_CHANNELS:]).unflatten(1, (values.shape[1] // 3 - 3, 3))
        return Material(normal, srgb_to_linear(diffuse), roughness, srgb_to_linear(specular)), photos

    def _fetch(self, index: Int[Tensor, "batch h w"]) -> Float[Tensor, "batch channels h w"]:
        rows = self.texels.index_select(0, index.flatten()).unflatten(0, index.shape)
        return rows.permute(0, 3, 1, 2).contiguous().float()


def _taps(position: Tensor, length: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Both neighbours of each position on a mirrored axis, the weight of the second, and -1 where mirrored."""
    folded = position - 2 * length * torch.floor(position / (2 * length))
    mirrored = folded > length
    inside = torch.minimum((torch.where(mirrored, 2 * length - folded, folded) - 0.5).clamp_min(0), length - 1)
    first = inside.long()
    return first, torch.minimum(first + 1, length - 1), inside - first, 1 - 2 * mirrored.float()


def layout_of(sizes: Sequence[tuple[int, int]], starts: Sequence[int]) -> Int[Tensor, "materials levels 3"]:
    """The layout of materials of the given (height, width) whose packed texels begin at `starts`."""
    shapes = torch.tensor([level_sizes(size) for size in sizes]).reshape(-1, LEVELS, 2)
    areas = shapes.prod(-1)
    first = torch.tensor(starts, dtype=torch.long)[:, None] + areas.cumsum(1) - areas
    return torch.stack([first, shapes[..., 1], shapes[..., 0]], dim=-1)
