"""Searching files, folders and zips for materials."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from svbrdf.errors import Advice, Message, Option, UserError, some_of
from svbrdf.io.files import File, is_hidden, member_parts, natural_order, real_path, unique_names, walk, zip_members
from svbrdf.io.images.decoding import read_header
from svbrdf.io.images.headers import CAMERA_SUFFIXES
from svbrdf.io.materials import strips
from svbrdf.io.materials.folders import DOCUMENT, OUR_MAPS
from svbrdf.io.materials.map_names import MapName, name_maps
from svbrdf.io.materials.map_reading import read_set
from svbrdf.io.materials.map_sets import MapSet, sets_among
from svbrdf.io.materials.map_tags import SPARE, Tag, packing
from svbrdf.io.materials.notes import is_our_document, notes_in
from svbrdf.io.materials.parquet import shard_sources
from svbrdf.io.materials.sources import MaterialSource
from svbrdf.io.paths import Paths, as_paths

EXPORT_FOLDERS = ("maps", "strip", "gltf", "materialx", "usd", "blender", "unity", "unreal", "godot")
"""The subfolders of a material folder that `--export` fills."""
_GENERIC_FOLDER = re.compile(r"textures?|maps|images|downloads|\d+k|", re.IGNORECASE)

_Set = tuple[list[MapName], MapSet]


@dataclass
class Found:
    sources: list[MaterialSource] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What looked like a material and cannot be used, and why."""
    skipped: list[str] = field(default_factory=list)
    """Images that are no fault and are not used, such as previews, and why."""
    photos: list[Path] = field(default_factory=list)
    """Images that are no strip and lie beside no maps."""
    about_photos: set[str] = field(default_factory=set)
    """The `problems` and `skipped` that say only that one of `photos` is no material."""


@dataclass
class _Search(Found):
    packing: Tag | None = None
    neighbours: dict[Path, dict[Path, tuple[_Set, str]]] = field(default_factory=dict)
    """By folder and file: the set that the file is in, and its name."""


def find_materials(paths: Paths, *, channel_order: str | None = None) -> Found:
    """Every material in the given folders, zips, parquet shards and strips, sorted by name.

    One map's file stands for its set, and `PATH#NAME` for the material of that name in PATH.
    Maps are told by their names alone. Pixels are decoded only to learn a strip's layout, and strips of
    one size in one folder share what the first has shown. `channel_order`, such as "ORM", says what the channels
    of a packed map hold where its name does not.
    """
    found = _Search(packing=None if channel_order is None else packing(channel_order))
    for path in as_paths(paths):
        if not path.exists():
            found.sources.append(_pick_by_name(path, channel_order))
        elif path.is_dir():
            tree = walk(path, found.problems)
            _search_tree(((folder, real_path(folder).name, list(map(File, files))) for folder, files in tree), found)
        elif path.suffix.lower() in (".zip", ".parquet"):
            _search_container(path, found)
        else:
            _search_file(path, found)
    distinct = {(tuple(map(os.path.realpath, source.files)), source.key): source for source in found.sources}
    sources = sorted(distinct.values(), key=lambda source: (natural_order(source.name), source.files, source.key))
    names = unique_names(source.name for source in sources)
    return Found(
        [replace(source, name=name) for source, name in zip(sources, names, strict=True)],
        list(dict.fromkeys(found.problems)),
        list(dict.fromkeys(found.skipped)),
        list(dict.fromkeys(found.photos)),
        found.about_photos,
    )


def list_names(sources: Sequence[MaterialSource]) -> str:
    return some_of([source.name for source in sources], 12)


def _pick_by_name(path: Path, channel_order: str | None) -> MaterialSource:
    place, _, name = str(path).rpartition("#")
    if not place or not Path(place).exists():
        raise UserError(f"{path} does not exist")
    sources = find_materials(place, channel_order=channel_order).sources
    for source in sources:
        if source.name == name:
            return source
    raise UserError(f"{place} holds no material named '{name}'; it has: {list_names(sources) or 'none'}")


