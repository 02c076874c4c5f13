"""Decoded pixels to float tensors, through lookup tables and a band of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding, decode
from svbrdf.io.images.headers import Header
from svbrdf.material.maps import for_bands, row_bands


@dataclass(frozen=True)
class Raster:
    values: np.ndarray
    """[height, width, channels] as uint8, uint16 or float: grey or RGB, then perhaps alpha."""
    header: Header

    @property
    def size(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @property
    def rgb(self) -> tuple[int, int, int]:
        """The channels that hold red, green and blue."""
        return (0, 1, 2) if self.values.shape[2] >= 3 else (0, 0, 0)

    @property
    def is_linear(self) -> bool:
        """Whether the kind of file implies linear light."""
        return self.values.dtype.kind == "f" or self.header.format == "RAW"

    def __getitem__(self, index: tuple[slice, slice]) -> "Raster":
        return Raster(self.values[index], self.header)

    def data(self, channels: Sequence[int] | None = None) -> Float[Tensor, "c h w"]:
        """The stored values of `channels`, or of RGB, with integers scaled to 0..1."""
        return self._decoded(channels or self.rgb, "linear")

    def color(self, encoding: Encoding | None = None) -> Float[Tensor, "3 h w"]:
        """Linear light in sRGB primaries. A given `encoding` overrules the file and its profile."""
        is_float = self.values.dtype.kind == "f"
        conversion = None if encoding else self.header.conversion(2 if is_float else self._levels)
        if conversion is None:
            image = self._decoded(self.rgb, encoding or ("linear" if self.is_linear else "srgb"))
            return image.clamp_min_(0) if is_float else image

        if is_float:
            image = self.data()
        else:
            # An embedded sRGB curve is a coarse table; the formula gives what an untagged copy would.
            srgb = _table("srgb", self._levels)
            curves = [srgb if np.abs(curve - srgb).max() < 2e-3 else curve for curve in conversion.curves]
            image = self._looked_up(self.rgb, [curves[index % len(curves)] for index in range(3)])
        if conversion.to_srgb is not None:
            matrix = torch.from_numpy(conversion.to_srgb).float()[..., None, None]
            for rows in row_bands(self.size):
                image[:, rows] = (matrix * image[:, rows]).sum(1)
        # Floats, PQ and HLG hold light above white.
        return image.clamp_(0, None if is_float or conversion.curves.max() > 2 else 1)

    @property
    def _levels(self) -> int:
        return 256**self.values.itemsize

    def _decoded(self, channels: Sequence[int], encoding: Encoding) -> Tensor:
        if self.values.dtype.kind != "f":
            return self._looked_up(channels, [_table(encoding, self._levels)] * len(channels))
        image = torch.empty(len(channels), *self.size, dtype=torch.float32, device="cpu")
        for rows in row_bands(self.size):
            stored = torch.from_numpy(self.values[rows][..., list(channels)].astype(np.float32))
            image[:, rows] = decode(stored.permute(2, 0, 1), encoding)
        return image

    def _looked_up(self, channels: Sequence[int], tables: Sequence[np.ndarray]) -> Tensor:
        image = np.empty((len(channels), *self.size), np.float32)
        tables = [table.astype(np.float32, copy=False) for table in tables]

        def look_up(rows: slice) -> None:
            stored = cv2.split(self.values[rows])
            for plane, channel, table in zip(image, channels, tables, strict=True):
                cv2.LUT(stored[channel], table, plane[rows])

        for_bands(look_up, self.size)
        return torch.from_numpy(image)


@cache
def _table(encoding: Encoding, levels: int) -> np.ndarray:
    # In float64, so that an 8-bit level and its 16-bit equal round to the same float32.
    return decode(torch.from_numpy(np.arange(levels) / (levels - 1)), encoding).float().numpy()
