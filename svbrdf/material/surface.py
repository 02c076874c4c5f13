"""A material with the images that have to move along with it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import Material, normal_from_tilt, row_bands, tilt_from_normal, unit
from svbrdf.material.resampling import Size, resize


@dataclass(frozen=True)
class Surface:
    """On the CPU, in float32."""

    material: Material
    height: Float[Tensor, "1 h w"] | None = None
    """In surface units."""
    mask: Float[Tensor, "1 h w"] | None = None
    """Where the edits act."""

    @property
    def size(self) -> Size:
        return self.material.size

    @property
    def images(self) -> list[Tensor]:
        return [image for image in (*self.material.maps, self.height, self.mask) if image is not None]

    def map(self, function: Callable[[Tensor], Tensor]) -> "Surface":
        height, mask = (None if image is None else function(image) for image in (self.height, self.mask))
        return Surface(self.material.map(function), height, mask)

    def with_height_times(self, factor: float) -> "Surface":
        """For a frame that has changed: surface units are half its longer side."""
        return self if self.height is None or factor == 1 else replace(self, height=self.height * factor)

    def resized(self, size: Size, *, wraps: bool) -> "Surface":
        if size == self.size:
            return self
        result = self.map(lambda image: resize(image, size, grow="cubic", wraps=wraps))
        for rows in row_bands(size):
            result.material.normal[:, rows] = unit(result.material.normal[:, rows])
        return result

    def warped(self, places: Float[Tensor, "h2 w2 2"], jacobian: Float[Tensor, "2 2"], *, wraps: bool) -> "Surface":
        """Each new pixel shows the old (x, y) in `places`. `jacobian` takes a step in new pixels to one in old.

        A zoom keeps the slopes, and a turn or a stretch changes them.
        """
        border = cv2.BORDER_WRAP if wraps else cv2.BORDER_REFLECT

        def warp(image: Tensor) -> Tensor:
            result = torch.empty(len(image), *places.shape[:2])
            for plane, target in zip(image.contiguous().numpy(), result.numpy(), strict=True):
                cv2.remap(plane, places.numpy(), None, cv2.INTER_CUBIC, target, border)
                np.clip(target, plane.min(), plane.max(), out=target)
            return result

        result, zoom = self.map(warp), jacobian.det().sqrt().item()
        turn = jacobian.T / zoom * torch.tensor([[1, -1], [-1, 1]])  # Y is up, and rows go down
        normal = result.material.normal
        for rows in row_bands(result.size):
            normal[:, rows] = normal_from_tilt(torch.tensordot(turn, tilt_from_normal(normal[:, rows]), 1))
        return result.with_height_times(max(self.size) / (zoom * max(result.size)))
