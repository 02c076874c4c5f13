"""A small U-Net for detail, steered by a global path that sees the frame as 16 × 16 cells.

    photos → light estimate → cues → encoder (1/2, 1/4, 1/8) → decoder → correction to the flat baseline
                                          └→ global path (16², 8², 4², one vector) ┘

The U-Net has a bounded view, and the global path a fixed resolution, so a photo of any size is mapped by
surveying it once and then running the U-Net on tiles. The shared normal U-Net may help with the normals.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.compiling import compilable
from svbrdf.config.networks import CompactConfig
from svbrdf.data.shoot import TrueLighting
from svbrdf.material import Material, unit
from svbrdf.models.compact.guesses import GUESSES, height_guesses, height_tilt
from svbrdf.models.compact.highlight import even_out, highlight_mask, survey_surround
from svbrdf.models.compact.light_estimator import LightEstimator, light_error, with_hints, with_true_exposure
from svbrdf.models.compact.output import OUTPUT_CHANNELS, split_output, to_material
from svbrdf.models.network import Hints, Network, Photos, Points, Prediction, pooled_features
from svbrdf.models.shared.cues import JOINT, PHOTO, Cues, read_cues
from svbrdf.models.shared.fields import read_field
from svbrdf.models.shared.layers import Residual, channels_last, conv, double, enlarge, linear, modulate, to_grid
from svbrdf.models.shared.light import LightEstimate
from svbrdf.models.shared.normal_unet import NormalUNet
from svbrdf.models.shared.texture import block_statistics, summarise

GRID = 16


@dataclass(frozen=True)
class Context:
    cells: Float[Tensor, "batch c 16 16"]
    log_typical: Float[Tensor, "batch 3 1 1"]
    extent: Float[Tensor, "batch 2"]
    """Half the frame's width and height."""


@dataclass(frozen=True)
class Survey:
    light: LightEstimate
    context: Context
    surround: Float[Tensor, "batch 10 16 16"] | None
    mask: Float[Tensor, "batch 1 h w"] | None
    """Both are None for photos without flash."""
    about: Tensor | None


class GlobalPath(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, int, int]) -> None:
        super().__init__()
        fine, middle, wide = widths
        self.enter = conv(inputs, fine, 1, gain=1.4)
        self.to_middle, self.middle = conv(fine, middle, 2, 2), Residual(middle)
        self.to_coarse, self.coarse = conv(middle, middle, 2, 2), Residual(middle)
        self.think = nn.Sequential(
            linear(fine + 6 * middle + 2, wide, 1.4), nn.ReLU(), linear(wide, wide, 1.4), nn.ReLU()
        )  # fmt: skip
        self.steer_middle, self.steer_fine = linear(wide, 2 * middle, 0.3), linear(wide, 2 * fine, 0.3)
        self.up_middle, self.to_fine, self.fine = (Residual(middle), conv(middle, fine, 1, gain=0.5), Residual(fine))

    def forward(self, cells: Tensor, facts: Float[Tensor, "batch 2"]) -> Tensor:
        fine = F.relu(self.enter(cells))
        middle = self.middle(self.to_middle(fine))
        coarse = self.coarse(self.to_coarse(middle))
        summary = [fine.mean((2, 3)), middle.mean((2, 3)), middle.amax((2, 3)), to_grid(coarse, 2).flatten(1), facts]
        vector = self.think(torch.cat(summary, dim=1))
        middle = self.up_middle(modulate(middle + double(coarse), self.steer_middle(vector)[..., None, None]))
        return self.fine(modulate(fine + double(self.to_fine(middle)), self.steer_fine(vector)[..., None, None]))


