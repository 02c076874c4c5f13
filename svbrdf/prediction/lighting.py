"""What to tell the predictor about the light in a set of photos, and above all in a crop of them."""

import logging
from dataclasses import dataclass

from svbrdf.errors import Message, Option
from svbrdf.prediction.camera import flash_distance
from svbrdf.prediction.predictor import Light, Predictor
from svbrdf.prediction.reading import PhotoSet

log = logging.getLogger(__name__)

_SURE = 1.4
"""Log odds of 4 to 1. An evenly lit texture has little that rules out a far flash, and gets not much more."""
_DISTANCES = 1.3, 10.0
"""In surface units: those of the flashes that the packaged weights are trained on."""


@dataclass(frozen=True)
class LightChoice:
    """The predictor's arguments of the same names."""

    light: Light
    light_from: float | None = None
    flash_at: tuple[float, float] | None = None
    distance: float | None = None


def choose_light(predictor: Predictor, read: PhotoSet, light: Light | None, light_from: float | None) -> LightChoice:
    """`light` is None where the photos are to tell it. `light_from` is an azimuth in the whole photo."""
    framing = read.framing
    if (light or _tell_light(predictor, read)) == "daylight":
        return LightChoice(
            "daylight", framing.azimuth(light_from) if framing and light_from is not None else light_from
        )
    if framing is None or read.whole is None:
        return LightChoice("flash", distance=flash_distance(read.field_of_view) if read.field_of_view else None)
    place = framing.camera
    # A frontal view does not tell a focal length, and a photo that states none may be a crop itself.
    if framing.frontal and not read.field_of_view and (found := predictor.locate(read.whole)) is not None:
        place = framing.from_whole(found[0].tolist())
    x, y, z = place.tolist()
    distance = min(max(z, _DISTANCES[0]), _DISTANCES[1])
    # A flash that is brought nearer keeps its direction, as long as that leaves it outside the crop.
    scale = min(1, max(distance / abs(z), 1 / max(abs(x), abs(y), 1)))
    return LightChoice("flash", flash_at=(x * scale, y * scale), distance=distance)


def _tell_light(predictor: Predictor, read: PhotoSet) -> Light:
    odds = _flash_odds(predictor, read)
    light: Light = "flash" if odds >= 0 else "daylight"
    if abs(odds) < _SURE:
        other = "daylight" if light == "flash" else "flash"
        log.warning(
            Message(
                f"{read.files[0]}: the light is unclear, and was taken for {light}. If it is not, give ",
                Option("light", other),
            )
        )
    return light


def _flash_odds(predictor: Predictor, read: PhotoSet) -> float:
    """Corners may leave out another surface, so their crop is judged; the whole photo too, if it has the fall-off."""
    framing = read.framing
    if framing is not None and read.whole is not None and not framing.straightens:
        return predictor.flash_odds(read.whole, read.flash_fired)
    odds = predictor.flash_odds(read.photos, read.flash_fired)
    if odds >= 0 or framing is None or read.whole is None or not framing.frontal:
        return odds
    x, y, zoom = framing.from_whole((0, 0, 1))
    shows_fall_off = max(abs(x), abs(y)) < 0.7 and zoom < 3
    return odds if shows_fall_off else predictor.flash_odds(read.whole, read.flash_fired)
