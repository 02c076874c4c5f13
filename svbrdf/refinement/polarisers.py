"""Pairs of polarised photos: the crossed ones give the colour, the difference the gloss, and both the normals."""

from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import CLIPPED, Shots
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.maps import DIELECTRIC_SPECULAR
from svbrdf.material.resampling import blur, resize
from svbrdf.refinement.comparing import NOISE_FLOOR, outside_shadow
from svbrdf.refinement.fitting import refine_material
from svbrdf.refinement.map_change import GLOSSIEST_DIELECTRIC, METAL
from svbrdf.refinement.rigs import Rig
from svbrdf.render import surface_points

_ROUGHNESSES = torch.linspace(0.1, 1, 19)
_REACH = 1.5
"""Pixels around each one that have a say in its gloss."""


@torch.no_grad()
def separated(material: Material, shots: Shots, rig: Rig) -> Material:
    """`material` and `rig` have been fitted to the parallel photos alone."""
    assert shots.crossed is not None
    device, crossed = rig.lights.device, replace(shots, photos=shots.crossed, crossed=None)
    matte = replace(material, specular=torch.zeros_like(material.specular))
    # A metal has no diffuse light, so it is dark in the crossed photos, and keeps what the parallel ones tell.
    is_metal = (material.specular.amax(0) > METAL) & (2 * crossed.photos.mean((0, 1)) < shots.photos.mean((0, 1)))
    paint = torch.where(is_metal, 0, material.diffuse + (material.specular - GLOSSIEST_DIELECTRIC).relu()).clamp_max(1)
    matte = replace(matte, diffuse=paint)
    # Polarisers make the gloss seem stronger than any paint's, so the start may be far too steep for one fit.
    for _ in range(2):
        matte = refine_material(matte, crossed, rig=rig, device=device).material
    roughness, strength = _gloss(matte.normal, material.roughness, shots, rig)
    # Polarisers dim the diffuse light by an unknown amount against the gloss, so only its pattern is measured.
    specular = (DIELECTRIC_SPECULAR * strength / strength.median()).clamp_max(GLOSSIEST_DIELECTRIC).expand(3, -1, -1)
    whole = replace(matte, roughness=roughness, specular=specular).mixed(material, is_metal[None].float())
    # The gloss shows slopes that are too faint for the crossed photos. But only those tell how steep they are.
    tilt = tilt_from_normal(refine_material(whole, shots, rig=rig, device=device).material.normal)
    # By least squares, since a ratio of the two deviations would count the crossed photos' noise as slope.
    steepness = (tilt * tilt_from_normal(whole.normal)).sum() / (tilt.square().sum() + 1e-12)
    return replace(whole, normal=normal_from_tilt(steepness * tilt))


def _gloss(
    normal: Float[Tensor, "3 h w"], usual: Float[Tensor, "1 h w"], shots: Shots, rig: Rig
) -> tuple[Float[Tensor, "1 h w"], Float[Tensor, "1 h w"]]:
    """The roughness whose lobe best explains the difference around each pixel, and that lobe's strength."""
    assert shots.crossed is not None
    parallel, crossed = (photos.mean(1, keepdim=True).float() for photos in (shots.photos, shots.crossed))
    # Where a pixel shows no gloss the two are equal, unless the camera exposed them differently.
    least = resize((parallel + NOISE_FLOOR) / (crossed + NOISE_FLOOR), (32, 32)).flatten(1).quantile(0.05, dim=1)
    crossed = crossed * least.where((least < 0.95) | (least > 1.4), 1)[:, None, None, None]
    device, size, difference = rig.lights.device, shots.size, parallel - crossed
    # A lamp that does not reach a pixel tells nothing of it, and a clipped glint tells too little.
    weights = outside_shadow(crossed.mean(0), crossed) * (shots.photos.amax(1, keepdim=True) < CLIPPED)
    weights = weights / (parallel + NOISE_FLOOR)

    def around(values: Tensor) -> Tensor:
        return blur((weights * values).mean(0), _REACH)

    total, misfits, strengths = around(difference.square()), [], []
    for roughness in _ROUGHNESSES.tolist():
        lobe = replace(Material.uniform(size, 0.0, roughness), normal=normal).to(device)
        shine = rig.photograph(lobe, surface_points(size, device)).mean(1, keepdim=True).cpu()
        shared = around(shine * difference).clamp_min(1e-12)
        strengths.append(shared / (around(shine.square()) + 1e-12))
        misfits.append((total - shared * strengths[-1]).relu() + 1e-3 * total + 1e-9)
    # Far from any highlight, many lobes fit alike. Then the usual strength and the network's roughness decide.
    strength, choices = torch.cat(strengths), _ROUGHNESSES[:, None, None]
    odds = -len(shots) * torch.cat(misfits).log() - (strength / 1.5).log().square() - ((choices - usual) / 0.3) ** 2
    share = odds.softmax(0)
    return (share * choices).sum(0, keepdim=True), (share * strength).sum(0, keepdim=True)
