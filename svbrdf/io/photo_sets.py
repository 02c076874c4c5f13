"""The photos of one surface, as a user names them: files, a folder, a video, an `.lp` file or a capture."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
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
from svbrdf.io.roles import Patterns, folder_role, given_role, named_roles

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PhotoFiles:
    name: str
    files: list[Path]
    """The photos, or the one video."""
    description: Path | None = None
    """The file that gave `directions` or `capture`."""
    directions: dict[Path, Float[Tensor, "3"]] | None = None
    capture: Capture | None = None
    unused: dict[str, str] = field(default_factory=dict)
    """By name, why a photo or a subfolder is none of `files`."""
    ball_files: Sequence[Path] = ()
    """Those of `files` that were given as shots of a mirror ball."""

    def with_ball(self, folder: Path) -> "PhotoFiles":
        shots = _photos_in_order([folder], ())
        others = [file for file in self.files if real_path(file) not in map(real_path, shots)]
        unused = {name: why for name, why in self.unused.items() if name != f"{folder.name}/"}
        return replace(self, files=others + shots, ball_files=shots, unused=unused)

    @property
    def is_video(self) -> bool:
        return is_video(self.files[0])


def split_sets(paths: list[Path], masks: Collection[Path] = (), patterns: Patterns | None = None) -> list[list[Path]]:
    """The paths of each surface: every folder, video and `.lp` or capture file is one.

    Loose photos join the only one, or else are one more. A folder with nothing of its own stands for its subfolders,
    unless each of them holds a single photo. Folders that are named by a role are parts of the one beside them.
    """
    paths = [path for path in {real_path(path): path for path in paths}.values() if not is_live_clip(path)] or paths
    loose = [path for path in paths if not path.is_dir() and not _is_whole_set(path)]
    sets = [[each] for path in paths if path not in loose for each in _surfaces_in(path, masks, patterns)]
    wholes = [each for each in sets if not _is_part(each[0], patterns)]
    if not sets or (len(wholes) <= 1 and (loose or len(wholes) < len(sets))):
        return [sorted(paths, key=lambda path: _is_part(path, patterns))]
    return [*sets, loose] if loose else sets


def _surfaces_in(path: Path, masks: Collection[Path], patterns: Patterns | None) -> list[Path]:
    if not path.is_dir() or _standing_for(path) or len(_own_photos(path, masks)) > 1:
        return [path]
    folders = (folder for folder, files in walk(path, []) if not files or written_by(files[0]) in MAKERS_OF_PHOTOS)
    found = [folder for folder in folders if _standing_for(folder) or len(_own_photos(folder, masks)) > 1]
    wholes = Counter(folder.parent for folder in found if not _is_part(folder, patterns))
    homes = {each.parent if _is_part(each, patterns) and wholes[each.parent] <= 1 else each for each in found}
    return sorted((folder for folder in homes if homes.isdisjoint(folder.parents)), key=natural_order) or [path]


def is_live_clip(path: Path) -> bool:
    """Whether it is the few seconds of video that a phone saves beside a still of the same name."""
    stills = (suffix for each in (".jpg", ".jpeg", ".heic") for suffix in (each, each.upper()))
    return is_video(path) and any(path.with_suffix(suffix).is_file() for suffix in stills)


def set_name(paths: list[Path]) -> str:
    """That of the folder, the video or the first photo. An `.lp` or capture file has its folder's."""
    first = paths[0] if paths else Path()
    if first.is_dir():
        return real_path(first).name
    return (_is_whole_set(first) and not is_video(first) and real_path(first).parent.name) or first.stem


