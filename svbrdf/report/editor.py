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


def edit_command(material: str | Path | None, page: Path, normal_convention: str = "auto") -> str:
    """`svbrdf edit` without its edits, for this system's shell. Its paths are absolute, so it runs from anywhere."""
    if material is None:
        return "svbrdf edit MATERIAL --out edited"
    source = Path(material).absolute()
    # An edit of an edit may not go where its source lies.
    names = itertools.chain(["edited"], (f"edited-{count}" for count in itertools.count(2)))
    outs = (page.parent.resolve() / name for name in names)
    out = next(out for out in outs if not source.resolve().is_relative_to(out))
    convention = [] if normal_convention == "auto" else ["--normal-convention", normal_convention]
    return " ".join(map(_quoted, ["svbrdf", "edit", str(source), "--out", str(out), *convention]))


def _quoted(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    # cmd.exe knows only double quotes, and a path on Windows can hold none.
    return word if shlex.quote(word) == word else f'"{word}"'
