"""Materials of any sizes as 8-bit mipmaps in one flat tensor, and crops cut from it a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor

from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.compiling import compilable, for_some
from svbrdf.config.settings import ExtraMaps
from svbrdf.material import MAP_CHANNELS, Material, unit

LEVELS = 6
MATERIAL_CHANNELS = sum(MAP_CHANNELS)
Place = tuple[tuple[int, int], int]
"""A material's height and width, and the first of its packed texels."""
_ZERO = 127
"""The stored value of a normal's component that is exactly 0, so that a flat normal stays flat."""


def level_sizes(size: Sequence[int]) -> list[tuple[int, int]]:
    return [(max(1, size[0] >> level), max(1, size[1] >> level)) for level in range(LEVELS)]


def texel_bytes(photos: int, extras: ExtraMaps) -> int:
    return MATERIAL_CHANNELS + 3 * photos + 2 * sum(channels for _, channels in extras)


def pack(material: Material, photos: Float[Tensor, "n 3 h w"] | None = None) -> UInt8[Tensor, "*batch texels channels"]:
    """All mip levels, one after another. Colours take the sRGB curve, which keeps dark albedos apart.

    Extras may have any range, and come last as the bytes of half floats.
    """
    levels = []
    for size in level_sizes(material.size):
        material = material.resized(size)
        normal = (material.normal + 1) * (_ZERO / 255)
        planes = [normal, linear_to_srgb(material.diffuse), material.roughness, linear_to_srgb(material.specular)]
        if photos is not None:
            planes.append(linear_to_srgb(photos).flatten(0, 1))
        stored = [torch.cat(planes, -3).clamp_(0, 1).mul_(255).round_().byte().flatten(-2).mT]
        for image in material.extras.values():
            stored.append(image.half().flatten(-2).mT[..., None].contiguous().view(torch.uint8).flatten(-2))
        levels.append(torch.cat(stored, dim=-1))
        if photos is not None:
            break  # A photo is only ever cropped: its noise and clipping belong to its own resolution.
    return torch.cat(levels, dim=-2)


@dataclass(frozen=True, kw_only=True)
class Crop:
    """Where a square crop lies in a material."""

    level: Int[Tensor, "batch 3"]
    """Its row of the atlas's layout."""
    centre: Float[Tensor, "batch 2"]
    """(column, row), in texels of that level."""
    axes: Float[Tensor, "batch 2 2"]
    """Takes a step (right, down) in the crop to a direction (right, down) in the material."""
    spacing: Float[Tensor, " batch"]
    """Texels from one pixel to the next."""

    def __getitem__(self, rows: Tensor) -> "Crop":
        return Crop(**{name: value[rows] for name, value in vars(self).items()})


@dataclass(frozen=True)
class Atlas:
    """One material for each sample."""

    texels: UInt8[Tensor, "texels channels"]
    layout: Int[Tensor, "batch levels 3"]
    """First texel, width and height of each level."""
    extras: ExtraMaps = ()

    def crop(self, crop: Crop, size: int) -> tuple[Material, Float[Tensor, "batch n 3 size size"]]:
        """The crops' maps and stored photos. Past its edge a material is mirrored, so it need not tile."""
        values = self._read(crop, size)
        plain, *images = values.split([self._plain_bytes, *(channels for _, channels in self.extras)], dim=1)
        material, photos = _decoded(plain, crop.axes)
        if not self.extras:
            return material, photos
        zoom = crop.level[:, 1:].amax(1) / (size * crop.spacing)
        material = material.with_extras(**dict(zip(dict(self.extras), images, strict=True)))
        return material.with_height_times(zoom[:, None, None, None]), photos

    @property
    def _plain_bytes(self) -> int:
        """Of a texel, before its extras."""
        return self.texels.shape[1] - 2 * sum(channels for _, channels in self.extras)

    def _read(self, crop: Crop, size: int) -> Float[Tensor, "batch channels size size"]:
        start, width, height = crop.level[..., None, None, None].unbind(1)
        steps = torch.arange(size, device=self.texels.device) - (size - 1) / 2
        axes = (crop.axes * crop.spacing[:, None, None])[..., None, None]
        position = crop.centre[..., None, None] + axes[:, :, 0] * steps + axes[:, :, 1] * steps[:, None]
        (x, across, mirror_x), (y, down, mirror_y) = _folded(position[:, :1], width), _folded(position[:, 1:], height)
        index = start + y * width + x

        def between(first: Tensor, index: Tensor, width: Tensor, across: Tensor, down: Tensor) -> Tensor:
            right, below = across > 0, index + width * (down > 0)
            bottom = self._fetch(below).lerp_(self._fetch(below + right), across)
            return first.lerp_(self._fetch(index + right), across).lerp_(bottom, down)

        # Most crops are upright and take their texels one for one.
        values = for_some(across + down > 0, between, self._fetch(index), index, width, across, down)
        values[:, :1].sub_(_ZERO).mul_(mirror_x).add_(_ZERO)
        values[:, 1:2].sub_(_ZERO).mul_(mirror_y).add_(_ZERO)
        return values

    def _fetch(self, index: Int[Tensor, "batch 1 h w"]) -> Float[Tensor, "batch channels h w"]:
        rows = self.texels.index_select(0, index.flatten()).unflatten(0, index[:, 0].shape)
        if self.extras:
            halves = rows[..., self._plain_bytes :].contiguous().view(torch.float16)
            rows = torch.cat([rows[..., : self._plain_bytes].half(), halves], dim=-1)
        return rows.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)


@compilable()
def _decoded(values: Tensor, axes: Float[Tensor, "batch 2 2"]) -> tuple[Material, Float[Tensor, "batch n 3 h w"]]:
    normal, diffuse, roughness, specular = values[:, :MATERIAL_CHANNELS].split(list(MAP_CHANNELS), dim=1)
    # Normals turn with the picture: into (right, down), through the transpose of the axes, and back to +Y up.
    x, y, z = (normal / _ZERO).sub_(1).split(1, dim=1)
    turned = axes[:, 0, :, None, None] * x - axes[:, 1, :, None, None] * y
    normal = unit(torch.cat([turned[:, :1], -turned[:, 1:], z.clamp_min(0.01)], dim=1))
    diffuse, specular, photos = (
        srgb_to_linear(colors / 255) for colors in (diffuse, specular, values[:, MATERIAL_CHANNELS:])
    )
    return Material(normal, diffuse, roughness / 255, specular), photos.unflatten(1, (values.shape[1] // 3 - 3, 3))


def _folded(position: Tensor, length: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The texel before each position on a mirrored axis, the weight of the next one, and -1 where mirrored."""
    from_edge = position - 2 * length * torch.round(position / (2 * length))
    inside = torch.minimum((from_edge.abs() - 0.5).clamp_min(0), length - 1)
    return inside.long(), inside.frac(), torch.ones_like(inside).copysign(from_edge)


def layout_of(places: Sequence[Place]) -> Int[Tensor, "batch levels 3"]:
    shapes = torch.tensor([level_sizes(size) for size, _ in places])
    areas = shapes.prod(-1)
    first = torch.tensor([[start] for _, start in places]) + areas.cumsum(1) - areas
    return torch.stack([first, shapes[..., 1], shapes[..., 0]], dim=-1)
