"""The rows of scripts/benchmark.py for `svbrdf scan`."""

import multiprocessing
import tempfile
from collections.abc import Callable
from pathlib import Path

from whole_commands import run_command, run_python

PHOTO, VIDEO = (3024, 4032), (2160, 3840)
LAMPS, SECONDS, RATE = 8, 10, 30


def write_inputs(folder: Path) -> None:
    """A stone that is rendered smaller and enlarged, with a sensor's noise so that it compresses as photos do."""
    import cv2
    import numpy as np
    from PIL import Image
    from simulated_scans import lamp_photo, stony, sweep, write_video

    from svbrdf.metrics import shown

    noise = np.random.default_rng(0).integers(0, 5, (*PHOTO, 3), np.uint8)

    def enlarged(levels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        grain = np.roll(noise[: size[0], : size[1]], int(levels.sum() % 997), 0)
        return cv2.add(cv2.resize(levels, size[::-1], interpolation=cv2.INTER_CUBIC), grain)

    (folder / "lamps").mkdir()
    stone = stony(1344)[:, :1008]
    for index in range(LAMPS):
        levels = (255 * shown(lamp_photo(stone, 360 * index / LAMPS))).byte().permute(1, 2, 0).contiguous().numpy()
        Image.fromarray(enlarged(levels, PHOTO)).save(folder / f"lamps/{index}.jpg", quality=92)
    stone, small = stony(768), (VIDEO[0] // 4, VIDEO[1] // 4)
    frames = (enlarged(frame, VIDEO) for frame in sweep(stone, small, SECONDS * RATE, height=1.1, reach=0.4))
    write_video(folder / "video.mp4", frames, rate=RATE)
    Image.fromarray(enlarged(next(sweep(stone, small, 1, height=1.1)), VIDEO)).save(folder / "frame.jpg", quality=92)


def report(row: Callable[[str, float | None, float], None]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, since a child's peak memory starts at its parent's.
        writer = multiprocessing.get_context("spawn").Process(target=write_inputs, args=(folder,))
        writer.start()
        writer.join()
        for label, before, now in (
            (
                f"{LAMPS} lamp photos of 12 MP, s (least squares)",
                run_python("scripts/baseline_scan.py", folder / "lamps"),
                run_command("scan", folder / "lamps"),
            ),
            (
                f"{SECONDS} s of 4K to 2048², s (`predict` a frame)",
                run_command("predict", folder / "frame.jpg"),
                run_command("scan", folder / "video.mp4", "--square", "--size", "2048"),
            ),
        ):
            row(f"`scan` of {label}", before[0], now[0])
            row("The same, peak memory, GiB", before[1], now[1])
