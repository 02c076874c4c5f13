"""From a network's or a fit's maps to a material that is ready to write."""

from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor

from svbrdf.material.height import height_from_normals
from svbrdf.material.maps import Material
from svbrdf.material.tileable import make_tileable


@dataclass(frozen=True)
class Finished:
    material: Material
    height: Float[Tensor, "1 h w"]
    """In surface units."""


def finish(material: Material, *, tileable: bool = False) -> Finished:
    material = make_tileable(material) if tileable else material
    return Finished(material, height_from_normals(material.normal, periodic=tileable))
