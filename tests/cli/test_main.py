import subprocess
import sys

import svbrdf
from svbrdf.cli.main import COMMANDS


def test_help_lists_every_command_without_importing_torch():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "svbrdf", "--help"], capture_output=True, text=True
    )
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    assert "click" in result.stderr and "torch" not in result.stderr


def test_every_call_in_the_package_is_documented():
    assert [name for name in svbrdf.__all__ if not getattr(svbrdf, name).__doc__] == []
