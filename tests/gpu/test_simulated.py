import subprocess
import sys

import pytest
import torch


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU's tests run on the real one")
def test_the_tests_of_the_gpu_pass_on_a_stand_in(pytestconfig, tmp_path):
    command = [sys.executable, "-m", "tests.gpu.simulated", "pytest", "tests/gpu/test_cuda.py", "--basetemp", tmp_path]
    command += ["--slow"] if pytestconfig.getoption("--slow") else ["-m", "not slow"]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr
