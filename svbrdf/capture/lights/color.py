"""True colour, from a grey patch or a 24-patch chart.

The photos are recoloured before the maps are made, as if the light were white. The maps get their brightness after.
"""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.geometry import Array, rescaling, to_surface, transform
from svbrdf.capture.read.series import ON_REQUEST, Series
from svbrdf.capture.read.texture import SIDE
from svbrdf.capture.read.views import thumbnails
from svbrdf.capture.shots import CLIPPED
from svbrdf.errors import Option, UserError
from svbrdf.material import Material, resize, size_within
from svbrdf.metrics import shown

logger = logging.getLogger(__name__)

_USUAL_GREY, _PATCH = 0.18, 0.008
"""A grey card's reflectance; and how far around a point it is read, as a share of the photo's longer side."""
_WORST_FIT = 10
"""The RMS CIEDE2000 of a chart's patches."""
_METAL, _USUAL_GAIN = 0.1, 1.3


@dataclass(frozen=True)
class Calibration:
    matrix: Float[Tensor, "3 3"]
    """From the photos' colours to those under a white light."""
    gain: float
    """From those to reflectances, at `place`."""
    place: Array
    """In the first photo's pixels."""
    grey: float | None = None
    """The reflectance of a grey patch. None for a chart."""

    @staticmethod
    def of(to_reflectance: Tensor, image: Tensor, place: Array, grey: float | None = None) -> "Calibration":
        """Dim photos are also brightened, as far as `image` has room, or their gloss would be overrated."""
        brightest = (
            torch.tensordot(to_reflectance, resize(image, size_within(image.shape[1:], 64)), dims=1).max().item()
        )
        gain = min(to_reflectance.sum(1).min().item(), max(_USUAL_GAIN, brightest / 0.7))
        return Calibration(to_reflectance / gain, gain, place, grey)

    def recolor(self, photos: Float[Tensor, "n 3 h w"]) -> None:
        """In place. A clipped value stays as it is."""
        for photo in photos:
            changed = torch.tensordot(self.matrix, photo.float(), dims=1).clamp_min(0)
            photo.copy_(changed.where((photo < CLIPPED) | (photo > 1), photo))

    def brightened(
        self, material: Material, framing: Framing, photograph: Callable[[Material, Tensor], Tensor]
    ) -> Material:
        """`photograph(maps, points)` is what the recoloured photos would show of maps at those points."""
        point = transform(np.linalg.inv(framing.homography), self.place)
        x, y = transform(np.linalg.inv(to_surface(material.size)), point)
        if self.grey and 0 <= x < material.size[1] - 0.5 and 0 <= y < material.size[0] - 0.5:
            gain = self.grey / _patch(material.diffuse, x, y).clamp_min(1e-4)[:, None, None]
        else:
            patch = Material.uniform((1, 1), self.grey or 1.0, roughness=0.7)
            seen = photograph(patch, torch.tensor([*point, 0]).float()[:, None, None])
            gain = self.gain * seen.mean().cpu() / (self.grey or 1)
        metal = (material.specular * gain).clamp_max(1)
        specular = metal.where(material.specular.amax(0) > _METAL, material.specular)
        return replace(material, diffuse=(material.diffuse * gain).clamp_max(1), specular=specular)


def check_grey(grey: Sequence[float] | None) -> None:
    if grey is not None and not (len(grey) in (2, 3) and all(map(math.isfinite, grey)) and 0.01 <= (*grey, 1)[2] <= 1):
        raise UserError(Option("grey"), ": use X,Y in pixels, and perhaps a reflectance from 0.01 to 1")


def tell_chart(series: Series) -> None:
    """A chart that was laid on the sample for one more photo makes that photo's hues the odd ones."""
    photos = thumbnails(series.lit)
    hues = photos / (photos.mean(1, keepdim=True) + 0.02)
    oddness = ((hues - hues.median(0).values).std(1) > 0.3).float().mean((1, 2))
    odd = series.lit[int(oddness.argmax())]
    if (
        oddness.max() > 0.002 + 3 * oddness.median()
        and odd not in series.roles
        and _from_chart(odd.small.float(), odd.to_texture)
    ):
        series.roles[odd] = "chart"


