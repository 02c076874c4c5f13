"""The maps that a fit to flash photos starts from, and stays near where the photos tell nothing."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, fit_size, resize
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard

_MOST_PHOTOS, _MOST_PIXELS = 8, 2**22
"""What the network is shown: photos, and pixels in all of them. The fit adds what the rest tell."""
_DISTANCES = 1.3, 10.0
"""Those of the flashes that the packaged weights are trained on."""


def network_start(predictor: Predictor, shots: Shots, intensity: Sequence[float] | None = None) -> Material:
    """For flash photos. The most frontal one sets the distance."""
    size = shots.size
    gaps = [round(photo[0, ::8, ::8].isnan().float().mean().item(), 1) for photo in shots.photos]
    slants = (-shots.lights[:, 2] / shots.lights.norm(dim=1)).tolist()
    order = sorted(range(len(shots)), key=lambda index: (gaps[index], slants[index]))
    order = order[:1] + [index for index in order[1:] if gaps[index] < 0.3]
    most = 1 if predictor.network.config.pooling == "none" else _MOST_PHOTOS
    shown = [order[round(place)] for place in torch.linspace(0, len(order) - 1, min(most, len(order))).tolist()]
    small = fit_size(size, round(max(size) * min(1, math.sqrt(_MOST_PIXELS / len(shown) / math.prod(size)))))
    photos = torch.cat([shots[index : index + 1].resized(small).photos for index in shown])
    if any(photo.isnan().any() for photo in photos):
        photos = torch.where(photos.isnan(), photos.nanmean(0).nan_to_num(photos.nanmean().item()), photos)

    distance = shots.lights[shown[0]].norm().item()
    if intensity is not None:
        # The network takes the light as white and at the standard distance.
        white = sum(intensity) / 3
        photos = photos * torch.tensor([white / max(value, 1e-6 * white) for value in intensity])[:, None, None]
    equivalent = None if intensity is None else white * (standard.DISTANCE / distance) ** 2
    distance = min(max(distance, _DISTANCES[0]), _DISTANCES[1])
    return predictor(photos, intensity=equivalent, distance=distance, patch_highlight=False).resized(size)


def locate_flashes(predictor: Predictor, photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3"]:
    """Where the flash of each aligned photo was, by the packaged network where `predictor` does not estimate it."""
    size = fit_size(photos.shape[-2:], standard.SIZE)
    small = torch.stack([resize(photo.float(), size) for photo in photos])
    if (places := predictor.locate(small)) is None:
        return locate_flashes(Predictor.load(None, predictor.device), small)
    # A photo taken from further off looks much like a darker one, so all start at one distance.
    places[:, 2] = places[:, 2].mean()
    return places
