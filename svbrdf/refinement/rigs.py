"""All that a fit does not know but the maps: the lights' strength, beam and place, room light and the exposures."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Self

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.capture.shots import FAR, NEAREST, Shots
from svbrdf.material import Material
from svbrdf.render import Scene, render

_MIDDLE_GREY = 0.18
_PACE = 0.2
"""Of a nearness or a direction, for each unit of its parameter, so that one learning rate suits them all."""
_NEAREST_CAMERA = 1.4


class Rig(nn.Module, ABC):
    """What a flash and lamps share. Lights whose positions are not known may move much further."""

    def __init__(self, shots: Shots, intensity: Float[Tensor, " #3"]) -> None:
        super().__init__()
        self.lamp, self.positions_known = shots.lamp, shots.positions_known
        self.lights, self.cameras = shots.lights.to(intensity.device), shots.cameras.to(intensity.device)
        self.distance = self.lights.norm(dim=-1).mean()
        self.log_intensity = nn.Parameter(intensity.clamp_min(1e-8).log())
        self.log_exposure, self.shift = self._unknown(len(shots), 3), self._unknown(len(shots), 3)
        # Even light from the room, in tenths of what the light gives a surface that faces it.
        self.room = self._unknown(1)
        self.chosen: slice | Tensor = slice(None)

    def only(self, chosen: list[int]) -> Self:
        """A copy whose scenes are those of some of the shots."""
        part = copy.deepcopy(self)
        part.chosen = torch.tensor(chosen).to(self.lights.device)
        return part

    def _unknown(self, *shape: int, value: float = 0.0) -> nn.Parameter:
        return nn.Parameter(self.lights.new_full(shape, value))

    @property
    def intensity(self) -> Float[Tensor, "3"]:
        return self.log_intensity.exp().expand(3)

    @property
    def exposures(self) -> Float[Tensor, "n 3"]:
        """Each shot's gain. Their geometric mean is 1, which leaves the overall scale to the intensity."""
        return (self.log_exposure - self.log_exposure.mean(0)).exp()

    def photograph(self, material: Material, points: Tensor) -> Float[Tensor, "n 3 h w"]:
        """What the fitted shots would show of `material`: linear, and not clipped."""
        return self.toned(render(material, self.scene(), points) * self.beams(points))

    def beams(self, points: Float[Tensor, "3 h w"]) -> Float[Tensor, "n 1 #h #w"]:
        """A factor on each shot's light, for what its scene does not hold."""
        return points.new_ones(1, 1, 1, 1)

    def toned(self, radiance: Tensor) -> Tensor:
        """What the camera's tone curve makes of `radiance`, still as linear values and not clipped."""
        return radiance

    def tone_slope(self, radiance: Tensor, toned: Tensor) -> Tensor | float:
        return 1.0

    def penalty(self, misfit: Tensor | float = 0.0) -> Tensor:
        """Keeps the corrections at 0 unless the photos ask for them. `misfit` is that of `MapChange.prior`."""
        tint = self.log_exposure - self.log_exposure.mean(-1, keepdim=True)
        return 0.05 * tint.square().mean() + 1e-4 * self.room.sum()

    @abstractmethod
    def scene(self) -> Scene:
        """The scenes of the fitted shots."""

    @abstractmethod
    def scene_at(self, lights: Tensor, cameras: Tensor, axes: Tensor | None = None) -> Scene:
        """The same light at other places, with no correction for the single shot."""

    @abstractmethod
    def project(self) -> None:
        """Take the parameters back into their ranges."""


