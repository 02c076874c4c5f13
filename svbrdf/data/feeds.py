"""The two feeds: photos rendered from maps, and photos read from strips."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf import own_code
from svbrdf.compiling import compilable, compiling, may_choose
from svbrdf.config import Config, SceneConfig
from svbrdf.config.scenes import PAPER_SCENES
from svbrdf.data.any_light import any_light_shoot
from svbrdf.data.atlas import Atlas, Crop
from svbrdf.data.augment import PLAIN_CROPS, draw_changes, draw_crop, draw_mix, vary
from svbrdf.data.coats import Coat, coated, draw_coat
from svbrdf.data.daylight import daylight_shoot
from svbrdf.data.draws import PER_MAP, Draws, generator_for
from svbrdf.data.environments import environment_shoot
from svbrdf.data.extras import carried_over
from svbrdf.data.finishes import foiled, metal_hint, nearer_matte, no_darker_than, plain
from svbrdf.data.forms import formed
from svbrdf.data.inlays import inlaid, labelled
from svbrdf.data.lamps import lamps_shoot, mirrors_a_light
from svbrdf.data.paper_scenes import paper_shoot
from svbrdf.data.phone import flash_shoot, phone_shoot
from svbrdf.data.scenes import ambient_shoot
from svbrdf.data.shoot import Shoot, TrueLighting, frame_points, photograph
from svbrdf.errors import UserError
from svbrdf.material import Material
from svbrdf.render import surface_points

SCENES: dict[str, Callable[[Draws, Any, int, int], Shoot]] = {
    "flash": flash_shoot,
    "phone": phone_shoot,
    "daylight": daylight_shoot,
    "any-light": any_light_shoot,
    "ambient": ambient_shoot,
    "environment": environment_shoot,
    "lamps": lamps_shoot,
    **dict.fromkeys(PAPER_SCENES, paper_shoot),
}
"""Each takes the draws, its settings, the number of photos and their side."""
_PHOTO_COUNT = 11
_USUAL_LAMPS = 4


@dataclass(frozen=True)
class Batch:
    photos: Float[Tensor, "batch n 3 h w"]
    """Linear."""
    material: Material
    points: Float[Tensor, "batch 3 h w"]
    lighting: TrueLighting | None
    shoot: Shoot | None = None
    """Both are None for photos from files."""


def photo_count(config: SceneConfig, seed: int, step: int) -> int:
    """One count for a whole step, so that its batch is one tensor."""
    fewest, most = config.photos
    stay, where = torch.rand(2, generator=generator_for(_PHOTO_COUNT, seed, step)).tolist()
    usual = min(max(_USUAL_LAMPS, fewest), most) if config.name == "lamps" else fewest
    return usual if stay < config.fewest_share else fewest + int(where * (most - fewest + 1))


def draw_shoot(draws: Draws, config: SceneConfig, photos: int, size: int) -> Shoot:
    if (name := config.name) in SCENES:
        return SCENES[name](draws, config, photos, size)
    shoot = own_code.call(name, own_code.require(name), "(draws, config, photos, size)", draws, config, photos, size)
    wanted = draws.batch, photos, 3
    if not isinstance(shoot, Shoot) or not shoot.scene.main_light.shape == shoot.scene.camera.shape == wanted:
        raise UserError(
            f"{name} must return a Shoot whose lights and cameras are [batch, photos, 3]. "
            "With together=True, the lights are [batch, photos, count, 3]"
        )
    if shoot.scene.together and (shoot.shadows or shoot.transport):
        raise UserError(f"{name}: shadows and transport need one light in a photo")
    return shoot


@torch.no_grad()
def feed(atlases: Sequence[Atlas], draws: Draws, config: Config, photos: int) -> Batch:
    """A batch from each sample's material in the first atlas, and the one in the second that it may be mixed with."""
    augment, size = config.augment if config.augment.enabled else PLAIN_CROPS, config.data.size
    if config.data.feed == "files":
        # Crops and quarter turns only: any other change to the maps would no longer match their photos.
        crop = draw_crop(draws, atlases[0], size, dataclasses.replace(PLAIN_CROPS, flip=augment.flip))
        material, pictures = atlases[0].crop(crop, size)
        points = surface_points(material.size, draws.device).repeat(draws.batch, 1, 1, 1)
        return Batch(pictures[:, :photos].contiguous(), material, points, None)

    mix = draw_mix(draws, size, augment) if augment.blend + augment.mask else None
    crops = [draw_crop(draws, atlas, size, augment) for atlas in atlases[: 1 if mix is None else 2]]
    shoot = draw_shoot(draws, config.scene, photos, size)
    # Standard photos stand for library materials. And where no gloss shows, a network should guess a matte surface.
    plainer = shoot.standard if shoot.lamps is None else ~mirrors_a_light(shoot.scene)
    coat = draw_coat(draws, augment.coat, size, plainer) if augment.coat else None
    cut, other_normal = _mixed(atlases, crops, mix, coat, size)
    material = _changed(cut, other_normal, draw_changes(draws, augment), coat)
    if augment.matte and shoot.sun_hint is not None and shoot.no_flash is not None:
        material = nearer_matte(material, augment.matte * (1 - shoot.sun_hint.norm(dim=1)) * shoot.no_flash)
    if augment.plain:
        material = plain(material, draws, augment.plain)
    if augment.foil:
        material = foiled(material, draws, foil := draws.chance(augment.foil, *PER_MAP))
    if augment.label:
        material = labelled(material, draws, augment.label)
    if augment.blackest:
        material = no_darker_than(material, augment.blackest)
    if augment.form:
        material = formed(material, draws, augment.form)
    if augment.inlay:
        material = inlaid(material, draws, augment.inlay, shoot.scene)
    pictures, lighting = photograph(material, shoot)
    if augment.foil:
        lighting = dataclasses.replace(lighting, metal_hint=metal_hint(material, draws, foil))
    return Batch(pictures, carried_over(cut, material), frame_points(shoot, size).contiguous(), lighting, shoot)


@compilable(only_on="cuda")
def _mixed(
    atlases: Sequence[Atlas], crops: list[Crop], mix: Tensor | None, coat: Coat | None, size: int
) -> tuple[Material, Tensor]:
    """The first crops with the second mixed in, and the normals of the second, which a coat may borrow."""
    material = atlases[0].crop(crops[0], size)[0]
    if mix is None:
        return material, material.normal
    if not may_choose(mix):
        other = atlases[1].crop(crops[1], size)[0]
        return material.blended(other, mix), other.normal
    needed = mix.flatten(1).amax(1) > 0
    if coat is not None:
        needed |= (coat.applied & (coat.other_relief > 0)).flatten()
    rows = needed.nonzero()[:, 0]
    with compiling(mix.device, most=0):  # Their number changes from step to step, and each would be compiled anew.
        other = atlases[1].crop(crops[1][rows], size)[0]
    borrowed = material.normal if coat is None else material.normal.index_copy(0, rows, other.normal)
    for image, part in zip(material.images, material[rows].blended(other, mix[rows]).images, strict=True):
        image.index_copy_(0, rows, part)
    return material, borrowed


@compilable()
def _changed(material: Material, other_normal: Tensor, changes: dict[str, Tensor], coat: Coat | None) -> Material:
    material = vary(material, changes)
    if coat is not None:
        material = coated(material, other_normal, coat)
    return material.map(lambda image: image.contiguous())
