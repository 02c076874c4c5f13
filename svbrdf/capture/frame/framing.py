"""The part of a photo that becomes the material, and where the camera stood over it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.frame.straightening import needed_part, rectify_photo, shown_part
from svbrdf.capture.geometry import SQUARE, Array, find_pose, rescaling, side_lengths, sight_rectangle, transform
from svbrdf.capture.read.views import View
from svbrdf.devices import check_memory
from svbrdf.errors import Option, UserError
from svbrdf.material import centre_window, fit_size
from svbrdf.material.maps import row_bands
from svbrdf.material.resampling import Size, resize
from svbrdf.progress import progress_bar
from svbrdf.threads import in_threads

_FRONTAL = math.cos(math.radians(15))


@dataclass(frozen=True)
class Framing:
    photo_size: Size
    size: Size
    """Of the maps."""
    homography: Array
    """From the cropped surface's units to the photo's pixels."""
    camera: Array
    """Its x, y and z in the same units. Without a stated focal length, z may be no more than a guess."""
    frontal: bool
    """Whether the camera faced the surface, so that the whole photo is a fair view of it too."""
    straightens: bool
    """Otherwise it is the whole photo, or its central square."""
    square: bool
    width_share: float = 1.0
    """The part of the framed width that is left by the square."""

    def apply(self, photo: Float[Tensor, "3 H W"]) -> Float[Tensor, "3 h w"]:
        if self.straightens:
            return rectify_photo(photo, self.homography, self.size)
        if self.square:
            photo = photo[centre_window(self.photo_size, min(self.photo_size))].contiguous()
        return resize(photo, self.size, grow="cubic")

    def apply_all(
        self, placed: dict[View, Array], *, gaps: bool = False, brightest: float = 1
    ) -> Float[Tensor, "n 3 h w"]:
        """The maps' part of each photo, given the homography to it from the first photo's pixels.

        Where one does not reach, its edge goes on; or with `gaps`, it is NaN.
        """
        rows, columns = self.size
        # Half-precision photos, and the ten channels of the material before and after.
        check_memory(rows * columns * (6 * len(placed) + 80), f"fitting {len(placed)} photos at {columns} × {rows}")
        result = torch.empty(len(placed), 3, rows, columns, dtype=torch.float16)

        def fill(job: tuple[Tensor, View]) -> None:
            framed, view = job
            raster, homography = view.read(), placed[view] @ self.homography
            if gaps or (placed[view] != np.eye(3)).any():
                window, to_window = needed_part(homography, view.size, self.size)
                photo = raster[window].color(view.encoding).clamp_(0, brightest)
                framed[:] = rectify_photo(photo, to_window, self.size, sharp=True).clamp_(0, brightest)
            elif self.straightens or self.size != view.size:
                framed[:] = self.apply(raster.color(view.encoding).clamp_(0, brightest))
            else:
                for band in row_bands(self.size):
                    framed[:, band] = raster[band, :].color(view.encoding).clamp_(0, brightest)
            if gaps:
                np.copyto(framed.numpy(), np.float16("nan"), where=~shown_part(homography, view.size, self.size))

        filled = in_threads(fill, zip(result, placed, strict=True))
        list(progress_bar(filled, "Framing", total=len(placed), leave=False, delay=1))
        return result

    def apply_to_mask(self, mask: Float[Tensor, "1 H W"]) -> Float[Tensor, "1 h w"]:
        """For an image of any size that lies over the whole photo."""
        return rectify_photo(mask, rescaling(self.photo_size, mask.shape[1:]) @ self.homography, self.size)

    @property
    def corners(self) -> list[float]:
        """Of the maps in the photo, as `--corners` takes them."""
        outline = SQUARE * self.size[::-1] / max(self.size)
        return [round(value + 0.5, 1) for value in transform(self.homography, outline).ravel().tolist()]

    def azimuth(self, degrees: float) -> float:
        """A direction in the photo as it runs on the surface, at its centre. 0 is to the right, and 90 to the top."""
        step = math.cos(math.radians(degrees)), -math.sin(math.radians(degrees))
        x, y = transform(np.linalg.inv(self.homography), transform(self.homography, np.zeros(2)) + step)
        return math.degrees(math.atan2(y, x)) % 360

    def turned(self, towards: Float[Tensor, "n 3"], *, back: bool = False) -> Float[Tensor, "n 3"]:
        """Directions on the axes of the whole photo, on those of the crop; or `back`."""
        angle = math.radians(self.azimuth(0)) * (-1 if back else 1)
        cos, sin = math.cos(angle), math.sin(angle)
        return towards @ torch.tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])

    def from_whole(self, place: Sequence[float]) -> Array:
        """A point in the units of the whole photo, taken for a frontal view, in those of the crop."""
        (rows, columns), half = self.photo_size, max(self.photo_size) / 2
        pixel = np.array([(columns - 1) / 2 + place[0] * half, (rows - 1) / 2 - place[1] * half])
        foot, right, below = transform(np.linalg.inv(self.homography), pixel + np.eye(3, 2, -1))
        return np.array([*foot, place[2] * half * math.sqrt(abs(np.linalg.det([right - foot, below - foot])))])


def frame_photo(
    photo_size: Size, focal: float | None, *, corners: Sequence[float] | None, square: bool, size: int | None
) -> Framing:
    """The rectangle within `corners`, in its true proportions, or else the whole photo; or the central square of it.

    `corners` are x and y in pixels, clockwise from the top left. `size` is the maps' longer side, by default as in
    the photo. `focal` is a 35 mm equivalent.
    """
    rows, columns = photo_size
    given = np.array([0, 0, columns, 0, columns, rows, 0, rows] if corners is None else corners, float).reshape(4, 2)
    if not ((given >= 0) & (given <= (columns, rows))).all():
        raise UserError(
            Option("corners"), f" must lie within the photo, which is {columns} pixels wide and {rows} high"
        )
    sighting, focal = sight_rectangle(given - 0.5, photo_size, focal)
    half_width, half_height = sighting.points[1]
    pose = find_pose(sighting, focal)
    scale = min(half_width, half_height) if square else 1
    longer = size or max(1, round(side_lengths(sighting.homography, sighting.points).max() * scale))
    shape = (longer, longer) if square else fit_size((half_height, half_width), longer)
    homography = sighting.homography * [scale, scale, 1]
    frontal = -pose.axes[2, 2] > _FRONTAL
    return Framing(
        photo_size,
        shape,
        homography,
        pose.position / scale,
        frontal,
        corners is not None,
        square,
        float(scale / half_width) if square else 1.0,
    )
