"""What `scan` is asked for, and what it makes of the photos before the fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.setups import Setup
from svbrdf.capture.frame.framing import Framing, frame_photo
from svbrdf.capture.geometry import focal_from_fov
from svbrdf.capture.lights.ball import Circle
from svbrdf.capture.lights.color import Calibration, check_grey
from svbrdf.capture.read.series import Series
from svbrdf.capture.read.views import View
from svbrdf.capture.shots import Shots
from svbrdf.color import Encoding
from svbrdf.errors import Option, UserError
from svbrdf.io.photos import common_size
from svbrdf.io.roles import Patterns, Role


@dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the option of `scan` of the same name."""

    setup: Setup | None = None
    role: Patterns = field(default_factory=dict)
    light_from: Sequence[float] = ()
    lamps: Path | None = None
    lamp_elevation: float | None = None
    ball: Sequence[float] | Path | None = None
    grey: Sequence[float] | None = None
    corners: Sequence[float] | None = None
    square: bool = False
    size: int | None = None
    fov: float | None = None
    photo_encoding: Encoding | None = None
    true_color: bool = True
    """Whether to look for a colour chart. No option of `scan` turns it off."""

    def __post_init__(self) -> None:
        check_grey(self.grey)
        circle, elevation = self.ball if isinstance(self.ball, Sequence) else (1, 1, 1), self.lamp_elevation
        for option, is_right, remedy in (
            ("setup", self.setup in (None, *get_args(Setup)), "use auto, phone, lamp or flatbed"),
            ("role", {*self.role.values()} <= {*get_args(Role)}, f"use NAME=ROLE, with {', '.join(get_args(Role))}"),
            ("light_from", all(map(math.isfinite, self.light_from)), "use degrees; 0 is the right, and 90 the top"),
            ("lamp_elevation", elevation is None or 5 <= elevation <= 85, "use 5 to 85 degrees"),
            ("lamp_elevation", not (elevation and (self.lamps or self.ball)), "the file or the ball tells it"),
            ("ball", len(circle) == 3 and all(0 < value < math.inf for value in circle), "use X,Y,RADIUS in pixels"),
            ("corners", self.corners is None or len(self.corners) == 8, "use 8 numbers, x and y of four corners"),
            ("fov", self.fov is None or 1 <= self.fov <= 150, "use 1 to 150 degrees"),
        ):
            if not is_right:
                raise UserError(Option(option), f": {remedy}")
        if self.lamp_option and self.setup == "phone":
            raise UserError(self.lamp_option, " is for a moved lamp: drop it, or ", Option("setup", "phone"))

    @property
    def lamp_option(self) -> Option | None:
        """One that only a moved lamp has."""
        return next(
            (Option(name) for name in ("light_from", "lamps", "lamp_elevation", "ball") if getattr(self, name)), None
        )

    def focal(self, size: tuple[int, int]) -> float | None:
        return focal_from_fov(self.fov, size) if self.fov else None

    def framing(self, views: list[View]) -> Framing:
        """For a camera that stands still."""
        size = views[0].size
        if any(view.size != size for view in views):
            common_size([view.path for view in views])
        focal = self.focal(size) or views[0].focal
        return frame_photo(size, focal, corners=self.corners, square=self.square, size=self.size)


@dataclass(frozen=True)
class Arrangement:
    setup: Setup
    series: Series
    shots: Shots
    """One for each of the series' lit photos."""
    framing: Framing
    """Of the reference."""
    lights_from: str | None
    """What told the lights' places. None while the network has yet to estimate them."""
    doubts: list[str] = field(default_factory=list)
    """What had to be assumed, as sentences for the user."""
    failure: str | None = None
    """Why the maps will be wrong, where the photos show that already."""
    calibration: Calibration | None = None
    """Its colours have been applied to the shots."""
    width_metres: float | None = None
    """Of the maps, where the printed frame tells it."""
    balls: Sequence[Circle] = ()
    """Those in the frame."""
    opacity: Float[Tensor, "1 h w"] | None = None
