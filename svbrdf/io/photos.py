"""Photos: finding them, and reading them as upright linear light."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.errors import Advice, UserError
from svbrdf.io.files import File, unique_names, walk
from svbrdf.io.images import png
from svbrdf.io.images.decoding import read_header, read_raster
from svbrdf.io.images.headers import IMAGE_SUFFIXES
from svbrdf.io.images.rasters import Raster
from svbrdf.io.materials import strips
from svbrdf.io.materials.map_sets import sets_among
from svbrdf.io.outputs import written_by
from svbrdf.io.paths import Paths, as_paths

VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".3gp", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".ts", ".mpg", ".wmv"}
logger = logging.getLogger(__name__)

MAKERS_OF_PHOTOS = (None, "rectify", "render", "download")
"""The user, and the commands whose images may be photos."""


@dataclass(frozen=True)
class Photo:
    pixels: Float[Tensor, "3 h w"]
    """Upright and linear, in sRGB primaries."""
    path: Path
    focal_35mm: float | None = None
    flash_fired: bool | None = None


def read_photo(path: str | Path, encoding: Encoding | None = None) -> Photo:
    """Without `encoding`, float and RAW files are linear, and others follow their colour tags or are sRGB."""
    raster = decode_photo(path, encoding)
    return Photo(raster.color(encoding), Path(path), raster.header.focal_35mm, raster.header.flash_fired)


def decode_photo(path: str | Path, encoding: Encoding | None = None) -> Raster:
    """Upright, with its levels as they are stored."""
    file = File(Path(path))
    raster = read_raster(file, color=encoding is None)
    if layout := strips.recorded_layout(file, raster.header) or strips.fitting_layout(raster):
        height, width = layout.tile
        crop = f"crop out a photo's {width} × {height} tile, or " if layout.photos else ""
        raise UserError(
            f"{path} is a strip, not a photo: its last four tiles are the maps of a material;"
            f" {crop}give it as a material",
            Advice(", as in `svbrdf test --data` or `svbrdf view`"),
        )
    return raster


def photo_size(path: str | Path) -> tuple[int, int]:
    """(height, width) of the upright photo. No pixel is decoded."""
    return read_header(File(Path(path))).size


def common_size(files: Sequence[Path]) -> tuple[int, int]:
    """The (height, width) of photos that are to be used together, which they must share."""
    first, *others = map(photo_size, files)
    for file, size in zip(files[1:], others, strict=True):
        if size != first:
            raise UserError(
                f"{file} is {size[1]} × {size[0]} but {files[0]} is {first[1]} × {first[0]}: photos of one surface "
                "must be aligned and of one size, as `svbrdf rectify` makes them"
            )
    return first


def find_photos(paths: Paths) -> list[Path]:
    """Files as they are given, and the images in folders and their subfolders, each once.

    In a folder, the maps of a material and svbrdf's earlier results are left out, file by file: a photo that lies
    among them is still found.
    """
    photos: dict[Path, Path] = {}
    for path in as_paths(paths):
        if not path.exists():
            raise UserError(f"{path} does not exist")
        for photo in search_folder(path)[0] if path.is_dir() else [path]:
            photos.setdefault(photo.absolute(), photo)
    return list(photos.values())


def output_names(paths: Iterable[str | Path]) -> list[str]:
    """A folder name for each photo's result: its stem, with a number where two would collide."""
    return unique_names(Path(path).stem for path in paths)


def source_names(paths: Sequence[Path]) -> list[str]:
    """As `output_names`, but photos of one stem in different folders are told apart by those: wall-IMG_1."""
    folders = defaultdict(set)
    for path in paths:
        folders[path.stem.casefold()].add(Path(os.path.normpath(path.absolute())).parent.parts)

    def name(path: Path) -> str:
        rivals = list(folders[path.stem.casefold()])
        shared = len(os.path.commonprefix(rivals))  # noqa: RUF071 (these are tuples of names, not strings)
        return "-".join([*Path(os.path.normpath(path.absolute())).parent.parts[shared:], path.stem])

    return unique_names(map(name, paths))


def search_folder(root: Path) -> tuple[list[Path], list[Path]]:
    """The photos in `root` and its subfolders; and the files that are no images, such as videos."""
    problems: list[str] = []
    photos: list[Path] = []
    results: list[Path] = []
    others: list[Path] = []
    for _, paths in walk(root, problems):
        images = [file for file in map(File, paths) if file.suffix in IMAGE_SUFFIXES]
        maps = _maps_among(images)
        for file in images:
            (results if file in maps or _is_result(file) else photos).append(file.path)
        others += [path for path in paths if File(path).suffix not in IMAGE_SUFFIXES and not written_by(path)]
    for problem in problems:
        logger.warning("%s", problem)
    if not photos and (video := next(filter(is_video, others), None)):
        raise UserError(f"{root} holds no photos; {video} is a video: give it to `svbrdf scan`")
    if results and not photos:
        raise UserError(
            f"{root} holds no photos, only maps and earlier results such as {results[0]};"
            " name a file to use it as a photo"
        )
    if not photos:
        raise UserError(f"{root} holds no photos (JPEG, PNG, TIFF, WebP, HEIC, EXR or RAW)")
    if results:
        logger.info("%s: passing over %d maps and earlier results, such as %s", root, len(results), results[0])
    return photos, others


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _maps_among(images: list[File]) -> set[File]:
    """The files of every whole set, with its previews and unused maps. A spare `wall_a.jpg` may be a photo."""
    whole = [chosen for chosen in sets_among(images)[0] if not chosen.missing]
    return {name.file for each in whole for name in each.names if not name.tag.short or name.file in each.files}


def _is_result(file: File) -> bool:
    if written_by(file.path) not in MAKERS_OF_PHOTOS:
        return True
    # A strip says that it is ours, also where it was copied away from its record.
    try:
        with file.open() as stream:
            return file.suffix == ".png" and strips.TEXT_KEY in png.read_notes(stream).get("text", {})
    except (UserError, EOFError):
        return False
