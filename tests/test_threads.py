import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from svbrdf.progress import listener
from svbrdf.threads import in_threads


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_items_run_side_by_side_as_the_caller_would_run_them(two_threads):
    both = threading.Barrier(2, timeout=60)

    def work(item):
        both.wait()
        return item, torch.get_num_threads(), torch.is_grad_enabled(), listener.get()

    token = listener.set(print)
    with torch.no_grad():
        results = list(in_threads(work, range(12)))
    listener.reset(token)
    assert results == [(item, 1, False, print) for item in range(12)]
    assert torch.get_num_threads() == ThreadPoolExecutor().submit(torch.get_num_threads).result() == 2


def test_a_fault_reaches_the_caller_and_stops_the_rest(two_threads):
    items = iter(range(100))
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda item: 1 / item, items))
    assert next(items) < 10


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU OpenMP")
@pytest.mark.parametrize(("own", "spins"), [({}, 2000), ({"OMP_WAIT_POLICY": "PASSIVE"}, 0)])
def test_threads_spin_briefly_or_as_the_user_says_and_nothing_slow_is_loaded(own, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    program = "import sys, svbrdf; svbrdf.predict, svbrdf.scan; print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", program],
        env=environment | own | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in result.stderr
    assert not {"sympy", "scipy", "torch._dynamo"} & {*result.stdout.split()}
