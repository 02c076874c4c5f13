"""Each pixel's maps, by Gauss-Newton steps, once the rig is known.

A photo is linear in the albedos: radiance = a A + s B, with a = d (1 - s). A and B depend on the pixel's two tilts and
its roughness, and the renderer gives them and their derivatives. The albedo a is solved for exactly. That leaves four
unknowns a pixel (the tilts, the roughness and the strength of s), which a prior ties to the neighbours'.
"""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.maps import row_bands
from svbrdf.refinement.comparing import NOISE_FLOOR, outside_shadow, photo_difference
from svbrdf.refinement.map_change import same_metal
from svbrdf.refinement.rigs import Rig
from svbrdf.render import Scene
from svbrdf.render.slopes import shading_with_slopes

_VALUES_AT_ONCE = 2**16
_LARGEST_STEP = 0.4, 0.4, 0.7, 0.7
_SOLVER_STEPS = 8
_PAIRS = [(row, column) for row in range(4) for column in range(row, 5)]


@dataclass(frozen=True, kw_only=True)
class PriorSigmas:
    """How far the maps are expected to lie from the prior's, as standard deviations."""

    tilt: float
    curl: float
    """Of the tilts, from the 0 that a height field has."""
    albedo: float
    """Of its root."""
    gloss: float
    """Of the logit of the roughness and the log of the specular; and of their change between neighbours."""