def _search_tree(folders: Iterable[tuple[Path, str, list[File]]], found: _Search) -> None:
    """`folders` are on disk or in a zip, parents first, each with its name and its files."""
    with_maps: set[Path] = set()
    materials: set[Path] = set()
    exports: set[Path] = set()
    for folder, name, files in folders:
        if folder.parent in exports or (folder.parent in materials and folder.name in EXPORT_FOLDERS):
            exports.add(folder)
            found.skipped.append(f"{folder}: an export of the material around it")
            continue
        sets = _search_folder(name, files, found, near_maps=folder.parent in with_maps)
        if sets:
            with_maps.add(folder)
        if any(chosen.plain for _, chosen in sets):
            materials.add(folder)
        for file in files:
            if file.member is not None:
                found.skipped += [f"{file}: a zip in a zip; unzip the outer one"] if file.suffix == ".zip" else []
            elif file.suffix == ".zip" and any(file.path.with_suffix("").glob("[!.]*")):
                found.skipped.append(f"{file}: it is unpacked beside itself")
            elif file.suffix in (".zip", ".parquet"):
                _search_container(file.path, found)


def _search_container(path: Path, found: _Search) -> None:
    try:
        if path.suffix.lower() == ".parquet":
            found.sources += shard_sources(path)
            return
        members = zip_members(path)
    except UserError as error:
        found.problems.append(str(error))
        return
    folders = defaultdict(list)
    for member in members:
        folders["", *member_parts(member)[:-1]].append(File(path, member))
    before = len(found.sources)
    names = {parts: path.stem if _GENERIC_FOLDER.fullmatch(parts[-1]) else parts[-1] for parts in sorted(folders)}
    _search_tree(((path.joinpath(*parts), name, folders[parts]) for parts, name in names.items()), found)
    if len(found.sources) == before:
        found.skipped.append(f"{path}: holds no material")


def _search_file(path: Path, found: _Search) -> None:
    """A file that the user named: a map or the material.json of a set, or else a strip."""
    if path.name == DOCUMENT:
        _search_folder(real_path(path.parent).name, _files_in(path.parent), found)
        return
    if _is_strip_shaped(File(path)):
        # A long plank's map is as wide as a strip, so its set is still looked for.
        as_strip = Found()
        _add_strip(File(path), as_strip, {}, named=True)
        if as_strip.sources:
            found.sources += as_strip.sources
            return
    if path.parent not in found.neighbours:
        sets, _ = _sets_among(_files_in(path.parent), found.packing)
        titled = zip(sets, _set_names(real_path(path.parent).name, sets), strict=True)
        found.neighbours[path.parent] = {name.file.path: (entry, title) for entry, title in titled for name in entry[0]}
    if path in found.neighbours[path.parent]:
        (names, chosen), title = found.neighbours[path.parent][path]
        _add_set(names, chosen, title, found)
    else:
        _add_strip(File(path), found, {}, named=True)


def _files_in(folder: Path) -> list[File]:
    return [File(path) for path in sorted(folder.iterdir()) if not is_hidden(path.name)]


def _search_folder(folder_name: str, files: list[File], found: _Search, near_maps: bool = False) -> list[_Set]:
    """Returns the folder's sets of maps, usable or not."""
    sets, loose = _sets_among(files, found.packing)
    for (names, chosen), title in zip(sets, _set_names(folder_name, sets), strict=True):
        _add_set(names, chosen, title, found)
    layouts: dict[tuple[int, int], strips.Layout] = {}
    for file in loose:
        if file.stem.lower() == "preview" and not _is_strip_shaped(file, or_wide=False):
            found.skipped.append(f"{file}: a preview")
        else:
            _add_strip(file, found, layouts, near_maps=near_maps or bool(sets))
    if not sets and not near_maps:
        found.photos += [file.path for file in files if file.suffix in CAMERA_SUFFIXES and file.member is None]
    return sets


def _own_extras(document: File) -> list[File]:
    with suppress(UserError):  # It is reported when the material is read.
        return [document.beside(f"{name}.png") for name in notes_in(document).extras]
    return []


