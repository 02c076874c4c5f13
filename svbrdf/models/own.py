"""Networks from outside the package: the small protocol that they follow, and its fit to the full one."""

import copy
import itertools
from dataclasses import dataclass, replace
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from svbrdf import own_code
from svbrdf.config.networks import NetworkConfig, OwnNetworkConfig
from svbrdf.data.shoot import TrueLighting
from svbrdf.errors import UserError
from svbrdf.material import MAP_CHANNELS, MAP_NAMES, Material, normal_from_tilt, unit
from svbrdf.models.network import Hints, Network, Photos, Points, Prediction
from svbrdf.render import Scene


@dataclass(frozen=True)
class TrainingBatch:
    """What the user's `training_step`, `validation_step` and loss terms are given."""

    photos: Photos
    material: Material | None
    """The target. None for real photos."""
    lights: Scene | None
    """None for photos from strips."""
    points: Points
    step: Int[Tensor, ""]
    """A tensor, since a CUDA graph would keep a number at its first value."""


class OwnNetwork(nn.Module):
    """Subclass it with a `forward`, and perhaps a `training_step` and a `validation_step`. See docs/extending.md."""

    stride = 16
    """The photos' sides are multiples of this."""

    def forward(self, photos: Photos) -> Material:
        """From linear photos in 0..1, [batch, n, 3, h, w], to maps of [batch, channels, h, w]."""
        raise NotImplementedError

    @staticmethod
    def to_material(output: Float[Tensor, "batch 9 h w"]) -> Material:
        """Valid maps from nine unbounded channels: two slopes, diffuse, roughness and specular."""
        tilt, diffuse, roughness, specular = output.float().split([2, 3, 1, 3], dim=1)
        # An output of 0 is a grey dielectric.
        return Material(normal_from_tilt(tilt), diffuse.sigmoid(), roughness.sigmoid(), torch.sigmoid(specular - 3))


class AdaptedNetwork(Network):
    """An `OwnNetwork` has no survey, so all that is broad comes from the pass at the size that it was trained at."""

    margin = 0
    levels = 1, 6

    def __init__(self, own: OwnNetwork, config: OwnNetworkConfig) -> None:
        super().__init__()
        self.own, self.config, self.stride = own, config, own.stride
        self.overlap = max(128, own.stride)
        self.tile = max(768, 3 * own.stride)

    def forward(self, photos: Photos, points: Points, lighting: TrueLighting | None = None) -> Prediction:
        return Prediction(self.detail(photos, points, None))

    def survey(self, photos: Photos, points: Points, hints: Hints) -> None:
        return None

    def detail(self, photos: Photos, points: Points, context: None) -> Material:
        if self.only_side is None or photos.shape[-2:] == (self.only_side,) * 2:
            return self._checked(photos)
        return self._in_squares(photos, self.only_side)

    def _in_squares(self, photos: Photos, side: int) -> Material:
        """Squares that overlap by half or more, each faded towards its edges. Smaller photos are mirrored to fit."""
        height, width = photos.shape[-2:]
        rows, columns = (_mirrored(length, max(length, side), photos.device) for length in (height, width))
        photos = photos[..., rows[:, None], columns]
        fade = torch.hann_window(side + 2, periodic=False, device=photos.device)[1:-1]
        weights = fade[:, None] * fade
        sums, total = None, photos.new_zeros(len(rows), len(columns))
        for top, left in itertools.product(_starts(len(rows), side), _starts(len(columns), side)):
            square = ..., slice(top, top + side), slice(left, left + side)
            part = self._checked(photos[square].contiguous())
            sums = sums or part.map(lambda image: image.new_zeros(*image.shape[:2], *total.shape))
            total[square] += weights
            for whole, image in zip(sums.images, part.images, strict=True):
                whole[square] += weights * image
        assert isinstance(sums, Material)
        means = sums.map(lambda image: (image / total)[..., :height, :width])
        return replace(means, normal=unit(means.normal))

    def _checked(self, photos: Photos) -> Material:
        material = self.own(photos)
        if not isinstance(material, Material):
            raise UserError(f"{self.config.kind} must return a svbrdf.Material; got {type(material).__name__}")
        for name, channels, image in itertools.zip_longest(
            (*MAP_NAMES, *material.extras), MAP_CHANNELS, material.images
        ):
            wanted = [len(photos), channels or image.shape[1], *photos.shape[-2:]]
            if not torch.compiler.is_exporting() and list(image.shape) != wanted:
                raise UserError(f"{self.config.kind} gave a {name} map of {list(image.shape)}, and not of {wanted}")
        return material.to(torch.float32)

    def to(self, *args: Any, memory_format: Any = None, **kwargs: Any) -> Any:
        """Keeps the layout that its author chose: channels-last breaks `view` and 3D convolutions."""
        return super().to(*args, **kwargs)


def users_module(network: Network) -> nn.Module:
    """Where to look for a `training_step` or a `validation_step`."""
    return network.own if isinstance(network, AdaptedNetwork) else network


def _starts(length: int, side: int) -> list[int]:
    return [*range(0, length - side, side // 2), length - side]


def _mirrored(length: int, longer: int, device: torch.device) -> Tensor:
    index = torch.arange(longer, device=device) % (2 * length)
    return torch.minimum(index, 2 * length - 1 - index)


def own_class(config: NetworkConfig) -> type[OwnNetwork | Network]:
    """Imports nothing, since `config` may come from a stranger's weights file."""
    found = own_code.find(config.kind)
    if not isinstance(found, type) or not issubclass(found, OwnNetwork | Network):
        raise UserError(
            f"network.kind {config.kind} must be a subclass of svbrdf.models.OwnNetwork: see docs/extending.md"
        )
    return found


def build_own(config: OwnNetworkConfig) -> Network:
    first = () if issubclass(found := own_class(config), OwnNetwork) else (config,)
    try:
        network = found(*first, **copy.deepcopy(config.arguments))
    except TypeError as error:
        given = ", ".join(["config"] * len(first) + [f"{name}={value!r}" for name, value in config.arguments.items()])
        raise UserError(
            f"cannot call {config.kind}({given}): {error}. Its arguments are network.arguments.NAME"
        ) from error
    if not list(network.parameters()):
        raise UserError(f"network.kind {config.kind} has no parameters")
    return AdaptedNetwork(network, config) if isinstance(network, OwnNetwork) else network
