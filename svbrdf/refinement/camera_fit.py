"""Comparing a material with calibrated photos, and fitting what the calibration leaves out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.capture.shots import CLIPPED, Shots
from svbrdf.color import linear_to_srgb
from svbrdf.material import Material
from svbrdf.material.maps import row_bands
from svbrdf.render import Scene, render, surface_points

LEAST_TOLERANCE = 0.02
FITTING_GRID = 64
NOISE_FLOOR = 0.005
_MIDDLE_GREY = 0.18


class CameraFit(nn.Module):
    """All that is unknown but the maps: the light's intensity, beam and place, room light, exposure and tone curve."""

    def __init__(self, shots: Shots, intensity: Float[Tensor, " #3"], *, measured: bool = True) -> None:
        """Positions that were not `measured` but estimated may move much further across the surface."""
        super().__init__()
        self.measured, self.lamp = measured, shots.lamp
        device = intensity.device

        def unknown(*shape: int, value: float = 0.0) -> nn.Parameter:
            return nn.Parameter(torch.full(shape, value, device=device))

        self.lights, self.cameras = shots.lights.to(device), shots.cameras.to(device)
        self.axes = None if shots.axes is None else shots.axes.to(device)
        self.distance = self.lights.norm(dim=-1).mean()
        self.log_intensity = nn.Parameter(intensity.clamp_min(1e-8).log())
        self.log_exposure = unknown(len(shots), 3)
        # The log of a power about middle grey, and how far the highlights roll off. Zeros are plain sRGB.
        self.contrast, self.shoulder = unknown(1), unknown(1)
        # Even light from the room, in tenths of what the flash gives a surface that faces it.
        self.room = unknown(1)
        # The cone and the lens's vignetting together, as the darkening (in e-folds) one unit off centre.
        self.fall_off = unknown(1)
        # Where the beam points: 0 is where the camera looks, or the surface's centre, and 1 is straight down.
        self.aim = unknown(1, value=0.3 if shots.axes is None else 0.0)
        # Lengths are in tenths of the light's distance, so that one learning rate suits every parameter.
        self.shift = unknown(len(shots), 3)
        # From the lens to the flash, along the phone's right and up.
        self.offset = unknown(2)

    @property
    def intensity(self) -> Float[Tensor, "3"]:
        return self.log_intensity.exp().expand(3)

    @property
    def exposures(self) -> Float[Tensor, "n 3"]:
        """Each shot's gain. Their geometric mean is 1, which leaves the overall scale to the intensity."""
        return (self.log_exposure - self.log_exposure.mean(0)).exp()

    def scene(self, shots: slice = slice(None)) -> Scene:
        """The scenes of the fitted shots."""
        # A move that all lights share is the offset's to explain.
        shift = 0.1 * self.distance * (self.shift - self.shift.mean(0))[shots]
        axes = None if self.axes is None else self.axes[shots]
        scene = self.scene_at(self.lights[shots] + shift, self.cameras[shots] + shift, axes)
        return scene.brighter(self.exposures[shots])

    def scene_at(self, lights: Tensor, cameras: Tensor, axes: Tensor | None = None) -> Scene:
        """The same light at other places, with no correction for the single shot."""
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

    def beams(self, points: Float[Tensor, "3 h w"], shots: slice = slice(None)) -> Float[Tensor, "n 1 #h #w"]:
        """A factor on each shot's light, for what its scene does not hold."""
        return points.new_ones(1, 1, 1, 1)

    def photograph(self, material: Material, points: Tensor, shots: slice = slice(None)) -> Float[Tensor, "n 3 h w"]:
        """What the fitted shots would show of `material`: linear, and not clipped."""
        return self.toned(render(material, self.scene(shots), points) * self.beams(points, shots))

    def toned(self, radiance: Tensor) -> Tensor:
        """What the camera's tone curve makes of `radiance`, still as linear values and not clipped."""
        curved = _MIDDLE_GREY * torch.exp(self.contrast.exp() * torch.log(radiance / _MIDDLE_GREY + 1e-6))
        return curved * (1 + self.shoulder * curved * curved).rsqrt()

    def penalty(self, misfit: Tensor | float = 0.0) -> Tensor:
        """Keeps the corrections at 0 unless the photos ask for them. `misfit` is that of `MapChange.prior`."""
        # Where GGX explains the photos poorly, these would stand in for the highlight's shape, and relight wrongly.
        # But photos as a phone took them, unlike those of a capture, always have dark corners.
        doubtful = self.contrast.square() + self.shoulder + (self.fall_off + self.room) * (self.axes is None)
        tint = self.log_exposure - self.log_exposure.mean(-1, keepdim=True)
        return (
            2e-3 * self.log_exposure.square().mean()
            + 0.05 * tint.square().mean()
            + (0.03 if self.measured else 2e-4) * self.shift[:, :2].square().mean()
            + 0.02 * self.shift[:, 2].square().mean()
            + 1e-4 * self.offset.square().sum()
            + 2e-3 * self.contrast.square().sum()
            + 1e-5 * self.shoulder.sum()
            + 3e-4 * self.fall_off.sum()
            + 1e-4 * self.room.sum()
            + 0.3 * misfit * doubtful.sum()
        )

    @torch.no_grad()
    def project(self) -> None:
        """No flash is brighter towards its rim, no room is darker than black, and a tone curve reaches white."""
        self.fall_off.clamp_(min=0)
        self.room.clamp_(min=0)
        self.aim.clamp_(0, 1)
        self.shoulder.clamp_(0, 1)


