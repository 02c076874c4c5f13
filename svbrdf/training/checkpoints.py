"""The run folder: its lock, its settings, and saving and resuming."""

import logging
import math
import re
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel
from torch import Tensor

from svbrdf import own_code
from svbrdf.config import Config, differences, load_config, to_yaml
from svbrdf.config.loading import from_values, to_dict
from svbrdf.data.fingerprints import Fingerprints, changes
from svbrdf.errors import UserError
from svbrdf.io.atomic import PARTIAL_PREFIX, check_writable, write_text
from svbrdf.io.documents import validated
from svbrdf.io.outputs import Output, written_by
from svbrdf.io.weights import (
    MODEL_FILE,
    Amount,
    Steps,
    Weights,
    read_tensors,
    read_weights,
    stored_settings,
    write_tensors,
    write_weights,
)
from svbrdf.models import Network
from svbrdf.training.trainer import section

log = logging.getLogger(__name__)

CONFIG_FILE, STATE_FILE, BEST_FILE, LOG_FOLDER = "config.yaml", "state.safetensors", "best.safetensors", "tensorboard"
_MAY_CHANGE = (
    "train.steps", "train.epochs", "train.minutes", "train.log_steps", "train.validate_", "train.save_minutes",
    "train.quick_start", "data.memory_gib", "speed.",
)  # fmt: skip
_PLACES = {"data.paths": "training", "data.val": "validation"}


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Tensor]
    step: int
    seconds: float


class _Header(BaseModel):
    """Of the state. Early runs stored none of the last three."""

    config: dict[str, dict[str, Any] | Literal[1]]
    """The sections, and the version."""
    step: Steps
    seconds: Amount
    data: dict[Literal["training", "validation"], Fingerprints] = {}
    code: dict[str, str] = {}
    earlier_data: list[str] = []

    def settings(self) -> Config:
        sections = {name: part for name, part in self.config.items() if isinstance(part, dict)}
        return from_values({f"{name}.{key}": v for name, part in sections.items() for key, v in part.items()})


class RunFolder:
    """`inputs` are the files that the run starts from, which it never replaces."""

    def __init__(self, path: Path, config: Config, inputs: Collection[Path] = (), overwrite: bool = False) -> None:
        self.path, self.config, self._inputs, self._overwrite = path, config, inputs, overwrite
        self._data: dict[str, Fingerprints] = {}
        self._code = own_code.source_digests(config.own_code)
        self.trained_on: set[str] = set()
        self.scene = config.scene.name
        """What the weights say that they have learnt from."""
        self._best = math.inf
        self.saved_step: int | None = None
        self._lock = FileLock(path / ".lock", timeout=0)
        self._writer = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None

    def __enter__(self) -> "RunFolder":
        """Take the folder for writing. The system drops the lock with the process, however that ends."""
        check_writable(self.path)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"another run is writing to {self.path}: wait for it, or choose another --out") from None
        for leftover in self.path.glob(f"{PARTIAL_PREFIX}*"):
            leftover.unlink()
        return self

    def __exit__(self, *exception: object) -> None:
        self._writer.shutdown()
        self._lock.release()

    def resume(self, data: dict[str, Fingerprints]) -> Checkpoint | None:
        """The saved state, if there is one and it was made with the same settings. `data` is what the run has now."""
        self._data, path = data, self.path / STATE_FILE
        self.trained_on = set(data["training"].values())
        if not path.exists():
            return None
        try:
            tensors, values = read_tensors(path, "state")
            with stored_settings(path):
                header = validated(_Header, values, "its header")
                saved = header.settings()
            changed: dict[str, list[str]] = {part: changes(old, data[part]) for part, old in header.data.items()}
            self._check_settings(saved, changed)
        except UserError:
            if self._overwrite:
                return None
            raise
        for part, found in changed.items():
            if found:
                log.warning("the %s data has changed since step %d: %s", part, header.step, "; ".join(found))
        own_code.warn_if_changed(header.code, self._code, self.path)
        self._code |= header.code
        self.trained_on |= {*header.earlier_data, *header.data.get("training", {}).values()}
        self.saved_step = header.step
        # Scores on different validation sets cannot be compared.
        self._best = math.inf if changed.get("validation") else _score(self.path / BEST_FILE)
        return Checkpoint(tensors, header.step, header.seconds)

    def claim(self) -> Output | None:
        """Refuse if the run would replace what is not its own. Returns the place of `write_config`, if it is needed."""
        config, best = self.path / CONFIG_FILE, self.path / BEST_FILE
        stored, resumed = config_if_readable(config), self.saved_step is not None
        if not resumed:
            # A config that a run left before its first checkpoint may be given to start it again.
            inputs = [path for path in self._inputs if written_by(path) != "train"]
            files = CONFIG_FILE, STATE_FILE, MODEL_FILE, BEST_FILE
            return Output(self.path, files, command="train", inputs=inputs, overwrite=self._overwrite)
        if best.exists() and _score(best) == math.inf:
            Output(self.path, [BEST_FILE], command="train", overwrite=self._overwrite)
        if stored == self.config:
            return None
        # Early runs have no record of their files. A config.yaml without comments or changes is safe to replace.
        plain = (
            stored is not None and is_same_run(stored, self.config) and not re.search(rb"(^|\s)#", config.read_bytes())
        )
        return Output(self.path, [CONFIG_FILE], command="train", overwrite=self._overwrite or plain)

    def write_config(self, output: Output) -> None:
        with output.writing() as folder:
            write_text(folder / CONFIG_FILE, to_yaml(self.config))

    def save(self, checkpoint: Checkpoint) -> None:
        """Write in the background. A failure is raised by the next `save` or `finish_saving`."""
        self.finish_saving()
        self._saving = self._writer.submit(self._write, checkpoint)

    def save_if_best(self, network: Network, step: int, score: float) -> None:
        if score < self._best:
            self.finish_saving()
            write_weights(self.path / BEST_FILE, self._weights(network.state_dict(), step, score))
            self._best = score

    def finish_saving(self) -> None:
        saving, self._saving = self._saving, None
        if saving is not None:
            saving.result()

    def _weights(self, tensors: dict[str, Tensor], step: int, score: float | None = None) -> Weights:
        return Weights(
            tensors=tensors,
            network=self.config.network,
            frame=self.config.data.size,
            scene=self.scene,
            steps=step,
            score=score,
            trained_on=frozenset(self.trained_on),
            code=self._code if self.config.network.is_own else {},
        )

    def _write(self, checkpoint: Checkpoint) -> None:
        step = checkpoint.step
        header = {"config": to_dict(self.config), "step": step, "seconds": checkpoint.seconds, "data": self._data}
        header |= {"code": self._code, "earlier_data": sorted(self.trained_on - set(self._data["training"].values()))}
        try:
            write_tensors(self.path / STATE_FILE, "state", checkpoint.tensors, header)
            write_weights(self.path / MODEL_FILE, self._weights(section(checkpoint.tensors, "average"), step))
        except UserError as error:
            raise UserError(
                f"{error}. Any earlier checkpoint is intact: make room, and run the same command"
            ) from error
        self.saved_step = step

    def _check_settings(self, saved: Config, changed: dict[str, list[str]]) -> None:
        conflicts = []
        for key, (old, new) in differences(saved, self.config).items():
            part = _PLACES.get(key)
            if key.startswith(_MAY_CHANGE) or (part in changed and not changed[part]):
                continue
            if (key == "train.init" or (part and not changed)) and _has_moved(old, new):
                if part:
                    log.warning("%s has moved, and the run is too old to tell whether its content is the same", key)
                continue
            how = f" ({'; '.join(changed[part])})" if part in changed else ""
            conflicts.append(f"{key} is {_shown(new)}, and was {_shown(old)}{how}")
        if conflicts:
            raise UserError(
                f"{self.path} holds a run with other settings: {'; '.join(conflicts)}. "
                f"Resume it with --config {self.path / CONFIG_FILE}, choose another --out, "
                "or replace it with --overwrite"
            )


