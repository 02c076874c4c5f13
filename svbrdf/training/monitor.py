"""What a run shows: the progress bar, and TensorBoard's curves and pictures."""

import dataclasses
import io
import logging
import textwrap
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter, summary

from svbrdf.config import Config, to_yaml
from svbrdf.config.loading import flattened
from svbrdf.progress import progress_bar
from svbrdf.training.optimizer import rate_factor

log = logging.getLogger(__name__)


class Monitor:
    """After a failed write it warns and writes no more, so that a full disk costs only the curves."""

    def __init__(self, folder: Path, config: Config, step: int, progress: float) -> None:
        self._folder, self._config, self._first_step, self._failed = folder, config, step + 1, False
        # The writer's thread would print the error that the next write raises anyway.
        self._hook = threading.excepthook
        threading.excepthook = lambda error: None if isinstance(error.exc_value, OSError) else self._hook(error)
        self._guarded(lambda: self._open(step))
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._bar = progress_bar(
            desc="Training", total=1, initial=progress, bar_format=layout, mininterval=1, smoothing=0
        )
        self.time_from(step)

    def _open(self, step: int) -> None:
        # TensorBoard shows the first settings that it reads, so they have a file that each sitting replaces.
        # `add_hparams` would make a run of its own, and fix one run's columns for all.
        given = {k: _hparam(v) for k, v in flattened(dataclasses.asdict(self._config)).items() if v is not None}
        with SummaryWriter(self._folder, filename_suffix=".new") as writer:
            writer.file_writer.add_summary(summary.hparams(given, {})[1])
        max(self._folder.glob("*.new")).replace(self._folder / "events.out.tfevents.0.hparams")
        # Earlier events from `purge_step` on are dropped: those steps are about to be taken again.
        self._writer: Any = SummaryWriter(self._folder, purge_step=step + 1, max_queue=0, flush_secs=5)
        self._writer.add_text("config", textwrap.indent(to_yaml(self._config), "    "), step)

    def time_from(self, step: int) -> None:
        """The next figure of speed leaves out what came before."""
        self._since = time.monotonic(), step

    def advance(self, step: int, progress: float) -> None:
        self._bar.update(progress - self._bar.n)
        if step == self._first_step:
            log.info("Finished step %d", step)

    def record(self, step: int, progress: float, terms: dict[str, float]) -> None:
        speed = (step - self._since[1]) * self._config.train.batch / max(time.monotonic() - self._since[0], 1e-9)
        self.time_from(step)
        rate = self._config.optimizer.rate * rate_factor(self._config.optimizer, step, progress)
        training = {"gradient_norm": terms.pop("gradient_norm"), "learning_rate": rate, "samples_per_second": speed}
        self.scalars("loss", terms, step)
        self.scalars("train", training, step)
        self._bar.set_postfix_str(f"step {step}, loss {terms['total']:.3f}, {speed:.1f} samples/s", refresh=False)

    def scalars(self, prefix: str, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items():
            self._write(step, tag=f"{prefix}/{name}", simple_value=value)

    def picture(self, tag: str, image: Image.Image, step: int) -> None:
        image.save(png := io.BytesIO(), "PNG", compress_level=1)  # `add_image` takes four times as long.
        stored = {"height": image.height, "width": image.width, "encoded_image_string": png.getvalue()}
        self._write(step, tag=tag, image=stored)

    def _write(self, step: int, **value: Any) -> None:
        self._guarded(lambda: self._writer.file_writer.add_summary(Summary(value=[value]), step))

    def close(self) -> None:
        self._bar.close()
        self._guarded(lambda: self._writer.close())
        threading.excepthook = self._hook

    def _guarded(self, write: Callable[[], object]) -> None:
        try:
            if not self._failed:
                write()
        except OSError as error:
            self._failed = True
            log.warning("cannot write to %s: %s. Training goes on without curves", self._folder, error.strerror)


def _hparam(value: object) -> bool | float | str:
    text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return value if isinstance(value, int | float) else text.encode("utf-8", "backslashreplace").decode()
