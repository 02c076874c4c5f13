"""TensorBoard's event files."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.utils.tensorboard import SummaryWriter, summary

log = logging.getLogger(__name__)


class Events:
    """A `SummaryWriter` that warns and stops after a failed write, so that a full disk costs only the curves."""

    def __init__(self, folder: Path, step: int, settings: Mapping[str, Any]) -> None:
        self._folder, self._failed, self._hook = folder, False, threading.excepthook
        # The writer's thread would print the error that the next write raises anyway.
        threading.excepthook = lambda error: None if isinstance(error.exc_value, OSError) else self._hook(error)
        with self._guarded():
            # TensorBoard shows the first settings that it reads, so they have a file that each sitting replaces.
            # `add_hparams` would make a run of its own, and fix one run's columns for all.
            with SummaryWriter(folder, filename_suffix=".new") as writer:
                writer.file_writer.add_summary(summary.hparams(dict(settings), {})[1])
            max(folder.glob("*.new")).replace(folder / "events.out.tfevents.0.hparams")
            # Earlier events from `purge_step` on are dropped: those steps are about to be taken again.
            self._writer = SummaryWriter(folder, purge_step=step + 1, max_queue=0, flush_secs=5)

    def scalars(self, prefix: str, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items():
            self._call("add_scalar", f"{prefix}/{name}", value, step)

    def image(self, tag: str, image: Tensor, step: int) -> None:
        self._call("add_image", tag, image.float().nan_to_num().clamp(0, 1), step)

    def text(self, tag: str, text: str, step: int) -> None:
        self._call("add_text", tag, text, step)

    def close(self) -> None:
        self._call("close")
        threading.excepthook = self._hook

    def _call(self, method: str, *arguments: object) -> None:
        if not self._failed:
            with self._guarded():
                getattr(self._writer, method)(*arguments)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failed = True
            log.warning("cannot write to %s: %s. Training goes on without curves", self._folder, error.strerror)
