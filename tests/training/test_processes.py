"""Faults and distributed runs, with real processes and signals."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time

import pytest
import torch

from svbrdf.io.weights import read_tensors, read_weights

STEPS = 30
SETTINGS = [
    "--config",
    "smoke",
    "--device",
    "cpu",
    "--set",
    "data.val_count=0",
    "--set",
    "data.refresh_steps=7",
    "--set",
    "data.procedural_count=4",
]


def command(out, *more, steps=STEPS):
    return [
        sys.executable,
        "-m",
        "svbrdf",
        "train",
        "--out",
        str(out),
        "--steps",
        str(steps),
        *SETTINGS,
        *more,
    ]


def finish(arguments, **options):
    return subprocess.run(arguments, capture_output=True, text=True, timeout=300, **options)


def saved_step(out):
    state = out / "state.safetensors"
    return read_tensors(state, "state")[1]["step"] if state.exists() else -1


def start(out, until):
    """A run that saves at every step, once it has passed step `until`."""
    process = subprocess.Popen(
        command(out, "--set", "train.save_minutes=0"),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    deadline = time.monotonic() + 200
    while saved_step(out) <= until:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return process


def test_a_run_broken_by_every_signal_keeps_others_out_and_ends_with_the_weights_of_an_unbroken_one(cli, tmp_path):
    out = tmp_path / "broken"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        process = start(out, until=saved_step(out) + 3)
        if number == signal.SIGKILL:
            process.send_signal(signal.SIGSTOP)
            second = cli("train", "--out", out, *SETTINGS)
        process.send_signal(number)
        printed = process.communicate(timeout=200)[0]
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number and f"Stopped and saved: {saved_step(out)} steps" in printed
        assert 0 < read_weights(out).steps < STEPS
    assert second.exit_code == 1 and "another run is writing" in second.stderr
    assert cli(*command(out)[3:]).exit_code == cli(*command(tmp_path / "whole")[3:]).exit_code == 0
    assert (out / "model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()
    assert not list(out.glob(".partial*"))


def test_a_save_that_cannot_be_written_leaves_the_last_checkpoint(cli, tmp_path):
    cli("train", "--out", tmp_path, "--steps", 2, *SETTINGS)
    room = (tmp_path / "state.safetensors").stat().st_size // 2
    quiet = os.environ | {"TQDM_DISABLE": "1"}  # It must come as far as saving with tqdm turned off, too.
    result = finish(
        command(tmp_path, steps=4),
        env=quiet,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert result.returncode == 1 and "cannot write" in result.stderr and "Traceback" not in result.stderr
    assert saved_step(tmp_path) == read_weights(tmp_path).steps == 2 and not list(tmp_path.glob(".partial*"))


def test_two_processes_train_like_one_and_one_resumes_their_run(cli, write_capture, tmp_path):
    plain = ["speed.precision=float32", "optimizer.kind=adam", "optimizer.schedule=constant", "train.batch=5"]
    plain += [f"data.paths={write_capture(tmp_path / 'capture')}", "data.real_share=0.25", "network.depth=3"]
    settings = [*SETTINGS, *(part for setting in plain for part in ("--set", setting))]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    result = finish([*torchrun, "-m", "svbrdf", "train", "--out", str(tmp_path / "two"), "--steps", "4", *settings])
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Finished step 1") == 1 and "%|" not in result.stderr
    assert result.stderr.count("network.depth has no effect") == 1
    assert (
        result.stdout.count("Trained: 4 steps") == 1
        and len(list(tmp_path.glob("two/tensorboard/*.tfevents.[1-9]*"))) == 1
    )
    for name in ("two", "one"):
        assert cli("train", "--out", tmp_path / name, "--steps", 6, *settings).exit_code == 0
    two, one = (
        torch.cat([t.flatten() for t in read_weights(tmp_path / name).tensors.values()]) for name in ("two", "one")
    )
    # Six steps move a weight by about 5e-3.
    assert (two - one).abs().mean().item() == pytest.approx(0, abs=2e-5)
