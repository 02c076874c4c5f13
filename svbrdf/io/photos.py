"""Photos: finding them, and reading them as upright linear light."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.files import File, unique_names, walk
from svbrdf.io.images.decoding import read_header, read_raster
from svbrdf.io.images.headers import IMAGE_SUFFIXES
from svbrdf.io.paths import Paths, as_paths

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    pixels: Float[Tensor, "3 h w"]
    """Upright and linear, in sRGB primaries."""
    path: Path
    focal_35mm: float | None = None
    flash_fired: bool | None = None


def read_photo(path: str | Path, encoding: Encoding | None = None) -> Photo:
    """Without `encoding`, float and RAW files are linear, and others follow their profile or are sRGB."""
    raster = read_raster(File(Path(path)), color=encoding is None)
    return Photo(raster.color(encoding), Path(path), raster.header.focal_35mm, raster.header.flash_fired)


def photo_size(path: str | Path) -> tuple[int, int]:
    """(height, width) of the upright photo. A file that ends early is refused."""
    return read_header(File(Path(path)), check_whole=True).size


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

    Material folders inside a folder are left out, so that earlier results are not taken for photos.
    """
    photos: dict[Path, Path] = {}
    for path in as_paths(paths):
        if not path.exists():
            raise UserError(f"{path} does not exist")
        for photo in _photos_in(path) if path.is_dir() else [path]:
            photos.setdefault(photo.absolute(), photo)
    return list(photos.values())


def output_names(paths: Iterable[str | Path]) -> list[str]:
    """A folder name for each photo's result: its stem, with a number where two would collide."""
    return unique_names(Path(path).stem for path in paths)


def _photos_in(root: Path) -> list[Path]:
    problems: list[str] = []
    photos = []
    for _, files in walk(root, problems):
        if not {"normal.png", "diffuse.png", "roughness.png", "specular.png"} <= {f.name for f in files}:
            photos += [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    for problem in problems:
        logger.warning("%s", problem)
    if not photos:
        raise UserError(f"{root} holds no photos (JPEG, PNG, TIFF, WebP, HEIC, EXR or RAW)")
    return photos
