"""Long work in the background, with progress and a way to cancel it."""

import inspect
import logging
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from svbrdf import progress
from svbrdf.errors import UserError, as_user_errors

log = logging.getLogger(__name__)

_KEPT = 8
"""Ended jobs that nobody has asked about, as when a tab was closed."""


class _Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes any `except Exception`."""


_STOPPABLE = re.compile(r"svbrdf\.(capture|color|export|io\.videos|material|models|prediction|refinement|render)")
"""The modules that compute, and not those that hold locks or put files in place."""


@contextmanager
def _stopping_when(event: threading.Event) -> Iterator[None]:
    """Makes each call in this thread a place to stop at, so no loop needs a check of its own."""

    def check(frame: FrameType, what: str, argument: object) -> None:
        if not event.is_set() or not _STOPPABLE.match(frame.f_globals.get("__name__", "")):
            return
        # A generator is also "called" as it is thrown away, and an exception there is ignored.
        if what == "c_call" or (what == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR):
            raise _Cancelled

    sys.setprofile(check)
    try:
        yield
    finally:
        sys.setprofile(None)


class Job:
    """`state` is "running", "done", "failed" or "cancelled". Jobs that share a `queue` run one at a time."""

    def __init__(self, work: Callable[[], Any], queue: threading.Lock, key: str) -> None:
        self.key, self.askers = key, 0
        self.state, self.result, self.error = "running", None, ""
        self.bars: dict[str, float | None] = {"Waiting": None}
        """The part that is done of each open progress bar, the outermost first."""
        self.warnings: list[str] = []
        self.cancelled = threading.Event()
        self.thread = threading.Thread(target=self._run, args=(work, queue))
        self.thread.start()

    def _run(self, work: Callable[[], Any], queue: threading.Lock) -> None:
        progress.listener.set(self._tell)
        handler = logging.Handler(logging.WARNING)
        handler.addFilter(lambda record: record.thread == self.thread.ident and not record.exc_info)
        handler.emit = lambda record: self.warnings.append(record.getMessage())  # type: ignore[method-assign]
        logging.getLogger("svbrdf").addHandler(handler)
        try:
            with self._turn(queue), as_user_errors(), _stopping_when(self.cancelled):
                self.result = work()
            self.state = "done"
        except _Cancelled:
            self.state = "cancelled"
        except UserError as error:
            self.error, self.state = str(error), "failed"
        except Exception as error:
            log.exception("A fault in svbrdf: %r", error)
            self.error, self.state = f"A fault in svbrdf: {error!r}", "failed"
        finally:
            logging.getLogger("svbrdf").removeHandler(handler)

    @contextmanager
    def _turn(self, queue: threading.Lock) -> Iterator[None]:
        while not self.cancelled.is_set():
            if queue.acquire(timeout=0.1):
                break
        else:
            raise _Cancelled
        try:
            self.bars = {}
            yield
        finally:
            queue.release()

    def progress(self) -> dict[str, Any]:
        step, part = next(iter(self.bars.items()), ("", None))
        return {"step": step, "part": part}

    def _tell(self, label: str, part: float | None) -> None:
        self.bars = {name: done for name, done in (self.bars | {label: part}).items() if done != 1}


class Jobs:
    def __init__(self, reword: Callable[[str], str]) -> None:
        """Errors and warnings pass through `reword`."""
        self._reword = reword
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def start(self, work: Callable[[], Any], queue: threading.Lock, key: str = "") -> str:
        """The job's id. With a `key`, a job of the same key that is still running is joined instead."""
        with self._lock:
            for id in [id for id, job in self._jobs.items() if job.state != "running"][:-_KEPT]:
                del self._jobs[id]
            live = {
                job.key: id for id, job in self._jobs.items() if job.state == "running" and not job.cancelled.is_set()
            }
            if not (id := key and live.get(key, "")):
                self._jobs[id := uuid.uuid4().hex] = Job(work, queue, key)
            self._jobs[id].askers += 1
            return id

    def report(self, id: str, wait: float = 0.3) -> dict[str, Any]:
        """As soon as the job ends, or after `wait` seconds. Its end is reported once to each who started it."""
        if (job := self._jobs.get(id)) is None:
            raise UserError("That work is no longer known. Please try again.")
        job.thread.join(wait)
        if (state := job.state) == "running":
            return {"state": state, **job.progress()}
        with self._lock:
            job.askers -= 1
            if not job.askers:
                self._jobs.pop(id, None)
        warnings = [self._reword(warning) for warning in dict.fromkeys(job.warnings)]
        return {"state": state, "result": job.result, "error": self._reword(job.error), "warnings": warnings}

    def running(self) -> dict[str, dict[str, Any]]:
        """The progress of the jobs that have a key, by that key."""
        return {job.key: job.progress() for job in list(self._jobs.values()) if job.key and job.state == "running"}

    def cancel(self, id: str) -> None:
        if job := self._jobs.get(id):
            job.cancelled.set()

    def cancel_all(self, key_start: str = "") -> list[Job]:
        jobs = [job for job in list(self._jobs.values()) if job.key.startswith(key_start)]
        for job in jobs:
            job.cancelled.set()
        return jobs

    def close(self) -> None:
        for job in self.cancel_all():
            job.thread.join()
