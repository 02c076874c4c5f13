"""TensorBoard's event file.

`SummaryWriter` writes on a thread of its own, where a full disk ends in a traceback and then a wait without end.
"""

import logging
import os
import socket
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch import Tensor
from torch.utils.tensorboard import summary

log = logging.getLogger(__name__)

_SETTINGS_FILE = "events.out.tfevents.0.hparams"
"""Files are read in the order of their names, and only the last is watched for more."""


class Events:
    """After a failed write it warns and stops writing, so that training goes on."""

    def __init__(self, folder: Path, step: int) -> None:
        name = (
            f"events.out.tfevents.{int(time.time()):010d}.{socket.gethostname()}.{os.getpid()}.{uuid.uuid4().hex[:6]}"
        )
        self._path, self._failed = folder / name, False
        self._write(file_version="brain.Event:2")
        # TensorBoard drops earlier events from this step on: those steps are about to be taken again.
        self._write(step=step + 1, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, prefix: str, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items():
            self._write(step=step, summary=summary.scalar(f"{prefix}/{name}", value))

    def image(self, tag: str, image: Tensor, step: int) -> None:
        self._write(step=step, summary=summary.image(tag, image.nan_to_num().clamp(0, 1), dataformats="CHW"))

    def text(self, tag: str, text: str, step: int) -> None:
        self._write(step=step, summary=summary.text(tag, text))

    def hyperparameters(self, values: Mapping[str, Any]) -> None:
        """TensorBoard keeps the first that it reads of a run, so they have a file that each sitting replaces.

        No columns are declared: it would take one run's for all. Left to itself, it shows every run's, and all scalars.
        """
        _, start, _ = summary.hparams(dict(values), {})
        self._write(self._path.with_name(_SETTINGS_FILE), summary=start)

    def _write(self, replacing: Path | None = None, **fields: Any) -> None:
        if self._failed:
            return
        try:
            self._path.parent.mkdir(exist_ok=True)
            with replacing.open("wb") if replacing else self._path.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
        except OSError as error:
            self._failed = True
            log.warning("cannot write to %s: %s. Training goes on without curves", self._path.parent, error.strerror)