def photo_difference(radiance: Tensor, photos: Tensor) -> Tensor:
    """On a square-root scale, where a camera's noise is about even. 0 where a photo does not cover the surface."""
    difference = (radiance + NOISE_FLOOR).sqrt() - (photos.nan_to_num() + NOISE_FLOOR).sqrt()
    # Values above 1 come from float files, which do not clip.
    clipped = (photos >= CLIPPED) & (photos <= 1)
    return difference.masked_fill(photos.isnan() | (clipped & (difference > 0)), 0)


def outside_shadow(rendered: Tensor, photos: Tensor) -> Float[Tensor, "n 1 h w"]:
    """A weight, near 0 where a photo is far darker than its render: a cast shadow says nothing of the maps."""
    seen, expected = (image.mean(1, keepdim=True).nan_to_num() + 1e-3 for image in (photos, rendered.detach()))
    return (2 * seen / expected).clamp(0.05, 1) ** 3


def photo_loss(difference: Tensor, tolerance: Tensor | float) -> Tensor:
    """Differences well above `tolerance` count by their size, not its square, so shadows and dust pull little."""
    return (difference.square() + tolerance**2).sqrt().mean()


def tolerance_for(mean_square: Tensor) -> Tensor:
    """Twice the deviation that the fit leaves. The worse the model suits the photos, the more the prior then counts."""
    return (2 * mean_square.detach().sqrt()).clamp_min(LEAST_TOLERANCE)


def sample_grid(material: Material, shots: Shots, side: int = FITTING_GRID) -> tuple[Material, Tensor, Tensor]:
    """The material, photos and positions at a sparse grid of pixels. Averaging would blunt the highlights."""
    stride = math.ceil(math.sqrt(math.prod(material.size)) / side)
    rows, columns = (torch.arange((length - 1) % stride // 2, length, stride) for length in material.size)
    points = surface_points(material.size, rows=rows, columns=columns)
    return material[..., rows[:, None], columns], shots.photos[..., rows[:, None], columns].float(), points


def best_intensity(material: Material, shots: Shots) -> Float[Tensor, "3"]:
    """The RGB intensity of a bare point light at which the clipped sRGB renders are nearest the photos."""
    material, photos, points = sample_grid(material, shots)
    unit_light = render(material, Scene(light=shots.lights, camera=shots.cameras, intensity=torch.ones(1)), points)
    unit_light, photos = unit_light.masked_fill(photos.isnan(), 0), photos.nan_to_num()
    target = linear_to_srgb(photos.clamp(0, 1))

    def error(intensity: Tensor) -> Tensor:
        rendered = linear_to_srgb((unit_light * intensity[:, None, None]).clamp(0, 1))
        return (rendered - target).square().mean((0, 2, 3))

    # Clipping leaves flat stretches where a gradient would stall, so search ever finer grids.
    best = photos.mean((0, 2, 3)).clamp_min(1e-6) / unit_light.mean((0, 2, 3)).clamp_min(1e-12)
    for reach in (4, 1, 1 / 4, 1 / 16, 1 / 64):
        candidates = best * torch.linspace(-reach, reach, 9).exp()[:, None]
        best = candidates.gather(0, torch.stack([error(each) for each in candidates]).argmin(0)[None])[0]
    return best


@torch.no_grad()
def relight_error(material: Material, shots: Shots, camera: CameraFit | None = None) -> float:
    """RMSE between the photos and the material's renders, as clipped sRGB.

    The default `camera` has no tone curve, and a bare point light with the one RGB intensity that fits these same
    photos best. Nothing is corrected for the single shot.
    """
    camera = camera or CameraFit(shots, best_intensity(material, shots))
    total = 0.0
    for rows in row_bands(material.size):
        points = surface_points(material.size, rows=torch.arange(rows.start, rows.stop))
        for photo, light, eye in zip(shots.photos, shots.lights, shots.cameras, strict=True):
            radiance = camera.toned(render(material[..., rows, :], camera.scene_at(light, eye), points))
            rendered, seen = (linear_to_srgb(image.float().clamp(0, 1)) for image in (radiance, photo[:, rows]))
            total += (rendered - seen).square().sum().item()
    return math.sqrt(total / shots.photos.numel())


def held_out_error(material: Material, fitted: Shots, held_out: Shots) -> float:
    """`relight_error` on `held_out`, under the intensity, fall-off and tone curve that best explain `fitted`."""
    return held_out_errors(material, fitted, [held_out])[0]


def held_out_errors(material: Material, fitted: Shots, sets: Sequence[Shots]) -> list[float]:
    """`held_out_error` on each of `sets`."""
    camera = CameraFit(fitted, best_intensity(material, fitted))
    sparse, photos, points = sample_grid(material, fitted, FITTING_GRID // 2)
    target = linear_to_srgb(photos.clamp(0, 1))
    shared = [camera.log_intensity, camera.fall_off, camera.aim, camera.contrast, camera.shoulder, camera.offset]
    optimizer = torch.optim.Adam(shared, betas=(0.7, 0.99))
    steps = 40
    with torch.enable_grad():
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / steps)
            optimizer.zero_grad()
            radiance = camera.toned(render(sparse, camera.scene_at(fitted.lights, fitted.cameras), points))
            (linear_to_srgb(radiance.clamp(0, 1)) - target).square().mean().backward()
            optimizer.step()
            camera.project()
    return [relight_error(material, shots, camera) for shots in sets]
