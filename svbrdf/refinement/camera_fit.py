"""Comparing a material with calibrated photos, and fitting what the calibration leaves out."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.capture.shots import CLIPPED, Shots
from svbrdf.color import linear_to_srgb
from svbrdf.material import Material
from svbrdf.render import Scene, render, surface_points

LEAST_TOLERANCE = 0.02
PIXELS_AT_ONCE = 2**17
FITTING_GRID = 64
_MIDDLE_GREY = 0.18


class CameraFit(nn.Module):
    """The flash's intensity and fall-off, the camera's tone curve, and each shot's error of exposure and position."""

    def __init__(self, shots: Shots, intensity: Float[Tensor, "3"], *, measured: bool = True) -> None:
        """Positions that were not `measured` but estimated may move much further across the surface."""
        super().__init__()
        self.measured = measured
        device = intensity.device
        self.lights, self.cameras = shots.lights.to(device), shots.cameras.to(device)
        self.log_intensity = nn.Parameter(intensity.clamp_min(1e-8).log())
        # The cone and the lens's vignetting together, as the darkening (in e-folds) one unit off centre.
        self.fall_off = nn.Parameter(torch.zeros(1, device=device))
        # Where the beam points: 0 is the surface's centre, and 1 is straight down.
        self.aim = nn.Parameter(torch.full((1,), 0.3, device=device))
        # The log of a power about middle grey, and how far the highlights roll off. Zeros are plain sRGB.
        self.contrast = nn.Parameter(torch.zeros(1, device=device))
        self.shoulder = nn.Parameter(torch.zeros(1, device=device))
        self.log_exposure = nn.Parameter(torch.zeros(len(shots), 3, device=device))
        # In tenths of the light's distance, so that one learning rate suits every parameter.
        self.shift = nn.Parameter(torch.zeros(len(shots), 3, device=device))
        self.distance = self.lights.norm(dim=-1).mean()

    @property
    def intensity(self) -> Float[Tensor, "3"]:
        return self.log_intensity.exp()

    @property
    def exposures(self) -> Float[Tensor, "n 3"]:
        """Each shot's gain. Their geometric mean is 1, which leaves the overall scale to the intensity."""
        return (self.log_exposure - self.log_exposure.mean(0)).exp()

    def scene(self, shots: slice = slice(None)) -> Scene:
        """The scenes of the fitted shots."""
        # Moving every light alike looks the same as tilting every normal, so that is ruled out.
        shift = (0.1 * self.distance * (self.shift - self.shift.mean(0)))[shots]
        scene = self.scene_at(self.lights[shots] + shift, self.cameras[shots] + shift)
        return replace(scene, intensity=scene.intensity * self.exposures[shots])

    def scene_at(self, lights: Tensor, cameras: Tensor) -> Scene:
        """The same flash at other places, with no correction for the single shot."""
        return Scene(
            light=lights,
            camera=cameras,
            intensity=self.intensity,
            cone_target=F.pad(self.aim * lights[..., :2], (0, 1)),
            cone_power=self.fall_off * 2 / torch.log1p(self.distance**-2),
        )

    def toned(self, radiance: Tensor) -> Tensor:
        """What the camera's tone curve makes of `radiance`, still as linear values and not clipped."""
        curved = _MIDDLE_GREY * torch.exp(self.contrast.exp() * torch.log(radiance / _MIDDLE_GREY + 1e-6))
        return curved * (1 + self.shoulder * curved * curved).rsqrt()

    def penalty(self) -> Tensor:
        """Keeps the corrections at 0 unless the photos ask for them."""
        tint = self.log_exposure - self.log_exposure.mean(-1, keepdim=True)
        return (
            2e-3 * self.log_exposure.square().mean()
            + 0.05 * tint.square().mean()
            + (0.03 if self.measured else 2e-4) * self.shift[:, :2].square().mean()
            + 0.02 * self.shift[:, 2].square().mean()
            + 2e-3 * self.contrast.square().sum()
            + 2e-4 * self.shoulder.sum()
            + 3e-4 * self.fall_off.sum()
        )

    @torch.no_grad()
    def project(self) -> None:
        """No flash is brighter towards its rim, and a tone curve reaches white."""
        self.fall_off.clamp_(min=0)
        self.aim.clamp_(0, 1)
        self.shoulder.clamp_(0, 1)


def photo_difference(radiance: Tensor, photos: Tensor) -> Tensor:
    """On a square-root scale, where a camera's noise is about even."""
    difference = (radiance + 0.005).sqrt() - (photos + 0.005).sqrt()
    # Values above 1 come from float files, which do not clip.
    return torch.where((photos >= CLIPPED) & (photos <= 1), difference.clamp_max(0), difference)


def photo_loss(difference: Tensor, tolerance: Tensor | float) -> Tensor:
    """Differences well above `tolerance` count by their size, not its square, so shadows and dust pull little."""
    return (difference.square() + tolerance**2).sqrt().mean()


def tolerance_for(mean_square: Tensor) -> Tensor:
    """Twice the deviation that the fit leaves. The worse the model suits the photos, the more the prior then counts."""
    return (2 * mean_square.detach().sqrt()).clamp_min(LEAST_TOLERANCE)


def sample_grid(material: Material, shots: Shots) -> tuple[Material, Tensor, Tensor]:
    """The material, photos and positions at a sparse grid of pixels. Averaging would blunt the highlights."""
    stride = math.ceil(math.sqrt(math.prod(material.size)) / FITTING_GRID)
    rows, columns = (torch.arange((side - 1) % stride // 2, side, stride) for side in material.size)
    points = surface_points(material.size, rows=rows, columns=columns)
    return material[..., rows[:, None], columns], shots.photos[..., rows[:, None], columns].float(), points


def best_intensity(material: Material, shots: Shots) -> Float[Tensor, "3"]:
    """The RGB intensity of a bare point light at which the clipped sRGB renders are nearest the photos."""
    material, photos, points = sample_grid(material, shots)
    unit_light = render(material, Scene(light=shots.lights, camera=shots.cameras, intensity=torch.ones(1)), points)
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
    for rows in bands(material.size):
        points = surface_points(material.size, rows=torch.arange(rows.start, rows.stop))
        for photo, light, eye in zip(shots.photos, shots.lights, shots.cameras, strict=True):
            radiance = camera.toned(render(material[..., rows, :], camera.scene_at(light, eye), points))
            rendered, seen = (linear_to_srgb(image.float().clamp(0, 1)) for image in (radiance, photo[:, rows]))
            total += (rendered - seen).square().sum().item()
    return math.sqrt(total / shots.photos.numel())


def held_out_error(material: Material, fitted: Shots, held_out: Shots) -> float:
    """`relight_error` on `held_out`, under the intensity, fall-off and tone curve that best explain `fitted`."""
    camera = CameraFit(fitted, best_intensity(material, fitted))
    sparse, photos, points = sample_grid(material, fitted)
    target = linear_to_srgb(photos.clamp(0, 1))
    shared = [camera.log_intensity, camera.fall_off, camera.aim, camera.contrast, camera.shoulder]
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
    return relight_error(material, held_out, camera)


def bands(size: tuple[int, int]) -> Iterator[slice]:
    step = max(1, PIXELS_AT_ONCE // size[1])
    return (slice(top, min(top + step, size[0])) for top in range(0, size[0], step))