class FlashRig(Rig):
    """Lengths are in tenths of the light's distance, so that one learning rate suits every parameter."""

    def __init__(self, shots: Shots, intensity: Float[Tensor, " #3"]) -> None:
        super().__init__(shots, intensity)
        self.axes = None if shots.axes is None else shots.axes.to(intensity.device)
        # The log of a power about middle grey, and how far the highlights roll off. Zeros are plain sRGB.
        self.contrast, self.shoulder = self._unknown(1), self._unknown(1)
        # The cone and the lens's vignetting together, as the darkening (in e-folds) one unit off centre.
        self.fall_off = self._unknown(1)
        # Where the beam points: 0 is where the camera looks, or the surface's centre, and 1 is straight down.
        self.aim = self._unknown(1, value=0.3 if shots.axes is None else 0.0)
        # From the lens to the flash, along the phone's right and up.
        self.offset = self._unknown(2)

    def scene(self) -> Scene:
        # A move that all lights share is the offset's to explain.
        shift, chosen = 0.1 * self.distance * (self.shift - self.shift.mean(0)), self.chosen
        axes = None if self.axes is None else self.axes[chosen]
        scene = self.scene_at((self.lights + shift)[chosen], (self.cameras + shift)[chosen], axes)
        return scene.brighter(self.exposures[chosen])

    def scene_at(self, lights: Tensor, cameras: Tensor, axes: Tensor | None = None) -> Scene:
        offset, looked_at = 0.1 * self.distance * self.offset, torch.zeros_like(lights)
        if axes is None:
            lights = lights + F.pad(offset, (0, 1))
        else:
            lights = lights + offset @ axes[..., :2, :]
            looked_at = cameras - axes[..., 2, :] * cameras[..., 2:] / axes[..., 2, 2:]
        room = self.intensity * (0.1 * self.room / (math.pi * self.distance**2))
        scene = Scene(light=lights, camera=cameras, intensity=self.intensity, ambient=room)
        target = F.pad(torch.lerp(looked_at, lights, self.aim)[..., :2], (0, 1))
        return replace(scene, cone_target=target, cone_power=self.fall_off * 2 / torch.log1p(self.distance**-2))

    def toned(self, radiance: Tensor) -> Tensor:
        curved = _MIDDLE_GREY * torch.exp(self.contrast.exp() * torch.log(radiance / _MIDDLE_GREY + 1e-6))
        return curved * (1 + self.shoulder * curved * curved).rsqrt()

    def tone_slope(self, radiance: Tensor, toned: Tensor) -> Tensor:
        return self.contrast.exp() * (1 - self.shoulder * toned * toned) * (toned + 1e-4) / (radiance + 1e-4)

    def penalty(self, misfit: Tensor | float = 0.0) -> Tensor:
        # Where GGX explains the photos poorly, these would stand in for the highlight's shape, and relight wrongly.
        # But photos as a phone took them, unlike those of a capture, always have dark corners.
        doubtful = self.contrast.square() + self.shoulder + (self.fall_off + self.room) * (self.axes is None)
        return (
            super().penalty()
            + 2e-3 * self.log_exposure.square().mean()
            + (0.03 if self.positions_known else 2e-4) * self.shift[:, :2].square().mean()
            + 0.02 * self.shift[:, 2].square().mean()
            + 1e-4 * self.offset.square().sum()
            # A metal shows only its highlight, whose width any of these could stand in for.
            + (1e-3 * (self.contrast.abs() + self.room) + 1e-5 * self.shoulder + 3e-4 * self.fall_off).sum()
            + 0.3 * misfit * doubtful.sum()
        )

    @torch.no_grad()
    def project(self) -> None:
        """No flash is brighter towards its rim, no room is darker than black, and a tone curve reaches white."""
        self.fall_off.clamp_(min=0)
        self.room.clamp_(min=0)
        self.aim.clamp_(0, 1)
        self.shoulder.clamp_(0, 1)


class LampRig(Rig):
    """`intensity` is the irradiance at the surface's centre, whatever the distance. The lamps are white on average."""

    def __init__(self, shots: Shots, device: torch.device | str) -> None:
        super().__init__(shots, torch.full((1,), math.pi, device=device))
        # Nearness is 1 over the distance, which is 0 for something far off.
        self.usual_camera = 1 / (_PACE * self.cameras[0].norm())
        self.lamp_nearness = nn.Parameter(1 / (_PACE * self.distance))
        self.camera_nearness = nn.Parameter(self.usual_camera.clone())
        # A beam has any shape: the log of its strength is a quadratic over the surface.
        self.beam = self._unknown(len(shots), 5)

    @property
    def nearness(self) -> Tensor:
        return _PACE * self.lamp_nearness

    def scene(self) -> Scene:
        # A turn that all lamps share would only tilt the surface.
        turned = F.normalize(self.lights, dim=1) + _PACE * (self.shift - self.shift.mean(0))
        return self.scene_at(turned[self.chosen], self.cameras[self.chosen]).brighter(self.exposures[self.chosen])

    def scene_at(self, lights: Tensor, cameras: Tensor, axes: Tensor | None = None) -> Scene:
        """Of `lights` and `cameras`, only the directions count."""
        return Scene(
            light=F.normalize(lights, dim=-1) / self.nearness,
            camera=F.normalize(cameras, dim=-1) / (_PACE * self.camera_nearness),
            intensity=self.intensity / self.nearness**2,
            ambient=self.intensity * (0.1 * self.room / math.pi),
        )

    def beams(self, points: Float[Tensor, "3 h w"]) -> Float[Tensor, "n 1 h w"]:
        """What all lamps share would be the colour's, so their mean is taken out."""
        x, y, _ = points
        terms = torch.stack([x, y, x * y, x * x - 1 / 3, y * y - 1 / 3])
        return torch.tensordot((self.beam - self.beam.mean(0))[self.chosen], terms, dims=1).exp()[:, None]

    def penalty(self, misfit: Tensor | float = 0.0) -> Tensor:
        return (
            super().penalty()
            + (0.01 if self.positions_known else 1e-4) * self.exposures.log().square().mean()
            + (0.3 if self.positions_known else 0.003) * self.shift.square().mean()
            + 0.3 * self.beam.square().mean()
            + 1e-4 * ((self.camera_nearness - self.usual_camera).square() + self.lamp_nearness)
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
