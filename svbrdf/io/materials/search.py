"""Searching files, folders and zips for materials."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from svbrdf.errors import UserError
from svbrdf.io.files import File, is_hidden, refuse_placeholder, unique_names, walk
from svbrdf.io.images.decoding import read_header
from svbrdf.io.images.headers import IMAGE_SUFFIXES, RAW_SUFFIXES
from svbrdf.io.materials import strips
from svbrdf.io.materials.folders import DOCUMENT
from svbrdf.io.materials.map_names import MapName, name_maps
from svbrdf.io.materials.map_sets import MapSet
from svbrdf.io.materials.parquet import shard_sources
from svbrdf.io.materials.sources import MaterialSource
from svbrdf.io.paths import Paths, as_paths

_CAMERA_SUFFIXES = RAW_SUFFIXES | {".heic", ".heif", ".hif"}
_MAP_SUFFIXES = IMAGE_SUFFIXES - _CAMERA_SUFFIXES
_GENERIC_FOLDER = re.compile(r"textures?|maps|images|downloads|\d+k|", re.IGNORECASE)


@dataclass
class Found:
    sources: list[MaterialSource] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What looked like a material and cannot be used, and why."""
    skipped: list[str] = field(default_factory=list)
    """Images that are no fault and are not used, such as previews, and why."""
    photos: list[Path] = field(default_factory=list)
    """Images that are no strip and lie beside no maps."""


def find_materials(paths: Paths) -> Found:
    """Every material in the given folders, zips, parquet shards and strips, sorted by name.

    One map's file stands for its set, and `PATH#NAME` for the material of that name in PATH.
    Maps are told by their names alone. Pixels are decoded only to learn a strip's layout, and strips of
    one size in one folder share what the first has shown.
    """
    found = Found()
    for path in as_paths(paths):
        _search(path, found)
    distinct = {(tuple(file.resolve() for file in s.files), s.key): s for s in found.sources}
    sources = sorted(distinct.values(), key=lambda source: (_natural(source.name), source.files, source.key))
    names = unique_names(source.name for source in sources)
    return Found(
        [replace(source, name=name) for source, name in zip(sources, names, strict=True)],
        list(dict.fromkeys(found.problems)),
        list(dict.fromkeys(found.skipped)),
        list(dict.fromkeys(found.photos)),
    )


def list_names(sources: Sequence[MaterialSource]) -> str:
    names = ", ".join(source.name for source in sources[:12])
    return names if len(sources) <= 12 else f"{names} and {len(sources) - 12} more"


