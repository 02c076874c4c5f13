"""What the trainer and the predictor ask of every network."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.config import NetworkConfig
from svbrdf.data.shoot import TrueLighting
from svbrdf.material import Material
from svbrdf.render import Scene

Photos = Float[Tensor, "batch n 3 h w"]
"""Linear and aligned."""
Points = Float[Tensor, "batch 3 h w"]
"""Where each pixel lies on the surface."""


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What a user knows of the light and the surface."""

    flash: bool = True
    """Without one there is no highlight to remove."""
    intensity: float | None = None
    """Of a flash at the standard capture's distance."""
    distance: float | None = None
    """From the surface to the flash, in surface units."""
    flash_at: tuple[float, float] | None = None
    """The point of the surface below the flash of the first photo."""
    light_from: float | None = None
    """The azimuth of a light that is no flash, in degrees: 0 is from the right, and 90 from the top."""
    metal: bool | None = None
    """Whether all of the surface is metal, or none of it."""
    lamps: Scene | None = None
    """Each photo's light and camera, for a network that is given them."""


@dataclass(frozen=True)
class Coarse:
    """What a network makes of whole frames before it looks at their detail."""

    material: Material
    """With flat normals, and so with a roughness that includes the relief."""
    highlights: Float[Tensor, "batch n 3 rows columns"]
    """The part of each photo that it takes for specular reflection."""


@dataclass(frozen=True)
class Prediction:
    material: Material
    lighting_error: Tensor | None = None
    """From a network that estimates the lighting, when it was given the truth."""
    exposure_error: Float[Tensor, " batch"] | None = None
    """Log of the exposure that the albedos assume, over the true one."""
    coarse: Coarse | None = None
    metal_logit: Float[Tensor, "batch 1 h w"] | None = None
    """The log odds of metal, from a network that decides it."""


class Network(nn.Module, ABC):
    """`forward` maps whole frames, for training. Prediction splits the same computation in two, so that a
    tile can be mapped with what was learnt from the whole photo: `detail(x, p, survey(x, p))` is `forward`,
    but for any touching up of the highlight."""

    config: NetworkConfig
    tile: int
    """The side of the largest tile, in pixels."""
    stride: int
    """Tiles begin and end on multiples of this."""
    margin: int
    """Pixels at the edge of a tile that are spoilt by not seeing past it."""
    overlap: int
    """Pixels over which neighbouring tiles are faded into each other."""
    levels: tuple[int, ...]
    """Longer sides of the passes below the photo's own resolution, in sides of the frame that training used."""
    least_frame = 0
    """A smaller frame counts as this large there."""

    only_side: int | None = None
    """Of a network of the user's that takes squares of one size."""
    always_patched = False
    """Whether texture is copied under its highlight without being asked for."""
    enlargeable = False
    """Whether a large photo may be mapped at a lower resolution, and its maps enlarged along its detail."""
    looks_twice = False
    """Whether it has `second_look`."""
    pools_texture = False
    """Whether it has `with_texture`."""

    @abstractmethod
    def forward(self, photos: Photos, points: Points, lighting: TrueLighting | None = None) -> Prediction: ...

    @abstractmethod
    def survey(self, photos: Photos, points: Points, hints: Hints) -> Any:
        """The global context, from the whole frame at the size that the network was trained at."""

    @abstractmethod
    def detail(self, photos: Photos, points: Points, context: Any) -> Material:
        """The maps of any part of the frame, at any resolution."""

    def second_look(self, context: Any, views: list[tuple[Photos, Points]], hints: Hints) -> Any:
        """The context with what only the detail shows, from the whole frame at a few resolutions, the lowest first."""
        raise NotImplementedError

    def with_texture(self, context: Any, photos: Photos, points: Points) -> Any:
        """The context for the tiles of one resolution, from a sample of the whole frame at that resolution."""
        raise NotImplementedError

    def fetch_pretrained(self) -> None:
        """Download what a new run starts from. A network that is loaded from a file is never asked to."""

    def train_only_normals(self) -> None:
        """For a kind that reads `train.part`."""
        raise NotImplementedError

    def freeze_survey(self) -> None:
        """For a kind that reads `train.freeze_survey`."""

    def freeze_detail(self) -> None:
        """For a kind that reads `train.freeze_detail`."""

    def highlight_mask(self, context: Any) -> Float[Tensor, "batch 1 rows columns"] | None:
        """Where in the frame the flash hid the surface, from a network that knows."""
        return None

    def flashes(self, context: Any) -> Float[Tensor, "batch n 3"] | None:
        """Where each photo's flash was, from a network that estimates it."""
        return None


def parameter_count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def is_single(photos: Float[Tensor, "batch n ..."]) -> bool:
    """False while an export keeps the number of photos open."""
    return isinstance(photos.shape[1], int) and photos.shape[1] == 1


def pooled_features(stem: nn.Module, each: Float[Tensor, "all c h w"], batch: int, pooling: str) -> Tensor:
    """What `stem` finds in each photo, pooled over the photos of a sample."""
    features = stem(each).relu_().unflatten(0, (batch, -1))
    return pool_photos(features, pooling).contiguous(memory_format=torch.channels_last)


def pool_photos(features: Float[Tensor, "batch n ..."], pooling: str) -> Float[Tensor, "batch ..."]:
    if is_single(features):
        return features[:, 0]
    if pooling == "max" and not (features.requires_grad or torch.compiler.is_compiling()):
        return functools.reduce(torch.maximum, features.unbind(1))  # Many times as fast where the channels come last.
    return features.amax(1) if pooling == "max" else features.mean(1)
