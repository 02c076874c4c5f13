"""Colour that a file states without an ICC profile: by code points (ITU-T H.273), chromaticities or a gamma."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from svbrdf.color import srgb_to_linear

Curve = Callable[[np.ndarray], np.ndarray]

_D65, _ACES_WHITE = (0.3127, 0.329), (0.32168, 0.33767)
PRIMARIES = {
    "sRGB": (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *_D65),
    "Adobe RGB": (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *_D65),
    "Display P3": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *_D65),
    "DCI-P3": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351),
    "Rec. 2020": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65),
    "PAL": (0.64, 0.33, 0.29, 0.6, 0.15, 0.06, *_D65),
    "NTSC": (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *_D65),
    "ACES AP0": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE),
    "ACES AP1": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *_ACES_WHITE),
}
"""The x and y of red, green, blue and white."""
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_PQ_WHITE, _HLG_WHITE = 203 / 10000, 0.26496
"""Diffuse white by ITU-R BT.2408: 203 cd/m², and the scene light of a 75% signal."""


def srgb_curve(stored: np.ndarray) -> np.ndarray:
    return srgb_to_linear(torch.from_numpy(stored)).numpy()


def _power(exponent: float, stored: np.ndarray) -> np.ndarray:
    return stored**exponent


def _rec709(stored: np.ndarray) -> np.ndarray:
    return np.where(stored < 0.081, stored / 4.5, ((stored + 0.099) / 1.099) ** (1 / 0.45))


def _pq(stored: np.ndarray) -> np.ndarray:
    root = stored ** (1 / 78.84375)
    return (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125) / _PQ_WHITE


def _hlg(stored: np.ndarray) -> np.ndarray:
    upper = (np.exp((stored - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(stored <= 0.5, stored**2 / 3, upper) / _HLG_WHITE


# Code 2 is "unspecified".
_CODED_PRIMARIES = {
    1: "sRGB",
    2: "sRGB",
    5: "PAL",
    6: "NTSC",
    7: "NTSC",
    9: "Rec. 2020",
    11: "DCI-P3",
    12: "Display P3",
}
_CODED_CURVES: dict[int, tuple[str, Curve]] = {
    **dict.fromkeys((2, 13), ("sRGB curve", srgb_curve)),
    **dict.fromkeys((1, 6, 14, 15), ("Rec. 709 curve", _rec709)),
    4: ("gamma 2.2", partial(_power, 2.2)),
    5: ("gamma 2.8", partial(_power, 2.8)),
    8: ("linear", partial(_power, 1)),
    16: ("PQ", _pq),
    18: ("HLG", _hlg),
}
_INTEROP_PRIMARIES = {
    "lin_ap0_scene": "ACES AP0",
    "lin_ap1_scene": "ACES AP1",
    "lin_adobergb_scene": "Adobe RGB",
    "lin_p3d65_scene": "Display P3",
    "lin_rec2020_scene": "Rec. 2020",
}


@dataclass(frozen=True)
class Conversion:
    """From a file's stored values to linear sRGB."""

    curves: np.ndarray
    """[channels, levels]: the linear value of each stored level."""
    to_srgb: np.ndarray | None
    """[3, 3] on linear values, or None where the primaries are sRGB's."""

    @staticmethod
    def of(curves: np.ndarray, to_srgb: np.ndarray) -> "Conversion":
        # The sRGB profiles in use differ from each other in the fourth digit.
        return Conversion(curves, None if np.allclose(to_srgb, np.eye(3), atol=3e-3) else to_srgb)


@dataclass(frozen=True)
class ColorSpace:
    name: str
    chromaticities: Sequence[float] = PRIMARIES["sRGB"]
    curve: Curve | None = None
    """From stored values to linear light with white at 1. None for tags that svbrdf cannot follow."""

    def conversion(self, levels: int) -> Conversion | None:
        """None where the tags are unknown or nonsense."""
        try:
            (source, white), (target, d65) = to_xyz(self.chromaticities), to_xyz(PRIMARIES["sRGB"])
            adaptation = np.linalg.solve(_BRADFORD, np.diag(_BRADFORD @ d65 / (_BRADFORD @ white)) @ _BRADFORD)
            to_srgb = np.linalg.solve(target, adaptation @ source)
        except (ValueError, ZeroDivisionError):
            return None
        if self.curve is None or not np.isfinite(to_srgb).all():
            return None
        return Conversion.of(self.curve(np.arange(levels) / (levels - 1))[None], to_srgb)


ADOBE_RGB = ColorSpace("Adobe RGB", PRIMARIES["Adobe RGB"], partial(_power, 563 / 256))


def from_code_points(primaries: int, transfer: int) -> ColorSpace | None:
    """As in the `nclx` of HEIC and AVIF, and the `cICP` of PNG. None for sRGB."""
    if primaries not in _CODED_PRIMARIES or transfer not in _CODED_CURVES:
        return ColorSpace(f"primaries {primaries}, transfer {transfer}")
    gamut, (curve_name, curve) = _CODED_PRIMARIES[primaries], _CODED_CURVES[transfer]
    return (
        None
        if (gamut, curve) == ("sRGB", srgb_curve)
        else ColorSpace(f"{gamut}, {curve_name}", PRIMARIES[gamut], curve)
    )


def from_gamma(gamma: float | None, chromaticities: Sequence[float] | None) -> ColorSpace | None:
    """`gamma` decodes: 2.2, not 0.45. None for sRGB, which editors describe as gamma 2.2 with its primaries."""
    gamut = _gamut_name(chromaticities := chromaticities or PRIMARIES["sRGB"])
    if gamut == "sRGB" and (gamma is None or abs(gamma - 2.2) < 0.03):
        return None
    if gamma is None:
        return ColorSpace(f"{gamut}, sRGB curve", chromaticities, srgb_curve)
    curve_name = "linear" if gamma == 1 else f"gamma {gamma:.3g}"
    return ColorSpace(f"{gamut}, {curve_name}", chromaticities, partial(_power, gamma) if 0.2 < gamma < 5 else None)


def from_exr(chromaticities: Sequence[float] | None, interop_id: str | None) -> ColorSpace | None:
    """Renderers name their space by the Color Interop Forum's identifier, where they give no chromaticities."""
    if chromaticities is None and interop_id in _INTEROP_PRIMARIES:
        chromaticities = PRIMARIES[_INTEROP_PRIMARIES[interop_id]]
    return None if chromaticities is None else from_gamma(1, chromaticities)


def _gamut_name(chromaticities: Sequence[float]) -> str:
    for name, known in PRIMARIES.items():
        if len(chromaticities) == len(known) and np.allclose(chromaticities, known, atol=1e-3):
            return name
    return "its own primaries"


def to_xyz(chromaticities: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """The matrix from linear RGB to XYZ, and the XYZ of white."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    white = xyz[:, 3] * (1 / float(y[3]))
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], white), white