class CompactNetwork(Network):
    tile, stride, margin, overlap = 768, 8, 56, 16
    levels = 2, 8
    always_patched = True

    def __init__(self, config: CompactConfig) -> None:
        super().__init__()
        self.config = config
        half, quarter, eighth = config.widths
        self.light = LightEstimator(half)
        self.stem, self.photo_stem = conv(len(JOINT), half, 4, 2, 1.4), conv(len(PHOTO), half, 2, 2)
        self.to_quarter, self.quarter = conv(half, quarter, 4, 2), Residual(quarter)
        self.to_eighth, self.eighth = conv(quarter, eighth, 2, 2), Residual(eighth)
        self.global_path = GlobalPath(eighth + half + len(JOINT), config.context_widths)
        self.steer_eighth, self.up_eighth = (conv(config.context_widths[0], 2 * eighth, 1, gain=0.3), Residual(eighth))
        self.steer_quarter, self.up_quarter = conv(eighth, 2 * quarter, 1, gain=0.3), Residual(quarter)
        self.steer_half, self.up_half = conv(quarter, 2 * half, 1, gain=0.3), Residual(half)
        self.head = conv(half, 4 * OUTPUT_CHANNELS, 1, gain=0.01)
        # Broad values go straight from the global path to the output, and leave the narrow U-Net to the detail.
        self.broad_head = conv(eighth, OUTPUT_CHANNELS, 1, gain=0.01)
        self.guess_head = conv(eighth, GUESSES, 1, gain=0.01) if config.normals != "direct" else None
        self.typical_head = conv(config.context_widths[0], 1, 1, gain=0.01)
        self.relief = NormalUNet(config) if config.normals == "paired" else None
        self._only_normals = False

    def train_only_normals(self) -> None:
        """Freeze the rest, and leave it out of `forward`, whose other maps are then uniform."""
        assert self.relief is not None
        self._only_normals = True
        self.requires_grad_(False)
        self.relief.requires_grad_(True)

    def forward(self, photos: Photos, points: Points, lighting: TrueLighting | None = None) -> Prediction:
        light, error = self.light(photos, points), None
        if lighting is not None:
            light, error = with_true_exposure(light, lighting, points), light_error(light, lighting, points)
        (cues, each), facts = read_cues(photos, points, light), _facts(light)
        normal = None if self.relief is None else self.relief(cues, each, _about(cues, facts))
        if self._only_normals and normal is not None:
            grey = torch.full_like(normal, 0.5)
            return Prediction(Material(normal, grey, grey[:, :1], grey))
        return Prediction(
            _with_second_normal(self._whole_frame(cues, self._pool(each, photos), points, facts), normal), error
        )

    def survey(self, photos: Photos, points: Points, hints: Hints) -> Survey:
        light = with_hints(self.light(photos, points), hints)
        (cues, each), facts = read_cues(photos, points, light), _facts(light)
        skips = self._encode(cues, self._pool(each, photos))
        context = self._context(cues, skips, points, facts)
        surround = mask = None
        if hints.flash:
            material, fill = to_material(self._decode(skips, points, context)[0], cues, context.log_typical, 0.0)
            surround = survey_surround(material, cues.flat, fill, GRID)
            mask = highlight_mask(material, fill)
        about = None if self.relief is None else _about(cues, facts)
        return Survey(light, context, surround, mask, about)

    def detail(self, photos: Photos, points: Points, context: Survey) -> Material:
        cues, each = read_cues(photos, points, context.light)
        normal = self.relief(cues, each, context.about) if self.relief and context.about is not None else None
        skips = self._encode(cues, self._pool(each, photos))
        material, fill = self._maps(cues, skips, points, context.context)
        material = _with_second_normal(material, normal)
        if context.surround is None:
            return material
        surround = enlarge(read_field(context.surround, context.context.extent, points, 8), 8)
        return even_out(material, cues.flat, fill, surround)

    def highlight_mask(self, context: Survey) -> Tensor | None:
        return context.mask

    def _pool(self, each: Tensor, photos: Photos) -> Tensor:
        return pooled_features(self.photo_stem, each, len(photos), self.config.pooling)

    # On the CPU the compiled backward pass of upsampling scatters, and loses more than the U-Net gains.
    @compilable(only_on="cuda")
    def _whole_frame(self, cues: Cues, pooled: Tensor, points: Points, facts: Tensor) -> Material:
        skips = self._encode(cues, pooled)
        return self._maps(cues, skips, points, self._context(cues, skips, points, facts))[0]

    def _encode(self, cues: Cues, pooled: Tensor) -> list[Tensor]:
        half = self.stem(cues.joint).add_(pooled).relu_()
        quarter = self.quarter(self.to_quarter(half))
        return [half, quarter, self.eighth(self.to_eighth(quarter))]

    def _context(self, cues: Cues, skips: list[Tensor], points: Points, facts: Tensor) -> Context:
        cells = channels_last([to_grid(image, GRID) for image in (skips[2], skips[0], cues.joint)])
        cells = self.global_path(cells, facts)
        attention = torch.softmax(self.typical_head(cells).float().flatten(2), dim=-1)
        log_typical = (attention * to_grid(cues.log_flat, GRID).flatten(2)).sum(-1)[..., None, None]
        side = points.shape[-1]
        return Context(cells, log_typical, points[:, :2, 0, -1] * (side / (side - 1)))

    def _decode(self, skips: list[Tensor], points: Points, context: Context) -> tuple[tuple[Tensor, ...], Tensor]:
        """What `to_material` takes, and the features at an eighth of its size."""
        half, quarter, eighth = skips
        cells = channels_last([read_field(context.cells, context.extent, points, 8)])
        eighth = self.up_eighth(modulate(eighth, self.steer_eighth(cells)))
        quarter = self.up_quarter(modulate(quarter, double(self.steer_quarter(eighth))))
        half = self.up_half(modulate(half, double(self.steer_half(quarter))))
        return split_output(enlarge(self.broad_head(eighth), 8).add_(F.pixel_shuffle(self.head(half), 2))), eighth

    def _maps(self, cues: Cues, skips: list[Tensor], points: Points, context: Context) -> tuple[Material, Tensor]:
        output, eighth = self._decode(skips, points, context)
        tilt: Tensor | float = 0.0
        if self.guess_head is not None:
            tilt = height_tilt(height_guesses(cues), enlarge(self.guess_head(eighth), 8))
        return to_material(output, cues, context.log_typical, tilt)


def _with_second_normal(material: Material, normal: Tensor | None) -> Material:
    """Both U-Nets guess at the normals, and err in different ways: on new materials a mix beats either."""
    return material if normal is None else replace(material, normal=unit(0.4 * material.normal + 0.6 * normal))


def without_flash(config: CompactConfig) -> CompactConfig:
    """The normal U-Net reads the flash's shading. Without a flash it adds little, and halves the speed."""
    return replace(config, normals="guided") if config.normals == "paired" else config


def _about(cues: Cues, facts: Float[Tensor, "batch 2"]) -> Float[Tensor, "batch c 1 1"]:
    """What the normal U-Net is told of the whole frame."""
    return torch.cat([summarise(block_statistics(cues)), facts[..., None, None]], dim=1)


def _facts(light: LightEstimate) -> Float[Tensor, "batch 2"]:
    """How near the flash is and how many photos there are, each scaled to about 0..1."""
    nearness = light.flash[..., 2].mean(1)
    return torch.stack([5 * nearness - 2, torch.full_like(nearness, 2 - 2 / light.flash.shape[1])], dim=1)
