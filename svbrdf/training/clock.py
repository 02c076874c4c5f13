"""How far a run has come."""

import time

from svbrdf.training.checkpoints import Checkpoint


class Clock:
    """A limit in minutes counts set-up too, and the time before the run was resumed."""

    def __init__(self, started: float, steps: int | None, minutes: float | None, checkpoint: Checkpoint | None) -> None:
        self.started = started - (checkpoint.seconds if checkpoint else 0)
        self.steps, self.limit = steps, 60 * (minutes or 0)
        # A run that had ended stays as it is, however long it took to open.
        self.ended = (
            checkpoint.seconds if checkpoint and self._share(checkpoint.step, checkpoint.seconds) >= 1 else None
        )

    def seconds(self) -> float:
        return self.ended or time.monotonic() - self.started

    def progress(self, step: int) -> float:
        return self._share(step, self.seconds()) if step else 0.0

    def _share(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps is not None else seconds / self.limit
