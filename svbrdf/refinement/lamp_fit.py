"""What a lamp scan does not know of its rig: each lamp's strength and beam, and how near the lamps and camera are."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.capture.lights.directions import NEAREST
from svbrdf.capture.shots import FAR, Shots
from svbrdf.refinement.camera_fit import CameraFit
from svbrdf.render import Scene

_PACE = 0.2
"""Of a nearness or a direction, for each unit of its parameter, so that one learning rate suits them all."""
_NEAREST_CAMERA = 1.4


class LampFit(CameraFit):
    """`intensity` is the irradiance at the surface's centre, whatever the distance. The lamps are white on average."""

    def __init__(self, shots: Shots, device: torch.device | str, *, measured: bool) -> None:
        super().__init__(shots, torch.full((1,), math.pi, device=device), measured=measured)
        for flash_only in (self.contrast, self.shoulder, self.fall_off, self.aim, self.offset):
            flash_only.requires_grad_(False)
        # Nearness is 1 over the distance, which is 0 for something far off.
        self.usual_camera = 1 / (_PACE * self.cameras[0].norm())
        self.lamp_nearness = nn.Parameter(1 / (_PACE * self.distance))
        self.camera_nearness = nn.Parameter(self.usual_camera.clone())
        # A beam has any shape: the log of its strength is a quadratic over the surface.
        self.beam = nn.Parameter(torch.zeros(len(shots), 5, device=device))

    @property
    def nearness(self) -> Tensor:
        return _PACE * self.lamp_nearness

    def scene(self, shots: slice = slice(None)) -> Scene:
        # A turn that all lamps share would only tilt the surface.
        turned = F.normalize(self.lights, dim=1) + _PACE * (self.shift - self.shift.mean(0))
        return self.scene_at(turned[shots], self.cameras[shots]).brighter(self.exposures[shots])

    def scene_at(self, lights: Tensor, cameras: Tensor, axes: Tensor | None = None) -> Scene:
        """Of `lights` and `cameras`, only the directions count."""
        return Scene(
            light=F.normalize(lights, dim=-1) / self.nearness,
            camera=F.normalize(cameras, dim=-1) / (_PACE * self.camera_nearness),
            intensity=self.intensity / self.nearness**2,
            ambient=self.intensity * (0.1 * self.room / math.pi),
        )

    def beams(self, points: Float[Tensor, "3 h w"], shots: slice = slice(None)) -> Float[Tensor, "n 1 h w"]:
        """What all lamps share would be the colour's, so their mean is taken out."""
        x, y, _ = points
        terms = torch.stack([x, y, x * y, x * x - 1 / 3, y * y - 1 / 3])
        return torch.tensordot((self.beam - self.beam.mean(0))[shots], terms, dims=1).exp()[:, None]

    def penalty(self, misfit: Tensor | float = 0.0) -> Tensor:
        tint = self.log_exposure - self.log_exposure.mean(-1, keepdim=True)
        return (
            (0.01 if self.measured else 1e-4) * self.exposures.log().square().mean()
            + 0.05 * tint.square().mean()
            + (0.3 if self.measured else 0.003) * self.shift.square().mean()
            + 0.3 * self.beam.square().mean()
            + 1e-4 * ((self.camera_nearness - self.usual_camera).square() + self.lamp_nearness + self.room.sum())
        )

    @torch.no_grad()
    def project(self) -> None:
        self.room.clamp_(min=0)
        self.lamp_nearness.clamp_(1 / (_PACE * FAR), 1 / (_PACE * NEAREST))
        self.camera_nearness.clamp_(1 / (_PACE * FAR), 1 / (_PACE * _NEAREST_CAMERA))

    @torch.no_grad()
    def move_lamps(self, nearer: float) -> None:
        self.lamp_nearness.add_(nearer / _PACE)
        self.project()
