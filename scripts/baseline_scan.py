"""Plain photometric stereo (Woodham 1980), as the least that a lamp scan must do: read, solve, write two maps.

    python scripts/baseline_scan.py PHOTOS OUT

The lamps are taken to stand 45° up and evenly around, in the order of the photos' names.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

GAMMA, ROWS = 2.2, 32


def least_squares(files: list[Path], out: Path) -> None:
    photos = [np.asarray(cv2.imread(str(file))) for file in files]
    azimuths = np.linspace(0, 2 * np.pi, len(files), endpoint=False, dtype=np.float32)
    towards = np.stack([np.cos(azimuths), np.sin(azimuths), np.ones_like(azimuths)], axis=1) / 2**0.5
    solver, linear = np.linalg.pinv(towards), np.linspace(0, 1, 256, dtype=np.float32) ** GAMMA
    normal, color = np.empty(photos[0].shape, np.uint16), np.empty(photos[0].shape, np.uint8)
    for top in range(0, len(normal), ROWS):
        band = np.stack([cv2.LUT(photo[top : top + ROWS], linear) for photo in photos])
        scaled = np.tensordot(solver, band, 1)
        grey = scaled @ np.ones(3, np.float32)
        unit = grey / (np.linalg.norm(grey, axis=0) + 1e-9)
        normal[top : top + ROWS] = np.moveaxis(unit[::-1] + 1, 0, -1) * 32767.5
        color[top : top + ROWS] = 255 * (scaled * unit[..., None]).sum(0).clip(0, 1) ** (1 / GAMMA)
    cv2.imwrite(str(out / "normal.png"), normal)
    cv2.imwrite(str(out / "diffuse.png"), color)


if __name__ == "__main__":
    least_squares(sorted(Path(sys.argv[1]).glob("*.jpg")), Path(sys.argv[2]))
