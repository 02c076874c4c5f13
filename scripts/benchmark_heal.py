"""CPU time and memory to heal a tenth of a material, beside the time to predict it.

python scripts/benchmark.py --only heal
"""

import math
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

SIDES = 1024, 2048, 4096


def measure(side: int, predict: bool) -> tuple[float, float]:
    """CPU seconds over all threads, and the peak GiB of the process."""
    from svbrdf.data.procedural import held_out_materials
    from svbrdf.material.healing import heal
    from svbrdf.prediction.predictor import Predictor
    from svbrdf.render import standard, surface_points

    small = held_out_materials(1, 512)[0]
    material = small.resized((side, side), grow="cubic", wraps=True)
    hole = (surface_points((512, 512)).norm(dim=0, keepdim=True) < math.sqrt(0.4 / math.pi)).float()
    if predict:
        predictor, photos = Predictor.load(None, "cpu"), standard.capture_photos(material, 1)
        start = time.process_time()
        predictor(photos, patch_highlight=False)
    else:
        start = time.process_time()
        heal(material, hole)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return time.process_time() - start, peak


def apart(side: int, predict: bool = False) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, side, predict).result()


def report(row: Callable[[str, float | None, float], None]) -> None:
    for side in SIDES:
        seconds, peak = apart(side)
        baseline = apart(side, predict=True)[0] if side == 2048 else None
        row(f"Heal a tenth of {side}², CPU s" + (" (baseline: predict it)" if baseline else ""), baseline, seconds)
        row(f"Heal a tenth of {side}², peak memory, GiB", None, peak)
