"""What the viewer's page needs to preview `svbrdf edit`, and to show the command."""

import base64
import itertools
import os
import shlex
from pathlib import Path
from typing import Any

import torch

from svbrdf.material import Material, resize, tilt_from_normal
from svbrdf.material.metalness import to_metalness

_GRID = 96
"""Cells along each side: enough for a change that is broad."""
_BLACK = 1e-6


def pack_evening(before: Material, after: Material) -> dict[str, Any]:
    """What evening out has changed, as the two float32 RGBA layers that static/edits.glsl reads.

    That is a small fraction of the size of a second set of maps.
    """
    rows, columns = grid = min(_GRID, before.size[0]), min(_GRID, before.size[1])
    color_change = resize(after.diffuse - before.diffuse + after.specular - before.specular, grid)
    log_gain = (1 + color_change / (resize(to_metalness(before)[0], grid) + _BLACK)).clamp_min(_BLACK).log()
    roughness = resize(after.roughness - before.roughness, grid)
    tilt = resize(tilt_from_normal(after.normal) - tilt_from_normal(before.normal), grid)
    channels = torch.cat([log_gain, roughness, tilt, torch.zeros_like(tilt)])
    values = channels.reshape(2, 4, rows, columns).permute(0, 2, 3, 1).numpy().astype("<f4")
    return {"height": rows, "width": columns, "values": base64.b64encode(values.tobytes()).decode()}


def edit_out(material: str | Path | None, page: Path) -> Path:
    """The --out of the page's command: a new folder beside the page, or beside the material if the page is in it."""
    if material is None:
        return Path("edited")
    source, home = Path(material).resolve(), page.parent.resolve()
    if home.is_relative_to(source):
        home = source.parent
    outs = (home / ("edited" if count == 1 else f"edited-{count}") for count in itertools.count(1))
    return next(out for out in outs if not os.path.lexists(out) and not source.is_relative_to(out))


def edit_command(
    material: str | Path | None, page: Path, normal_convention: str = "auto", channel_order: str | None = None
) -> str:
    """`svbrdf edit` without its edits, for this system's shell. Its paths are absolute, so it runs from anywhere."""
    source = "MATERIAL" if material is None else Path(material).absolute()
    words = ["svbrdf", "edit", str(source), "--out", str(edit_out(material, page))]
    words += [] if normal_convention == "auto" else ["--normal-convention", normal_convention]
    words += ["--channel-order", channel_order] if channel_order else []
    return shell_line(words)


def shell_line(words: list[str]) -> str:
    """Quoted for this system's shell."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    # cmd.exe knows only double quotes, and a path on Windows can hold none.
    return word if shlex.quote(word) == word else f'"{word}"'
