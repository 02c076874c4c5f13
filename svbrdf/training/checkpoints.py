"""The run folder: its lock, its settings, and saving and resuming."""

import logging
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from torch import Tensor

from svbrdf.config import Config, differences, load_config, to_dict, to_yaml
from svbrdf.errors import UserError
from svbrdf.io.atomic import PARTIAL_PREFIX, prepare_folder, write_text
from svbrdf.io.weights import MODEL_FILE, Weights, read_tensors, read_weights, write_tensors, write_weights
from svbrdf.models import Network
from svbrdf.training.trainer import section

log = logging.getLogger(__name__)

CONFIG_FILE, STATE_FILE, LOG_FOLDER = "config.yaml", "state.safetensors", "tensorboard"
_MAY_CHANGE = (
    "train.steps", "train.epochs", "train.minutes", "train.log_steps", "train.validate_minutes",
    "train.save_minutes", "data.memory_gib", "speed.",
)  # fmt: skip


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Tensor]
    step: int
    seconds: float


class RunFolder:
    def __init__(self, path: Path, config: Config) -> None:
        self.path, self.config = path, config
        self._lock = FileLock(path / ".lock", timeout=0)
        self._writer = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None

    def __enter__(self) -> "RunFolder":
        """Take the folder for writing. The system drops the lock with the process, however that ends."""
        prepare_folder(self.path)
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

    def resume(self) -> Checkpoint | None:
        """The saved state, if there is one and it was made with the same settings."""
        if not (self.path / STATE_FILE).exists():
            self._check_unused()
            return None
        tensors, header = read_tensors(self.path / STATE_FILE, "state")
        saved = {
            f"{name}.{key}": value
            for name, part in header["config"].items()
            if name != "version"
            for key, value in part.items()
        }
        conflicts = [
            f"{key} is {_shown(new)}, and was {_shown(old)}"
            for key, (old, new) in differences(load_config("default", saved), self.config).items()
            if not key.startswith(_MAY_CHANGE)
        ]
        if conflicts:
            raise UserError(
                f"{self.path} holds a run with other settings: {'; '.join(conflicts)}. "
                f"Resume it with --config {self.path / CONFIG_FILE}, or choose another --out"
            )
        return Checkpoint(tensors, header["step"], header["seconds"])

    def write_config(self) -> None:
        write_text(self.path / CONFIG_FILE, to_yaml(self.config))

    def save(self, checkpoint: Checkpoint) -> None:
        """Write in the background. A failure is raised by the next `save` or `finish_saving`."""
        self.finish_saving()
        self._saving = self._writer.submit(self._write, checkpoint)

    def finish_saving(self) -> None:
        saving, self._saving = self._saving, None
        if saving is not None:
            saving.result()

    def _write(self, checkpoint: Checkpoint) -> None:
        config = self.config
        header = {"config": to_dict(config), "step": checkpoint.step, "seconds": checkpoint.seconds}
        weights = Weights(
            tensors=section(checkpoint.tensors, "average"),
            network=config.network,
            frame=config.data.size,
            scene=config.scene.name,
            steps=checkpoint.step,
        )
        try:
            write_tensors(self.path / STATE_FILE, "state", checkpoint.tensors, header)
            write_weights(self.path / MODEL_FILE, weights)
        except UserError as error:
            raise UserError(
                f"{error}. Any earlier checkpoint is intact: make room, and run the same command"
            ) from error

    def _check_unused(self) -> None:
        """Without a state there is no run to continue, so weights or a config that no run wrote are the user's."""
        config = self.path / CONFIG_FILE
        foreign = config.exists() and not (self.path / LOG_FOLDER).exists()
        if foreign or (self.path / MODEL_FILE).exists():
            name = CONFIG_FILE if foreign else MODEL_FILE
            raise UserError(
                f"{self.path} has a {name} but no run to resume, and it would be overwritten: choose another --out"
            )


def initialise(network: Network, model: str | Path | None) -> None:
    """Copy every tensor of `model` that fits `network`, and say exactly which did not."""
    source, own, name = read_weights(model).tensors, network.state_dict(), model or "the packaged weights"
    fitting = {key: value for key, value in source.items() if key in own and value.shape == own[key].shape}
    if not fitting:
        raise UserError(f"no tensor of {name} fits this network: check network.kind and the widths")
    network.load_state_dict(fitting, strict=False)
    log.info("Starting from %s: loaded %d of %d tensors", name, len(fitting), len(own))
    for key in own:
        if key in source and key not in fitting:
            log.warning("not loaded: %s (%s there, %s here)", key, list(source[key].shape), list(own[key].shape))
    for key in _missing(own, source):
        log.warning("not loaded: %s (not in the file)", key)
    for key in _missing(source, own):
        log.warning("not used: %s (not in this network)", key)


def _missing(keys: Collection[str], others: Collection[str]) -> list[str]:
    """The keys that are not among `others`. A whole part of many layers is named once, as part.*."""
    parts = {key.partition(".")[0] for key in others}

    def name(key: str) -> str:
        part, _, rest = key.partition(".")
        return f"{part}.*" if part not in parts and "." in rest else key

    return list(dict.fromkeys(name(key) for key in keys if key not in others))


def _shown(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value