def _sets_among(files: list[File], packing: Tag | None) -> tuple[list[_Set], list[File]]:
    extras = [extra.name for file in files if file.name == DOCUMENT for extra in _own_extras(file)]
    candidates, loose = sets_among([file for file in files if file.name not in extras], packing)
    sets = []
    for names, chosen in candidates:
        # Strips may be called `rough_tiles.png` and `metal_tiles.png`.
        if chosen.missing and any(_is_strip_shaped(name.file) for name in names):
            loose += [name.file for name in names]
        else:
            sets.append((names, chosen))
    return sets, sorted(loose, key=str)


def _is_strip_shaped(file: File, or_wide: bool = True) -> bool:
    """Whether the header alone speaks for a strip. A file that cannot be read is reported elsewhere."""
    try:
        header = read_header(file)
    except UserError:
        return False
    return strips.TEXT_KEY in header.text or (or_wide and strips.is_wide(header.size))


def _set_names(folder_name: str, sets: list[_Set]) -> list[str]:
    if len(sets) == 1 and not _GENERIC_FOLDER.fullmatch(folder_name):
        return [folder_name]
    shortest = [min(names, key=lambda name: (len(name.label), len(name.ending))) for names, _ in sets]
    uses = Counter(name.label for name in shortest)
    return ["_".join([name.label or folder_name, *(name.ending if uses[name.label] > 1 else ())]) for name in shortest]


def _add_set(names: list[MapName], chosen: MapSet, name: str, found: Found) -> None:
    ours = chosen.document is not None and is_our_document(chosen.document)
    spare = chosen.unused
    if ours:
        # Whatever else lies in our folder has no say.
        chosen = MapSet.choose([name for name in names if name.file.stem.lower() in OUR_MAPS], chosen.document)
    if missing := chosen.missing + ["specular"] * (ours and "specular" not in chosen.maps):
        first, has = names[0].file, ", ".join(name.file.name for name in names)
        folder = str(first).removesuffix(first.name) or "./"
        found.problems.append(
            Message(f"{folder} has no {' or '.join(missing)} map to go with {has}", _advice(names, chosen))
        )
        return
    used = chosen.files
    for other in names:
        if other.file not in used:
            why = "not a map that svbrdf uses" if other.role in SPARE else "the other maps serve"
            found.skipped.append(f"{other.file}: {why}")
    files = used + ([chosen.document] if chosen.document and ours else [])
    spare = spare + _own_extras(chosen.document) if chosen.document and ours else spare
    normal = chosen.maps["normal"].name.file
    found.sources.append(
        MaterialSource(
            name=name,
            kind="folder" if ours or chosen.plain else "download",
            files=tuple(dict.fromkeys(file.path for file in files)),
            key=normal.member or normal.name,
            unused=tuple(file.name for file in chosen.unused),
            spare=tuple(spare),
            reader=partial(read_set, chosen if ours else replace(chosen, document=None)),
        )
    )


def _advice(names: list[MapName], chosen: MapSet) -> str:
    """Which file may hold the missing roughness, and how to say so."""
    if chosen.unplaced:
        files, several = " or ".join(file.name for file in chosen.unplaced[:4]), len(chosen.unplaced) > 1
        order = Advice("; or give ", Option("channel_order"), ", such as ORM, to edit, export, inspect, render or view")
        return Message(
            f". The name of {files} does not tell what it holds. If it is a packed map, end its name in _ORM"
            " (G roughness, B metalness, as in glTF), _RMA (R roughness, G metalness), _MRA (R metalness,"
            " G roughness) or _MaskMap (R metalness, A smoothness)",
            "" if several else order,
        )
    for name in names if "roughness" in chosen.missing else ():
        if name.word == "s":
            return f". If {name.file.name} is smoothness and not specular, end its name in _Gloss"
    return ""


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
        if named or wide:
            found.problems.append(line := strips.why_no_strip(file, header.size))
        else:
            found.skipped.append(line := f"{file}: neither one of a set of maps nor a strip")
        if not wide and not near_maps and file.member is None:
            found.photos.append(file.path)
            found.about_photos.add(line)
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
