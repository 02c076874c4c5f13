"""The height that goes with a material from a file."""

from jaxtyping import Float
from torch import Tensor

from svbrdf.io.materials import MaterialSource, StoredMaterial
from svbrdf.material.height import surface_height
from svbrdf.material.seams import normals_wrap

LIBRARIES = "download", "parquet"
"""The kinds of source whose materials are expected to tile."""


def stored_height(stored: StoredMaterial, source: MaterialSource) -> Float[Tensor, "1 h w"]:
    """The material's own height map, or else that of its normals, in surface units about its mean."""
    if (height := stored.scaled_height(source.name)) is not None:
        return height
    normal = stored.material.normal
    return surface_height(normal, periodic=normals_wrap(normal, expected=source.kind in LIBRARIES))
