"""The networks of Deschaintre et al. 2018, 2019 and 2020: a U-Net of eight stages with a global track."""

import logging
import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from svbrdf.config.networks import PaperNetworkConfig
from svbrdf.data.shoot import TrueLighting
from svbrdf.material import Material, normal_from_tilt
from svbrdf.material.resampling import as_tensor
from svbrdf.models.network import Hints, Network, Photos, Points, Prediction, pool_photos
from svbrdf.render import standard

log = logging.getLogger(__name__)

WIDTHS = (64, 128, 256, 512, 512, 512, 512, 512)
_OUTPUTS = 9
_LOG_FLOOR, _LOG_SPAN = math.log(0.01), math.log(1.01 / 0.01)


class Statistics:
    """The means and variances over the frame: all that the network knows globally.

    A survey records them, and a tile replays them in place of its own.
    """

    def __init__(self, replay: list[tuple[Tensor, Tensor]] | None = None) -> None:
        self.recorded: list[tuple[Tensor, Tensor]] = []
        self._replay: Iterator[tuple[Tensor, Tensor]] | None = None if replay is None else iter(replay)

    def __call__(self, features: Tensor) -> tuple[Tensor, Tensor]:
        if self._replay is not None:
            return next(self._replay)
        features = features.float()
        mean = features.mean((2, 3), keepdim=True)
        self.recorded.append((mean, (features - mean).square().mean((2, 3), keepdim=True)))
        return self.recorded[-1]


class SameConv(nn.Conv2d):
    """Pads so that any size n gives ceil(n / stride)."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, reflect: bool = False) -> None:
        super().__init__(inputs, outputs, kernel, stride, bias=False)
        self.reflect = reflect
        nn.init.normal_(self.weight, std=0.02)

    def forward(self, features: Tensor) -> Tensor:
        after = self.kernel_size[0] // 2
        if self.reflect and torch.compiler.is_exporting():
            return super().forward(_reflect_or_replicate(features, after))
        mode = "constant" if not self.reflect else "reflect" if min(features.shape[-2:]) > after else "replicate"
        return super().forward(F.pad(features, (1, after, 1, after), mode=mode))


def _reflect_or_replicate(features: Tensor, after: int) -> Tensor:
    """SameConv's padding with its choice made in the graph: an export would keep the one that suits its example."""
    rows, columns = (torch.arange(length + 1 + after, device=features.device) - 1 for length in features.shape[-2:])
    room = torch.minimum(rows[-1 - after], columns[-1 - after]) >= after
    for axis, places in ((2, rows), (3, columns)):
        last = places[-1 - after]
        reflected, replicated = last - (last - places.abs()).abs(), torch.minimum(places.clamp_min(0), last)
        features = features.index_select(axis, torch.where(room, reflected, replicated))
    return features


class Exchange(nn.Module):
    """The end of a stage: instance norm, and the trade between the features and the global vector."""

    def __init__(self, width: int, vector: int, next_vector: int | None, norm: bool) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width, 1, 1)) if norm else None
        self.inject = nn.Linear(vector, width)
        self.update = nn.Linear(vector + width, next_vector) if next_vector else None
        nn.init.normal_(self.inject.weight, std=0.1 / math.sqrt(vector))
        nn.init.zeros_(self.inject.bias)

    def forward(self, features: Tensor, vector: Tensor, statistics: Statistics) -> tuple[Tensor, Tensor]:
        mean, variance = statistics(features)
        if self.scale is not None:
            features = ((features - mean) * (self.scale * (variance + 1e-5).rsqrt())).to(features.dtype)
        features = features + self.inject(vector)[..., None, None]
        if self.update is not None:
            vector = F.selu(self.update(torch.cat([vector, mean.flatten(1)], dim=1)))
        return features, vector