def calibrate(
    series: Series, image: Float[Tensor, "3 h w"], to_image: Array, grey: Sequence[float] | None
) -> Calibration | None:
    """By `grey` or a chart in `image`, to which `to_image` takes the first's pixels; or by a chart's own photo."""
    if found := _from_chart(image, to_image) if grey is None else from_grey(image, to_image, grey):
        logger.info("Colour: set by the %s", "chart in the frame" if grey is None else "grey patch")
        series.leave_out_all("chart", reason="the colour is set already")
        return found
    for view in series.having("chart") + series.having("left out"):
        may_be_chart = len(view.small) and series.left_out.get(view.name) != ON_REQUEST
        if may_be_chart and (found := _from_chart(view.small.float(), view.to_texture)):
            series.leave_out_all("chart", reason="one chart is enough")
            series.roles[view] = "chart"
            series.left_out.pop(view.name, None)
            return found
    series.leave_out_all("chart", reason="no 24-patch chart was found in it")
    return None


def from_grey(image: Float[Tensor, "3 h w"], to_image: Array, grey: Sequence[float]) -> Calibration:
    place, reflectance = np.array(grey[:2]) - 0.5, (*grey, _USUAL_GREY)[2]
    x, y = transform(to_image, place)
    if not (-0.5 <= x <= image.shape[2] - 0.5 and -0.5 <= y <= image.shape[1] - 0.5):
        raise UserError(Option("grey"), f": {grey[0]:g}, {grey[1]:g} is not within the first photo")
    color = _patch(image, x, y)
    if color.min() < 0.002 or CLIPPED <= color.max() <= 1:
        raise UserError(Option("grey"), f": the patch at {grey[0]:g}, {grey[1]:g} is black or overexposed")
    return Calibration.of(torch.diag(reflectance / color), image, place, reflectance)


def _from_chart(image: Float[Tensor, "3 h w"], to_image: Array) -> Calibration | None:
    """None where OpenCV finds no chart, or one whose patches no matrix takes to the true colours."""
    small = resize(image, size_within(image.shape[1:], SIDE))
    levels = 255 * shown(small / small.flatten(1).quantile(0.995, dim=1).clamp_min(1e-4)[:, None, None])
    detector = cv2.mcc.CCheckerDetector.create()
    if not detector.process(levels.flip(0).permute(1, 2, 0).byte().contiguous().numpy()):
        return None
    centres = np.reshape(detector.getBestColorChecker().getColorCharts(), (-1, 4, 2)).mean(1)
    seen = torch.stack([_patch(small, x, y, 0.15 * math.dist(*centres[:2])) for x, y in centres])
    if (seen.amax(1) < CLIPPED).sum() < 12:
        return None
    model = cv2.ccm.ColorCorrectionModel(seen[:, None].double().numpy(), cv2.ccm.COLORCHECKER_MACBETH)
    model.setLinearization(cv2.ccm.LINEARIZATION_IDENTITY)
    model.setSaturatedThreshold(0, CLIPPED)
    model.setCcmType(cv2.ccm.CCM_AFFINE)  # The offset takes up the chart's own sheen.
    matrix = torch.from_numpy(model.compute()).float()[:3].T
    if not model.getLoss() < _WORST_FIT:
        return None
    place = transform(np.linalg.inv(rescaling(image.shape[1:], small.shape[1:]) @ to_image), centres.mean(0))
    return Calibration.of(matrix, small, place)


def _patch(image: Float[Tensor, "3 h w"], x: float, y: float, reach: float | None = None) -> Float[Tensor, "3"]:
    reach = max(1.5, reach or _PATCH * max(image.shape))
    rows, columns = (slice(max(0, round(middle - reach)), round(middle + reach) + 1) for middle in (y, x))
    return image[:, rows, columns].flatten(1).quantile(0.5, dim=1)
