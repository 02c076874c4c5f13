"""A material that has been found, and what reading it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.material import Material

NormalConvention = Literal["auto", "gl", "dx"]


@dataclass(frozen=True)
class StoredMaterial:
    material: Material
    photos: Float[Tensor, "n 3 h w"] | None = None
    """Linear."""
    height: Float[Tensor, "1 h w"] | None = None
    """In 0..1."""
    height_range: float | None = None
    """Surface units between black and white, where the files record it."""
    normal_convention: Literal["gl", "dx"] = "gl"
    """How the file was read. `material` always has +Y up."""
    convention_reason: str = "the format"
    origins: dict[str, str] = field(default_factory=dict)
    """For each map that was read, where it came from."""


@dataclass(frozen=True, kw_only=True)
class MaterialSource:
    name: str
    """Unique within one search, and safe as a folder name."""
    kind: Literal["folder", "download", "strip", "parquet"]
    files: tuple[Path, ...]
    key: str
    """Tells apart the materials that share `files`."""
    photo_count: int = 0
    reader: Callable[[NormalConvention, Encoding | None], StoredMaterial] = field(repr=False, compare=False)

    def read(
        self, *, normal_convention: NormalConvention = "auto", photo_encoding: Encoding | None = None
    ) -> StoredMaterial:
        """Decode the maps. Threads may call this at the same time.

        `normal_convention` applies to a download whose normal map's name does not give one, and
        `photo_encoding` to the photos of a strip.
        """
        if normal_convention not in ("auto", "gl", "dx"):
            raise UserError(f"unknown normal convention '{normal_convention}': use auto, gl or dx")
        return self.reader(normal_convention, photo_encoding)
