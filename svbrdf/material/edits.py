"""An artist's adjustments to a material. The viewer's shader mirrors some of `shape`, formula for formula."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.errors import UserError
from svbrdf.material.evening import even_out
from svbrdf.material.height import height_from_normals
from svbrdf.material.maps import DARK, Material, normal_from_tilt, row_bands, tilt_from_normal, unit
from svbrdf.material.metalness import shift_base_color, to_metalness
from svbrdf.material.resampling import Size, blur, resize

logger = logging.getLogger(__name__)

Metal = Literal["auto", "no", "yes"]
Mask = Float[Tensor, "1 h w"]

MAX_FACTOR = 100.0
MAX_EXTEND = 8.0
WIDTHS = 1e-6, 1e6
"""In metres."""
FINE = 0.01
"""The Gaussian that parts fine relief from coarse, in longer sides of the material before it was extended."""
LIFTED = 0.005
"""A base colour under this is brightened as if it were this, since no factor would change a black."""
WARMTH = 0.35
"""At a warmth of 1, the log gain of red and the log loss of blue."""
BORROWED = 0.04
"""The deviation of roughness that a contrast above 1 counts on. What the map lacks of it is borrowed."""

_RANGES = {
    "relief": (-MAX_FACTOR, MAX_FACTOR),
    "fine_relief": (-MAX_FACTOR, MAX_FACTOR),
    "coarse_relief": (-MAX_FACTOR, MAX_FACTOR),
    "roughness": (-1, 1),
    "roughness_contrast": (0, MAX_FACTOR),
    "brightness": (0, MAX_FACTOR),
    "saturation": (0, MAX_FACTOR),
    "warmth": (-1, 1),
    "rotate": (-3600, 3600),
    "extend": (1, MAX_EXTEND),
}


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
    fine_relief: float = 1.0
    coarse_relief: float = 1.0
    roughness_contrast: float = 1.0
    saturation: float = 1.0
    warmth: float = 0.0
    """From -1, bluer, to 1."""
    rotate: float = 0.0
    """Degrees anticlockwise."""
    heal: Mask | str | Path | None = None
    mask: Mask | str | Path | None = None
    """Masks lie over the given maps, at any size. `finish` takes arrays; the commands also read files."""
    extend: float = 1.0

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                option, neutral = name.replace("_", "-"), getattr(Edits, name)
                raise UserError(
                    f"--{option} {value:g}: give a number from {low:g} to {high:g}; {neutral:g} changes nothing"
                )
        if self.metal not in get_args(Metal):
            raise UserError(f"--metal {self.metal}: use auto, no or yes")
        if self.width is not None and not WIDTHS[0] <= self.width <= WIDTHS[1]:
            raise UserError(f"--width {self.width:g}: give the real width in metres, from 0.000001 to 1000000")

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> "Edits":
        """From the arguments of a command, which has one for each field."""
        return Edits(**{field.name: arguments[field.name] for field in fields(Edits)})

    def changes(self) -> dict[str, Any]:
        """The fields that differ from their defaults. A mask is given by its file's name, or as True."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("heal", "mask"):
            if values[name] is not None:
                values[name] = Path(values[name]).name if isinstance(values[name], str | Path) else True
        return {name: value for name, value in values.items() if value != getattr(Edits, name)}

    def mask_at(self, name: Literal["heal", "mask"], size: Size) -> Mask | None:
        if getattr(self, name) is None:
            return None
        mask = resize(self.mask_array(name), size)
        if name == "mask" and mask.max() <= 0.25:
            logger.warning("--mask: the mask has no white, so the edits change little or nothing")
        return mask

    def mask_array(self, name: str) -> Mask:
        if isinstance(mask := getattr(self, name), str | Path):
            raise UserError(f"{name}={mask}: in memory, give an array; svbrdf.io.masks.read_mask reads one")
        mask = torch.as_tensor(mask).detach().to("cpu", torch.float32)
        if mask.ndim < 2 or not 0 < mask.numel() == mask.shape[-2:].numel() or not 0 <= mask.min() <= mask.max() <= 1:
            raise UserError(f"{name}: give one channel of height × width values from 0 to 1")
        return mask.reshape(1, *mask.shape[-2:])


@torch.no_grad()
def apply_edits(material: Material, edits: Edits, *, wraps: bool = False) -> Material:
    """`even_out` and `shape`: the edits that move nothing. `finish` does the others too."""
    mask = edits.mask_at("mask", material.size)
    if edits.even:
        material = material.mixed(even_out(material, wraps=wraps), mask)
    return shape(material, edits, mask, wraps=wraps)


