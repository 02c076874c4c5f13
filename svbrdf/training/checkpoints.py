"""The run folder: its lock, its settings, and saving and resuming."""

import logging
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from svbrdf import own_code
from svbrdf.config import Config, differences, load_config, to_yaml
from svbrdf.config.loading import from_values, to_dict
from svbrdf.data.fingerprints import Fingerprints, changes
from svbrdf.errors import UserError, is_out_of_memory
from svbrdf.io.atomic import PARTIAL_PREFIX, check_writable, write_text
from svbrdf.io.capture_search import is_lamp_set
from svbrdf.io.documents import validated
from svbrdf.io.outputs import Output, written_by
from svbrdf.io.paths import as_paths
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
from svbrdf.training.trainer import Trainer

log = logging.getLogger(__name__)

CONFIG_FILE, STATE_FILE, BEST_FILE, LOG_FOLDER = "config.yaml", "state.safetensors", "best.safetensors", "tensorboard"
_MAY_CHANGE = (
    "train.steps", "train.epochs", "train.minutes", "train.log_steps", "train.validate_", "train.save_minutes",
    "train.quick_start", "data.memory_gib", "speed.",
)  # fmt: skip
_PLACES = {"data.paths": "training", "data.val": "validation", "train.init": ""}


class _Header(BaseModel):
    """Of the state. Early runs stored none of the last three."""

    config: dict[str, dict[str, Any] | Literal[1]]
    """The sections, and the version."""
    step: Steps
    seconds: Amount
    data: dict[Literal["training", "validation"], Fingerprints] = {}
    code: dict[str, str] = {}
    earlier_data: list[str] = []


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take the folder for writing. The system drops the lock with the process, however that ends."""
    check_writable(folder)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"another run is writing to {folder}: wait for it, or choose another --out") from None
    with lock:
        for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
            leftover.unlink()
        yield


class RunFolder:
    def __init__(self, path: Path, trainer: Trainer, overwrite: bool) -> None:
        self.path, self._trainer, self._config, self._overwrite = path, trainer, trainer.config, overwrite
        self._data, self._code = trainer.library.fingerprints(), own_code.source_digests(trainer.config.own_code)
        self.trained_on = set(self._data["training"].values())
        self.saved_step: int | None = None
        self._best = math.inf

    def resume(self) -> float:
        """Load the saved state, if there is one and it was made with the same settings. Returns its seconds."""
        if not (path := self.path / STATE_FILE).exists():
            return 0
        try:
            tensors, values = read_tensors(path, "state")
            with stored_settings(path):
                header = validated(_Header, values, "its header")
                saved = from_values({name: part for name, part in header.config.items() if name != "version"})
            changed: dict[str, list[str]] = {part: changes(old, self._data[part]) for part, old in header.data.items()}
            self._check_settings(saved, changed)
        except UserError:
            if self._overwrite:
                return 0
            raise
        try:
            self._trainer.load_state_dict(tensors, header.step)
        except (RuntimeError, ValueError, LookupError) as error:
            if is_out_of_memory(error):
                raise
            raise UserError(
                f"{path} does not fit the network: it is damaged, or the network's code has changed. "
                f"Start a new run from its weights, with --init {self.path} and another --out"
            ) from error
        log.info("Resuming %s at step %d", self.path, header.step)
        for part in filter(changed.get, changed):
            log.warning("the %s data has changed since step %d: %s", part, header.step, "; ".join(changed[part]))
        own_code.warn_if_changed(header.code, self._code, self.path)
        self._code |= header.code
        self.trained_on |= {*header.earlier_data, *header.data.get("training", {}).values()}
        self.saved_step = header.step
        # Scores on different validation sets cannot be compared.
        self._best = math.inf if changed.get("validation") else _score(self.path / BEST_FILE)
        return header.seconds

    def write_config(self, inputs: Collection[Path]) -> None:
        """Refuses if the run would replace what is not its own, or one of the `inputs` that it starts from."""
        config, best, files, overwrite = self.path / CONFIG_FILE, self.path / BEST_FILE, [CONFIG_FILE], self._overwrite
        if self.saved_step is None:
            files += STATE_FILE, MODEL_FILE, BEST_FILE
            # A config that a run left before its first checkpoint may be given to start it again.
            inputs = [path for path in inputs if written_by(path) != "train"]
        else:
            if best.exists() and _score(best) == math.inf:
                Output(self.path, [BEST_FILE], command="train", overwrite=overwrite)
            with suppress(UserError):
                if not (changed := differences(load_config(config.absolute()), self._config)):
                    return
                # Early runs have no record of their files. A config of this run without comments is safe to replace.
                same_run = all(key.startswith((*_MAY_CHANGE, *_PLACES)) for key in changed)
                overwrite |= same_run and not re.search(rb"(^|\s)#", config.read_bytes())
            inputs = ()
        with Output(self.path, files, command="train", inputs=inputs, overwrite=overwrite).writing() as folder:
            write_text(folder / CONFIG_FILE, to_yaml(self._config))

    def save(self, seconds: float) -> None:
        header = {"config": to_dict(self._config), "step": self._trainer.step, "seconds": seconds, "data": self._data}
        header |= {"code": self._code, "earlier_data": sorted(self.trained_on - set(self._data["training"].values()))}
        try:
            write_tensors(self.path / STATE_FILE, "state", self._trainer.state_dict(), header)
            self._write_weights(MODEL_FILE)
        except UserError as error:
            raise UserError(
                f"{error}. Any earlier checkpoint is intact: make room, and run the same command"
            ) from error
        self.saved_step = self._trainer.step

    def save_if_best(self, figures: dict[str, float]) -> None:
        """By real captures, where there are some."""
        if (score := figures.get("matched_rmse", figures.get("relight_rmse", math.inf))) < self._best:
            self._write_weights(BEST_FILE, score)
            self._best = score

    def _write_weights(self, name: str, score: float | None = None) -> None:
        trainer, config = self._trainer, self._config
        only_lamp_sets = trainer.real_share == 1 and all(map(is_lamp_set, trainer.library.real))
        weights = Weights(
            tensors=trainer.average.state_dict(),
            network=config.network,
            frame=config.data.size,
            scene="daylight" if only_lamp_sets else config.scene.name,  # Or prediction would expect a flash.
            steps=trainer.step,
            score=score,
            trained_on=frozenset(self.trained_on),
            code=self._code if config.network.is_own else {},
        )
        write_weights(self.path / name, weights)

    def _check_settings(self, saved: Config, changed: dict[str, list[str]]) -> None:
        conflicts = []
        for key, (old, new) in differences(saved, self._config).items():
            found = changed.get(_PLACES.get(key, ""))
            # Where the content cannot be compared, a place that has gone is taken to have moved.
            if key.startswith(_MAY_CHANGE) or found == [] or (key in _PLACES and not found and new and _is_gone(old)):
                continue
            shown = [list(value) if isinstance(value, tuple) else value for value in (new, old)]
            conflicts.append(f"{key} is {shown[0]}, and was {shown[1]}" + (f" ({'; '.join(found)})" if found else ""))
        if conflicts:
            raise UserError(
                f"{self.path} holds a run with other settings: {'; '.join(conflicts)}. "
                f"Resume it with --config {self.path / CONFIG_FILE}, choose another --out, "
                "or replace it with --overwrite"
            )


def _is_gone(old: str | tuple[str, ...] | None) -> bool:
    places = as_paths(old or ())
    return bool(places) and all(place.is_absolute() and not place.exists() for place in places)


def _score(path: Path) -> float:
    """Infinite unless the file is a run's best."""
    with suppress(UserError):
        if (score := read_weights(path).score) is not None:
            return score
    return math.inf
