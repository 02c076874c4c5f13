"""ICC profiles of the kind that cameras embed: one curve a channel, then a matrix (ICC.1, annex F)."""

import struct
from dataclasses import dataclass

import numpy as np

# Columns are sRGB's primaries in XYZ, adapted to the D50 white that all profiles share.
_SRGB_TO_XYZ = np.array([[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]])
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)


@dataclass(frozen=True)
class Profile:
    curves: np.ndarray
    """[channels, levels]: the linear value of each stored level."""
    to_srgb: np.ndarray | None
    """[3, 3] on linear values, or None where the primaries are sRGB's."""

    @staticmethod
    def of(curves: np.ndarray, to_srgb: np.ndarray) -> "Profile":
        # The sRGB profiles in use differ from each other in the fourth digit.
        return Profile(curves, None if np.allclose(to_srgb, np.eye(3), atol=3e-3) else to_srgb)


def parse_profile(content: bytes, levels: int) -> Profile | None:
    """None for a profile that is damaged, or has lookup tables in place of curves and a matrix."""
    stored = np.arange(levels) / (levels - 1)
    try:
        (count,) = struct.unpack_from(">I", content, 128)
        entries = (struct.unpack_from(">4sII", content, 132 + 12 * index) for index in range(count))
        tags = {name: content[start : start + length] for name, start, length in entries}
        if content[16:20] == b"GRAY":
            return Profile(_curve(tags[b"kTRC"], stored)[None], None)
        curves = np.stack([_curve(tags[name], stored) for name in (b"rTRC", b"gTRC", b"bTRC")])
        to_xyz = np.stack([_fixed_point(tags[name], 8, 3) for name in (b"rXYZ", b"gXYZ", b"bXYZ")], axis=1)
    except (KeyError, IndexError, ValueError, struct.error):
        return None
    return Profile.of(curves, np.linalg.solve(_SRGB_TO_XYZ, to_xyz))


def _fixed_point(tag: bytes, offset: int, count: int) -> np.ndarray:
    return np.frombuffer(tag, ">i4", count, offset) / 65536


def _curve(tag: bytes, x: np.ndarray) -> np.ndarray:
    if tag.startswith(b"curv"):
        (count,) = struct.unpack_from(">I", tag, 8)
        points = np.frombuffer(tag, ">u2", count, 12)
        if count <= 1:
            return x ** (points[0] / 256 if count else 1.0)
        return np.interp(x, np.linspace(0, 1, count), points / 65535)
    if not tag.startswith(b"para"):
        raise ValueError("unknown type of curve")
    (kind,) = struct.unpack_from(">H", tag, 8)
    given = _fixed_point(tag, 12, _PARAMETER_COUNTS[kind])
    gamma, a, b, c, d, e, f = np.append(given, [1, 1, 0, 0, 0, 0, 0][len(given) :])
    power = np.maximum(a * x + b, 0) ** gamma
    return power + c if kind <= 2 else np.where(x >= d, power + e, c * x + f)
