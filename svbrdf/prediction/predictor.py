"""A network ready to turn photos into a material."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf import own_code
from svbrdf.devices import choose_device
from svbrdf.errors import UserError
from svbrdf.io.weights import PACKAGED_DAYLIGHT, PACKAGED_LAMPS, find_weights, read_weights
from svbrdf.material import Material, resize
from svbrdf.material.seams import close_borders
from svbrdf.memory import return_freed_memory
from svbrdf.models import KINDS, Hints, Network, build_network, parameter_count
from svbrdf.models.lamps import LampNetwork
from svbrdf.models.trying_out import try_out
from svbrdf.prediction.enlarging import enlarged, pass_size, reduced
from svbrdf.prediction.flash_odds import flash_odds
from svbrdf.prediction.highlights import heal_highlight, hidden_region
from svbrdf.prediction.tiles import predict_in_tiles, survey_frame
from svbrdf.render import Scene

Light = Literal["flash", "daylight"]


class Predictor:
    """Call it on photos to get their material. `frame` and `scene` are what the network was trained on."""

    def __init__(self, network: Network, frame: int, scene: str = "flash", name: str = "model") -> None:
        self.network, self.frame, self.scene, self.name = network.eval(), frame, scene, name
        self._packaged = False
        self.sha256: str | None = None
        """Of the weights file, if it came from one."""
        self.trained_on: frozenset[str] = frozenset()

    @staticmethod
    def load(model: str | Path | None = None, device: str | torch.device = "auto") -> "Predictor":
        """From a run folder or a weights file; from the packaged weights for None."""
        chosen, weights = choose_device(device), read_weights(model)
        with torch.random.fork_rng(devices=[]):
            network = build_network(weights.network)
            if weights.network.is_own:
                own_code.warn_if_changed(weights.code, own_code.source_digests([weights.network.kind]), model)
                try_out(network, weights.frame, chosen)
        try:
            network.load_state_dict(weights.tensors)
        except RuntimeError as error:
            reason = str(error).splitlines()[1].strip()[:200]
            raise UserError(f"{find_weights(model)} does not match the network in its header: {reason}") from error
        network.to(chosen, memory_format=torch.channels_last)  # type: ignore[call-overload]
        predictor = Predictor(network, weights.frame, weights.scene, "packaged" if model is None else str(model))
        predictor._packaged, predictor.sha256, predictor.trained_on = model is None, weights.sha256, weights.trained_on
        return predictor

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def parameter_count(self) -> int:
        return parameter_count(self.network)

    @property
    def expects_flash(self) -> bool:
        return self.scene not in ("ambient", "daylight", "environment", "lamps", "paper-2020")

    @property
    def knows_daylight(self) -> bool:
        return self._packaged or self.scene == "any-light" or not self.expects_flash

    @property
    def daylight(self) -> "Predictor | None":
        """The second packaged network, which maps photos without a flash for the first."""
        return self._packaged_daylight if self._packaged else None

    @functools.cached_property
    def _packaged_daylight(self) -> "Predictor":
        return Predictor.load(PACKAGED_DAYLIGHT, self.device)

    @functools.cached_property
    def for_lamps(self) -> "Predictor":
        """What maps photos whose lights are known: this model if it is a lamp network, or else the packaged one."""
        if isinstance(self.network, LampNetwork):
            return self
        packaged = Predictor.load(PACKAGED_LAMPS, self.device)
        packaged.name = "packaged"
        return packaged

    def tell_light(self, photos: Float[Tensor, "n 3 h w"], flash_fired: bool | None = None) -> Light:
        """Whether linear `photos` were lit by a flash."""
        return "flash" if self.flash_odds(photos, flash_fired) >= 0 else "daylight"

    def flash_odds(self, photos: Float[Tensor, "n 3 h w"], flash_fired: bool | None = None) -> float:
        """The log odds of a flash.

        Compact models are certain of a flash, and models trained without flash of daylight. An EXIF tag settles it
        only if it says that the flash fired, since a phone records its torch as no flash.
        """
        if not self.expects_flash:
            return -math.inf
        kind = KINDS.get(self.network.config.kind)
        if flash_fired or (kind is not None and kind.assumes_flash):
            return math.inf
        with _full_precision():
            return flash_odds(_clipped(photos), self._packaged_daylight.network)

    def check_count(self, photos: int) -> None:
        if photos > 1 and self.network.config.pooling == "none":
            raise UserError(f"{self.name} takes one photo at a time (network.pooling is none); got {photos}")

    @torch.no_grad()
    def __call__(
        self,
        photos: Float[Tensor, "n 3 h w"],
        *,
        intensity: float | None = None,
        distance: float | None = None,
        flash_at: tuple[float, float] | None = None,
        light: Light = "flash",
        light_from: float | None = None,
        metal: bool | None = None,
        lamps: Scene | None = None,
        patch_highlight: bool | None = None,
        every_pixel: bool = False,
        progress: bool = False,
        wraps: bool = False,
        flaws: Float[Tensor, "1 rows columns"] | None = None,
        on_healed: Callable[[Float[Tensor, "1 rows columns"]], object] | None = None,
    ) -> Material:
        """The material in aligned, linear `photos`, on the CPU. `Hints` explains what it can be told.

        What the flash clipped is healed; `patch_highlight` True heals the whole highlight, and False nothing.
        `on_healed` is told where. Nothing is copied from where the mask `flaws` is white.
        `every_pixel` has the network map a photo of over 4 megapixels at its own size,
        which takes up to three times as long. `wraps` says that the photos tile, and the maps should.
        """
        if light == "daylight" and self.daylight is not None:
            return self.daylight(
                photos, light=light, light_from=light_from, every_pixel=every_pixel, progress=progress, wraps=wraps
            )
        flash = self.expects_flash and light == "flash"
        hints = Hints(
            flash=flash,
            intensity=intensity,
            distance=distance,
            flash_at=flash_at,
            light_from=light_from,
            metal=metal,
            lamps=lamps,
        )
        self.check_count(len(photos))
        photos, size = _clipped(photos), (photos.shape[-2], photos.shape[-1])
        small = photos if every_pixel or not self.network.enlargeable or pass_size(size) == size else reduced(photos)
        with _full_precision():
            context = survey_frame(self.network, self.frame, small, hints)
            material = predict_in_tiles(self.network, self.frame, small, context, wraps=wraps, progress=progress)
        if not all(image.sum().isfinite() for image in material.images):
            raise UserError(f"{self.name} gave maps that are not finite; check the photo and the model")
        heals = flash and patch_highlight is not False and not self.network.always_patched
        if heals and (shine := self.network.highlight_mask(context)) is not None:
            hidden = hidden_region(small, shine[0], whole=bool(patch_highlight))
            healed = heal_highlight(material, hidden, shine[0], flaws)
            if on_healed and healed.any():
                on_healed(healed)
        if small is not photos:
            return_freed_memory()
            extras = {name: resize(image, size) for name, image in material.extras.items()}
            material = enlarged(material, _mean(small), _mean(photos)).with_extras(**extras)
            return_freed_memory()
        return close_borders(material, _mean(photos)) if wraps else material

    @torch.no_grad()
    def locate(self, photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3"] | None:
        """Where the flash of each photo was, in surface units. None from a network that does not estimate it."""
        places = self.network.flashes(survey_frame(self.network, self.frame, _clipped(photos), Hints()))
        return None if places is None else places[0].cpu()


def _clipped(photos: Tensor) -> Tensor:
    """The network knows highlights as a camera records them. Photos that need no change are not copied."""
    photos = photos.float().cpu()
    lowest, highest = photos.aminmax()
    return photos.clamp(0, 1) if lowest < 0 or highest > 1 else photos


def _mean(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "3 h w"]:
    """A single photo is not copied."""
    return photos[0] if len(photos) == 1 else photos.mean(0)


@contextmanager
def _full_precision() -> Iterator[None]:
    """cuDNN would round float32 to ten bits, and a GPU's maps would then differ from the CPU's."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before
