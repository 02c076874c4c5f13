"""The `environment` scene: floors and walls in the light of HDR panoramas, or of made-up skies."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from svbrdf.config.scenes import EnvironmentScene
from svbrdf.data.daylight import draw_hint
from svbrdf.data.draws import Draws, generator_for
from svbrdf.data.phone import draw_look, with_flaws
from svbrdf.data.shoot import AutoExposure, Shoot, where
from svbrdf.errors import UserError, warn_left_out
from svbrdf.io.files import walk
from svbrdf.io.photos import read_photo
from svbrdf.material import resize
from svbrdf.render import Scene, standard
from svbrdf.render.environment import SIZE, Panorama, far_lights, made_up_sky

_SUFFIXES = ".hdr", ".exr"
_SKIES, _RELIGHTINGS = 32, 8
_FOR_TRAINING, _FOR_TESTING = 31, 37
_FACINGS = None, 0, None, 2 * math.pi / 3, None, 4 * math.pi / 3
"""Half of the surfaces are floors, and the others walls."""


def read_panoramas(paths: Sequence[str | Path]) -> dict[Path, Panorama]:
    """Those files, and the HDR files in those folders. A bad one in a folder is left out, with a warning."""
    panoramas, problems = {}, list[str]()
    for path in map(Path, paths):
        if not path.is_dir():
            panoramas[path] = _read(path)
            continue
        inside = (file for _, files in walk(path, problems) for file in files)
        for file in sorted(file for file in inside if file.suffix.lower() in _SUFFIXES):
            try:
                panoramas[file] = _read(file)
            except UserError as error:
                problems.append(str(error))
    for problem in problems:
        warn_left_out(problem)
    if not panoramas:
        raise UserError(f"no panorama in {', '.join(map(str, paths))}: give equirectangular .hdr or .exr files")
    return panoramas


def _read(file: Path) -> Panorama:
    pixels = read_photo(file).pixels
    if abs(pixels.shape[2] / pixels.shape[1] - 2) > 0.1 or not pixels.amax() > 0:
        raise UserError(f"{file} is no panorama: one is twice as wide as high, and not black")
    return resize(pixels, SIZE)


@functools.lru_cache(maxsize=4)
def _light_table(paths: tuple[str, ...], count: int, device: torch.device) -> Tensor:
    """For each panorama and facing, each light's direction, intensity and spread. It is read once, for all steps."""
    skies = (made_up_sky(generator_for(_FOR_TRAINING, index)) for index in range(_SKIES))
    rows = []
    for panorama in read_panoramas(paths).values() if paths else skies:
        rows += [_columns(far_lights(panorama, count, facing)) for facing in _FACINGS]
    return torch.stack(rows).to(device)


def _columns(scene: Scene) -> Tensor:
    assert scene.spread is not None
    return torch.cat([scene.light, scene.intensity, scene.spread], dim=1)


def relighting_scenes(source: str | Path) -> list[Scene]:
    """A floor under each panorama in `source`, or under `skies` that training never sees.

    There are at least eight: fewer panoramas come again, turned.
    """
    skies = (made_up_sky(generator_for(_FOR_TESTING, index)) for index in range(_RELIGHTINGS))
    panoramas = list(skies if source == "skies" else read_panoramas([source]).values())
    scenes, camera = [], torch.tensor([0, 0, standard.DISTANCE])
    for index in range(max(_RELIGHTINGS, len(panoramas))):
        lap, place = divmod(index, len(panoramas))
        turned = panoramas[place].roll(round(standard.daylight_azimuth(lap) / 360 * SIZE[1]), dims=2)
        scenes.append(replace(far_lights(turned, EnvironmentScene.lights), camera=camera))
    return scenes


def environment_shoot(draws: Draws, config: EnvironmentScene, photos: int, size: int) -> Shoot:
    """A sample has one panorama, which turns anew for each photo."""
    table, phone = _light_table(config.environments, config.lights, draws.device), draws.chance(config.phone)
    towards, intensity, spread = table[draws.integer(len(table), 1)].split([3, 3, 1], dim=-1)
    turn, (x, y, z) = draws.uniform(0, 2 * math.pi, photos, 1), towards.unbind(-1)
    x, y, z = torch.broadcast_tensors(x * turn.cos() - y * turn.sin(), x * turn.sin() + y * turn.cos(), z)
    towards = torch.stack([x, y, z], dim=-1)
    camera = F.pad(where(phone, draws.normal(0, 0.2, 2), 0), (0, 1), value=1) * draws.log_uniform(2, 12, 1)
    # As in daylight, the light's direction counts for as much as it shades a slope.
    lean = (towards[:, 0, :, :2] * intensity[:, 0].mean(2, keepdim=True)).sum(1) / math.pi
    sun = F.normalize(lean, dim=1) * torch.tanh(4 * lean.norm(dim=1, keepdim=True))
    look = draw_look(draws, phone)
    return Shoot(
        scene=Scene(
            light=towards,
            camera=camera[:, None].expand(-1, photos, -1),
            intensity=intensity,
            spread=spread,
            directional=True,
            together=True,
        ),
        sensor=with_flaws(draws, look, photos, size, phone),
        look=look,
        auto_exposure=AutoExposure(
            target=draws.log_normal(0.2, 0.4, 1),
            strength=where(phone, draws.uniform(0.2, 0.9, 1), 0),
            locked=torch.ones_like(phone)[:, None],
        ),
        no_flash=torch.ones_like(phone),
        standard=~phone,
        sun=sun,
        sun_hint=draw_hint(draws, sun),
    )
