"""Small windows in some of a batch's frames: detail can be learnt from those, and the light only from whole ones."""

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from jaxtyping import Float, Int
from torch import Tensor

from svbrdf.config import DataConfig
from svbrdf.data.draws import Draws

Record = TypeVar("Record")


@dataclass(frozen=True)
class Windows:
    """One square in each of the first `count` frames."""

    pixels: Int[Tensor, "count side side"]
    """Indices into a frame whose rows are laid end to end."""
    weight: float = 1.0
    """Of the losses on them, so that the mean over several processes is the mean over all windows."""

    @property
    def count(self) -> int:
        return len(self.pixels)

    def cut(self, frames: Float[Tensor, "batch ... h w"]) -> Float[Tensor, "count ... side side"]:
        planes = frames[: self.count].flatten(-2).flatten(1, -2)
        picked = planes.gather(2, self.pixels.flatten(1)[:, None].expand(-1, planes.shape[1], -1))
        return picked.view(self.count, *frames.shape[1:-2], *self.pixels.shape[1:])


def draw_windows(draws: Draws, config: DataConfig, rows: range | None = None) -> Windows | None:
    """The first samples of the global batch have a window. `rows` are those of it that `draws` holds."""
    if not config.window:
        return None
    rows = rows or range(draws.batch)
    total = max(1, round(rows.stop * config.window_share))
    count = sum(row < total for row in rows)
    side = min(config.window, config.size)
    # Clamping puts some against the frame's edge, which would otherwise hardly be seen.
    corner = (draws.uniform(-0.15, 1.15, 2).clamp(0, 1) * (config.size - side)).round().long()
    down, across = (corner[..., None] + torch.arange(side, device=draws.device)).unbind(1)
    # A process with no window still runs one, at weight 0: every process must give a gradient for every parameter.
    pixels = (down[:, :, None] * config.size + across[:, None])[: max(1, count)]
    return Windows(pixels, (count / total) / (len(rows) / rows.stop))


def first_samples(record: Record, count: int) -> Record:
    """A dataclass of batched tensors, cut to its first `count` samples."""
    value: Any = record
    if dataclasses.is_dataclass(record):
        return dataclasses.replace(value, **{name: first_samples(part, count) for name, part in vars(value).items()})
    return value[:count] if isinstance(record, Tensor) and record.dim() > 1 else value
