"""What `scan` is asked for, what it makes of the photos before the fit, and the steps that all set-ups share."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.setups import Setup, Verdict
from svbrdf.capture.frame.framing import Framing, frame_photo
from svbrdf.capture.geometry import focal_from_fov
from svbrdf.capture.read.views import View
from svbrdf.capture.shots import Shots
from svbrdf.color import Encoding
from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.io.photos import Photo, common_size, read_photo
from svbrdf.io.videos import read_frames
from svbrdf.material.resampling import Size
from svbrdf.progress import progress_bar


@dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the option of `scan` of the same name."""

    setup: Setup | None = None
    light_from: Sequence[float] = ()
    corners: Sequence[float] | None = None
    square: bool = False
    size: int | None = None
    fov: float | None = None
    photo_encoding: Encoding | None = None

    def __post_init__(self) -> None:
        if self.setup not in (None, *get_args(Setup)):
            raise UserError(f"--setup {self.setup}: use auto, phone or lamp")
        if not all(map(math.isfinite, self.light_from)):
            raise UserError("--light-from: give degrees; 0 is from the right, and 90 from the top")
        if self.light_from and self.setup == "phone":
            raise UserError("--light-from is for a moved lamp: drop it, or --setup phone")
        if self.corners is not None and len(self.corners) != 8:
            raise UserError(f"--corners takes 8 numbers, x and y of four corners, not {len(self.corners)}")
        if self.fov is not None and not 1 <= self.fov <= 150:
            raise UserError(f"--fov must be from 1 to 150 degrees, not {self.fov:g}")


@dataclass(frozen=True)
class Arrangement:
    verdict: Verdict
    shots: Shots
    names: list[str]
    """One for each shot."""
    framing: Framing
    """Of the reference."""
    lights_from: str | None
    """What told the lights' places. None while the network has yet to estimate them."""
    left_out: dict[str, str] = field(default_factory=dict)
    """By name, why a photo is no shot."""
    unreadable: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """What had to be assumed, as sentences for the user."""
    measured: bool = False
    """Whether a file gave the lights' places. Otherwise the fit may move them."""
    hand_held: bool = False
    """Whether the photos were aligned here, and the lights' places are only as good as that."""
    width_metres: float | None = None
    """Of the maps, where the printed frame tells it."""
    failure: str | None = None
    """Why the maps will be wrong, where the photos show that already."""


def frame_fixed(views: list[View], request: Request) -> Framing:
    """For a camera that stands still."""
    size = views[0].size
    if any(view.size != size for view in views):
        common_size([view.path for view in views])
    focal = focal_from_fov(request.fov, size) if request.fov else views[0].focal
    return frame_photo(size, focal, corners=request.corners, square=request.square, size=request.size)


def read_framed(
    views: list[View], size: Size, request: Request, framed: Callable[[int, Tensor], Tensor]
) -> Float[Tensor, "n 3 h w"]:
    """Read each photo again, and keep only what `framed` makes of its number and its pixels."""
    # Half-precision photos, and the ten channels of the material before and after.
    check_memory(math.prod(size) * (6 * len(views) + 80), f"scanning {len(views)} photos at {size[1]} × {size[0]}")
    photos = torch.empty(len(views), 3, *size, dtype=torch.float16)
    for index, photo in enumerate(
        progress_bar(_read(views, request), "Framing", total=len(views), leave=False, delay=1)
    ):
        photos[index] = framed(index, photo.pixels.clamp_(0, 1)).clamp_(0, 1)
    return photos


def _read(views: list[View], request: Request) -> Iterator[Photo]:
    if views[0].frame is None:
        return (read_photo(view.path, request.photo_encoding, view.orientation) for view in views)
    wanted = {view.frame for view in views}
    return (frame.photo(request.photo_encoding) for frame in read_frames(views[0].path) if frame.index in wanted)
