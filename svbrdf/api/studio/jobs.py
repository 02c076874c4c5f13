"""Long work in the background, with progress and a way to cancel it."""

import inspect
import logging
import re
import sys
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from types import FrameType
from typing import Any

from svbrdf import progress, threads
from svbrdf.errors import UserError, as_user_errors

log = logging.getLogger(__name__)

_KEPT = 8
"""Ended jobs that nobody has asked about, as when a tab was closed."""
_STOPPABLE = re.compile(r"svbrdf\.(capture|color|export|io\.videos|material|models|prediction|refinement|render)")
"""The modules that compute, and not those that hold locks or put files in place."""


class _Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes any `except Exception`."""


class Job(logging.Handler):
    """While it runs, it is told of the warnings and the progress bars of its own threads."""

    def __init__(self, work: Callable[[], Any], queue: ThreadPoolExecutor, key: str) -> None:
        super().__init__(logging.WARNING)
        self.key, self.askers, self.cancelled = key, 0, False
        self.bars: dict[str, float | None] = {"Waiting": None}
        """The part that is done of each open progress bar, the outermost first."""
        self.warnings: list[str] = []
        self.future = queue.submit(self._run, work)

    def cancel(self) -> None:
        self.cancelled = True
        self.future.cancel()

    def progress(self) -> dict[str, Any]:
        step, part = next(iter(self.bars.items()), ("", None))
        return {"step": step, "part": part}

    def emit(self, record: logging.LogRecord) -> None:
        if progress.listener.get() == self._tell and not record.exc_info:
            self.warnings.append(record.getMessage())

    def _tell(self, label: str, part: float | None) -> None:
        self.bars = {name: done for name, done in (self.bars | {label: part}).items() if done != 1}

    def _run(self, work: Callable[[], Any]) -> dict[str, Any]:
        self.bars = {}
        progress.listener.set(self._tell)
        threads.around_each_item.set(self._stoppable)
        logging.getLogger("svbrdf").addHandler(self)
        try:
            with as_user_errors(), self._stoppable():
                return {"state": "done", "result": work()}
        except _Cancelled:
            return {"state": "cancelled"}
        except UserError as error:
            return {"state": "failed", "error": str(error)}
        except Exception as error:
            log.exception("A fault in svbrdf: %r", error)
            return {"state": "failed", "error": f"A fault in svbrdf: {error!r}"}
        finally:
            logging.getLogger("svbrdf").removeHandler(self)

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        """Makes each call in this thread a place to stop at, so no loop needs a check of its own."""

        def check(frame: FrameType, what: str, argument: object) -> None:
            if not self.cancelled or not _STOPPABLE.match(frame.f_globals.get("__name__", "")):
                return
            # A generator is also "called" as it is thrown away, and an exception there is ignored.
            if what == "c_call" or (what == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR):
                raise _Cancelled

        sys.setprofile(check)
        try:
            yield
        finally:
            sys.setprofile(None)


class Jobs:
    def __init__(self, reword: Callable[[str], str]) -> None:
        """Errors and warnings pass through `reword`."""
        self._reword, self._lock = reword, threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._queues: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))

    def start(self, work: Callable[[], Any], queue: str, key: str = "") -> dict[str, str]:
        """Jobs of one `queue` run in turn. With a `key`, a job of that key that is still running is joined instead."""
        with self._lock:
            for id in [id for id, job in self._jobs.items() if job.future.done()][:-_KEPT]:
                del self._jobs[id]
            live = {job.key: id for id, job in self._jobs.items() if not (job.future.done() or job.cancelled)}
            if not (id := key and live.get(key, "")):
                self._jobs[id := uuid.uuid4().hex] = Job(work, self._queues[queue], key)
            self._jobs[id].askers += 1
            return {"job": id}

    def report(self, id: str, wait: float = 0.3) -> dict[str, Any]:
        """As soon as the job ends, or after `wait` seconds. Its end is reported once to each who started it."""
        if (job := self._jobs.get(id)) is None:
            raise UserError("That work is no longer known. Please try again.")
        try:
            end = job.future.result(wait)
        except TimeoutError:
            return {"state": "running", **job.progress()}
        except CancelledError:
            end = {"state": "cancelled"}
        with self._lock:
            job.askers -= 1
            if not job.askers:
                self._jobs.pop(id, None)
        warnings = [self._reword(warning) for warning in dict.fromkeys(job.warnings)]
        return end | {"error": self._reword(end.get("error", "")), "warnings": warnings}

    def running(self) -> dict[str, dict[str, Any]]:
        """The progress of the jobs that have a key, by that key's first word."""
        jobs = [job for job in list(self._jobs.values()) if job.key and not job.future.done()]
        return {job.key.split()[0]: job.progress() for job in jobs}

    def cancel(self, id: str) -> None:
        if job := self._jobs.get(id):
            job.cancel()

    def cancel_all(self, key_start: str = "") -> None:
        for job in list(self._jobs.values()):
            if job.key.startswith(key_start):
                job.cancel()

    def close(self) -> None:
        self.cancel_all()
        for queue in self._queues.values():
            queue.shutdown()
