"""`svbrdf train`"""

import dataclasses
import logging
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from svbrdf import own_code
from svbrdf.config import Config, load_config, packaged_configs, parse_overrides
from svbrdf.config.loading import from_values, read_values, report_unused
from svbrdf.config.networks import OwnNetworkConfig
from svbrdf.errors import UserError
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.weights import COMPACT
from svbrdf.models import kind_of
from svbrdf.models.own import OwnNetwork, own_class
from svbrdf.training.distributed import quiet_unless_leading
from svbrdf.training.loop import TrainResult, run_training
from svbrdf.training.starting import PACKAGED_INIT

log = logging.getLogger(__name__)

Overrides = Sequence[str] | Mapping[str, Any]
Code = str | Callable[..., Any]
"""A class or a function, or its name as package.module:name."""


def resolve_config(
    config: str | Path = "default",
    overrides: Overrides = (),
    *,
    data: Paths = (),
    val: Paths = (),
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    channel_order: str | None = None,
    network: Code | None = None,
    losses: Sequence[Code] | Mapping[Code, float] = (),
    scene: Code | None = None,
    inherited: Mapping[str, Any] = {},
) -> Config:
    """The settings that `train` would run with. Paths become absolute, so that a run resumes from anywhere.

    The code that they name is imported, and those of another network or scene are reported. Neither holds for those
    that are `inherited`, which are a model's own and come between `config` and `overrides`.
    """
    objects = {"network.kind": network, "scene.name": scene, "loss.extra": losses}
    given = parse_overrides(overrides) | {key: value for key, value in objects.items() if value}
    if isinstance(given.get("network.kind"), nn.Module):
        raise UserError("give the network's class, not an instance: the run makes its own, and so does `predict`")
    flags = {
        "data.paths": as_paths(data) or None,
        "data.val": as_paths(val) or None,
        "data.channel_order": channel_order,
        "train.steps": steps,
        "train.epochs": epochs,
        "train.minutes": minutes,
        "train.seed": seed,
        "train.init": init,
    }
    loaded = load_config(config, {**inherited, **given}, **flags)
    for reference in loaded.own_code:
        if reference not in inherited.values() or reference in given.values():
            own_code.require(reference)
    _report_settings(loaded, dict.fromkeys([*read_values(config, typed=True), *given]))
    places = {"data.paths": loaded.data.paths, "data.val": loaded.data.val}
    places["scene.environments"] = getattr(loaded.scene, "environments", ())
    absolute: dict[str, Any] = {key: list(map(_absolute, paths)) for key, paths in places.items()}
    if loaded.train.init not in (None, PACKAGED_INIT) and (loaded.train.init != COMPACT or Path(COMPACT).exists()):
        absolute["train.init"] = _absolute(str(loaded.train.init))
    return from_values(dataclasses.asdict(loaded), absolute)


@quiet_unless_leading()
def train(
    out: str | Path,
    config: str | Path = "default",
    overrides: Overrides = (),
    *,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> TrainResult:
    """Train a network into the run folder `out`, or resume the run there.

    `config` is a packaged config's name or a YAML file, and `overrides` is `["train.batch=8"]` or
    `{"train.batch": 8}`. `settings` are `data`, `val`, `steps`, `epochs`, `minutes`, `seed`, `init` and
    `channel_order`; and, for your own code, a `network` class, `losses` as {function: weight} and a `scene` function:
    see docs/extending.md. `overwrite` replaces a run with other settings, or files that no run wrote.
    """
    resolved = resolve_config(config, overrides, **settings)
    return run_training(resolved, as_paths(out)[0], device, inputs=config_files(config), overwrite=overwrite)


def config_files(config: str | Path) -> list[Path]:
    return [] if config in packaged_configs() else [Path(os.path.expanduser(config))]  # noqa: PTH111


def _report_settings(config: Config, given: Collection[str]) -> None:
    network = config.network
    if network.is_own and issubclass(own_class(network), OwnNetwork):  # It is handed only its arguments.
        config = dataclasses.replace(config, network=OwnNetworkConfig(kind=network.kind))
    report_unused(config, given)
    if (scene := kind_of(network).scene) and "network.kind" in given and config.scene.name != scene:
        log.warning("network.kind=%s is made for scene.name=%s, not %s", network.kind, scene, config.scene.name)


def _absolute(text: str) -> str:
    path = Path(os.path.expanduser(text))  # noqa: PTH111  pathlib raises for an unknown ~name.
    if not path.exists() and Path(text.replace("\\", "/")).exists():
        path = Path(text.replace("\\", "/"))
    return os.path.realpath(path)