def find_photo_set(paths: list[Path], masks: Collection[Path] = (), patterns: Patterns | None = None) -> PhotoFiles:
    """A folder stands for its capture file, else for its `.lp` file, else for its photos, else for its video."""
    if not paths:
        raise UserError("give photos, a folder of them, a video or an .lp file")
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist")
    name, folder = set_name(paths), paths[0] if len(paths) == 1 and paths[0].is_dir() else None
    whole = _standing_for(folder) if folder else list(filter(_is_whole_set, paths))
    if not whole:
        photos = _photos_in_order(paths, masks)
        own = [photo for photo in photos if photo.parent in paths or photo in paths]
        others = [each for each in photos if each not in own and not _is_part(each.parent, patterns) and len(own) > 1]
        apart = {f"{each.parent.name}/": "a subfolder may show another surface; scan it apart" for each in others}
        return PhotoFiles(name, [photo for photo in photos if photo not in others], unused=apart)
    if len(paths) > 1 or len(whole) > 1:
        raise UserError(f"{whole[0]} is a whole set of photos: give it alone")
    if is_video(whole[0]):
        return PhotoFiles(name, whole)
    if not is_lamp_file(whole[0]):
        capture = read_capture(whole[0], need_positions=False)
        return PhotoFiles(name, capture.files, whole[0], capture=capture)

    beside = _without_maps(_own_photos(folder or whole[0].parent, masks))
    lamps = read_lamp_positions(whole[0], beside)
    listed = set(map(real_path, lamps.files))
    roles = zip(beside, named_roles(beside, patterns), strict=True)
    more = {file: role for file, role in roles if real_path(file) not in listed and folder}
    helpers = [file for file, role in more.items() if role not in (None, "lamp", "mask")]
    unused = {file.name: f"{whole[0].name} does not list it" for file in more if file not in helpers}
    directions = dict(zip(lamps.files, lamps.directions, strict=True))
    return PhotoFiles(name, lamps.files + helpers, whole[0], directions, unused=unused)


def _photos_in_order(paths: list[Path], masks: Collection[Path]) -> list[Path]:
    """Files as they are given. Those of a folder come with 2 before 10, without `masks` and any named as a map."""
    photos = []
    for path in paths:
        found = [file for file in find_photos(path) if file == path or real_path(file) not in map(real_path, masks)]
        photos += sorted(_without_maps(found), key=_as_numbered) if path.is_dir() else found
    return list({photo.absolute(): photo for photo in photos}.values())


def _as_numbered(file: Path) -> tuple[list[str | int], str]:
    """Scanners write `Scan.jpg` first, and then `Scan 1.jpg` or `Scan (2).jpg`."""
    return natural_order(file.with_suffix("")), file.suffix


def _is_whole_set(path: Path) -> bool:
    return not path.is_dir() and (is_video(path) or is_lamp_file(path) or path.suffix.lower() == ".json")


def _is_part(path: Path, patterns: Patterns | None) -> bool:
    """Whether it is a folder with the photos of one role."""
    if not path.is_dir():
        return False
    return bool(folder_role(path)) or bool(
        patterns and all(given_role(file, patterns) for file in _own_photos(path, ()) or [path])
    )


def _own_files(folder: Path) -> list[Path]:
    """Without its subfolders' files, and our own results."""
    files = (file for file in folder.iterdir() if file.is_file() and not is_hidden(file.name))
    return sorted((file for file in files if written_by(file) in MAKERS_OF_PHOTOS), key=_as_numbered)


def _own_photos(folder: Path, masks: Collection[Path]) -> list[Path]:
    images = (file for file in _own_files(folder) if file.suffix.lower() in IMAGE_SUFFIXES)
    return [file for file in images if real_path(file) not in map(real_path, masks)]


def _standing_for(folder: Path) -> list[Path]:
    """RelightLab writes an `.lp` file for each ball, and RTIBuilder keeps its own in a subfolder."""
    if (folder / CAPTURE_FILE).is_file():
        return [folder / CAPTURE_FILE]
    files = _own_files(folder)
    if lamps := [*filter(is_lamp_file, files), *sorted(folder.glob("assembly-files/*.lp"))]:
        return [min(lamps, key=lambda file: len(file.name))]
    videos = [file for file in files if is_video(file) and not is_live_clip(file)]
    if len(_own_photos(folder, ())) < 2:
        return videos
    if videos:
        logger.info("%s: using its photos, and passing over %s", folder, ", ".join(video.name for video in videos))
    return []


def _without_maps(photos: list[Path]) -> list[Path]:
    """A word that several names share, as in `metal_1` and `metal_2`, describes the surface and not the file."""
    named = [name for names in name_maps([File(photo) for photo in photos])[0] for name in names]
    words = Counter(name.word for name in named)
    maps = {name.file.path for name in named if words[name.word] == 1 and not name.tag.short and len(photos) > 1}
    maps -= {photo for photo, role in zip(photos, named_roles(photos), strict=True) if role}
    for file in sorted(maps):
        logger.info("passing over %s: it is named as a map", file)
    return [photo for photo in photos if photo not in maps]