def is_same_run(stored: Config, config: Config) -> bool:
    """Whether the two differ only in limits, intervals, speed settings and paths."""
    return all(key.startswith((*_MAY_CHANGE, *_PLACES, "train.init")) for key in differences(stored, config))


def _has_moved(old: str | tuple[str, ...] | None, new: object) -> bool:
    places = [Path(place) for place in ([old] if isinstance(old, str) else old or ())]
    return bool(places and new) and all(place.is_absolute() and not place.exists() for place in places)


def config_if_readable(path: Path) -> Config | None:
    try:
        return load_config(path.absolute())
    except UserError:
        return None


def _score(path: Path) -> float:
    """Infinite unless the file is a run's best."""
    try:
        score = read_weights(path).score
    except UserError:
        return math.inf
    return math.inf if score is None else score


def initialise(network: Network, model: str | Path | None) -> Weights:
    """Copy every tensor of `model` that fits `network`, and say exactly which did not."""
    weights = read_weights(model)
    source, own, name = weights.tensors, network.state_dict(), model or "the packaged weights"
    fitting = {key: value for key, value in source.items() if key in own and value.shape == own[key].shape}
    if not fitting:
        raise UserError(f"no tensor of {name} fits this network: check network.kind and the widths")
    left = network.load_state_dict(fitting, strict=False).missing_keys
    log.info("Starting from %s: loaded %d of %d tensors", name, len(fitting), len(own))
    for key in own:
        if key in source and key not in fitting:
            log.warning("not loaded: %s (%s there, %s here)", key, list(source[key].shape), list(own[key].shape))
    for key in _missing(left, source):
        log.warning("not loaded: %s (not in the file)", key)
    for key in _missing(source, own):
        log.warning("not used: %s (not in this network)", key)
    return weights


def _missing(keys: Collection[str], others: Collection[str]) -> list[str]:
    """The keys that are not among `others`. A whole part of many layers is named once, as part.*."""
    parts = {key.partition(".")[0] for key in others}

    def name(key: str) -> str:
        part, _, rest = key.partition(".")
        return f"{part}.*" if part not in parts and "." in rest else key

    return list(dict.fromkeys(name(key) for key in keys if key not in others))


def _shown(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value
