"""The maps that a fit to flash photos starts from, and stays near where the photos tell nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from svbrdf.capture.shots import Shots, evenly, without_gaps
from svbrdf.material import Material, fit_size
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard

_MOST_PHOTOS, _MOST_PIXELS = 8, 2**22
"""What the network is shown: photos, and pixels in all of them. The fit adds what the rest tell."""
_DISTANCES = 1.3, 10.0
"""Those of the flashes that the packaged weights are trained on."""


def network_start(predictor: Predictor, shots: Shots, intensity: Sequence[float] | None = None) -> Material:
    """For flash photos. The most frontal one sets the distance."""
    gaps = [round(photo[0, ::8, ::8].isnan().float().mean().item(), 1) for photo in shots.photos]
    slants = (-shots.lights[:, 2] / shots.lights.norm(dim=1)).tolist()
    order = sorted(range(len(shots)), key=lambda index: (gaps[index], slants[index]))
    order = order[:1] + [index for index in order[1:] if gaps[index] < 0.3]
    most = 1 if predictor.network.config.pooling == "none" else _MOST_PHOTOS
    shown = [order[place] for place in evenly(len(order), most)]
    scale = min(1, math.sqrt(_MOST_PIXELS / len(shown) / math.prod(shots.size)))
    photos = without_gaps(shots[shown].within(round(max(shots.size) * scale)).photos)

    distance = shots.lights[shown[0]].norm().item()
    if intensity is not None:
        # The network takes the light as white and at the standard distance.
        white = sum(intensity) / 3
        photos = photos * torch.tensor([white / max(value, 1e-6 * white) for value in intensity])[:, None, None]
    equivalent = None if intensity is None else white * (standard.DISTANCE / distance) ** 2
    # A distance that the network guessed is no news to it.
    told = min(max(distance, _DISTANCES[0]), _DISTANCES[1]) if shots.positions_known or shots.axes is not None else None
    return predictor(photos, intensity=equivalent, distance=told, patch_highlight=False).resized(shots.size)


def with_located_flashes(predictor: Predictor, shots: Shots) -> Shots:
    """Each where the network sees it; the packaged one, where `predictor` does not estimate that."""
    if (places := predictor.locate(shots.resized(fit_size(shots.size, standard.SIZE)).photos)) is None:
        return with_located_flashes(Predictor.load(None, predictor.device), shots)
    # A photo taken from further off looks much like a darker one, so all start at one distance.
    places[:, 2] = places[:, 2].mean()
    return replace(shots, lights=places, cameras=places)
