"""The weights that a new run starts from."""

import logging
from collections.abc import Collection
from pathlib import Path

from svbrdf.config import Config
from svbrdf.config.networks import encoder_of
from svbrdf.errors import UserError
from svbrdf.io.weights import find_weights, read_weights
from svbrdf.models import Network, kind_of

log = logging.getLogger(__name__)

PACKAGED_INIT = "packaged"


def starting_file(config: Config) -> Path | None:
    init = config.train.init
    return None if init is None else find_weights(kind_of(config.network).weights if init == PACKAGED_INIT else init)


def initialise(network: Network, file: Path | None) -> frozenset[str]:
    """Copy every tensor of `file` that fits, and say exactly which did not. Returns what they were trained on."""
    weights = None if file is None else read_weights(file)
    if weights is None or encoder_of(weights.network) != encoder_of(network.config):
        network.fetch_pretrained()
    if weights is None:
        return frozenset()
    source, own = weights.tensors, network.state_dict()
    fitting = {key: value for key, value in source.items() if key in own and value.shape == own[key].shape}
    if not fitting:
        raise UserError(f"no tensor of {file} fits this network: check network.kind and the widths")
    left = network.load_state_dict(fitting, strict=False).missing_keys
    log.info("Starting from %s: loaded %d of %d tensors", file, len(fitting), len(own))
    for key in (key for key in own if key in source and key not in fitting):
        log.warning("not loaded: %s (%s there, %s here)", key, list(source[key].shape), list(own[key].shape))
    for key in _missing(left, source):
        log.warning("not loaded: %s (not in the file)", key)
    for key in _missing(source, own):
        log.warning("not used: %s (not in this network)", key)
    return weights.trained_on


def _missing(keys: Collection[str], others: Collection[str]) -> list[str]:
    """The keys that are not among `others`. A whole part of many layers is named once, as part.*."""
    parts = {key.partition(".")[0] for key in others}
    missing = (key.split(".") for key in keys if key not in others)
    return list(dict.fromkeys(f"{p[0]}.*" if p[0] not in parts and len(p) > 2 else ".".join(p) for p in missing))
