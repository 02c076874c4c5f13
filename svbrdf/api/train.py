"""`svbrdf train`"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from svbrdf.config import Config, load_config
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.weights import COMPACT
from svbrdf.training.loop import PACKAGED_INIT, TrainResult, run_training

Overrides = Sequence[str] | Mapping[str, Any]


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
) -> Config:
    """The settings that `train` would run with. Paths become absolute, so that a run resumes from anywhere."""
    flags = {
        "data.paths": as_paths(data) or None,
        "data.val": as_paths(val) or None,
        "train.steps": steps,
        "train.epochs": epochs,
        "train.minutes": minutes,
        "train.seed": seed,
        "train.init": init,
    }
    loaded = load_config(config, overrides, **flags)
    start = loaded.train.init
    named = start in (None, PACKAGED_INIT) or (start == COMPACT and not Path(COMPACT).exists())
    return dataclasses.replace(
        loaded,
        data=dataclasses.replace(
            loaded.data,
            paths=tuple(map(_absolute, loaded.data.paths)),
            val=tuple(map(_absolute, loaded.data.val)),
        ),
        train=dataclasses.replace(loaded.train, init=start if named else _absolute(str(start))),
    )


def train(
    out: str | Path,
    config: str | Path = "default",
    overrides: Overrides = (),
    *,
    device: str = "auto",
    **settings: Any,
) -> TrainResult:
    """Train a network into the run folder `out`, or resume the run there.

    `config` is a packaged config's name or a YAML file, and `overrides` is `["train.batch=8"]` or
    `{"train.batch": 8}`. `settings` are `data`, `val`, `steps`, `epochs`, `minutes`, `seed` and `init`.
    """
    return run_training(resolve_config(config, overrides, **settings), Path(out), device)


def _absolute(text: str) -> str:
    path = Path(text).expanduser()
    if not path.exists() and Path(text.replace("\\", "/")).exists():
        path = Path(text.replace("\\", "/"))
    return str(path.resolve())
