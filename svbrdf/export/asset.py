"""A material on its way out: the textures and numbers that the targets choose from."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.export.names import file_stem
from svbrdf.io.images import to_pixels
from svbrdf.io.images.png import encode_png
from svbrdf.io.materials.normals import Y_UP_NOTE
from svbrdf.material import Material
from svbrdf.material.height import surface_height
from svbrdf.material.maps import row_bands
from svbrdf.material.metalness import to_metalness
from svbrdf.material.occlusion import ambient_occlusion
from svbrdf.material.seams import normals_wrap

Files = dict[str, bytes]
"""Content by file name. The file to open comes first."""


def unchanged(material: Material) -> Material:
    return material


@dataclass(frozen=True)
class Target:
    files: Callable[["Asset"], Files]
    ending: str
    """Follows the material's name in that of the file to open. Empty where the folder is what one opens."""
    has_height: bool = True
    has_metalness: bool = True
    extras: tuple[str, ...] | None = ("opacity",)
    """Those that it keeps besides the height; None for all."""
    shown_with_specular: Callable[[Material], Material] | None = None
    """What the target's program shows with `--specular`; None where the format has no slot for that map."""


@dataclass(frozen=True, kw_only=True)
class Asset:
    material: Material
    name: str
    folder: Path
    """Where the files will lie, and an earlier export may."""
    specular: bool = False
    """Keep the specular map, in place of metalness."""
    source: dict[str, Any] | None = None
    """Where the maps came from."""
    width: float | None = None
    """In metres, across the columns, where it is known."""
    authored: bool = False
    """The maps were made from a metalness map; see `to_metalness`."""
    guid_seed: str | None = None
    """Exports with one seed give Unity the same GUIDs, whatever their folders and textures."""

    @cached_property
    def stem(self) -> str:
        return file_stem(self.name)

    @cached_property
    def height(self) -> Float[Tensor, "1 h w"]:
        """In surface units."""
        if "height" in self.material.extras:
            return self.material.extras["height"]
        return surface_height(self.material.normal, periodic=normals_wrap(self.material.normal))

    @cached_property
    def transparency(self) -> Literal["cut-out", "blended"] | None:
        """A cut-out is partly clear only along its edges. Engines draw it by a threshold, and need not sort it."""
        if (opacity := self.material.extras.get("opacity")) is None:
            return None
        clear, solid = (opacity < 0.1).sum(), (opacity > 0.9).sum()
        return "cut-out" if opacity.numel() - clear - solid < min(clear, solid) else "blended"

    @cached_property
    def occlusion(self) -> Float[Tensor, "1 h w"]:
        return ambient_occlusion(self.height).to(self.material.device)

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

    @property
    def metres_per_unit(self) -> float:
        """Without a real width, the longer side is taken as 2 m."""
        return 1.0 if self.width is None else self.width / (2 * self.half_extent[0])

    @property
    def size_metres(self) -> tuple[float, float]:
        """Across and up."""
        x, y = self.half_extent
        return 2 * x * self.metres_per_unit, 2 * y * self.metres_per_unit

    def file(self, texture: str) -> str:
        return f"{self.stem}_{texture}.png"

    def textures(self, *names: str) -> Files:
        """Without "opacity" where the material is solid."""
        return {self.file(name): self.texture(name) for name in names if name != "opacity" or self.transparency}

    def texture(self, name: str) -> bytes:
        """The PNG of one of the keys of _TEXTURES."""
        text = dict([Y_UP_NOTE]) if name == "normal" else None
        return self.png(_TEXTURES[name], 16 if name.startswith(("normal", "height")) else 8, text)

    def png(
        self, stored_values: Callable[["Band"], Tensor], bits: int = 8, text: dict[str, str] | None = None
    ) -> bytes:
        """A PNG of a per-pixel function of the maps, worked out by rows to keep its temporaries small."""
        bands = (to_pixels(stored_values(Band(self, rows)), bits) for rows in row_bands(self.material.size))
        return encode_png(bands, text)

    def height_note(self) -> Files:
        """The scale of the height map, and the real size, for targets that are loose textures."""
        note = {
            "name": self.name,
            "height_file": self.file("height"),
            "height_range": self.relief,
            "black_height": self.height_limits[0],
            "height_unit": "half of the longer side",
        }
        if self.width is not None:
            note |= {"width_metres": self.width, "height_range_metres": self.relief * self.metres_per_unit}
        return {f"{self.stem}_height.json": (json.dumps(note, indent=2, ensure_ascii=False) + "\n").encode()}


@dataclass(frozen=True)
class Band:
    """Some rows of an asset."""

    asset: Asset
    rows: slice

    @property
    def material(self) -> Material:
        return self.asset.material[:, self.rows]

    @property
    def base_color(self) -> Tensor:
        return to_metalness(self.material, authored=self.asset.authored)[0]

    @property
    def metalness(self) -> Tensor:
        return to_metalness(self.material, authored=self.asset.authored)[1]

    @property
    def occlusion(self) -> Tensor:
        return self.asset.occlusion[:, self.rows]

    def with_alpha(self, color: Tensor) -> Tensor:
        """As sRGB, with the opacity as a fourth channel if there is one."""
        alpha = [self.material.extras["opacity"]] if self.asset.transparency else []
        return torch.cat([linear_to_srgb(color), *alpha])


def _unity_mask(band: Band) -> Tensor:
    smoothness = 1 - band.material.roughness
    return torch.cat([band.metalness, band.occlusion, torch.ones_like(smoothness), smoothness])


def _normal_y_down(band: Band) -> Tensor:
    x, y, z = band.material.normal
    return (torch.stack([x, -y, z]) + 1) / 2


# Targets can share a folder, because one name always means one content.
_TEXTURES: dict[str, Callable[[Band], Tensor]] = {
    "basecolor": lambda band: band.with_alpha(band.base_color),
    "metallic": lambda band: band.metalness,
    "diffuse": lambda band: linear_to_srgb(band.material.diffuse),
    "specular": lambda band: linear_to_srgb(band.material.specular),
    "roughness": lambda band: band.material.roughness,
    "normal": lambda band: (band.material.normal + 1) / 2,
    "normal_dx": _normal_y_down,
    "height": lambda band: (band.asset.height[:, band.rows] - band.asset.height_limits[0]) / (band.asset.relief or 1),
    "occlusion": lambda band: band.occlusion,
    "opacity": lambda band: band.material.extras["opacity"],
    "orm": lambda band: torch.cat([band.occlusion, band.material.roughness, band.metalness]),
    "maskmap": _unity_mask,
}
