"""The two feeds: photos rendered from maps, and photos read from strips."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from jaxtyping import Float, Int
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
from svbrdf.data.draws import Draws, generator_for
from svbrdf.data.environments import environment_shoot
from svbrdf.data.extras import carried_over
from svbrdf.data.finishes import draw_foil, draw_plainness, foiled, metal_hint, nearer_matte, no_darker_than, plain
from svbrdf.data.forms import draw_form, formed
from svbrdf.data.inlays import draw_inlay, inlaid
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


class Materials(Protocol):
    """What a feed cuts its samples from."""

    atlas: Atlas

    def pick(self, draws: Draws, first: bool = True) -> Int[Tensor, " batch"]:
        """An index into the atlas for each sample: of its `first` material, or of the one mixed in."""


def photo_count(config: SceneConfig, seed: int, step: int) -> int:
    """One count for a whole step, so that its batch is one tensor."""
    fewest, most = config.photos
    stay, where = torch.rand(2, generator=generator_for(_PHOTO_COUNT, seed, step)).tolist()
    usual = min(max(_USUAL_LAMPS, fewest), most) if config.name == "lamps" else fewest
    return usual if stay < config.fewest_share else fewest + int(where * (most - fewest + 1))


def draw_shoot(draws: Draws, config: SceneConfig, photos: int, size: int) -> Shoot:
    if own_code.is_reference(config.name):
        return _own_shoot(draws, config, photos, size)
    return SCENES[config.name](draws, config, photos, size)


def _own_shoot(draws: Draws, config: SceneConfig, photos: int, size: int) -> Shoot:
    shoot = own_code.call(
        config.name, own_code.find(config.name), "(draws, config, photos, size)", draws, config, photos, size
    )
    wanted = draws.batch, photos, 3
    if not isinstance(shoot, Shoot) or not shoot.scene.main_light.shape == shoot.scene.camera.shape == wanted:
        raise UserError(
            f"{config.name} must return a Shoot whose lights and cameras are [batch, photos, 3]. "
            "With together=True, the lights are [batch, photos, count, 3]"
        )
    if shoot.scene.together and (shoot.shadows or shoot.transport):
        raise UserError(f"{config.name}: shadows and transport need one light in a photo")
    return shoot


class RenderFeed:
    def __init__(self, pool: Materials, config: Config) -> None:
        self.pool, self.scene, self.size = pool, config.scene, config.data.size
        self.augment = config.augment if config.augment.enabled else PLAIN_CROPS

    def __call__(self, draws: Draws, photos: int) -> Batch:
        atlas, mixing = self.pool.atlas, self.augment.blend + self.augment.mask > 0
        crops = [
            draw_crop(draws, atlas, self.pool.pick(draws, first), self.size, self.augment)
            for first in (True, False)[: 1 + mixing]
        ]
        mix = draw_mix(draws, self.size, self.augment) if mixing else None
        changes = draw_changes(draws, self.augment)
        shoot = draw_shoot(draws, self.scene, photos, self.size)
        # Standard photos stand for library materials. And where no gloss shows, a network should guess a matte surface.
        plainer = shoot.standard if shoot.lamps is None else ~mirrors_a_light(shoot.scene)
        coat = draw_coat(draws, self.augment.coat, self.size, plainer) if self.augment.coat else None
        cut, other_normal = _mixed(atlas, crops, mix, coat, self.size)
        material = _changed(cut, other_normal, changes, coat, self.augment.roughness_floor)
        if self.augment.matte and shoot.sun_hint is not None and shoot.no_flash is not None:
            doubt = (1 - shoot.sun_hint.norm(dim=1)) * shoot.no_flash
            material = nearer_matte(material, self.augment.matte * doubt)
        if self.augment.plain:
            material = plain(material, draw_plainness(draws, self.augment.plain))
        foil = draw_foil(draws, self.augment.foil) if self.augment.foil else None
        if foil:
            material = foiled(material, foil)
        if self.augment.blackest:
            material = no_darker_than(material, self.augment.blackest)
        if self.augment.form:
            material = formed(material, draw_form(draws, self.augment.form, self.size))
        if self.augment.inlay:
            material = inlaid(material, draw_inlay(draws, self.augment.inlay, self.size, shoot.scene))
        pictures, lighting = photograph(material, shoot)
        if foil:
            lighting = dataclasses.replace(lighting, metal_hint=metal_hint(material, foil))
        points = frame_points(shoot, self.size).contiguous()
        return Batch(pictures, carried_over(cut, material), points, lighting, shoot)


@compilable(only_on="cuda")
def _mixed(
    atlas: Atlas, crops: list[Crop], mix: Tensor | None, coat: Coat | None, size: int
) -> tuple[Material, Tensor]:
    """The first crops with the second mixed in, and the normals of the second, which a coat may borrow."""
    material = atlas.crop(crops[0], size)[0]
    if mix is None:
        return material, material.normal
    if not may_choose(mix):
        other = atlas.crop(crops[1], size)[0]
        return material.blended(other, mix), other.normal
    needed = mix.flatten(1).amax(1) > 0
    if coat is not None:
        needed |= (coat.applied & (coat.other_relief > 0)).flatten()
    rows = needed.nonzero()[:, 0]
    # Their number changes from step to step, and each would be compiled anew.
    with compiling(mix.device, enabled=False):
        other = atlas.crop(crops[1][rows], size)[0]
    borrowed = material.normal if coat is None else material.normal.index_copy(0, rows, other.normal)
    for image, part in zip(material.images, material[rows].blended(other, mix[rows]).images, strict=True):
        image.index_copy_(0, rows, part)
    return material, borrowed


@compilable()
def _changed(
    material: Material, other_normal: Tensor, changes: dict[str, Tensor], coat: Coat | None, floor: float
) -> Material:
    material = vary(material, **changes, roughness_floor=floor)
    if coat is not None:
        material = coated(material, other_normal, coat)
    return material.map(lambda image: image.contiguous())


class FileFeed:
    """Crops and quarter turns only: any other change to the maps would no longer match their photos."""

    def __init__(self, pool: Materials, config: Config) -> None:
        self.pool, self.size = pool, config.data.size
        self.augment = dataclasses.replace(PLAIN_CROPS, flip=config.augment.enabled and config.augment.flip)

    def __call__(self, draws: Draws, photos: int) -> Batch:
        crop = draw_crop(draws, self.pool.atlas, self.pool.pick(draws), self.size, self.augment)
        material, pictures = self.pool.atlas.crop(crop, self.size)
        points = surface_points(material.size, draws.device).expand(draws.batch, -1, -1, -1)
        return Batch(pictures[:, :photos].contiguous(), material, points.contiguous(), None)


def make_feed(pool: Materials, config: Config) -> RenderFeed | FileFeed:
    return FileFeed(pool, config) if config.data.feed == "files" else RenderFeed(pool, config)
