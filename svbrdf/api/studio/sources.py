"""What the user brings: telling a photo from a scan or a material, and reading it."""

import itertools
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from jaxtyping import Float
from torch import Tensor

from svbrdf.api.studio.settings import Kind
from svbrdf.api.studio.shelf import LONGEST_NAME, SOURCES, Item
from svbrdf.color import linear_to_srgb
from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.io.files import File, member_parts, unique_names, walk, zip_members
from svbrdf.io.images import encode_image
from svbrdf.io.materials import find_material, find_materials
from svbrdf.io.materials.map_names import name_maps
from svbrdf.io.photo_sets import find_photo_set, is_live_clip, split_sets
from svbrdf.io.photos import Photo, is_video, photo_size, read_photo
from svbrdf.io.roles import azimuths_in_names, folder_role
from svbrdf.io.videos import read_frames
from svbrdf.material import size_within
from svbrdf.material.metalness import to_metalness
from svbrdf.material.resampling import resize

MAX_BYTES, MAX_FILES = 4 * 2**30, 500
"""Of what is brought at once."""


def check_amount(what: str, size: int, count: int = 1) -> None:
    if size > MAX_BYTES or count > MAX_FILES:
        raise UserError(f"{what} is too much: the app takes {MAX_BYTES >> 30} GiB and {MAX_FILES} files at once")


def place_for(folder: Path, name: str) -> Path:
    """Where in `folder` to put a file that a browser calls `name`, such as `bricks/normal.png`. It replaces none."""
    # A name is kept where the system allows, since an `.lp` file may refer to it. JSON needs it to be UTF-8.
    parts = name.encode(errors="replace").decode().split("/")
    if any(part in ("", ".", "..") for part in parts):
        raise UserError(f"{name!r} is no name of a file")
    path = folder.joinpath(*(unique_names([part])[0] if os.name == "nt" else part for part in parts))
    path.parent.mkdir(parents=True, exist_ok=True)
    numbered = (path.with_stem(path.stem + f"-{count}" * (count > 1)) for count in itertools.count(1))
    return next(each for each in numbered if not each.exists())


def copy_in(paths: Sequence[Path], folder: Path) -> None:
    """Of a folder, all its files but the hidden ones."""
    files: list[tuple[Path, str]] = []
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist")
        home = path.resolve() if path.is_dir() else path
        for file in (file for _, inside in walk(home, []) for file in inside) if path.is_dir() else [path]:
            files += [(file, file.relative_to(home.parent).as_posix())] if file.is_file() else []
            check_amount(str(path), 0, len(files))
    check_amount(str(paths[0]), sum(file.stat().st_size for file, _ in files))
    for file, name in files:
        shutil.copyfile(file, place_for(folder, name))


def grouped(folder: Path) -> list[list[Path]]:
    """One group for each material. A folder, a zip or a video stands alone, and the other files belong together.

    So do folders that are named by a role, such as `crossed`. The clips of Live Photos are passed over.
    """
    entries = sorted(path for path in folder.iterdir() if not is_live_clip(path))
    folders = [path for path in entries if path.is_dir() and not folder_role(path)]
    files = [path for path in entries if path.is_file() and (is_video(path) or path.suffix.lower() == ".zip")]
    loose = [path for path in entries if path not in folders + files]
    surfaces = [each for path in folders for each in _surfaces_in(path)]
    return [[path] for path in surfaces + files] + [loose] * bool(loose)


def _surfaces_in(folder: Path) -> list[Path]:
    """Its subfolders, where `scan` would take each for a material."""
    sets = [] if find_materials(folder).sources else split_sets([folder])
    return [paths[0] for paths in sets] if len(sets) > 1 else [folder]