@torch.no_grad()
def fit_pixels(
    prior: Material,
    guess: Material,
    photos: Float[Tensor, "n 3 h w"],
    points: Float[Tensor, "3 h w"],
    rig: Rig,
    gain: Float[Tensor, "n 3 h w"],
    noise: float,
    sigmas: PriorSigmas,
    steps: int,
) -> Material:
    """From `guess` to the maps that best explain the photos while they stay near `prior`.

    `gain` is a smooth factor on each photo's render, for what the rig's model misses. `noise` is the deviation
    that `photo_difference` is expected to keep.
    """
    usual, usual_albedo = _unknowns(prior, prior), prior.diffuse * (1 - prior.specular)
    unknowns, albedo = _unknowns(guess, prior), guess.diffuse * (1 - guess.specular)
    scene = rig.scene()
    gain = gain * (rig.beams(points) * scene.intensity[..., None, None])
    largest = points.new_tensor(_LARGEST_STEP)[:, None, None]
    for _ in range(steps):
        pixels = unknowns, albedo, usual_albedo, prior.specular, photos, points, gain
        bands = (
            [image[..., rows, :] for image in pixels] for rows in row_bands(prior.size, _VALUES_AT_ONCE // len(photos))
        )
        parts = [_normal_equations(band, rig, scene, noise, sigmas) for band in bands]
        matrix, wanted, albedo, albedo_slopes = (torch.cat(part, dim=-2) for part in zip(*parts, strict=True))
        step = _solve(matrix, wanted, unknowns, usual, sigmas).clamp(-largest, largest)
        unknowns, albedo = unknowns + step, (albedo - (albedo_slopes * step[:, None]).sum(0)).clamp(0, 1)
    specular = _specular(unknowns, prior.specular)
    diffuse = (albedo / (1 - specular)).clamp_max(1)
    fitted = Material(normal_from_tilt(unknowns[:2]), diffuse, unknowns[2:3].sigmoid(), specular)
    return same_metal(fitted, prior) if rig.lamp else fitted


def _unknowns(material: Material, prior: Material) -> Float[Tensor, "4 h w"]:
    strength = (material.specular.mean(0) + 1e-6) / (prior.specular.mean(0) + 1e-6)
    return torch.cat([tilt_from_normal(material.normal), material.roughness.logit(0.01), strength.log()[None]])


def _specular(unknowns: Float[Tensor, "4 h w"], usual: Float[Tensor, "3 h w"]) -> Float[Tensor, "3 h w"]:
    return (usual * unknowns[3].exp()).clamp_max(0.98)


def _normal_equations(
    pixels: list[Tensor], rig: Rig, scene: Scene, noise: float, sigmas: PriorSigmas
) -> tuple[Float[Tensor, "4 4 h w"], Float[Tensor, "4 h w"], Float[Tensor, "3 h w"], Float[Tensor, "4 3 h w"]]:
    """The matrix and right side for a step of the unknowns; the best albedo without it; and what a step takes off."""
    unknowns, albedo, usual_albedo, usual_specular, photos, points, gain = pixels
    specular = _specular(unknowns, usual_specular)
    roughness = unknowns[2:3].sigmoid()
    shading = shading_with_slopes(normal_from_tilt(unknowns[:2]), roughness, scene, points)

    radiance = (albedo * shading.matte).addcmul_(specular, shading.lobe).mul_(gain)
    rendered = rig.toned(radiance)
    difference = photo_difference(rendered, photos)
    # The derivative of the difference by the radiance, taken halfway to the photo so that long steps land well.
    slope = gain * rig.tone_slope(radiance, rendered) / (2 * (rendered + NOISE_FLOOR).sqrt() - difference)
    misfit = difference.square().mean(1, keepdim=True) / (2 * noise) ** 2
    weight = (1 + misfit).rsqrt()
    if rig.lamp:
        weight = weight * outside_shadow(rendered, photos)
    scale = (weight / 3).sqrt() / noise
    slope.mul_(scale).mul_(difference.sign().abs_())

    # The Jacobian's columns and the residual; then the albedo is eliminated (the Schur complement).
    by_albedo, on_matte, on_lobe = slope * shading.matte, slope * albedo, slope * specular
    tilts = zip(shading.matte_by_tilt.split(1, dim=1), shading.lobe_by_tilt.split(1, dim=1), strict=True)
    columns = [(on_matte * matte).addcmul_(on_lobe, lobe) for matte, lobe in tilts]
    by_logit = shading.lobe_by_roughness.mul_(roughness * (1 - roughness))
    columns += [on_lobe * by_logit, on_lobe * shading.lobe, difference * -scale]
    stay = 1 / (3 * sigmas.albedo**2 * 4 * (usual_albedo + NOISE_FLOOR))
    pivot = (by_albedo * by_albedo).sum(0) + stay
    shared = torch.stack([(column * by_albedo).sum(0) for column in columns])
    shared[4] += stay * (usual_albedo - albedo)
    follows = shared / pivot
    products = {pair: (columns[pair[0]] * columns[pair[1]]).sum((0, 1)) for pair in _PAIRS}
    system = torch.stack([products[min(pair), max(pair)] for pair in np.ndindex(4, 5)]).unflatten(0, (4, 5))
    for channel in range(3):
        system.addcmul_(shared[:4, None, channel], follows[:, channel], value=-1)
    return system[:, :4], system[:, 4], albedo + follows[4], follows[:4]


def _solve(
    matrix: Tensor, wanted: Tensor, unknowns: Tensor, usual: Tensor, sigmas: PriorSigmas
) -> Float[Tensor, "4 h w"]:
    """The step that suits the photos' equations and the prior, by conjugate gradients."""
    stay = wanted.new_tensor([sigmas.tilt, sigmas.tilt, sigmas.gloss, sigmas.gloss])[:, None, None] ** -2
    curl, even = sigmas.curl**-2, sigmas.gloss**-2

    def prior_times(change: Tensor, tilt: Tensor) -> Tensor:
        effect = stay * change
        _add_curl_gradient(effect[:2], tilt, curl)
        _add_unevenness_gradient(effect[2:], change[2:], even)
        return effect

    ties = wanted.new_tensor([curl, curl, 4 * even, 4 * even])[:, None, None]
    diagonal = stay + ties + matrix.diagonal().permute(2, 0, 1).contiguous()
    left = wanted - prior_times(unknowns - usual, unknowns[:2])
    step, direction = torch.zeros_like(left), left / diagonal
    size = (left * direction).sum()
    for _ in range(_SOLVER_STEPS):
        effect = prior_times(direction, direction[:2])
        for column, part in zip(matrix.unbind(1), direction, strict=True):
            effect.addcmul_(column, part)
        length = size / (direction * effect).sum().clamp_min(1e-20)
        step.addcmul_(direction, length)
        towards = left.addcmul_(effect, -length) / diagonal
        before, size = size, (left * towards).sum()
        direction = towards.addcmul_(direction, size / before.clamp_min(1e-20))
    return step


def _add_curl_gradient(total: Tensor, tilt: Float[Tensor, "2 h w"], weight: float) -> None:
    """Of half the sum of the squared curl, which is measured across the diagonals where four pixels meet."""
    falling, rising = tilt[0] + tilt[1], tilt[0] - tilt[1]
    curl = (falling[1:, 1:] - falling[:-1, :-1]).add_(rising[1:, :-1]).sub_(rising[:-1, 1:]).mul_(weight / 4)
    crosswise = torch.stack([curl, -curl])
    total[:, 1:, 1:].add_(curl)
    total[:, :-1, :-1].sub_(curl)
    total[:, 1:, :-1].add_(crosswise)
    total[:, :-1, 1:].sub_(crosswise)


def _add_unevenness_gradient(total: Tensor, image: Float[Tensor, "c h w"], weight: float) -> None:
    """Of half the sum of the squared differences between neighbours."""
    for axis in (1, 2):
        steps = image.diff(dim=axis)
        total.narrow(axis, 1, steps.shape[axis]).add_(steps, alpha=weight)
        total.narrow(axis, 0, steps.shape[axis]).sub_(steps, alpha=weight)
