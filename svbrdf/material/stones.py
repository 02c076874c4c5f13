"""Finding cells that lie in no courses, such as hexagons, a herringbone or crazy paving: smooth faces within joints."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from jaxtyping import Float, Int

from svbrdf.material.maps import Material
from svbrdf.material.pattern import appearance
from svbrdf.material.resampling import blur

_SIZE = 384
"""The longer side at which they are sought."""
_SMALLEST = 100
"""Of a face, in pixels. Smaller ones are a grain."""
_CONVEX = 0.85
"""The part of its hull that a face fills. Two that have run together fill less, and so does a ground with spots."""
_CLEAR = 2.5
"""How many times as much changes across the joints as on the faces."""


@dataclass(frozen=True)
class Stones:
    faces: Int[np.ndarray, "h w"]
    """The number of each stone, from 1; and 0 in the joints."""
    fields: Float[np.ndarray, "5 h w"]
    """The `appearance`."""

    @property
    def cells(self) -> Int[np.ndarray, "h w"]:
        """The faces, grown to the middle of the joints. Those that the frame cuts off are 0."""
        from scipy import ndimage

        faces = np.pad(self.faces, 1, constant_values=-1)  # A sliver at the edge belongs to a stone beyond it.
        cells = faces[tuple(ndimage.distance_transform_edt(faces == 0, None, False, True))][1:-1, 1:-1]
        return cells * ~np.isin(cells, [*cells[ndimage.binary_dilation(cells < 0)], *_rim(self.faces)])

    @property
    def cores(self) -> Int[np.ndarray, "h w"]:
        """The faces without their edges, which the joints shade."""
        return self.faces * cv2.erode((self.faces > 0).astype(np.uint8), np.ones((5, 5)))

    @property
    def oblong(self) -> bool:
        """Whether most could be bricks: they are long, or fill more of their box than a hexagon's three quarters."""
        cells = self.cells
        shapes = [np.argwhere(cells == number) for number in np.unique(cells)[1:40]]
        short, long = np.sort([cv2.minAreaRect(each)[1] for each in shapes]).T + 1
        return bool(np.median(list(map(len, shapes)) / (short * long)) > 0.8 or np.median(long / short) > 1.8)


def find_stones(material: Material) -> Stones | None:
    """None unless nearly all of it is stones and joints, with several stones whole."""
    fields = appearance(material, _SIZE)
    return _stones(fields, 0.8) or _stones(fields, 2)


def _stones(fields: Float[torch.Tensor, "5 h w"], sigma: float) -> Stones | None:
    """Seen through a Gaussian, which calms rough faces and loses fine joints."""
    smooth = blur(fields, sigma)
    squared = sum(each.square().sum(0) for each in torch.gradient(smooth, dim=(1, 2))) + smooth[3:].square().sum(0) / 8
    change = cv2.morphologyEx(np.sqrt(np.asarray(squared)), cv2.MORPH_CLOSE, np.ones((3, 3))) + 0.001
    found = [_faces(change < level) for level in np.quantile(change, [0.5, 0.6, 0.7, 0.8, 0.9]) + 1e-4]
    found = [each for each in found if each.any()] or found
    faces = found[(len(found) - 1) // 2]  # At the lowest level faces crumble, and at the highest they run together.
    whole = np.setdiff1d(faces, [0, *_rim(faces)])
    if len(whole) < 4 or np.isin(faces, whole).mean() < 0.2:
        return None
    clear = np.median(change[faces == 0]) > _CLEAR * np.median(change[faces > 0])
    stones = Stones(faces, fields.numpy())
    return stones if clear and len(np.unique(stones.cells)) > 3 else None


def _faces(calm: np.ndarray) -> Int[np.ndarray, "h w"]:
    """The numbered faces among the `calm` pixels, or none if those look otherwise."""
    calm = cv2.morphologyEx(calm.astype(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
    faces, odd = np.zeros(calm.shape, np.int32), 0.0
    for number, outline in enumerate(cv2.findContours(calm, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], 1):
        area = cv2.contourArea(outline)
        odd += area * (area < _CONVEX * cv2.contourArea(cv2.convexHull(outline)) or area > calm.size / 4)
        cv2.drawContours(faces, [outline], 0, (number,), cv2.FILLED)
    faces *= (np.bincount(faces.ravel()) >= _SMALLEST)[faces] | np.isin(faces, _rim(faces))
    return faces * (odd < 0.08 * calm.size and np.mean(faces > 0) > 0.45)


def _rim(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[[0, -1]].ravel(), image[:, [0, -1]].ravel()])
