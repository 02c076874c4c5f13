"""The height that goes with a material from a file."""

import logging

from jaxtyping import Float
from torch import Tensor

from svbrdf.io.materials import MaterialSource, StoredMaterial
from svbrdf.material.height import fit_relief, surface_height
from svbrdf.material.seams import normals_wrap

logger = logging.getLogger(__name__)

LIBRARIES = "download", "parquet"
"""The kinds of source whose materials are expected to tile."""
DEFAULT_RELIEF = 0.02
"""In surface units, for a height map whose scale neither a file nor the normals tell."""


def stored_height(stored: StoredMaterial, source: MaterialSource) -> Float[Tensor, "1 h w"]:
    """The material's own height map, or else that of its normals, in surface units about its mean."""
    normal = stored.material.normal
    if stored.height is None:
        return surface_height(normal, periodic=normals_wrap(normal, expected=source.kind in LIBRARIES))
    relief = stored.height_range
    if relief is None:
        relief = fit_relief(stored.height, normal)
    if relief is None:
        relief = DEFAULT_RELIEF
        logger.warning(
            f"{source.name}: the normals do not tell the scale of the height map; "
            f"taking black to white as {relief / 2:.0%} of the longer side"
        )
    return relief * (stored.height - stored.height.mean())
