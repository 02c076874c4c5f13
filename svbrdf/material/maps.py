"""The Material type: four linear maps, and any further ones by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.resampling import Growth, resize
from svbrdf.threads import in_threads

DIELECTRIC_SPECULAR = 0.04
DARK = 0.01
"""Added to a linear colour before a logarithm or a ratio, which would blow up at black."""
MAP_NAMES = ("normal", "diffuse", "roughness", "specular")
MAP_CHANNELS = (3, 3, 1, 3)
MASK = "mask of edit "
"""Begins the names of the extras in which the masks of edits move along with the maps."""


def unit(vector: Float[Tensor, "*batch 3 h w"]) -> Float[Tensor, "*batch 3 h w"]:
    return vector * (vector * vector).sum(-3, keepdim=True).clamp_min(1e-20).rsqrt()


def normal_from_tilt(tilt: Float[Tensor, "*batch 2 h w"]) -> Float[Tensor, "*batch 3 h w"]:
    """The unit normal along (tilt_x, tilt_y, 1). Tilt is minus the gradient of the height."""
    return unit(torch.cat([tilt, torch.ones_like(tilt[..., :1, :, :])], dim=-3))


def tilt_from_normal(normal: Float[Tensor, "*batch 3 h w"]) -> Float[Tensor, "*batch 2 h w"]:
    # The floor keeps a normal that lies in the surface from giving an infinite slope.
    return normal[..., :2, :, :] / normal[..., 2:, :, :].clamp_min(0.01)


def fit_size(size: Sequence[int], longer_side: int) -> tuple[int, int]:
    """The (height, width) that has the aspect of `size` and the given longer side."""
    scale = longer_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def size_within(size: Sequence[int], side: int) -> tuple[int, int]:
    """`size`, shrunk where its longer side is more than `side`."""
    return fit_size(size, min(side, max(size)))


def row_bands(size: Sequence[int], pixels: int = 1 << 17) -> list[slice]:
    """Slices that cover an image's rows, each so small that its temporaries stay in the processor's cache."""
    step = max(1, pixels // size[1])
    return [slice(start, min(start + step, size[0])) for start in range(0, size[0], step)]


def for_bands(work: Callable[[slice], object], size: Sequence[int], device: torch.device | str = "cpu") -> None:
    """Call `work` on each of the `row_bands`: on all cores, unless starting threads would take longer."""
    bands = row_bands(size)
    list(in_threads(work, bands, device) if len(bands) > 8 else map(work, bands))


def centre_window(size: Sequence[int], side: int) -> tuple[Any, slice, slice]:
    """An index that cuts each axis of an image of `size` to its middle `side` pixels, where it has more."""
    top, left = (max(0, (length - side) // 2) for length in size)
    return ..., slice(top, top + side), slice(left, left + side)


@dataclass(frozen=True)
class Material:
    """A spatially varying BRDF. All maps are linear; row 0 is the top, and normals have +Y up."""

    normal: Float[Tensor, "*batch 3 h w"]
    diffuse: Float[Tensor, "*batch 3 h w"]
    roughness: Float[Tensor, "*batch 1 h w"]
    specular: Float[Tensor, "*batch 3 h w"]
    extras: Mapping[str, Float[Tensor, "*batch c h w"]] = field(default_factory=dict)
    """Further maps by name. `height` is in surface units, and `opacity` is 1 where the surface is solid."""

    @staticmethod
    def from_metalness(normal: Tensor, base_color: Tensor, roughness: Tensor, metalness: Tensor) -> "Material":
        specular = DIELECTRIC_SPECULAR * (1 - metalness) + base_color * metalness
        return Material(normal, base_color * (1 - metalness), roughness, specular)

    @staticmethod
    def uniform(
        size: tuple[int, int],
        diffuse: float | Sequence[float] = 0.5,
        roughness: float = 0.6,
        specular: float | Sequence[float] = DIELECTRIC_SPECULAR,
    ) -> "Material":
        """A flat material that is the same everywhere."""

        def fill(value: float | Sequence[float], channels: int) -> Tensor:
            return torch.tensor(value, dtype=torch.float32).reshape(-1, 1, 1).expand(channels, *size).clone()

        return Material(fill((0, 0, 1), 3), fill(diffuse, 3), fill(roughness, 1), fill(specular, 3))

    @staticmethod
    def joined(materials: Sequence["Material"], join: Callable[[Sequence[Tensor]], Tensor]) -> "Material":
        """Each map is `join` of the materials' maps of that name, as with `torch.cat`.

        An extra that some lack is left out, except that a material without opacity is solid.
        """
        if any("opacity" in material.extras for material in materials):
            materials = [
                m.with_extras(opacity=m.extras.get("opacity", torch.ones_like(m.roughness))) for m in materials
            ]
        names = [name for name in materials[0].extras if all(name in material.extras for material in materials)]
        normal, diffuse, roughness, specular = [join(maps) for maps in zip(*(m.maps for m in materials), strict=True)]
        extras = {name: join([material.extras[name] for material in materials]) for name in names}
        return Material(normal, diffuse, roughness, specular, extras)

    @staticmethod
    def stack(materials: Sequence["Material"]) -> "Material":
        return Material.joined(materials, lambda maps: torch.stack(tuple(maps)))

    @property
    def maps(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The four maps, in the order of MAP_NAMES."""
        return self.normal, self.diffuse, self.roughness, self.specular

    @property
    def images(self) -> tuple[Tensor, ...]:
        """The four maps, and then the extras."""
        return *self.maps, *self.extras.values()

    @property
    def size(self) -> tuple[int, int]:
        """(height, width)"""
        return self.normal.shape[-2], self.normal.shape[-1]

    @property
    def device(self) -> torch.device:
        return self.normal.device

    def with_extras(self, **extras: Tensor | None) -> "Material":
        """With these further maps added or replaced, each [..., channels, h, w]. None removes one."""
        for name, image in extras.items():
            if name in MAP_NAMES:
                raise ValueError(f"{name} is one of the four maps, and cannot name an extra")
            if image is not None and (image.ndim != self.normal.ndim or image.shape[-2:] != self.normal.shape[-2:]):
                wanted = [*self.normal.shape[:-3], "channels", *self.size]
                raise ValueError(f"the extra map {name} has the shape {list(image.shape)}, and should have {wanted}")
        merged = {**self.extras, **extras}
        return replace(self, extras={name: image for name, image in merged.items() if image is not None})

    def with_height_times(self, factor: float | Tensor) -> "Material":
        """For a frame that has changed: surface units are half its longer side."""
        return self.with_extras(height=self.extras["height"] * factor) if "height" in self.extras else self

    def map(self, function: Callable[[Tensor], Tensor]) -> "Material":
        """Apply `function` to each map, extras included."""
        normal, diffuse, roughness, specular = [function(image) for image in self.maps]
        extras = {name: function(image) for name, image in self.extras.items()}
        return Material(normal, diffuse, roughness, specular, extras)

    def __getitem__(self, index: Any) -> "Material":
        """Index every map alike: `batch[0]`, `batch[:, None]`, `material[..., :64, :64]`."""
        return self.map(lambda image: image[index])

    def to(self, target: torch.device | torch.dtype | str) -> "Material":
        return self.map(lambda image: image.to(target))

    def cropped(self, window: Any) -> "Material":
        """`self[window]` as a surface of its own: the height is in the units of the smaller frame."""
        part = self[window]
        return part.with_height_times(max(self.size) / max(part.size))

    def resized(self, size: tuple[int, int], *, grow: Growth = "linear", wraps: bool = False) -> "Material":
        if self.size == tuple(size):
            return self
        result = self.map(lambda image: resize(image, size, grow=grow, wraps=wraps))
        return replace(result, normal=unit(result.normal))

    def centre_square(self, side: int) -> "Material":
        """The largest central square, resized to `side`. Stretching the whole would bend its slopes."""
        return self.cropped(centre_window(self.size, min(self.size))).resized((side, side))

    def blended(self, other: "Material", weight: Float[Tensor, "*#batch 1 #h #w"]) -> "Material":
        """This material where `weight` is 0 and `other` where it is 1. Normals blend as slopes."""
        pair = [replace(material, normal=tilt_from_normal(material.normal)) for material in (self, other)]
        result = Material.joined(pair, lambda maps: torch.lerp(maps[0], maps[1], weight))
        return replace(result, normal=normal_from_tilt(result.normal))

    def mixed(self, edited: "Material", mask: Float[Tensor, "1 h w"] | None) -> "Material":
        """`edited` where `mask` is white, or everywhere without one. Where it is black, every bit stays.

        So do the extras that `edited` lacks.
        """
        edited = replace(edited, extras={**self.extras, **edited.extras})
        if mask is None:
            return edited
        weight = mask.to(self.device)
        result = Material.joined([self, edited], lambda m: m[0] if m[0] is m[1] else m[0].lerp(m[1], weight))
        if result.normal is self.normal:
            return result
        return replace(result, normal=torch.where(weight > 0, unit(result.normal), self.normal))