def _natural(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def _search(path: Path, found: Found) -> None:
    if path.is_dir():
        _search_tree(path, found)
    elif not path.exists():
        found.sources.append(_pick_by_name(path))
    elif path.suffix.lower() in (".zip", ".parquet"):
        _search_container(path, found)
    else:
        _search_file(path, found)


def _pick_by_name(path: Path) -> MaterialSource:
    place, _, name = str(path).rpartition("#")
    if not place or not Path(place).exists():
        raise UserError(f"{path} does not exist")
    sources = find_materials(place).sources
    for source in sources:
        if source.name == name:
            return source
    raise UserError(f"{place} holds no material named '{name}'; it has: {list_names(sources) or 'none'}")


def _search_tree(root: Path, found: Found) -> None:
    with_maps: set[Path] = set()
    for folder, paths in walk(root, found.problems):
        files = [File(path) for path in paths]
        if _search_folder(folder.resolve().name, files, found, near_maps=folder.parent in with_maps):
            with_maps.add(folder)
        for path in paths:
            if path.suffix.lower() == ".zip" and any(path.with_suffix("").glob("[!.]*")):
                found.skipped.append(f"{path}: it is unpacked beside itself")
            elif path.suffix.lower() in (".zip", ".parquet"):
                _search_container(path, found)


def _search_container(path: Path, found: Found) -> None:
    try:
        if path.suffix.lower() == ".parquet":
            found.sources += shard_sources(path)
            return
        with File(path).open() as stream:
            refuse_placeholder(path, stream.read(64))
            members = sorted(name for name in zipfile.ZipFile(stream).namelist() if not name.endswith("/"))
    except UserError as error:
        found.problems.append(str(error))
        return
    folders = defaultdict(list)
    for member in members:
        inside = PurePosixPath(member)
        if not any(map(is_hidden, inside.parts)):
            folders[inside.parent].append(File(path, member))
    before = len(found.sources)
    for folder, files in folders.items():
        _search_folder(path.stem if _GENERIC_FOLDER.fullmatch(folder.name) else folder.name, files, found)
    if len(found.sources) == before:
        found.skipped.append(f"{path}: holds no material")


def _search_file(path: Path, found: Found) -> None:
    """A file that the user named: a map or the material.json of a set, or else a strip."""
    if _is_strip_shaped(File(path)):
        # A long plank's map is as wide as a strip, so its set is still looked for.
        as_strip = Found()
        _add_strip(File(path), as_strip, {}, named=True)
        if as_strip.sources:
            found.sources += as_strip.sources
            return
    neighbours = [File(other) for other in sorted(path.parent.iterdir()) if not is_hidden(other.name)]
    if path.name == DOCUMENT:
        _search_folder(path.parent.resolve().name, neighbours, found)
        return
    sets, _ = _sets_among(neighbours)
    for names in sets:
        if any(name.file.path == path for name in names):
            _add_set(names, neighbours, _set_name(path.parent.resolve().name, names, len(sets)), found)
            return
    _add_strip(File(path), found, {}, named=True)


def _search_folder(folder_name: str, files: list[File], found: Found, near_maps: bool = False) -> bool:
    """Returns whether the folder holds a set of maps."""
    sets, loose = _sets_among(files)
    for names in sets:
        _add_set(names, files, _set_name(folder_name, names, len(sets)), found)
    layouts: dict[tuple[int, int], strips.Layout] = {}
    for file in loose:
        if file.stem.lower() == "preview":
            found.skipped.append(f"{file}: a preview")
        else:
            _add_strip(file, found, layouts, near_maps=near_maps or bool(sets))
    if not sets and not near_maps:
        found.photos += [file.path for file in files if file.suffix in _CAMERA_SUFFIXES and file.member is None]
    return bool(sets)


def _sets_among(files: list[File]) -> tuple[list[list[MapName]], list[File]]:
    """The sets of maps, and the other images. One tagged name, as in `rusty_metal.png`, makes no set."""
    groups, loose = name_maps([file for file in files if file.suffix in _MAP_SUFFIXES])
    sets = []
    for names in groups:
        is_set = len({name.role for name in names} - {"unused"}) >= 2
        # Strips may be called `rough_tiles.png` and `metal_tiles.png`.
        if is_set and MapSet.choose(names).missing:
            is_set = not any(_is_strip_shaped(name.file) for name in names)
        if is_set:
            sets.append(names)
        else:
            loose += [name.file for name in names]
    return sets, sorted(loose, key=str)


def _is_strip_shaped(file: File) -> bool:
    """Whether the header alone speaks for a strip. A file that cannot be read is reported elsewhere."""
    try:
        header = read_header(file)
    except UserError:
        return False
    return strips.is_wide(header.size) or strips.TEXT_KEY in header.text


def _set_name(folder_name: str, names: list[MapName], sets_in_folder: int) -> str:
    label = min((name.label for name in names), key=len)
    if sets_in_folder == 1 and not _GENERIC_FOLDER.fullmatch(folder_name):
        return folder_name
    return label or folder_name


def _add_set(names: list[MapName], neighbours: list[File], name: str, found: Found) -> None:
    document = next((file for file in neighbours if file.name == DOCUMENT), None)
    chosen, first = MapSet.choose(names, document), names[0].file
    if chosen.missing:
        has = ", ".join(name.file.name for name in names)
        folder = str(first).removesuffix(first.name) or "./"
        found.problems.append(f"{folder} has no {' or '.join(chosen.missing)} map to go with {has}")
        return
    for other in names:
        if other.file not in chosen.files:
            why = "not a map that svbrdf uses" if other.role == "unused" else "the other maps serve"
            found.skipped.append(f"{other.file}: {why}")
    files = chosen.files + ([chosen.document] if chosen.document else [])
    normal = chosen.maps["normal"].file
    found.sources.append(
        MaterialSource(
            name=name,
            kind="folder" if chosen.own else "download",
            files=tuple(dict.fromkeys(file.path for file in files)),
            key=normal.member or normal.name,
            reader=chosen.read,
        )
    )


def _add_strip(
    file: File,
    found: Found,
    layouts: dict[tuple[int, int], strips.Layout],
    *,
    named: bool = False,
    near_maps: bool = False,
) -> None:
    """`layouts` holds what wide strips in the same folder have shown, by size."""
    try:
        header = read_header(file)
        wide = strips.is_wide(header.size)
        layout = strips.recorded_layout(file, header) or layouts.get(header.size)
        # Libraries keep previews and renders beside their maps, too many to decode on the off chance.
        if layout is None and (wide or not near_maps):
            layout = strips.detect_layout(file, header)
            if layout and wide:
                layouts[header.size] = layout
    except UserError as error:
        found.problems.append(str(error))
        return
    if layout is None:
        lone = [name for names in name_maps([file])[0] for name in names if name.role == "normal"]
        if lone and not wide:
            found.problems.append(f"{file} is named as a normal map, but no other map shares its name")
            return
        if not wide and not near_maps and file.member is None:
            found.photos.append(file.path)
        if named or wide:
            found.problems.append(strips.why_no_strip(file, header.size))
        else:
            found.skipped.append(f"{file}: neither one of a set of maps nor a strip")
        return
    for row in range(layout.rows):
        found.sources.append(
            MaterialSource(
                name=file.stem if layout.rows == 1 else f"{file.stem}_{row + 1}",
                kind="strip",
                files=(file.path,),
                key=str(row) if file.member is None else f"{file.member}:{row}",
                photo_count=layout.photos,
                reader=partial(strips.read_strip, file, layout, row),
            )
        )
