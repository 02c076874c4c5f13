"""What can be done to maps alone: the Material type, metalness, height, occlusion, tiling, edits."""

from svbrdf.material.maps import (
    DIELECTRIC_SPECULAR,
    MAP_CHANNELS,
    MAP_NAMES,
    Material,
    centre_window,
    fit_size,
    normal_from_tilt,
    size_within,
    tilt_from_normal,
    unit,
)
from svbrdf.material.resampling import resize

__all__ = [
    "DIELECTRIC_SPECULAR",
    "MAP_CHANNELS",
    "MAP_NAMES",
    "Material",
    "centre_window",
    "fit_size",
    "normal_from_tilt",
    "resize",
    "size_within",
    "tilt_from_normal",
    "unit",
]
