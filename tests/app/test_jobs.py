import logging
import threading

import torch

from svbrdf.api.studio.jobs import Jobs
from svbrdf.threads import in_threads
from tests.app.client import endless


def test_cancel_stops_a_jobs_worker_threads_and_their_warnings_are_its_own(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    jobs, under_way = Jobs(str), threading.Barrier(3)

    def work(item):
        if item < 2:
            logging.getLogger("svbrdf.test").warning("of item %d", item)
            under_way.wait(60)
        endless()

    job = jobs.start(lambda: list(in_threads(work, range(4))), "queue")["job"]
    under_way.wait(60)
    logging.getLogger("svbrdf.test").warning("of another thread")
    jobs.cancel(job)
    report = jobs.report(job, 60)
    assert (report["state"], sorted(report["warnings"])) == ("cancelled", ["of item 0", "of item 1"])
    jobs.close()