@torch.no_grad()
def shape(material: Material, edits: Edits, mask: Mask | None = None, *, wraps: bool = False) -> Material:
    """The edits of relief, roughness and colour, where `mask` is white. `wraps` says that the material tiles.

    With t the slopes, B a blur of FINE, (c, m) from `to_metalness` and Y the luminance:

        t' = relief (coarse_relief B t + fine_relief (t - B t))
        r' = clamp(mean r + roughness_contrast (r - mean r) + borrowed detail + roughness, 0, 1)
        c1 = max(Y c + saturation (c - Y c), 0), with red and blue then scaled for warmth at the same luminance
        c' = min(brightness c1 + max(brightness - 1, 0) max(LIFTED - max c1, 0), 1)
        auto:    d' = clamp(d + (c' - c)(1 - m), 0, 1),  s' = clamp(s + (c' - c) m, 0, 1)
        no, yes: d' and s' are those of c' with a metalness of 0 or 1
    """
    normal, diffuse, roughness, specular = material.maps
    if edits.roughness_contrast != 1:
        roughness = _contrasted(material, edits, mask, wraps)
    if edits.roughness:
        roughness = (roughness + edits.roughness).clamp_(0, 1)
    if (edits.fine_relief, edits.coarse_relief) != (1, 1):
        normal = normal_from_tilt(_reweighted(tilt_from_normal(normal), edits, wraps))
    if edits.relief != 1:
        normal = unit(torch.cat([edits.relief * normal[:2], normal[2:].clamp_min(1e-4)]))
    if (edits.brightness, edits.saturation, edits.warmth, edits.metal) != (1, 1, 0, "auto"):
        diffuse, specular = torch.empty_like(diffuse), torch.empty_like(specular)
        for rows in row_bands(material.size):
            band = _recoloured(material[:, rows], edits)
            diffuse[:, rows], specular[:, rows] = band.diffuse, band.specular
    return material.mixed(Material(normal, diffuse, roughness, specular), mask)


def edit_height(height: Float[Tensor, "1 h w"], edits: Edits, mask: Mask | None, *, wraps: bool) -> Tensor:
    """The height that goes with the normals from `shape`, with a mean of 0."""
    height = height - height.mean()
    edited = edits.relief * _reweighted(height, edits, wraps)
    edited = edited if mask is None else height.lerp_(edited, mask)
    return edited.sub_(edited.mean())


def _reweighted(image: Float[Tensor, "c h w"], edits: Edits, wraps: bool) -> Tensor:
    if edits.fine_relief == edits.coarse_relief:
        return image * edits.fine_relief
    coarse = _blurred(image, FINE, edits, wraps)
    return coarse.mul_(edits.coarse_relief - edits.fine_relief).add_(image, alpha=edits.fine_relief)


def _blurred(image: Float[Tensor, "c h w"], part: float, edits: Edits, wraps: bool) -> Tensor:
    sigma = max(0.7, part * max(image.shape[1:]) / edits.extend)
    return blur(image.cpu(), sigma, wraps=wraps).to(image.device)


def _contrasted(material: Material, edits: Edits, mask: Mask | None, wraps: bool) -> Float[Tensor, "1 h w"]:
    """Dust and wear leave hollows and dark places rougher, so those lend their detail to a roughness that has none."""
    weight = torch.ones_like(material.roughness) if mask is None else mask

    def mean(image: Tensor) -> Tensor:
        return (image * weight).sum() / (weight.sum() + 1e-9)

    def standardised(image: Tensor) -> Tensor:
        image = image - mean(image)
        return image / (mean(image.square()).sqrt() + 1e-3)

    factor, average = edits.roughness_contrast, mean(material.roughness)
    result = torch.lerp(average, material.roughness, factor)
    if factor > 1 and (lacking := BORROWED**2 - mean((material.roughness - average).square())) > 0:
        height = height_from_normals(material.normal, periodic=wraps) * 30
        lightness = (luminance(material.diffuse + material.specular) + DARK).log()
        lent = sum(standardised(_blurred(image, 3 * FINE, edits, wraps) - image) for image in (height, lightness))
        result += (factor - 1) * lacking.sqrt() * standardised(2 * (torch.as_tensor(lent) / 4).tanh())
    return result.clamp_(0, 1)


def _recoloured(material: Material, edits: Edits) -> Material:
    before, metalness = to_metalness(material)
    color = before
    if edits.saturation != 1:
        color = torch.lerp(luminance(color), color, edits.saturation).clamp_min_(0)
    if edits.warmth:
        tinted = color * (WARMTH * edits.warmth * color.new_tensor([1, 0, -1])[:, None, None]).exp()
        color = tinted * (luminance(color) / luminance(tinted).clamp_min(1e-9))
    lift = max(edits.brightness - 1, 0) * (LIFTED - color.amax(0, keepdim=True)).clamp_min(0)
    color = (edits.brightness * color + lift).clamp_max_(1)
    if edits.metal == "auto":
        return shift_base_color(material, color - before, metalness)
    return Material.from_metalness(material.normal, color, material.roughness, metalness.fill_(edits.metal == "yes"))
