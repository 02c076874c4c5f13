"""A predictor whose maps a test decides."""

import math
from dataclasses import replace
from pathlib import Path

from svbrdf.prediction.predictor import Predictor


class StandIn(Predictor):
    """Takes every photo for a flash photo, keeps what it was shown and told, and answers with `maps_of(photos)`."""

    def __init__(self, name, maps_of, pooling="max"):
        network = Predictor.load(Path(__file__).parent / "fixtures/release-d16e487/unet/run", "cpu").network
        network.config = replace(network.config, pooling=pooling)
        super().__init__(network, 32, name=name)
        self.maps_of, self.shown, self.told = maps_of, [], []

    def flash_odds(self, photos, flash_fired=None):
        return math.inf

    def __call__(self, photos, **told):
        self.shown.append(photos)
        self.told.append(told)
        return self.maps_of(photos)
