"""Photos and videos of a known material, as a phone or a camera on a tripod would take them. For tests and figures."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import torch

from svbrdf.capture.geometry import SQUARE, Array, camera_matrix, to_surface, transform
from svbrdf.material import Material, normal_from_tilt
from svbrdf.material.resampling import blur
from svbrdf.metrics import shown
from svbrdf.render import Scene, render

Size = tuple[int, int]
FOCAL = 28.0
FLASH_OFFSET = 0.08
"""To the right of the lens, in surface units."""


def stony(side: int, seed: int = 0, roughness: float = 0.5) -> Material:
    """Bumps of several sizes, under speckled paint that has nothing to do with them."""
    generator = torch.Generator().manual_seed(seed)

    def noise(channels: int, *sigmas: float) -> torch.Tensor:
        layers = (blur(torch.randn(channels, side, side, generator=generator), sigma) * sigma for sigma in sigmas)
        return torch.stack(list(layers)).sum(0)

    down, right = torch.gradient(noise(1, 1.5, 2, 3, 3, 6)[0])
    tilt = torch.stack([-right, down])
    plain = Material.uniform((side, side), (0.4, 0.3, 0.2), roughness)
    color = plain.diffuse * (0.35 * noise(1, 0.8, 2.5) + 0.2 * noise(3, 3)).exp()
    return replace(plain, normal=normal_from_tilt(0.15 * tilt / tilt.std()), diffuse=color.clamp_max(0.9))


def view(position: Sequence[float], size: Size, roll: float = 0, aim: Sequence[float] = (0, 0)) -> tuple[Array, Array]:
    """The homography from the surface to the pixels of a phone at `position`, and where its flash is."""
    forward = np.array([*aim, 0]) - position
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, [-math.sin(roll), math.cos(roll), 0])
    right /= np.linalg.norm(right)
    rotation = np.stack([right, np.cross(forward, right), forward])
    homography = camera_matrix(FOCAL, size) @ np.column_stack([rotation[:, :2], -rotation @ position])
    return homography, position + FLASH_OFFSET * right


def corners(homography: Array, half: float) -> list[float]:
    """`--corners` of the square from -`half` to `half`."""
    return (transform(homography, half * SQUARE) + 0.5).ravel().tolist()


def phone_photo(
    material: Material, position: Sequence[float], size: Size, roll: float = 0, aim: Sequence[float] = (0, 0)
) -> np.ndarray:
    """8-bit sRGB, [height, width, 3], with automatic exposure and some room light. Beyond the material lies black."""
    homography, flash = view(position, size, roll, aim)
    scene = Scene.point(flash.tolist(), list(position), 3 * position[2] ** 2)
    radiance = render(material, replace(scene, ambient=torch.tensor([0.03])))
    radiance *= (0.18 / radiance.clamp_max(1).mean()).clamp_max(8) ** 0.7
    levels = (255 * shown(radiance)).round().byte().permute(1, 2, 0).contiguous().numpy()
    return cv2.warpPerspective(levels, homography @ to_surface(material.size), size[::-1], flags=cv2.INTER_CUBIC)


def sweep(material: Material, size: Size, count: int, height: float = 1.5, reach: float = 0.6) -> Iterator[np.ndarray]:
    """Frames of a shaky hand that spirals out from above the centre. Every fourth is blurred by its motion."""
    random = np.random.default_rng(0)
    for index, time in enumerate(np.linspace(0, 1, count)):
        radius, angle = reach * min(1, 3 * time), 2.6 * math.pi * time
        position = radius * math.cos(angle), radius * math.sin(angle), height * (1 + 0.06 * math.sin(5 * time))
        aim = random.normal(0, 0.005, 2) * (index > 0) + 0.15 * np.array(position[:2])
        frame = phone_photo(material, position, size, 0.12 * math.sin(4 * time), aim.tolist())
        yield cv2.blur(frame, (max(3, max(size) // 130) | 1, 1)) if index % 4 == 3 else frame


def write_video(
    path: Path,
    frames: Iterable[np.ndarray],
    *,
    rate: int = 30,
    codec: str = "libx264",
    pixels: str = "yuv420p",
    rotation: int = 0,
    tags: dict[str, int] | None = None,
) -> Path:
    """Upright RGB `frames` are stored turned, so that a player turns them back by `rotation`, anticlockwise."""
    with av.open(str(path), "w") as container:
        options = {"crf": "23", "preset": "ultrafast"} | ({"x265-params": "log-level=none"} if "265" in codec else {})
        stream = container.add_stream(codec, rate, options)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt = pixels
        stream.set_display_rotation(rotation)
        for name, value in ({"colorspace": 1} | (tags or {})).items():
            setattr(stream.codec_context, name, value)
        for index, upright in enumerate(frames):
            stored = np.ascontiguousarray(np.rot90(upright, -rotation // 90))
            if index == 0:
                stream.height, stream.width = stored.shape[:2]
            frame = av.VideoFrame.from_ndarray(stored, "rgb24" if stored.dtype == np.uint8 else "rgb48le")
            container.mux(stream.encode(frame.reformat(format=pixels, dst_colorspace=stream.codec_context.colorspace)))
        container.mux(stream.encode())
    return path


def lamp_photo(material: Material, azimuth: float, elevation: float = 45, distance: float = 5) -> torch.Tensor:
    """Linear, from a camera straight above."""
    up, around = math.radians(elevation), math.radians(azimuth)
    lamp = [
        distance * part for part in (math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up))
    ]
    return render(material, Scene.point(lamp, (0, 0, 6), 3 * distance**2)).clamp(0, 1)
