"""From a network's, a fit's or a file's maps to a material that is ready to write."""

from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor

from svbrdf.material.edits import Edits, apply_edits
from svbrdf.material.height import surface_height
from svbrdf.material.maps import Material
from svbrdf.material.seams import normals_wrap
from svbrdf.material.tileable import make_tileable

_UNEDITED = Edits()


@dataclass(frozen=True)
class Finished:
    material: Material
    height: Float[Tensor, "1 h w"]
    """In surface units."""
    width_metres: float | None = None
    """Across the columns, where it is known."""


def finish(
    material: Material, *, tileable: bool = False, edits: Edits = _UNEDITED, width_metres: float | None = None
) -> Finished:
    """`width_metres` is that of the material as it is given."""
    material = make_tileable(material) if tileable else material
    wraps = tileable or normals_wrap(material.normal)
    material = apply_edits(material, edits, wraps=wraps)
    return Finished(material, surface_height(material.normal, periodic=wraps), edits.width or width_metres)
