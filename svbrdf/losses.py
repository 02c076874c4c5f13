"""The rendering loss, the loss on the maps, and their mix (Deschaintre et al. 2018, 2019, 2020)."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from svbrdf.compiling import compilable
from svbrdf.config import LossConfig
from svbrdf.data.draws import Draws
from svbrdf.material import Material
from svbrdf.render import Scene, render
from svbrdf.ssim import ms_ssim

_FAR = 1e4
"""A light or camera this far off is a direction, so that both kinds of probe fit one scene."""
_FAINT_SLOPE, _FAINT_PATTERN = 0.03, 0.1
"""About two degrees, and a tenth of the brightness: below these, a sample's weight stops growing."""
_FAINT_ROUGHNESS = 0.02
_BLOCK = 16


@dataclass(frozen=True)
class Probes:
    """What the rendering loss looks through: fresh for each sample, the same for prediction and target."""

    scene: Scene
    pixels: Int[Tensor, "batch count"] | None


def draw_probes(draws: Draws, config: LossConfig, size: int) -> Probes:
    """Far lights and views that show the diffuse term, and near ones that put a highlight on the surface."""
    far_light, far_camera = (_FAR * draws.cosine_direction(config.grazing, config.diffuse_renders) for _ in range(2))
    count = config.specular_renders
    view = draws.cosine_direction(config.grazing, count)
    spot = draws.uniform(-1, 1, count, 3) * draws.constant(1, 1, 0)
    camera = spot + view * draws.log_normal(math.exp(0.5), 0.75, count, 1)
    light = spot + view * draws.constant(-1, -1, 1) * draws.log_normal(math.exp(0.5), 0.75, count, 1)
    scene = Scene(
        light=torch.cat([far_light, light], 1),
        camera=torch.cat([far_camera, camera], 1),
        intensity=draws.constant(1),
    )

    pixels = None
    if 0 < config.pixels < size * size:
        # A lattice from a random start covers the crop evenly, and takes each pixel equally often.
        stride = int(size * size * 0.6180339887) | 1
        lattice = torch.arange(config.pixels, device=draws.device) * stride
        pixels = (draws.integer(size * size, 1) + lattice) % (size * size)
    return Probes(scene, pixels)


def log_renders(
    material: Material, points: Tensor, scene: Scene, config: LossConfig
) -> Float[Tensor, "batch lights 3 h w"]:
    """ln(R + ε) with R = f π L (n·l) / l_z: each light as bright on a flat surface as every other."""
    offset = scene.light[..., None, None] - points[:, None]
    distance2 = (offset * offset).sum(2, keepdim=True)
    light_z = (offset[:, :, 2:] * distance2.rsqrt()).clamp_min(0.001)
    radiance = render(material[:, None], scene, points[:, None], diffuse_term=config.diffuse_term)
    return torch.log(radiance * (math.pi * config.light * distance2 / light_z) + config.epsilon)


def render_losses(
    predicted: Material, target: Material, points: Tensor, probes: Probes, config: LossConfig
) -> dict[str, Tensor]:
    if (pixels := probes.pixels) is not None:

        def pick(image: Tensor) -> Tensor:
            return image.flatten(2).gather(2, pixels[:, None].expand(-1, image.shape[1], -1))[:, :, None]

        predicted, target, points = predicted.map(pick), target.map(pick), pick(points)

    def difference(normal: Tensor, diffuse: Tensor, roughness: Tensor, specular: Tensor) -> tuple[Tensor, ...]:
        materials = Material(normal, diffuse, roughness, specular), target
        ours, theirs = (log_renders(material, points, probes.scene, config) for material in materials)
        terms = [(ours - theirs).abs().mean()]
        if config.ms_ssim:
            terms.append(1 - ms_ssim(ours.flatten(0, 1), theirs.flatten(0, 1), math.log(1 + 1 / config.epsilon)))
        return tuple(terms)

    if torch.compiler.is_compiling():
        # Fused, shading again in the backward pass is cheaper than storing an image for each light.
        terms = checkpoint(difference, *predicted.maps, use_reentrant=False, preserve_rng_state=False)
    else:
        terms = difference(*predicted.maps)
    return dict(zip(("render", "ms_ssim"), terms, strict=False))


