"""Each pixel's maps, by Gauss-Newton steps, once the rig is known.

A photo is linear in the albedos: radiance = a A + s B, with a = d (1 - s). A and B depend on the pixel's two tilts and
its roughness, and the renderer gives them and their derivatives. The albedo a is solved for exactly. That leaves four
unknowns a pixel (the tilts, the roughness and the strength of s), which a prior ties to the neighbours'.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.maps import row_bands
from svbrdf.refinement.comparing import NOISE_FLOOR, outside_shadow, photo_difference
from svbrdf.refinement.map_change import same_metal
from svbrdf.refinement.rigs import Rig
from svbrdf.render import Scene, render

_NUDGE = 0.01
_VALUES_AT_ONCE = 2**16
_LARGEST_STEP = 0.4, 0.4, 0.7, 0.7
_SOLVER_STEPS = 8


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
    scene, gain = rig.scene(), gain * rig.beams(points)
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
    assert scene.ambient is not None
    # The pixel as it is, and with each tilt and the roughness nudged in turn.
    nudged = (unknowns[:3] + _NUDGE * torch.eye(4, 3, device=points.device).roll(1, 0)[..., None, None])[:, None]
    # Two channels in place of RGB: a white matte surface, and a white lobe.
    white = torch.eye(2, device=points.device)[..., None, None]
    basis = Material(normal_from_tilt(nudged[:, :, :2]), white[0], nudged[:, :, 2:].sigmoid(), white[1])
    shading = render(basis, replace(scene, intensity=white[0, 0, 0], ambient=None), points)
    matte, lobe = shading[0].split(1, dim=1)
    matte_slopes, lobe_slopes = ((shading[1:] - shading[0]) / _NUDGE).split(1, dim=2)
    room = (scene.ambient / scene.intensity)[:, :1, None, None]
    matte, lobe, gain = matte + room, lobe + room, gain * scene.intensity[..., None, None]

    radiance = gain * (albedo * matte + specular * lobe)
    rendered = rig.toned(radiance)
    difference = photo_difference(rendered, photos)
    # The derivative of the difference by the radiance, taken halfway to the photo so that long steps land well.
    slope = gain * rig.tone_slope(radiance, rendered) / (2 * (rendered + NOISE_FLOOR).sqrt() - difference)
    misfit = difference.square().mean(1, keepdim=True) / (2 * noise) ** 2
    weight = (1 + misfit).rsqrt()
    if rig.lamp:
        weight = weight * outside_shadow(rendered, photos)
    scale = (weight / 3).sqrt() / noise
    slope = (slope * scale).masked_fill_(difference == 0, 0)

    # The Jacobian's columns and the residual; then the albedo is eliminated (the Schur complement).
    by_albedo, by_lobe = slope * matte, slope * specular
    on_albedo = slope * albedo
    columns = [torch.addcmul(on_albedo * a, by_lobe, b) for a, b in zip(matte_slopes, lobe_slopes, strict=True)]
    columns += [by_lobe * lobe, difference * -scale]
    stay = 1 / (3 * sigmas.albedo**2 * 4 * (usual_albedo + NOISE_FLOOR))
    pivot = (by_albedo * by_albedo).sum(0) + stay
    shared = torch.stack([(column * by_albedo).sum(0) for column in columns])
    shared[4] += stay * (usual_albedo - albedo)
    follows = shared / pivot
    system = points.new_empty(4, 5, *points.shape[1:])
    for row in range(4):
        for column in range(row, 5):
            system[row, column] = (columns[row] * columns[column]).sum((0, 1)) - (shared[row] * follows[column]).sum(0)
            if column < 4:
                system[column, row] = system[row, column]
    return system[:, :4], system[:, 4], albedo + follows[4], follows[:4]


def _solve(
    matrix: Tensor, wanted: Tensor, unknowns: Tensor, usual: Tensor, sigmas: PriorSigmas
) -> Float[Tensor, "4 h w"]:
    """The step that suits the photos' equations and the prior, by conjugate gradients."""
    stay = wanted.new_tensor([sigmas.tilt, sigmas.tilt, sigmas.gloss, sigmas.gloss])[:, None, None] ** -2
    curl, even = sigmas.curl**-2, sigmas.gloss**-2

    def neighbours(tilt: Tensor, gloss: Tensor) -> Tensor:
        return torch.cat([curl * _curl_gradient(tilt), even * _unevenness_gradient(gloss)])

    def times(step: Tensor) -> Tensor:
        return (matrix * step).sum(1) + stay * step + neighbours(step[:2], step[2:])

    diagonal = (
        matrix.diagonal().permute(2, 0, 1) + stay + wanted.new_tensor([curl, curl, 4 * even, 4 * even])[:, None, None]
    )
    left = wanted - stay * (unknowns - usual) - neighbours(unknowns[:2], (unknowns - usual)[2:])
    step, direction = torch.zeros_like(wanted), left / diagonal
    size = (left * direction).sum()
    for _ in range(_SOLVER_STEPS):
        effect = times(direction)
        length = size / (direction * effect).sum().clamp_min(1e-20)
        step, left = step + length * direction, left - length * effect
        towards = left / diagonal
        before, size = size, (left * towards).sum()
        direction = towards + size / before.clamp_min(1e-20) * direction
    return step


def _curl_gradient(tilt: Float[Tensor, "2 h w"]) -> Float[Tensor, "2 h w"]:
    """Of half the sum of the squared curl, which is measured where four pixels meet."""
    down, right = tilt[0].diff(dim=0), tilt[1].diff(dim=1)
    curl = F.pad((down[:, 1:] + down[:, :-1] + right[1:] + right[:-1]) / 4, (1, 1, 1, 1))
    return -torch.stack([(curl[:, 1:] + curl[:, :-1]).diff(dim=0), (curl[1:] + curl[:-1]).diff(dim=1)])


def _unevenness_gradient(image: Float[Tensor, "c h w"]) -> Float[Tensor, "c h w"]:
    """Of half the sum of the squared differences between neighbours."""
    return -F.pad(image.diff(dim=1), (0, 0, 1, 1)).diff(dim=1) - F.pad(image.diff(dim=2), (1, 1)).diff(dim=2)
