"""`svbrdf view`: a material as one HTML file with the viewer, a few edits, and the command that makes them."""

import itertools
import logging
import os
import shlex
from pathlib import Path
from typing import Any

from svbrdf.api.stored import for_editing
from svbrdf.edits import SPECS, Edits
from svbrdf.errors import Option, UserError
from svbrdf.io.atomic import write_text
from svbrdf.io.materials import NormalConvention, find_material
from svbrdf.io.outputs import OutputFile
from svbrdf.material import Material, size_within
from svbrdf.material.finishing import finish
from svbrdf.viewer.packing import pack
from svbrdf.viewer.pages import fill_template

logger = logging.getLogger(__name__)

LARGEST_SIZE = 4096
"""Beyond this, the maps of a noisy material pass the 512 MB that browsers allow a string."""


def view(
    material: str | Path | Material,
    out: str | Path,
    *,
    max_size: int = 2048,
    normal_convention: NormalConvention = "auto",
    channel_order: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the viewer of a material (a folder, a download, a strip or a Material) to `out`, and return that.

    Maps whose longer side is above `max_size` are reduced to it by area. `overwrite` allows replacing a file other
    than an earlier page of this material.
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"--out {out}: name a file that ends in .html")
    Option("max_size", max_size).check_range(1, LARGEST_SIZE)
    facts: dict[str, Any] = {}
    if isinstance(material, Material):
        output = OutputFile(out, command="view", overwrite=overwrite)
        title, maps, given, edited = out.stem, material, Path("MATERIAL"), Path("edited")
    else:
        source = find_material(material, channel_order=channel_order)
        output = OutputFile(out, command="view", subject=material, inputs=source.files, overwrite=overwrite)
        facts = for_editing(source.read(normal_convention=normal_convention), source)
        title, maps = source.name, facts.pop("material")
        given, edited = Path(material).absolute(), _new_folder(material, out)
    words = ["svbrdf", "edit", str(given), "--out", str(edited)]
    words += [] if normal_convention == "auto" else ["--normal-convention", normal_convention]
    words += ["--channel-order", channel_order] if channel_order else []

    reduced = maps.resized(size_within(maps.size, max_size))
    if reduced.size != maps.size:
        logger.info("Reduced from %d × %d to %d × %d; see --max-size", *maps.size[::-1], *reduced.size[::-1])
    shown, evened = (finish(reduced, edits=Edits(even=even), **facts) for even in (False, True))
    page = fill_template(
        "svbrdf.viewer",
        "viewer.html",
        title=title,
        size=maps.size,
        width=shown.width_metres,
        packed=pack(shown.material, authored=shown.authored, evened=evened.material),
        command=shell_line(words),
        result=edited / title,
        edits=SPECS,
    )
    with output.writing() as path:
        write_text(path, page)
    return out


def shell_line(words: list[str]) -> str:
    """Quoted for this system's shell. cmd.exe knows only double quotes, and a path on Windows can hold none."""
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(word if shlex.quote(word) == word else f'"{word}"' for word in words)


def _new_folder(material: str | Path, page: Path) -> Path:
    """The --out of the page's command: beside the page, or beside the material if the page is in it."""
    source, home = Path(material).resolve(), page.parent.resolve()
    if home.is_relative_to(source):
        home = source.parent
    outs = (home / ("edited" if count == 1 else f"edited-{count}") for count in itertools.count(1))
    return next(out for out in outs if not os.path.lexists(out))
