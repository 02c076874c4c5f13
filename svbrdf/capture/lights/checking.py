"""Whether the photos agree with the directions that a file, their names or an option gave their lamps."""

import itertools
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.capture.lights.directions import CLEAR_FALL_OFF, curl_after, fall_off, turning
from svbrdf.capture.read.shading import Photos, shading_of

_OPPOSED, _MANY_OPPOSED = -0.4, -0.22
"""Correlations of a photo's shading with what the others predict. Noise alone reaches -0.17, among four photos."""
_MOST_NAMED, _ASIDE = 6, 0.4


def contradiction(photos: Photos, sideways: Float[Tensor, "n 2"], names: Sequence[str]) -> str | None:
    """What speaks against lamps whose unit directions have these x and y. A surface without relief says nothing."""
    # Lamps beside the camera show the gloss, which would hide what little they shade.
    if (aside := (sideways - sideways.mean(0)).norm(dim=1) >= _ASIDE).sum() >= 4:
        photos, sideways, names = photos[aside], sideways[aside], list(itertools.compress(names, aside))
    shading = shading_of(photos)
    # A photo full of glints gets no more say than a typical one.
    sizes = shading.flatten(1).norm(dim=1, keepdim=True)
    patterns, lamps = (
        shading.flatten(1) / (sizes.clamp_min(sizes.median()) + 1e-9),
        F.pad(sideways, (0, 1), value=1),
    )
    # Ridged metal glints alike under opposite lamps, and four photos cannot tell that from a swap.
    alike = F.cosine_similarity(patterns[:, None], patterns, dim=2).triu(1).max() > 0.7 if len(lamps) == 4 else False
    if not alike and (wrong := _opposed(patterns, lamps, sizes[:, 0] > 0.5 * sizes.quantile(0.6))):
        some = ", ".join(names[index] for index in wrong[:_MOST_NAMED]) + " and others" * (len(wrong) > _MOST_NAMED)
        return f"the shading of {some} does not fit the others', as if their directions were swapped or shuffled"

    tilt = (torch.linalg.pinv(lamps) @ patterns)[:2].view(2, *shading.shape[1:])
    angle, mirror = torch.cartesian_prod(torch.arange(0, 180, 10.0).deg2rad(), torch.tensor([1.0, -1.0])).T
    curls, noise = curl_after(turning(angle, mirror), tilt), 6 / math.sqrt(tilt[0].numel())
    given, best = curls[0], curls.min()
    if given > 1.1 + noise or (given > 0.9 and best < 0.6 - noise):
        how = "mirrored, or two opposite sides swapped" if mirror[curls.argmin()] < 0 else "turned"
        return f"no surface has the slopes that they give, as if they were {how}"
    return None


def seem_reversed(photos: Photos, sideways: Float[Tensor, "n 2"]) -> bool:
    """Whether the photos are darker towards their own lamps. Either all are opposite, or the surface is a dish."""
    gradients, centred = fall_off(photos), sideways - sideways.mean(0)
    agreement = F.cosine_similarity(gradients.flatten(), centred.flatten(), dim=0)
    return bool(agreement < -0.8 and gradients.norm(dim=1).median() > CLEAR_FALL_OFF)


def _opposed(patterns: Float[Tensor, "n pixels"], lamps: Float[Tensor, "n 3"], shaded: Bool[Tensor, " n"]) -> list[int]:
    """The photos whose shading is nearly the opposite of what the others predict for their lamp, the worst first."""
    agreement, centred = {}, lamps - lamps.mean(0)
    for index, (lamp, pattern) in enumerate(zip(lamps, patterns, strict=True)):
        # A lamp beside the camera shades too little to tell, and so does one along ridges.
        if centred[index].norm() < _ASIDE or not shaded[index]:
            continue
        others = torch.arange(len(lamps)) != index
        if len(lamps) > 3 and torch.linalg.svdvals(lamps[others])[-1] > 0.2:
            predicted = lamp @ torch.linalg.pinv(lamps[others]) @ patterns[others]
            agreement[index] = F.cosine_similarity(predicted, pattern, dim=0).item()
    doubted = sorted((index for index in agreement if agreement[index] < _MANY_OPPOSED), key=agreement.__getitem__)
    if len(doubted) >= max(2, len(agreement) / 5):
        return doubted
    return [index for index in doubted if agreement[index] < _OPPOSED]
