"""The Material type: four linear maps, and conversions to and from base colour and metalness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

DIELECTRIC_SPECULAR = 0.04
DARK = 0.01
"""Added to a linear colour before a logarithm or a ratio, which would blow up at black."""
MAP_NAMES = ("normal", "diffuse", "roughness", "specular")
MAP_CHANNELS = (3, 3, 1, 3)


def unit(vector: Float[Tensor, "*batch 3 h w"]) -> Float[Tensor, "*batch 3 h w"]:
    return vector * (vector * vector).sum(-3, keepdim=True).clamp_min(1e-20).rsqrt()


def normal_from_tilt(tilt: Float[Tensor, "*batch 2 h w"]) -> Float[Tensor, "*batch 3 h w"]:
    """The unit normal along (tilt_x, tilt_y, 1). Tilt is minus the gradient of the height."""
    return unit(torch.cat([tilt, torch.ones_like(tilt[..., :1, :, :])], dim=-3))


def tilt_from_normal(normal: Float[Tensor, "*batch 3 h w"]) -> Float[Tensor, "*batch 2 h w"]:
    # The floor keeps a normal that lies in the surface from giving an infinite slope.
    return normal[..., :2, :, :] / normal[..., 2:, :, :].clamp_min(0.01)


def resize(image: Float[Tensor, "*batch c h w"], size: tuple[int, int]) -> Float[Tensor, "*batch c h2 w2"]:
    """Resize to (height, width): by area when shrinking, bilinearly when growing."""
    if tuple(image.shape[-2:]) == tuple(size):
        return image
    flat = image.reshape(-1, *image.shape[-3:])
    if size[0] <= image.shape[-2] and size[1] <= image.shape[-1]:
        flat = F.interpolate(flat, size, mode="area")
    else:
        flat = F.interpolate(flat, size, mode="bilinear", antialias=True)
    return flat.reshape(*image.shape[:-2], *size)


def fit_size(size: Sequence[int], longer_side: int) -> tuple[int, int]:
    """The (height, width) that has the aspect of `size` and the given longer side."""
    scale = longer_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def row_bands(size: Sequence[int], pixels: int = 1 << 17) -> list[slice]:
    """Slices that cover an image's rows, each so small that its temporaries stay in the processor's cache."""
    step = max(1, pixels // size[1])
    return [slice(start, min(start + step, size[0])) for start in range(0, size[0], step)]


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
    def stack(materials: Sequence["Material"]) -> "Material":
        return Material(*(torch.stack(maps) for maps in zip(*(m.maps for m in materials), strict=True)))

    @property
    def maps(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The four maps, in the order of MAP_NAMES."""
        return self.normal, self.diffuse, self.roughness, self.specular

    @property
    def size(self) -> tuple[int, int]:
        """(height, width)"""
        return self.normal.shape[-2], self.normal.shape[-1]

    @property
    def device(self) -> torch.device:
        return self.normal.device

    def map(self, function: Callable[[Tensor], Tensor]) -> "Material":
        """Apply `function` to each of the four maps."""
        return Material(*[function(image) for image in self.maps])

    def __getitem__(self, index: Any) -> "Material":
        """Index every map alike: `batch[0]`, `batch[:, None]`, `material[..., :64, :64]`."""
        return self.map(lambda image: image[index])

    def to(self, target: torch.device | torch.dtype | str) -> "Material":
        return self.map(lambda image: image.to(target))

    def resized(self, size: tuple[int, int]) -> "Material":
        if self.size == tuple(size):
            return self
        normal, *others = (resize(image, size) for image in self.maps)
        return Material(unit(normal), *others)

    def centre_square(self, side: int) -> "Material":
        """The largest central square, resized to `side`. Stretching the whole would bend its slopes."""
        return self[centre_window(self.size, min(self.size))].resized((side, side))

    def blended(self, other: "Material", weight: Float[Tensor, "*#batch 1 #h #w"]) -> "Material":
        """This material where `weight` is 0 and `other` where it is 1. Normals blend as slopes."""
        tilt = torch.lerp(tilt_from_normal(self.normal), tilt_from_normal(other.normal), weight)
        others = [torch.lerp(a, b, weight) for a, b in zip(self.maps[1:], other.maps[1:], strict=True)]
        return Material(normal_from_tilt(tilt), *others)

    def mixed(self, edited: "Material", mask: Float[Tensor, "1 h w"] | None) -> "Material":
        """`edited` where `mask` is white, or everywhere without one. Where it is black, every bit stays."""
        if mask is None:
            return edited
        mask = mask.to(self.device)
        normal, *others = (
            old if old is new else old.lerp(new, mask) for old, new in zip(self.maps, edited.maps, strict=True)
        )
        return Material(normal if normal is self.normal else torch.where(mask > 0, unit(normal), normal), *others)