class PaperNetwork(Network):
    config: PaperNetworkConfig
    tile, stride, margin, overlap = 768, 256, 0, 256
    levels = 1, 6

    def __init__(self, config: PaperNetworkConfig) -> None:
        super().__init__()
        self.config = config
        many, reflect = config.kind == "paper-2019", config.kind == "paper-2020"
        joined = config.photos if config.pooling == "concat" else 1
        inputs, kernel = 3 * joined + 3 * config.guide + 2 * config.coordinates, 3 if reflect else 4
        self.encoder, self.encoder_ends = nn.ModuleList(), nn.ModuleList()
        vector = inputs
        for stage, width in enumerate(WIDTHS):
            following = WIDTHS[min(stage + 1, len(WIDTHS) - 1)]
            self.encoder.append(SameConv(WIDTHS[stage - 1] if stage else inputs, width, 4, 2, reflect))
            self.encoder_ends.append(Exchange(width, vector, following, norm=0 < stage < len(WIDTHS) - 1))
            vector = following

        self.decoder, self.decoder_ends = nn.ModuleList(), nn.ModuleList()
        for stage, width in enumerate([*WIDTHS[-2::-1], 64 if many else _OUTPUTS]):
            joined, output = WIDTHS[-1 - stage] * (2 if stage else 1), width == _OUTPUTS
            self.decoder.append(nn.Sequential(*(SameConv(n, width, kernel, 1, reflect) for n in (joined, width))))
            self.decoder_ends.append(Exchange(width, vector, None if output else width, norm=not output))
            vector = width

        self.after_pooling, self.after_pooling_ends = nn.ModuleList(), nn.ModuleList()
        for width in (64, 32, _OUTPUTS) if many else ():
            self.after_pooling.append(SameConv(vector, width, 3))
            self.after_pooling_ends.append(
                Exchange(width, vector, None if width == _OUTPUTS else width, width != _OUTPUTS)
            )
            vector = width

    def forward(self, photos: Photos, points: Points, lighting: TrueLighting | None = None) -> Prediction:
        return Prediction(self._run(photos, points, Statistics()))

    def survey(self, photos: Photos, points: Points, hints: Hints) -> tuple[float, list[tuple[Tensor, Tensor]]]:
        if (
            self.config.pooling == "concat"
            and not torch.compiler.is_exporting()
            and photos.shape[1] > self.config.photos
        ):
            log.warning("the model joins %d photos, and leaves out the later ones", self.config.photos)
        gain, statistics = standard.INTENSITY / (hints.intensity or standard.INTENSITY), Statistics()
        self._run(photos * gain, points, statistics)
        return gain, statistics.recorded

    def detail(self, photos: Photos, points: Points, context: tuple[float, list[tuple[Tensor, Tensor]]]) -> Material:
        return self._run(photos * context[0], points, Statistics(context[1]))

    def _run(self, photos: Photos, points: Points, statistics: Statistics) -> Material:
        config, (batch, count) = self.config, photos.shape[:2]
        scaled = 2 * ((torch.log(photos + 0.01) - _LOG_FLOOR) / _LOG_SPAN if config.log_input else photos) - 1
        first = scaled[:, :1]
        if config.pooling == "concat":
            # Fewer photos than the network has room for are repeated.
            turns = torch.arange(config.photos, device=photos.device) % as_tensor(count, photos.device).long()
            scaled, count = scaled.index_select(1, turns).flatten(1, 2)[:, None], 1
        parts = [scaled, *[first.expand(-1, count, -1, -1, -1)] * config.guide]
        parts += [points[:, None, :2].expand(-1, count, -1, -1, -1)] * config.coordinates
        features = torch.cat(parts, dim=2).flatten(0, 1)
        vector, skips = statistics(features)[0].flatten(1), [features]
        for stage, (layer, end) in enumerate(zip(self.encoder, self.encoder_ends, strict=True)):
            features, vector = end(layer(F.leaky_relu(features, 0.2) if stage else features), vector, statistics)
            skips.append(features)

        for stage, (layer, end) in enumerate(zip(self.decoder, self.decoder_ends, strict=True)):
            skip = skips.pop()
            features = F.leaky_relu(torch.cat([features, skip], dim=1) if stage else skip, 0.2)
            mode = "bilinear" if config.kind == "paper-2020" else "nearest"
            features, vector = end(layer(F.interpolate(features, skips[-1].shape[-2:], mode=mode)), vector, statistics)
            features = F.dropout(features, 0.5, self.training and stage < 3)

        features, vector = (pool_photos(x.unflatten(0, (batch, count)), config.pooling) for x in (features, vector))
        for layer, end in zip(self.after_pooling, self.after_pooling_ends, strict=True):
            features, vector = end(layer(F.leaky_relu(features, 0.2)), vector, statistics)
        return self._to_material(torch.tanh(features.float()))

    def _to_material(self, output: Tensor) -> Material:
        diffuse, roughness, specular = ((output[:, 2:] + 1) / 2).split([3, 1, 3], dim=1)
        if self.config.log_albedos:
            diffuse, specular = (
                (torch.exp(_LOG_FLOOR + x * _LOG_SPAN) - 0.01).clamp(0, 1) for x in (diffuse, specular)
            )
        steepest = 1 if self.config.kind == "paper-2018" else 3
        return Material(normal_from_tilt(steepest * output[:, :2]), diffuse, roughness, specular)
