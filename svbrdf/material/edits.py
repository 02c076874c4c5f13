"""The edits that move nothing: those of relief, roughness and colour. The viewer's shader mirrors some of them."""

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.edits import Edits
from svbrdf.material.height import height_from_normals, surface_height
from svbrdf.material.maps import DARK, Material, normal_from_tilt, row_bands, tilt_from_normal, unit
from svbrdf.material.metalness import DARKEST_METAL, metal_color, shift_base_color, to_metalness
from svbrdf.material.resampling import blur

Mask = Float[Tensor, "1 h w"]

FINE = 0.01
"""The Gaussian that parts fine relief from coarse, in longer sides of the material before it was extended."""
LIFTED = 0.005
"""A base colour under this is brightened as if it were this, since no factor would change a black."""
WARMTH = 0.35
"""At a warmth of 1, the log gain of red and the log loss of blue."""
BORROWED = 0.04
"""The deviation of roughness that a contrast above 1 counts on. What the map lacks of it is borrowed."""


def edit_pixels(material: Material, edits: Edits, mask: Mask | None, *, wraps: bool, extended: float) -> Material:
    """The material, which has a height, edited where `mask` is white. It was `extended` by that factor.

    With t the slopes, B a blur of FINE, (c, m) from `to_metalness` and Y the luminance:

        t' = relief (coarse_relief B t + fine_relief (t - B t))
        r' = clamp(mean r + roughness_contrast (r - mean r) + borrowed detail, 0, 1), put in its range, + roughness
        c1 = max(Y c + saturation (c - Y c), 0), with red and blue then scaled for warmth at the same luminance
        c' = min(brightness c1 + max(brightness - 1, 0) max(LIFTED - max c1, 0), 1)
        auto:    d' = clamp(d + (c' - c)(1 - m), 0, 1),  s' = clamp(s + (c' - c) m, 0, 1)
        no, yes: d' and s' are those of c' with a metalness of 0 or 1. Within a mask, c is first a `metal_color`
    """
    normal, diffuse, roughness, specular = material.maps
    height, sigma = material.extras["height"], FINE * max(material.size) / extended

    def reweighted(image: Tensor) -> Tensor:
        coarse = image if edits.fine_relief == edits.coarse_relief else blur(image, max(0.7, sigma), wraps=wraps)
        return edits.fine_relief * (image - coarse) + edits.coarse_relief * coarse

    if edits.roughness_contrast != 1:
        roughness = _contrasted(material, edits.roughness_contrast, mask, max(0.7, 3 * sigma), wraps)
    if edits.roughness_range is not None:
        roughness = _stretched(roughness, mask, *edits.roughness_range)
    if edits.roughness:
        roughness = (roughness + edits.roughness).clamp_(0, 1)
    if (edits.fine_relief, edits.coarse_relief) != (1, 1):
        normal = normal_from_tilt(reweighted(tilt_from_normal(normal)))
    if edits.relief != 1:
        normal = unit(torch.cat([edits.relief * normal[:2], normal[2:].clamp_min(1e-4)]))
    if (edits.brightness, edits.saturation, edits.warmth, edits.metal) != (1, 1, 0, "auto"):
        diffuse, specular = torch.empty_like(diffuse), torch.empty_like(specular)
        for rows in row_bands(material.size):
            band = _recoloured(material[:, rows], edits, masked=mask is not None)
            diffuse[:, rows], specular[:, rows] = band.diffuse, band.specular
    result = material.mixed(Material(normal, diffuse, roughness, specular), mask)
    if normal is material.normal:
        return result
    if mask is None:
        return result.with_extras(height=edits.relief * reweighted(height))
    # Scaling the height itself would leave a cliff along the mask's edge.
    change = normal_from_tilt(tilt_from_normal(result.normal) - tilt_from_normal(material.normal))
    return result.with_extras(height=height + surface_height(change, periodic=wraps))


def _stretched(roughness: Mask, mask: Mask | None, low: float, high: float) -> Mask:
    """The glossiest and the roughest hundredth reach the ends. A map without a pattern goes to the middle."""
    values = (roughness if mask is None else roughness[mask >= mask.max() / 2]).flatten()
    least, most = values[:: 1 + len(values) // 100_003].quantile(torch.tensor([0.01, 0.99]))
    share = 0.5 + (roughness - (least + most) / 2) / (most - least).clamp_min(0.01)
    return low + (high - low) * share.clamp_(0, 1)


def _contrasted(material: Material, factor: float, mask: Mask | None, sigma: float, wraps: bool) -> Mask:
    """Dust and wear leave hollows and dark places rougher, so those lend their detail to a roughness that has none."""
    weight = torch.ones_like(material.roughness) if mask is None else mask

    def mean(image: Tensor) -> Tensor:
        return (image * weight).sum() / (weight.sum() + 1e-9)

    def standardised(image: Tensor) -> Tensor:
        image = image - mean(image)
        return image / (mean(image.square()).sqrt() + 1e-3)

    average = mean(material.roughness)
    result = torch.lerp(average, material.roughness, factor)
    if factor > 1 and (lacking := BORROWED**2 - mean((material.roughness - average).square())) > 0:
        height = height_from_normals(material.normal, periodic=wraps) * 30
        lightness = (luminance(material.diffuse + material.specular) + DARK).log()
        lent = sum(standardised(blur(image, sigma, wraps=wraps) - image) for image in (height, lightness))
        result += (factor - 1) * lacking.sqrt() * standardised(2 * (torch.as_tensor(lent) / 4).tanh())
    return result.clamp_(0, 1)


def _recoloured(material: Material, edits: Edits, *, masked: bool) -> Material:
    before, metalness = to_metalness(material)
    becomes_metal = masked and edits.metal == "yes"
    color = metal_color(before) if becomes_metal else before
    if edits.saturation != 1:
        color = torch.lerp(luminance(color), color, edits.saturation).clamp_min_(0)
    if edits.warmth:
        tinted = color * (WARMTH * edits.warmth * color.new_tensor([1, 0, -1])[:, None, None]).exp()
        color = tinted * (luminance(color) / luminance(tinted).clamp_min(1e-9))
    lift = max(edits.brightness - 1, 0) * (LIFTED - color.amax(0, keepdim=True)).clamp_min(0)
    color = (edits.brightness * color + lift).clamp_max_(1)
    if becomes_metal:  # Any darker, and it would be taken for a black nonmetal.
        color += (1.1 * DARKEST_METAL - color.amax(0)).clamp_min(0)
    if edits.metal == "auto":
        return shift_base_color(material, color - before, metalness)
    return Material.from_metalness(material.normal, color, material.roughness, metalness.fill_(edits.metal == "yes"))
