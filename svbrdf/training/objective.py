"""All that a step minimises: the losses on the maps, and those that need to know how the photos were taken."""

import dataclasses
import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.compiling import compilable
from svbrdf.config import LossConfig
from svbrdf.data.draws import Draws
from svbrdf.data.feeds import Batch
from svbrdf.data.finishes import is_metal
from svbrdf.data.shoot import SecondLobe, Shoot, TrueLighting, reflect
from svbrdf.data.windows import Windows, first_samples
from svbrdf.losses import detail_losses, draw_probes, fine_relief_loss, map_losses, material_loss, pattern_loss
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.metrics import shown
from svbrdf.models import Prediction
from svbrdf.models.network import Coarse
from svbrdf.models.shared.fields import centred
from svbrdf.models.shared.layers import to_grid
from svbrdf.render import Scene, render
from svbrdf.render.sensor import Sensor, develop

_NEW_VIEWS = 3
_FAINT_HEIGHT = 0.005
_COARSE_WEIGHTS = {"relit": 3.0, "highlight": 3.0, "diffuse": 0.5, "roughness": 0.4, "specular": 0.12}


@dataclass(frozen=True)
class Views:
    """More photos of each sample by the same camera: from the first photo's place, and from new ones as far off."""

    scene: Scene
    exposure: Float[Tensor, "batch 1 1 1"]
    """What the first photo shows of a white surface straight below the flash."""
    look: Sensor | None
    second_lobe: SecondLobe | None


def objective(
    config: LossConfig, prediction: Prediction, batch: Batch, windows: Windows | None, draws: Draws
) -> dict[str, Tensor]:
    """Each term before weighting, and their weighted sum as "total"."""
    ours, truth, points = prediction.material, batch.material, batch.points
    if windows is not None:
        truth, points = truth.map(windows.cut), windows.cut(points)
    count, side = len(points), points.shape[-1]
    probes = draw_probes(draws, config, side)
    views = draw_views(draws, batch.shoot, batch.lighting) if batch.shoot and batch.lighting else None
    # One photo cannot tell a dark surface from a dim light. That error would swamp all the others, so the
    # maps are scored under the exposure that they assume, and the exposure is scored with the lighting.
    error = prediction.exposure_error
    gain = torch.ones_like(batch.points[:, :1, :1, :1]) if error is None else error.exp()[:, None, None, None]

    target = truth if views is None else as_seen(truth, first_samples(views, count))
    terms = material_loss(_lighter(ours, gain[:count]), target, points, first_samples(probes, count), config)
    more: dict[str, Tensor] = {}
    if config.relief or config.steepness or config.contrast:
        more |= detail_losses(_lighter(ours, gain[:count]), target)
    if config.fine_relief:
        more["fine_relief"] = fine_relief_loss(ours, truth)
    if config.roughness_pattern:
        more["roughness_pattern"] = pattern_loss(ours.roughness, truth.roughness)
    if prediction.metal_logit is not None:
        more["metal"] = F.binary_cross_entropy_with_logits(prediction.metal_logit, is_metal(truth).float())
    if config.relit and views is not None:
        sparse = ours.map(_thinned), truth.map(_thinned), _thinned(points)
        more["relit"] = relit_error(*sparse, gain[:count], first_samples(views, count))
    terms = _with_weighted(terms, more, config)
    for name, miss in extra_errors(ours, truth).items() if config.extra_maps else ():
        terms |= {f"extra_{name}": miss, "total": terms["total"] + config.extra_maps * miss}
    if windows is not None and windows.weight != 1:
        terms = {name: value * windows.weight for name, value in terms.items()}

    # These are on the whole frames of all samples.
    more = {} if prediction.lighting_error is None else {"lighting": prediction.lighting_error}
    if prediction.coarse is not None:
        parts_of_coarse = _coarse_losses(prediction.coarse, batch, gain, views)
        terms |= {f"coarse_{name}": value for name, value in parts_of_coarse.items()}
        more["coarse"] = torch.stack([_COARSE_WEIGHTS[name] * v for name, v in parts_of_coarse.items()]).sum()
    return _with_weighted(terms, more, config)