def identify(scratch: Path, leading: Sequence[str] = ()) -> tuple[Item, Photo]:
    """The material that the one group in `scratch` makes, and its `first_picture`.

    Loose photos with the names in `leading` come first, in that order.
    """
    entries = sorted((folder := scratch / SOURCES).iterdir())
    path = entries[0] if len(entries) == 1 else folder

    def made(kind: Kind, name: str, source: Path, files: Sequence[Path], listed: bool = False) -> tuple[Item, Photo]:
        first = first_picture(kind, files[0] if listed else source)
        return Item(
            id=scratch.name,
            name=name[:LONGEST_NAME].strip() or "Material",
            kind=kind,
            source=source.relative_to(scratch).as_posix(),
            files=[file.name for file in files],
            listed=listed,
            size=(first.pixels.shape[1], first.pixels.shape[2]),
            created=time.time(),
        ), first

    def material() -> tuple[Item, Photo]:
        found = find_material(path)
        loose = path == folder and found.name == SOURCES
        return made("material", _name_of_maps(found.files) if loose else found.name, path, found.files)

    if (path.is_dir() or path.suffix.lower() == ".zip") and find_materials(path).sources:
        return material()
    if path.suffix.lower() == ".zip" and path.is_file():
        path = _unpacked(path)
    given = find_photo_set([path])
    if not (files := given.files):
        return material()
    if outside := [file for file in files if not file.resolve().is_relative_to(folder)]:
        raise UserError(f"{given.description} names {outside[0]}, which was not brought with it")
    if path == folder and not given.description:
        files = sorted(files, key=lambda file: [*leading, file.name].index(file.name))
    name = _name_of_photos(files) if path == folder else given.name
    if given.is_video or len(files) > 1:
        return made("scan", name, path, files, files != given.files)
    try:
        return made("photo", name, files[0], files)
    except UserError:
        with suppress(UserError):
            return material()  # a strip
        raise


def _unpacked(archive: Path) -> Path:
    """A folder in the zip's place, with its files and without the folders that they all lie in."""
    members = {member: member_parts(member) for member in zip_members(archive)}
    check_amount(archive.name, 0, len(members))
    shared = len(os.path.commonprefix([parts[:-1] for parts in members.values()]))  # noqa: RUF071 (lists of names)
    (folder := archive.with_suffix("")).mkdir()
    size = 0
    for member, parts in members.items():
        with File(archive, member).open() as stream:
            content = stream.read()
        check_amount(archive.name, size := size + len(content))
        write_bytes(place_for(folder, "/".join(parts[shared:])), content)
    archive.unlink()
    return folder


def _name_of_photos(files: Sequence[Path]) -> str:
    """That of the first. If it tells the lamp's side: the words that all start with, or else the date."""
    if azimuths_in_names(files)[0] is None:
        return files[0].stem
    words = [re.split("[-_. ]+", file.stem) for file in files]
    return " ".join(os.path.commonprefix(words)) or time.strftime("Scan %Y-%m-%d")  # noqa: RUF071


def _name_of_maps(files: Sequence[Path]) -> str:
    spellings = [each.spelling for names in name_maps(list(map(File, files)))[0] for each in names]
    return min(filter(None, spellings), key=len, default="Material")


def first_picture(kind: Kind, path: Path) -> Photo:
    if kind == "material":
        return Photo(to_metalness(find_material(path).read().material)[0], path)
    file = find_photo_set([path]).files[0]
    if not is_video(file):
        rows, columns = photo_size(file)
        check_memory(24 * rows * columns, f"{file} at {columns} × {rows}")
        return read_photo(file)
    with closing(read_frames(file)) as frames:  # type: ignore[type-var]
        for frame in frames:
            return frame.photo()
    raise UserError(f"{file} holds no pictures")


def jpeg(image: Float[Tensor, "3 h w"], side: int) -> bytes:
    """Of linear light, with a longer side of at most `side`."""
    small = resize(image, size_within(image.shape[1:], side))
    return encode_image(small, ".jpg", curve=lambda band: linear_to_srgb(band.clamp(0, 1)))
