"""The photos of one surface, and the role of each."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from svbrdf.capture.read.views import View
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.images.decoding import turned
from svbrdf.io.images.rasters import Raster
from svbrdf.io.photos import decode_photo
from svbrdf.io.roles import Role
from svbrdf.io.videos import MAX_ASPECT
from svbrdf.progress import progress_bar
from svbrdf.threads import in_threads

ON_REQUEST = "that is the role that it was given"
_SMALLEST_SIDE = 16
_MOST_KEPT = 2**29
"""Bytes of decoded photos. Those beyond it are decoded again when they are needed."""

Decoded = dict[Path, Raster]


@dataclass
class Series:
    views: list[View]
    roles: dict[View, Role] = field(default_factory=dict)
    """Those that are told so far. A photo that has none in the end is an ordinary one."""
    left_out: dict[str, str] = field(default_factory=dict)
    """By name, why a photo is not fitted."""
    unreadable: dict[Path, str] = field(default_factory=dict)

    @property
    def lit(self) -> list[View]:
        """The photos under a lamp or a flash."""
        return [view for view in self.views if self.roles.get(view, "lamp") in ("lamp", "flash")]

    @property
    def losses(self) -> dict[Path, str]:
        """For each file that is of no use, a message that names it."""
        return self.unreadable | {
            view.path: f"{view.path}: {self.left_out[view.name]}" for view in self.having("left out")
        }

    def having(self, role: Role | None) -> list[View]:
        return [view for view in self.views if self.roles.get(view) == role]

    def leave_out_all(self, *roles: Role, reason: str) -> None:
        for view in [view for role in roles for view in self.having(role)]:
            self.leave_out(view, f"it is taken for {self.roles[view]}, but {reason}")

    def leave_out(self, view: View, reason: str, role: Role = "left out") -> None:
        self.roles[view], self.left_out[view.name] = role, reason


def read_series(
    files: list[Path], encoding: Encoding | None, orientation: int | None = None, decoded: Decoded | None = None
) -> Series:
    """An `orientation`, as in EXIF, overrules the files'. What is in `decoded` is not decoded again."""
    series, counts, kept = Series([]), Counter(file.name for file in files), {} if decoded is None else decoded

    def read(file: Path) -> Raster:
        if (raster := kept.get(file)) is None:
            raster = decode_photo(file, encoding)
            raster = replace(raster, values=np.ascontiguousarray(raster.values))
            if sum(each.values.nbytes for each in [*kept.values(), raster]) <= _MOST_KEPT:
                kept[file] = raster
        return turned(raster, orientation) if orientation else raster

    def look_at(file: Path) -> View | str:
        try:
            raster = read(file)
            if min(raster.size) < _SMALLEST_SIDE:
                raise UserError(f"{file} is too small: a photo needs {_SMALLEST_SIDE} pixels a side")
            if max(raster.size) > MAX_ASPECT * min(raster.size):
                raise UserError(f"{file} is too narrow: one side may be {MAX_ASPECT} times the other")
            name = f"{file.parent.name}/" * (counts[file.name] > 1) + file.name
            return View.of(file, name, raster, partial(read, file), encoding)
        except UserError as error:
            return str(error)

    views = progress_bar(in_threads(look_at, files), "Reading", total=len(files), unit="photo", leave=False, delay=1)
    for file, view in zip(files, views, strict=True):
        if isinstance(view, str):
            series.unreadable[file] = view
        else:
            series.views.append(view)
    return series