def map_losses(predicted: Material, target: Material, config: LossConfig) -> dict[str, Tensor]:
    def distance(gap: Tensor) -> Tensor:
        gaps = [gap, gap.diff(dim=-1), gap.diff(dim=-2)] if config.gradients else [gap]
        return torch.stack([(g.abs() if config.norm == "l1" else g.square()).mean() for g in gaps]).sum()

    return {
        "normal": distance(predicted.normal - target.normal),
        "diffuse": distance(torch.log((predicted.diffuse + 0.01) / (target.diffuse + 0.01))),
        "roughness": distance(2 * (predicted.roughness - target.roughness)),
        "specular": distance(torch.log((predicted.specular + 0.01) / (target.specular + 0.01))),
    }


@compilable()
def material_loss(
    predicted: Material, target: Material, points: Tensor, probes: Probes, config: LossConfig
) -> dict[str, Tensor]:
    """Each term before weighting, and their weighted sum as "total"."""
    terms = {}
    weights = {"render": 1.0, "ms_ssim": config.ms_ssim}
    if config.kind != "maps":
        terms.update(render_losses(predicted, target, points, probes, config))
    if config.kind != "render":
        maps = map_losses(predicted, target, config)
        share = config.maps_weight if config.kind == "mixed" else 1
        weights.update({name: share * getattr(config, name) for name in maps})
        terms.update(maps)
    return {"total": torch.stack([weights[name] * value for name, value in terms.items()]).sum(), **terms}


def detail_losses(predicted: Material, target: Material) -> dict[str, Tensor]:
    """Errors as shares of each sample's own detail, so that the faint grain of a gloss counts like a rock.

    Where a photo does not show the detail, as under a highlight, a blurred map has the least error. "steepness" and
    "contrast" counter that: they compare the amount of relief and of pattern in each block.
    """

    def deviation(image: Tensor) -> Float[Tensor, "batch rows columns"]:
        variance = F.avg_pool2d(image.square(), _BLOCK) - F.avg_pool2d(image, _BLOCK).square()
        return (variance.sum(1).clamp_min(0) + 1e-6).sqrt()

    ours, theirs = (material.normal[:, :2] for material in (predicted, target))
    slope = theirs.square().sum(1).mean((1, 2)).sqrt() + _FAINT_SLOPE
    our_pattern, pattern = (deviation(torch.log(m.diffuse.mean(1, keepdim=True) + 0.01)) for m in (predicted, target))
    return {
        "relief": (((ours - theirs).square().sum(1) + 1e-6).sqrt().mean((1, 2)) / slope).mean(),
        "steepness": ((deviation(ours) - deviation(theirs)).abs().mean((1, 2)) / slope).mean(),
        "contrast": ((our_pattern - pattern).abs().mean((1, 2)) / (pattern.mean((1, 2)) + _FAINT_PATTERN)).mean(),
    }


def fine_relief_loss(predicted: Material, target: Material) -> Tensor:
    """The normals' error without its mean, as a share of each sample's own relief.

    A lamp that is a little stronger than told tilts a whole sample, by more than the grain of plaster or paper.
    """
    ours, theirs = (m.normal[:, :2] - m.normal[:, :2].mean((2, 3), keepdim=True) for m in (predicted, target))
    slope = theirs.square().sum(1).mean((1, 2)).sqrt() + _FAINT_SLOPE / 3
    return (((ours - theirs).square().sum(1) + 1e-7).sqrt().mean((1, 2)) / slope).mean()


def pattern_loss(predicted: Float[Tensor, "batch 1 h w"], target: Float[Tensor, "batch 1 h w"]) -> Tensor:
    """1 less the correlation within each sample. One whose target is nearly even has little say."""
    ours, theirs = (image - image.mean((2, 3), keepdim=True) for image in (predicted, target))
    variances = [image.square().mean((1, 2, 3)) + _FAINT_ROUGHNESS**2 for image in (ours, theirs)]
    return 1 - ((ours * theirs).mean((1, 2, 3)) * (variances[0] * variances[1]).rsqrt()).mean()
