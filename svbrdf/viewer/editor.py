"""The one-file page of `svbrdf view`: the viewer, a few edits, and the command that makes them."""

import itertools
import os
import shlex
from pathlib import Path
from typing import Any

from svbrdf.edits import SPECS, Edits
from svbrdf.io.atomic import write_text
from svbrdf.material import Material
from svbrdf.material.finishing import finish
from svbrdf.viewer.packing import pack
from svbrdf.viewer.pages import fill_template


def write_viewer(
    path: Path,
    material: Material,
    title: str,
    size: tuple[int, int] | None = None,
    *,
    command: str | None = None,
    result: Path | None = None,
    **facts: Any,
) -> None:
    """One HTML file that needs no other, with the maps reduced to `size` (height, width) if it is given.

    `command` is from `edit_command`, and `result` is the folder that it will write. `facts` are for `finish`.
    """
    reduced = material.resized(size or material.size)
    shown, evened = (finish(reduced, edits=Edits(even=even), **facts) for even in (False, True))
    page = fill_template(
        "svbrdf.viewer",
        "viewer.html",
        title=title,
        size=material.size,
        width=shown.width_metres,
        packed=pack(shown.material, authored=shown.authored, evened=evened.material),
        command=command or edit_command(None, path),
        result=result or edit_out(None, path) / title,
        edits=SPECS,
    )
    write_text(path, page)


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
