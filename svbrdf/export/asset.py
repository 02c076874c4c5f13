"""A material on its way out: the textures and numbers that the targets choose from."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.export.names import file_stem
from svbrdf.io.images import encode_image
from svbrdf.material import Material
from svbrdf.material.height import height_from_normals, normals_wrap
from svbrdf.material.metalness import through_metalness, to_metalness

Files = dict[str, bytes]
"""Content by file name. The file to open comes first."""

_BLOCK_PIXELS = 1 << 19


def unchanged(material: Material) -> Material:
    return material


@dataclass(frozen=True)
class Target:
    files: Callable[["Asset"], Files]
    has_height: bool = True
    shown: Callable[[Material], Material] = through_metalness
    """What the target's program makes of a material."""
    shown_with_specular: Callable[[Material], Material] | None = None
    """The same with `--specular`; None where the format has no slot for that map."""


@dataclass(frozen=True, kw_only=True)
class Asset:
    material: Material
    name: str
    folder: Path
    given_height: Float[Tensor, "1 h w"] | None = None
    specular: bool = False
    """Keep the specular map, in place of metalness."""
    source: dict[str, Any] | None = None
    """Where the maps came from."""
    width: float | None = None
    """In metres, across the columns, where it is known."""

    @cached_property
    def stem(self) -> str:
        return file_stem(self.name)

    @cached_property
    def height(self) -> Float[Tensor, "1 h w"]:
        """In surface units."""
        if self.given_height is not None:
            return self.given_height
        return height_from_normals(self.material.normal, periodic=normals_wrap(self.material.normal))

    @cached_property
    def height_limits(self) -> tuple[float, float]:
        """The heights that black and white stand for."""
        return self.height.min().item(), self.height.max().item()

    @property
    def relief(self) -> float:
        """From black to white, in surface units."""
        return self.height_limits[1] - self.height_limits[0]

    @property
    def half_extent(self) -> tuple[float, float]:
        """The x and y of the surface's top right corner."""
        rows, columns = self.material.size
        return columns / max(rows, columns), rows / max(rows, columns)

    def file(self, texture: str) -> str:
        return f"{self.stem}_{texture}.png"

    def textures(self, *names: str) -> Files:
        return {self.file(name): self.texture(name) for name in names}

    def texture(self, name: str) -> bytes:
        """The PNG of "height" or of one of the keys of _TEXTURES."""
        if name == "height":
            levels = (self.height - self.height_limits[0]) / (self.relief or 1)
            return encode_image(levels.cpu(), ".png", 16)
        return self.png(_TEXTURES[name], 16 if name.startswith("normal") else 8)

    def png(self, stored_values: Callable[[Material], Tensor], bits: int = 8) -> bytes:
        """A PNG of a per-pixel function of the maps, worked out by rows to keep its temporaries small."""
        rows, columns = self.material.size
        step = max(1, _BLOCK_PIXELS // columns)
        image = torch.empty(len(stored_values(self.material[:, :1])), rows, columns)
        for row in range(0, rows, step):
            image[:, row : row + step] = stored_values(self.material[:, row : row + step])
        return encode_image(image, ".png", bits)

    def height_note(self) -> Files:
        """The scale of the height map, for targets that are loose textures."""
        note = {
            "name": self.name,
            "height_file": self.file("height"),
            "height_range": self.relief,
            "black_height": self.height_limits[0],
            "height_unit": "half of the longer side",
        }
        return {f"{self.stem}_height.json": (json.dumps(note, indent=2, ensure_ascii=False) + "\n").encode()}


def _orm(material: Material) -> Tensor:
    return torch.cat([torch.ones_like(material.roughness), material.roughness, to_metalness(material)[1]])


def _unity_mask(material: Material) -> Tensor:
    one = torch.ones_like(material.roughness)
    return torch.cat([to_metalness(material)[1], one, one, 1 - material.roughness])


def _normal_y_down(material: Material) -> Tensor:
    x, y, z = material.normal
    return (torch.stack([x, -y, z]) + 1) / 2


# Targets can share a folder, because one name always means one content.
_TEXTURES: dict[str, Callable[[Material], Tensor]] = {
    "basecolor": lambda material: linear_to_srgb(to_metalness(material)[0]),
    "metallic": lambda material: to_metalness(material)[1],
    "diffuse": lambda material: linear_to_srgb(material.diffuse),
    "specular": lambda material: linear_to_srgb(material.specular),
    "roughness": lambda material: material.roughness,
    "normal": lambda material: (material.normal + 1) / 2,
    "normal_dx": _normal_y_down,
    "orm": _orm,
    "maskmap": _unity_mask,
}
