"""Settings that the user changed, but that the other settings leave without effect."""

import dataclasses
import logging
from collections.abc import Collection, Iterator

from svbrdf.config import AugmentConfig, Config
from svbrdf.data.feeds import SCENES
from svbrdf.data.library import Library
from svbrdf.data.paper_scenes import PAPER_SCENES
from svbrdf.io.capture_search import is_lamp_set
from svbrdf.models.kinds import OPTIONAL_KEYS, kind_of

log = logging.getLogger(__name__)

_Rule = tuple[bool, str, str]
"""When it holds, the keys of the section that then do nothing, and the reason."""


def report_idle(config: Config, keys: Collection[str]) -> None:
    idle = idle_settings(config)
    for key in keys:
        # An argument of the network has a third part.
        if why := idle.get(".".join(key.split(".")[:2])):
            log.warning("%s has no effect %s", key, why)
    if (scene := kind_of(config.network).scene) and "network.kind" in keys and config.scene.name != scene:
        log.warning("network.kind=%s is made for scene.name=%s, not %s", config.network.kind, scene, config.scene.name)


def report_idle_beside(library: Library, config: Config) -> None:
    """What shows only once the data has been found."""
    if config.data.real_share is not None and not library.real:
        log.warning("data.real_share has no effect without real captures in --data")
    if config.data.real_share == 1 and library.real and library.training:
        log.warning("the materials in --data have no effect with data.real_share=1")
    if config.train.validate_steps and config.data.paths and not library.validation and not library.captures:
        log.warning("nothing is held out, so train.validate_steps scores nothing: give --val, or more data")
    only_lamps = library.real and not library.training and all(map(is_lamp_set, library.real))
    if only_lamps and config.scene.name in ("flash", "phone"):
        log.warning("--data holds only lamp sets: set scene.name=daylight, or predict will expect a flash")


def idle_settings(config: Config) -> dict[str, str]:
    """Each key that does nothing in `config`, and why."""
    sections = {"data": _data, "augment": _augment, "scene": _scene, "network": _network, "loss": _loss}
    idle = dict.fromkeys(OPTIONAL_KEYS - kind_of(config.network).keys, f"with network.kind={config.network.kind}")
    if config.network.pooling == "none":  # For every kind, it limits the model to one photo.
        idle.pop("network.pooling", None)
    for section, rules in sections.items():
        for holds, keys, reason in rules(config):
            idle = {f"{section}.{key}": reason for key in keys.split() if holds} | idle
    if config.optimizer.kind == "adam":
        idle["optimizer.muon_rate"] = "with optimizer.kind=adam"
    if config.train.validate_steps is not None:
        idle["train.validate_minutes"] = "beside train.validate_steps"
    return idle


def _data(config: Config) -> Iterator[_Rule]:
    data, files = config.data, config.data.feed == "files"
    yield not data.paths, "val_share max_side memory_gib procedural real_views", "without --data"
    yield not data.paths and not data.val, "normal_convention channel_order scans", "without --data or --val"
    yield not data.val_count, "val val_share val_feed", "with data.val_count=0"
    yield not files and not data.validates_on_files, "photo_encoding", "unless data.feed or data.val_feed is files"
    yield files, "max_side procedural procedural_count", "with data.feed=files"
    yield bool(data.paths) and not data.procedural, "procedural_count", "with data.procedural=0"
    yield not data.window, "window_share", "with data.window=0"


def _augment(config: Config) -> Iterator[_Rule]:
    augment = config.augment
    changes = " ".join(
        field.name for field in dataclasses.fields(AugmentConfig) if field.name not in ("enabled", "flip")
    )
    yield not augment.enabled, f"flip {changes}", "with augment.enabled=false"
    yield config.data.feed == "files", changes, "with data.feed=files"
    yield not augment.rotate, "stretch", "with augment.rotate=0"
    yield augment.scale[0] == augment.scale[1], "repeats", "with a single augment.scale"


def _scene(config: Config) -> Iterator[_Rule]:
    scene, name = config.scene, config.scene.name
    in_scene, jitter = f"in the scene {name}", "light_jitter camera_jitter"
    unrendered = config.data.feed == "files" and config.data.validates_on_files
    yield unrendered, f"phone no_flash lamp even {jitter} ambient augment misalign", "with data.feed=files"
    yield scene.photos[0] == scene.photos[1], "fewest_share", "with a fixed scene.photos"
    yield scene.photos[1] == 1, "misalign", "with one photo"
    yield name in ("ambient", *PAPER_SCENES), "phone no_flash", in_scene
    yield name in SCENES and name not in ("daylight", "any-light"), "lamp even", in_scene
    yield name == "ambient", "ambient", in_scene
    yield name == "flash", "augment", in_scene
    yield name in ("phone", "any-light"), f"{jitter} augment", in_scene
    yield name == "lamps", f"no_flash {jitter} augment", in_scene
    yield name == "daylight", f"no_flash {jitter} ambient augment misalign", in_scene
    yield name in ("flash", "phone") and not scene.phone + scene.no_flash, "ambient", "with scene.phone=0"


def _network(config: Config) -> Iterator[_Rule]:
    network = config.network
    unpaired = "train.part" in kind_of(network).keys and network.normals != "paired"
    yield unpaired, "relief_widths", f"with network.normals={network.normals}"
    yield not network.is_own, "arguments", "unless network.kind is a network of your own"
    yield network.pooling != "concat", "photos", "unless network.pooling is concat"


def _loss(config: Config) -> Iterator[_Rule]:
    kind, with_kind = config.loss.kind, f"with loss.kind={config.loss.kind}"
    yield not config.data.paths, "real_photos real_detail real_strength real_exposure", "without --data"
    yield kind != "mixed", "maps_weight", with_kind
    yield kind == "render", "normal diffuse roughness specular norm gradients", with_kind
    yield (
        kind == "maps",
        "diffuse_renders specular_renders diffuse_term grazing light epsilon ms_ssim pixels",
        with_kind,
    )
    yield config.data.feed == "files", "lighting relit", "with data.feed=files"
