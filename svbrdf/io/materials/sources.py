"""A material that has been found, and what reading it gives."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.errors import Option
from svbrdf.io.files import File
from svbrdf.io.materials.notes import Notes
from svbrdf.material import Material
from svbrdf.material.height import fit_relief

logger = logging.getLogger(__name__)

NormalConvention = Literal["auto", "gl", "dx"]
DEFAULT_RELIEF = 0.02
"""In surface units, for a height map whose scale neither a file nor the normals tell."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user has said of the files."""

    normal_convention: NormalConvention = "auto"
    """Of a download whose normal map's name does not give one."""
    photo_encoding: Encoding | None = None
    """Of a strip's photos."""
    albedo_encoding: Encoding | None = None
    """Of the colour and specular maps."""

    def __post_init__(self) -> None:
        Option("normal_convention", self.normal_convention).check_choice(get_args(NormalConvention))


@dataclass(frozen=True)
class StoredMaterial:
    material: Material
    """With its opacity and other extras. The height is apart, as finding its scale takes time."""
    photos: Float[Tensor, "n 3 h w"] | None = None
    """Linear."""
    height: Float[Tensor, "1 h w"] | None = None
    """In 0..1."""
    notes: Notes = field(default_factory=Notes)
    normal_convention: Literal["gl", "dx"] = "gl"
    """How the file was read. `material` always has +Y up."""
    convention_reason: str = "the format"
    origins: dict[str, str] = field(default_factory=dict)
    """For each map that was read, where it came from."""

    def scaled_height(self, name: str) -> Float[Tensor, "1 h w"] | None:
        """The height map in surface units about its mean. Where no file records its range, the normals tell it."""
        if self.height is None:
            return None
        if (relief := self.notes.height_range) is None:
            relief = fit_relief(self.height, self.material.normal)
        if relief is None:
            relief = DEFAULT_RELIEF
            logger.warning(
                f"{name}: the normals do not tell the scale of the height map; "
                f"taking black to white as {relief / 2:.0%} of the longer side"
            )
        return relief * (self.height - self.height.mean())


@dataclass(frozen=True, kw_only=True)
class MaterialSource:
    name: str
    """Unique within one search, and safe as a folder name."""
    kind: Literal["folder", "download", "strip", "parquet"]
    files: tuple[Path, ...]
    key: str
    """Tells apart the materials that share `files`."""
    photo_count: int = 0
    unused: tuple[str, ...] = ()
    """The names of the maps beside it that a material does not hold, such as emission."""
    spare: tuple[File, ...] = ()
    """The other images of its set, which training may take as extra maps."""
    reader: Callable[[Reading], StoredMaterial] = field(repr=False, compare=False)

    def read(self, **reading: Any) -> StoredMaterial:
        """Decode the maps, with the keywords of `Reading`. Threads may call this at the same time."""
        return self.reader(Reading(**reading))

    def name_unused(self) -> None:
        """For a command whose result may take this material's place."""
        if self.unused:
            logger.warning("%s: these maps are not kept: %s", self.name, ", ".join(self.unused))
