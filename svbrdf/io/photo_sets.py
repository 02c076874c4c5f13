"""The photos of one surface, as a user names them: files, a folder, a video, an `.lp` file or a capture."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.io.capture_search import CAPTURE_FILE, is_lamp_file
from svbrdf.io.captures import Capture, read_capture
from svbrdf.io.files import File, is_hidden, natural_order, real_path, walk
from svbrdf.io.images.headers import IMAGE_SUFFIXES
from svbrdf.io.lamp_positions import read_lamp_positions
from svbrdf.io.materials.map_names import name_maps
from svbrdf.io.outputs import written_by
from svbrdf.io.photos import MAKERS_OF_PHOTOS, find_photos, is_video

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PhotoFiles:
    name: str
    files: list[Path]
    """The photos, or the one video."""
    description: Path | None = None
    """The file that gave `directions` or `capture`."""
    directions: Float[Tensor, "n 3"] | None = None
    capture: Capture | None = None
    subfolders: tuple[Path, ...] = ()
    """Those with photos, which may show anything and so are not used."""

    @property
    def is_video(self) -> bool:
        return is_video(self.files[0])


def split_sets(paths: list[Path], masks: Collection[Path] = ()) -> list[list[Path]]:
    """The paths of each surface: every folder, video and `.lp` or capture file is one.

    Loose photos join the only one, or else are one more. A folder with nothing of its own stands for its subfolders,
    unless each of them holds a single photo.
    """
    paths = list({real_path(path): path for path in paths}.values())
    loose = [path for path in paths if not path.is_dir() and not _is_whole_set(path)]
    sets = [[each] for path in paths if path not in loose for each in _surfaces_in(path, masks)]
    if not sets or (len(sets) == 1 and loose):
        return [paths]
    return [*sets, loose] if loose else sets


def _surfaces_in(path: Path, masks: Collection[Path]) -> list[Path]:
    if not path.is_dir() or _standing_for(path):
        return [path]
    files = [file for _, files in walk(path, []) for file in files if written_by(file) in MAKERS_OF_PHOTOS]
    files = [file for file in files if real_path(file) not in map(real_path, masks)]
    counts = Counter(file.parent for file in files if file.suffix.lower() in IMAGE_SUFFIXES)
    wholes = {file.parent for file in files if is_video(file) or is_lamp_file(file) or file.name == CAPTURE_FILE}
    if counts[path] > 1:
        return [path]
    folders = wholes | {folder for folder, count in counts.items() if count > 1}
    return sorted((folder for folder in folders if folders.isdisjoint(folder.parents)), key=natural_order) or [path]


def set_name(paths: list[Path]) -> str:
    """That of the folder, the video or the first photo. An `.lp` or capture file has its folder's."""
    first = paths[0] if paths else Path()
    if first.is_dir():
        return real_path(first).name
    return (_is_whole_set(first) and not is_video(first) and real_path(first).parent.name) or first.stem


def find_photo_set(paths: list[Path], masks: Collection[Path] = ()) -> PhotoFiles:
    """A folder stands for its capture file, else for its `.lp` file, else for its photos, else for its video."""
    if not paths:
        raise UserError("give photos, a folder of them, a video or an .lp file")
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist")
    first = paths[0]
    name = set_name(paths)
    whole = _standing_for(first) if len(paths) == 1 and first.is_dir() else list(filter(_is_whole_set, paths))
    if not whole:
        photos = photos_in_order(paths, masks)
        own = [photo for photo in photos if photo.parent in paths or photo in paths]
        if len(own) < 2:
            return PhotoFiles(name, photos)
        return PhotoFiles(name, own, subfolders=tuple(dict.fromkeys(each.parent for each in photos if each not in own)))
    if len(paths) > 1 or len(whole) > 1:
        raise UserError(f"{whole[0]} is a whole set of photos: give it alone")
    if is_video(whole[0]):
        return PhotoFiles(name, whole)
    if is_lamp_file(whole[0]):
        lamps = read_lamp_positions(whole[0])
        return PhotoFiles(name, lamps.files, whole[0], directions=lamps.directions)
    capture = read_capture(whole[0], need_positions=False)
    return PhotoFiles(name, capture.files, whole[0], capture=capture)


def photos_in_order(paths: list[Path], masks: Collection[Path] = ()) -> list[Path]:
    """Files as they are given. Those of a folder come with 2 before 10, without `masks` and any named as a map."""
    photos = []
    for path in paths:
        found = [file for file in find_photos(path) if file == path or real_path(file) not in map(real_path, masks)]
        photos += sorted(_without_maps(found), key=natural_order) if path.is_dir() else found
    return list({photo.absolute(): photo for photo in photos}.values())


def _is_whole_set(path: Path) -> bool:
    return not path.is_dir() and (is_video(path) or is_lamp_file(path) or path.suffix.lower() == ".json")


def _standing_for(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.iterdir() if file.is_file() and not is_hidden(file.name))
    videos = list(filter(is_video, files))
    described = [file for file in files if file.name == CAPTURE_FILE]
    described = described or list(filter(is_lamp_file, files))
    if described or sum(file.suffix.lower() in IMAGE_SUFFIXES for file in files) < 2:
        return described or videos
    if videos:
        logger.info("%s: using its photos, and passing over %s", folder, ", ".join(video.name for video in videos))
    return []


def _without_maps(photos: list[Path]) -> list[Path]:
    """A word that several names share, as in `metal_1` and `metal_2`, describes the surface and not the file."""
    named = [name for names in name_maps([File(photo) for photo in photos])[0] for name in names]
    words = Counter(name.word for name in named)
    maps = {name.file.path for name in named if words[name.word] == 1 and not name.tag.short and len(photos) > 1}
    for file in sorted(maps):
        logger.info("passing over %s: it is named as a map", file)
    return [photo for photo in photos if photo not in maps]
