"""Turning a material with its normals, and finding the angle at which its lines run."""

from contextlib import suppress

import cv2
import numpy as np
import torch

from svbrdf.errors import UserError
from svbrdf.material.healing import heal
from svbrdf.material.maps import Material
from svbrdf.material.pattern import SIZE, appearance, equalised
from svbrdf.material.resampling import blur
from svbrdf.material.warping import rectangle, warped

_STRAIGHT = 7.0
"""How many times the power at one angle exceeds that at the angles around, for lines that run straight."""


@torch.no_grad()
def turn(material: Material, degrees: float, *, wraps: bool) -> Material:
    """Anticlockwise, at the same scale. Quarter turns are exact, and swap the sides.

    The corners that any other angle leaves empty come from the next tile if the material `wraps`, and else are healed.
    """
    quarters = round(degrees / 90)
    if quarters % 4:
        material = material.map(
            lambda image: image.rot90(quarters, (1, 2)).clone(memory_format=torch.contiguous_format)
        )
        for _ in range(quarters % 4):
            material.normal[:2] = torch.stack([-material.normal[1], material.normal[0]])
    if degrees == 90 * quarters:
        return material
    rows, columns = material.size
    rotation = cv2.getRotationMatrix2D((columns / 2, rows / 2), 90 * quarters - degrees, 1)
    quad = cv2.transform(rectangle(0, 0, columns, rows)[None], rotation)[0]
    material = warped(material, quad, material.size, wraps=wraps)
    if not wraps:
        shown = cv2.warpAffine(
            np.ones(material.size, np.float32), rotation, (columns, rows), flags=cv2.WARP_INVERSE_MAP
        )
        # A sliver has too little to copy from, and keeps the mirror images that the warp put there.
        with suppress(UserError):
            return heal(material, 1 - torch.from_numpy(shown)[None], margin=0.04)
    return material


def slant(material: Material) -> float:
    """The anticlockwise angle of its straight lines from the nearest axis, in degrees; 0 if it has none.

    Straight lines put their power on one ray of the spectrum.
    """
    fields = appearance(material, SIZE)
    fields = equalised(fields - blur(fields, 4)) * (fields - blur(fields, 4)).std((1, 2), keepdim=True)
    rows, columns = fields.shape[1:]
    window = torch.hann_window(rows, periodic=False)[:, None] * torch.hann_window(columns, periodic=False)
    side = 2 * max(rows, columns)
    power = torch.fft.fftshift(torch.fft.fft2(fields * window.sqrt(), (side, side)).abs().square().sum(0)).numpy()
    angles, radii = np.radians(np.arange(0, 180, 0.25))[:, None], np.arange(side // 32, side // 3)
    x, y = ((side // 2 + radii * wave).astype(np.float32) for wave in (np.cos(angles), -np.sin(angles)))
    rays = cv2.remap(power, x, y, cv2.INTER_LINEAR)
    # Each frequency has one vote, so the few peaks of a weave do not count as lines.
    rays = (rays / (rays.mean(0) + 1e-12)).mean(1)
    best = int(rays.argmax())
    around = np.median(np.roll(rays, 120 - best)[:241])
    return (best / 4 + 45) % 90 - 45 if rays[best] > _STRAIGHT * around else 0.0
