"""The rows of scripts/benchmark.py for `predict`, `edit`, `export`, `render` and `view`, as whole commands."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from whole_commands import apart, run_command, run_python, write_photo

Row = Callable[[str, float | None, float], None]

SIDES = 640, 2048
"""The second has ten times the pixels."""
COMMANDS = (
    "edit stone --relief 2 --brightness 1.2",
    "edit stone --even",
    "edit stone --rotate 20",
    "edit stone --heal tenth.png",
    "edit bricks --tileable",
    "edit stone --tileable",
    "edit bricks --extend 2",
    "edit stone --extend 2",
    "export stone --format gltf",
    "export stone --format blender",
    "render stone",
    "view stone",
)
_OUT_FILES = {"render": "out.png", "view": "out.html"}


def write_materials(folder: Path, side: int) -> None:
    """Bricks and a stone that do not tile, and a mask over a tenth of them."""
    import torch
    from simulated_scans import stony

    from svbrdf import write_material
    from svbrdf.data.procedural import FAMILIES
    from svbrdf.data.procedural.canvas import Canvas
    from svbrdf.io.images import write_image
    from svbrdf.render import surface_points

    canvas = Canvas(1, 768, torch.Generator().manual_seed(0))
    bricks = canvas.finish(FAMILIES["bricks"](canvas))[0, :, :640, :640]
    write_material(folder / "bricks", bricks.with_extras(height=None).resized((side, side), grow="cubic"))
    write_material(folder / "stone", stony(side))
    write_image(folder / "tenth.png", (surface_points((512, 512)).norm(dim=0, keepdim=True) < 0.357).float())


def report_editing(row: Row, against: Path | None) -> None:
    for side in SIDES:
        with tempfile.TemporaryDirectory() as folder:
            apart(write_materials, Path(folder), side)
            for command in COMMANDS:
                words = [Path(folder, word) if Path(folder, word).exists() else word for word in command.split()]
                arguments, file = ("-m", "svbrdf", *words, "--out"), _OUT_FILES.get(str(words[0]), "")
                before = run_python(*arguments, file=file, checkout=against)[0] if against else None
                row(f"`{command}`, {side}², s", before, run_python(*arguments, file=file)[0])


def report_predict(row: Row, against: Path | None, large: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        apart(write_photo, small := Path(folder, "small.jpg"), (512, 512))
        for label, photo in (("12 megapixels", large), ("512²", small)):
            before = run_command("predict", photo, checkout=against) if against else (None, None)
            seconds, memory = run_command("predict", photo)
            row(f"`predict` of {label}, s", before[0], seconds)
            row("The same, peak memory, GiB", before[1], memory)
        busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
        try:
            row("The same beside two busy processes, s (baseline: alone)", seconds, run_command("predict", small)[0])
        finally:
            for process in busy:
                process.kill()