def _with_weighted(terms: dict[str, Tensor], more: dict[str, Tensor], config: LossConfig) -> dict[str, Tensor]:
    """With `more`, each added to the total at the weight of its name."""
    total = sum((getattr(config, name) * value for name, value in more.items()), terms["total"])
    return {**terms, **more, "total": total}


def extra_errors(ours: Material, truth: Material) -> dict[str, Tensor]:
    """Mean absolute errors. A height has no zero, and its error is a share of each sample's own relief."""
    errors = {name: (image - truth.extras[name]).abs() for name, image in ours.extras.items() if name in truth.extras}
    if "height" in errors:
        height, true_height = (centred(material.extras["height"]) for material in (ours, truth))
        errors["height"] = (height - true_height).abs() / (true_height.abs().mean((-2, -1), True) + _FAINT_HEIGHT)
    return {name: error.mean() for name, error in errors.items()}


def _coarse_losses(coarse: Coarse, batch: Batch, gain: Tensor, views: Views | None) -> dict[str, Tensor]:
    side = coarse.material.size[0]
    truth = flattened(batch.material, side)
    target = truth if views is None else as_seen(truth, views)
    terms = map_losses(_lighter(coarse.material, gain), target, LossConfig())
    del terms["normal"]
    if views is None or batch.lighting is None:
        return terms
    terms["relit"] = relit_error(coarse.material, truth, to_grid(batch.points, side), gain, views)
    # Over the true colour, the highlight should give the photo back.
    shading, photos = (
        to_grid(images.flatten(0, 1), side).unflatten(0, images.shape[:2])
        for images in (batch.lighting.log_shading, batch.photos)
    )
    rebuilt = shading.exp() * (target.diffuse * (1 - target.specular))[:, None] + coarse.highlights
    terms["highlight"] = _rmse(shown(rebuilt), linear_to_srgb(photos))
    return terms


def draw_views(draws: Draws, shoot: Shoot, lighting: TrueLighting) -> Views:
    camera = shoot.scene.camera[:, :1]
    moved = torch.cat([draws.uniform(-1.2, 1.2, _NEW_VIEWS, 2), camera[..., 2:].expand(-1, _NEW_VIEWS, -1)], dim=-1)
    places = torch.cat([camera, moved], dim=1)
    exposure = lighting.log_shading[:, 0].amax((2, 3), keepdim=True).exp()
    scene = Scene(light=places, camera=places, intensity=math.pi * camera[..., 2:] ** 2 * exposure[..., 0])
    return Views(scene, exposure, shoot.look, shoot.second_lobe)


def as_seen(material: Material, views: Views) -> Material:
    """With the colour that the camera's white balance and tone curve give it."""
    if views.look is None:
        return material
    seen = srgb_to_linear(develop((material.diffuse * views.exposure)[:, None], views.look))[:, 0]
    return dataclasses.replace(material, diffuse=(seen / views.exposure).clamp_max(1))


def flattened(material: Material, side: int) -> Material:
    """At `side` pixels, with the relief turned into roughness: the slopes' mean square adds to alpha²."""
    slopes2 = to_grid(tilt_from_normal(material.normal).square().sum(1, keepdim=True), side)
    diffuse, roughness, specular = (to_grid(image, side) for image in material.maps[1:])
    normal = normal_from_tilt(torch.zeros_like(diffuse[:, :2]))
    return Material(normal, diffuse, (roughness**4 + slopes2).clamp_max(1) ** 0.25, specular)


@compilable()
def relit_error(ours: Material, truth: Material, points: Tensor, gain: Tensor, views: Views) -> Tensor:
    """Between plain renders of the prediction and the camera's photos of the truth, as a real capture is scored."""
    photos = reflect(truth[:, None], views.scene, points[:, None], views.second_lobe)
    rendered = render(ours[:, None], views.scene, points[:, None]) * gain[:, None]
    return _rmse(shown(rendered), develop(photos, views.look or Sensor(bits=None)))


def _thinned(image: Tensor) -> Tensor:
    return image[..., ::2, ::2].contiguous()


def _rmse(a: Float[Tensor, "batch n 3 h w"], b: Float[Tensor, "batch n 3 h w"]) -> Tensor:
    return ((a - b).square().mean((2, 3, 4)) + 1e-6).sqrt().mean()


def _lighter(material: Material, gain: Tensor) -> Material:
    return dataclasses.replace(material, diffuse=material.diffuse * gain)
