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
from svbrdf.io.images.png import with_text
from svbrdf.io.images.writing import material_png
from svbrdf.io.materials.normals import Y_UP_NOTE
from svbrdf.material import Material
from svbrdf.material.height import height_of
from svbrdf.material.metalness import to_metalness
from svbrdf.material.occlusion import ambient_occlusion
from svbrdf.threads import in_threads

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
        return height_of(self.material)

    @cached_property
    def transparency(self) -> Literal["cut-out", "blended"] | None:
        """A cut-out is partly clear only along its edges. Engines draw it by a threshold, and need not sort it."""
        if (opacity := self.material.extras.get("opacity")) is None:
            return None
        clear, solid = (opacity < 0.1).sum(), (opacity > 0.9).sum()
        return "cut-out" if opacity.numel() - clear - solid < min(clear, solid) else "blended"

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
        wanted = [name for name in names if name != "opacity" or self.transparency]
        return dict(zip(map(self.file, wanted), in_threads(self.texture, wanted, self.material.device), strict=True))

    def texture(self, name: str, bits: int | None = None) -> bytes:
        """The PNG of one of the keys of `_stored_values`. By default, normals and height have 16 bits."""
        material = self.material.with_extras(height=self.height) if name == "height" else self.material
        if name in ("occlusion", "orm", "maskmap"):
            material = material.with_extras(occlusion=ambient_occlusion(self.height).to(material.device))
        bits = bits or (16 if name.startswith(("normal", "height")) else 8)
        content = material_png(material, self._stored_values()[name], bits)
        return with_text(content, *Y_UP_NOTE) if name == "normal" else content

    def _stored_values(self) -> dict[str, Callable[[Material], Tensor]]:
        """Of some rows of the maps. Targets can share a folder, because one name always means one content."""

        def metalness(band: Material) -> Tensor:
            return to_metalness(band, authored=self.authored)[1]

        def with_alpha(band: Material, color: Tensor) -> Tensor:
            return torch.cat([linear_to_srgb(color), *([band.extras["opacity"]] if self.transparency else [])])

        def unity_mask(band: Material) -> Tensor:
            smoothness = 1 - band.roughness
            return torch.cat([metalness(band), band.extras["occlusion"], torch.ones_like(smoothness), smoothness])

        return {
            "basecolor": lambda band: with_alpha(band, to_metalness(band, authored=self.authored)[0]),
            "undimmed": lambda band: with_alpha(band, undimmed_color(band)),
            "metallic": metalness,
            "diffuse": lambda band: linear_to_srgb(band.diffuse),
            "specular": lambda band: linear_to_srgb(band.specular),
            "roughness": lambda band: band.roughness,
            "normal": lambda band: (band.normal + 1) / 2,
            "normal_dx": lambda band: (band.normal * band.normal.new_tensor([1, -1, 1])[:, None, None] + 1) / 2,
            "height": lambda band: (band.extras["height"] - self.height_limits[0]) / (self.relief or 1),
            "occlusion": lambda band: band.extras["occlusion"],
            "opacity": lambda band: band.extras["opacity"],
            "orm": lambda band: torch.cat([band.extras["occlusion"], band.roughness, metalness(band)]),
            "maskmap": unity_mask,
        }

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


def dimming(material: Material) -> Tensor:
    """glTF's specular extension dims the diffuse term by the largest channel of s, where we dim each by its own."""
    kept = (1 - material.specular).clamp_min(1e-4)
    return kept.amin(-3, keepdim=True) / kept


def undimmed_color(material: Material) -> Tensor:
    return (material.diffuse / dimming(material)).clamp(0, 1)
