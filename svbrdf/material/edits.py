"""An artist's adjustments to a material. The viewer's shader mirrors `apply_edits`, formula for formula."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

import torch

from svbrdf.errors import UserError
from svbrdf.material.evening import even_out, scale_base_color
from svbrdf.material.maps import Material, row_bands, unit
from svbrdf.material.metalness import to_metalness

Metal = Literal["auto", "no", "yes"]

MAX_FACTOR = 100.0
WIDTHS = 1e-6, 1e6
"""In metres."""


@dataclass(frozen=True, kw_only=True)
class Edits:
    """Each field is the option of the same name. The defaults change nothing."""

    relief: float = 1.0
    """Multiplies the slopes, and so the height."""
    roughness: float = 0.0
    """Is added to r."""
    brightness: float = 1.0
    """Multiplies the linear base colour."""
    metal: Metal = "auto"
    even: bool = False
    """Take out broad changes of colour, roughness and slope."""
    width: float | None = None
    """Metres across the columns of the result. It changes no map."""

    def __post_init__(self) -> None:
        if not abs(self.relief) <= MAX_FACTOR:
            raise UserError(f"--relief {self.relief:g}: give a factor up to {MAX_FACTOR:g}; 1 changes nothing")
        if not abs(self.roughness) <= 1:
            raise UserError(f"--roughness {self.roughness:g}: give an offset from -1 to 1; 0 changes nothing")
        if not 0 <= self.brightness <= MAX_FACTOR:
            raise UserError(
                f"--brightness {self.brightness:g}: give a factor from 0 to {MAX_FACTOR:g}; 1 changes nothing"
            )
        if self.metal not in get_args(Metal):
            raise UserError(f"--metal {self.metal}: use auto, no or yes")
        if self.width is not None and not WIDTHS[0] <= self.width <= WIDTHS[1]:
            raise UserError(f"--width {self.width:g}: give the real width in metres, from 0.000001 to 1000000")

    def changes(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        defaults = asdict(Edits())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}


@torch.no_grad()
def apply_edits(material: Material, edits: Edits, *, wraps: bool = False) -> Material:
    """The edited material. `wraps` says that it tiles, and has to go on doing so.

    `even_out` comes first, and the rest acts on each pixel alone. With (c, m) from `to_metalness`:

        n' = unit(relief n.x, relief n.y, max(n.z, 1e-4))
        r' = clamp(r + roughness, 0, 1)
        c' = min(brightness c, 1)
        auto:    d' = clamp(d + (c' - c)(1 - m), 0, 1),  s' = clamp(s + (c' - c) m, 0, 1)
        no, yes: d' and s' are those of c' with a metalness of 0 or 1
    """
    if edits.even:
        material = even_out(material, wraps=wraps)
    normal, diffuse, roughness, specular = material.maps
    if edits.relief != 1:
        normal = unit(torch.cat([edits.relief * normal[:2], normal[2:].clamp_min(1e-4)]))
    if edits.roughness:
        roughness = (roughness + edits.roughness).clamp_(0, 1)
    if edits.brightness != 1 or edits.metal != "auto":
        diffuse, specular = torch.empty_like(diffuse), torch.empty_like(specular)
        for rows in row_bands(material.size):
            band = _recoloured(material[:, rows], edits)
            diffuse[:, rows], specular[:, rows] = band.diffuse, band.specular
    return Material(normal, diffuse, roughness, specular)


def _recoloured(material: Material, edits: Edits) -> Material:
    if edits.metal == "auto":
        return scale_base_color(material, edits.brightness)
    base_color = (edits.brightness * to_metalness(material)[0]).clamp_max_(1)
    metalness = torch.full_like(material.roughness, edits.metal == "yes")
    return Material.from_metalness(material.normal, base_color, material.roughness, metalness)
