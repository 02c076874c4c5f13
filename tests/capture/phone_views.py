"""Photos of the printed frame from a pinhole camera with a flash, traced without the code under test."""

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image

from svbrdf.capture.align.marker_sheet import lay_out, to_png

WINDOW = 120
DOTS = np.array([(x, y) for x in (-0.9, 0.05, 0.85) for y in (-0.85, 0.1, 0.9)])
COLOR = np.array([0.45, 0.3, 0.2])
PIXELS_PER_UNIT = 600 / 25.4 / 4 * WINDOW / 2


@cache
def _page():
    """Albedo of the PNG sheet, at a quarter of its size, lying on a brown surface with dark dots."""
    sheet = Image.open(io.BytesIO(to_png(lay_out("letter", WINDOW))))
    ink = np.asarray(sheet.reduce(4), np.float32) / 255
    y, x = np.indices(ink.shape)
    x, y = (x - (ink.shape[1] - 1) / 2) / PIXELS_PER_UNIT, ((ink.shape[0] - 1) / 2 - y) / PIXELS_PER_UNIT
    dots = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * 0.015**2)) for a, b in DOTS)
    hole = np.maximum(abs(x), abs(y)) < 1.045
    return np.where(hole[..., None], COLOR * (1 - 0.9 * dots[..., None]), 0.04 + 0.8 * ink[..., None]).astype("f4")


def camera_axes(position, roll=0.0, target=(0, 0, 0)):
    """Rows: right, down, forward."""
    forward = np.subtract(target, position) / np.linalg.norm(np.subtract(target, position))
    right = np.cross(forward, (np.sin(roll), np.cos(roll), 0))
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(forward, right), forward])


def project(points, position, *, focal=26, size=(750, 1000), roll=0.0):
    """Pixels of surface points, with (0, 0) at the photo's top left corner."""
    local = (np.pad(points, ((0, 0), (0, 1))) - position) @ camera_axes(position, roll).T
    return local[:, :2] / local[:, 2:] * focal * np.hypot(*size) / 43.27 + np.array(size[::-1]) / 2


def view(position, *, focal=26, size=(750, 1000), roll=0.0, target=(0, 0, 0), gain=1.0, cone=0.0, cover=None):
    """8-bit sRGB with noise. `cover(x, y)` is true where glare whitens the page."""
    row, column = np.indices(size, dtype="f4")
    depth = np.full(size, focal * np.hypot(*size) / 43.27, "f4")
    local = np.stack([column - (size[1] - 1) / 2, row - (size[0] - 1) / 2, depth], -1)
    local /= np.linalg.norm(local, axis=-1, keepdims=True)
    rays = local @ camera_axes(position, roll, target).astype("f4")
    distance = np.float32(-position[2]) / np.minimum(rays[..., 2], -1e-3)
    x, y = (np.float32(position[axis]) + distance * rays[..., axis] for axis in (0, 1))
    page = cv2.GaussianBlur(_page(), (0, 0), max(0.6, 0.6 * PIXELS_PER_UNIT * position[2] / depth[0, 0]))
    u, v = x * PIXELS_PER_UNIT + (page.shape[1] - 1) / 2, (page.shape[0] - 1) / 2 - y * PIXELS_PER_UNIT
    albedo = cv2.remap(page, u, v, cv2.INTER_LINEAR, borderValue=COLOR.tolist())
    if cover is not None:
        albedo[cover(x, y)] = 5
    light = 11 * abs(rays[..., 2]) / distance**2 * local[..., 2] ** cone
    linear = np.clip(albedo * light[..., None] * np.float32(gain), 0, 1)
    srgb = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    noise = np.random.default_rng(0).standard_normal(srgb.shape, "f4")
    return np.clip(255 * srgb + 2.5 * noise, 0, 255).round().astype("u1")


def save(path, pixels, focal=None, *, sideways=False):
    """As a JPEG. A `sideways` one is stored turned, with the EXIF tag that sets it upright."""
    exif = Image.Exif()
    if focal is not None:
        exif.get_ifd(0x8769)[41989] = focal
    if sideways:
        exif[274], pixels = 6, np.rot90(pixels)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=85, exif=exif)
    return path


def misalignment(photo):
    """The farthest that a dot of a rectified linear photo [3, n, n] is from its place, in pixels."""
    grey, errors = photo.mean(0).numpy(), []
    reach = round(0.025 * len(grey))
    for x, y in DOTS:
        place = np.array([1 - y, 1 + x]) * len(grey) / 2 - 0.5
        top, left = place.round().astype(int) - reach
        patch = grey[top : top + 2 * reach + 1, left : left + 2 * reach + 1]
        weight = np.maximum(0.85 * np.median(patch) - patch, 0)
        center = (np.indices(patch.shape) * weight).sum((1, 2)) / weight.sum() + (top, left)
        errors.append(np.linalg.norm(center - place))
    return max(errors)
