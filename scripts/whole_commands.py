"""Timing whole commands, each in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, since a child's peak memory starts at its parent's."""
    with new_process() as process:
        return process.submit(function, *arguments).result()


def run_command(*arguments: object, checkout: Path = CHECKOUT) -> tuple[float, float]:
    """Seconds and peak GiB of a command of svbrdf, from its start to the last file."""
    return run_python("-m", "svbrdf", *arguments, "--device", "cpu", "--out", checkout=checkout)


def run_python(*arguments: object, file: str = "", checkout: Path = CHECKOUT) -> tuple[float, float]:
    """The same of any program. Its last argument is added here: a folder to write into, or a `file` in it."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments), str(Path(out, file))]
        process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(status, command)
        return time.perf_counter() - start, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def first_step_seconds(config: str, *options: str) -> float:
    """From the start of `svbrdf train` to the end of its first step, with empty caches."""
    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(("SVBRDF_CACHE", "TORCHINDUCTOR_CACHE_DIR"), f"{folder}/cache")
        command = [sys.executable, "-m", "svbrdf", "train", "--config", config, "--out", f"{folder}/run", *options]
        start, said = time.perf_counter(), b""
        with subprocess.Popen(command, cwd=CHECKOUT, env=os.environ | caches, stderr=subprocess.PIPE) as process:
            assert process.stderr is not None
            while b"step 1" not in said:
                said += (more := os.read(process.stderr.fileno(), 4096))
                if not more:
                    raise RuntimeError(said.decode())
            seconds = time.perf_counter() - start
            process.kill()
        return seconds


def write_photo(path: Path, size: tuple[int, int]) -> None:
    """A JPEG of a rendered stone, repeated, with a sensor's noise: it compresses as a real one does."""
    import torch
    from PIL import Image

    from svbrdf.color import linear_to_srgb
    from svbrdf.data.procedural import held_out_materials
    from svbrdf.render import standard

    tile = held_out_materials(1, 512)[0].map(lambda image: image.repeat(1, *(-(-side // 1024) for side in size)))
    photo = linear_to_srgb(standard.capture_photos(tile, 1))
    photo = torch.nn.functional.interpolate(photo, size, mode="bicubic")[0]
    photo += 0.01 * torch.randn(size, generator=torch.Generator().manual_seed(0))
    Image.fromarray((photo.clamp(0, 1) * 255).byte().permute(1, 2, 0).numpy()).save(path, quality=92)
