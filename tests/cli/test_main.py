import os
import subprocess
import sys

import click
import numpy as np
import pytest
import torch

import svbrdf
from svbrdf.cli.main import COMMANDS, main


def test_help_lists_every_command_without_importing_torch():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "svbrdf", "--help"], capture_output=True, text=True
    )
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    assert "click" in result.stderr and "torch" not in result.stderr


def test_every_call_in_the_package_is_documented():
    assert [name for name in svbrdf.__all__ if not getattr(svbrdf, name).__doc__] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_repeated_option_counts_or_is_refused(cli, name):
    parameters = main.get_command(None, name).params
    single = [p.opts[0] for p in parameters if isinstance(p, click.Option) and not (p.multiple or p.is_flag)]
    assert single
    for flag in single:
        result = cli(name, flag, "1", f"{flag}=2")
        assert result.exit_code == 2 and f"{flag} is given 2 times" in result.stderr


@pytest.mark.parametrize(
    "allocate",
    [lambda: torch.empty(2**60, dtype=torch.uint8), lambda: torch.empty(2**40, 2**40), lambda: np.empty(2**57)],
)
def test_running_out_of_memory_is_one_message(cli, monkeypatch, allocate):
    monkeypatch.setattr(main.get_command(None, "inspect"), "callback", lambda **settings: allocate())
    result = cli("inspect", ".")
    assert result.exit_code == 1 and result.stderr.startswith("Error: out of memory")


def test_a_fault_of_ours_keeps_its_traceback(cli, monkeypatch):
    monkeypatch.setattr(main.get_command(None, "inspect"), "callback", lambda **settings: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError):
        cli("inspect", ".")


@pytest.mark.parametrize(
    "path",
    ["~nobody-of-this-name/a", "a\0b", "loop", "loop/a", "caf\udce9", "x" * 5000],
    ids=lambda path: ascii(path[:9]),
)
@pytest.mark.parametrize(
    "line",
    [
        "predict {} --out o",
        "edit {} --out o",
        "refine {} --out o",
        "rectify {} --out o",
        "render {} --out o.png",
        "export {} --format maps --out o",
        "view {} --out o.html",
        "inspect {}",
        "test --data {} --out o",
        "train --config {} --out o",
        "train --config smoke --data {} --out o",
        "finetune --exemplar {} --out o",
    ],
)
def test_a_path_that_leads_nowhere_is_one_message(cli, tmp_path, monkeypatch, line, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    result = cli(*line.format(path).split())
    assert result.exit_code != 0 and "Error: " in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_that_is_not_utf8_is_written_and_printed_as_it_is(cli, tmp_path):
    out = tmp_path / os.fsdecode(b"caf\xe9.pdf")
    for _ in range(2):
        assert cli("frame", "--out", out).stdout_bytes == os.fsencode(out) + b"\n"
    assert out.read_bytes().startswith(b"%PDF")


def test_a_command_that_ends_at_once_has_printed_its_result_and_run_its_exit_handlers(make_material, tmp_path):
    svbrdf.write_material(tmp_path / "wall", make_material((16, 16)))
    program = (
        "import atexit, svbrdf.api.render as render; from svbrdf.cli.main import main; real = render.render_material;"
        "render.render_material = lambda *a, **k: (atexit.register(print, 'handled'), real(*a, **k)); main()"
    )
    arguments = ["render", tmp_path / "wall", "--out", tmp_path / "a.png"]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    result = subprocess.run([sys.executable, "-c", program, *arguments], env=buffered, capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()) == (0, [str(tmp_path / "a.png"), "handled"])
