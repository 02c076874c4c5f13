"""Searching files, folders and zips for materials."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from svbrdf.errors import Advice, Message, Option, UserError, some_of
from svbrdf.io.files import File, member_parts, natural_order, real_path, unique_names, walk, zip_members
from svbrdf.io.images.decoding import read_header
from svbrdf.io.images.headers import CAMERA_SUFFIXES, Header
from svbrdf.io.materials import strips
from svbrdf.io.materials.folders import DOCUMENT, OUR_MAPS
from svbrdf.io.materials.map_names import name_maps
from svbrdf.io.materials.map_reading import read_set
from svbrdf.io.materials.map_sets import MapSet, sets_among
from svbrdf.io.materials.map_tags import SPARE, packing
from svbrdf.io.materials.notes import is_our_document, notes_in
from svbrdf.io.materials.parquet import shard_sources
from svbrdf.io.materials.sources import MaterialSource
from svbrdf.io.paths import Paths, as_paths

EXPORT_FOLDERS = ("maps", "strip", "gltf", "materialx", "usd", "blender", "unity", "unreal", "godot")
"""The subfolders of a material folder that `--export` fills."""
_GENERIC_FOLDER = re.compile(r"textures?|maps|images|downloads|\d+k|", re.IGNORECASE)


@dataclass
class Found:
    sources: list[MaterialSource] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What looked like a material and cannot be used, and why."""
    skipped: list[str] = field(default_factory=list)
    """Images that are no fault and are not used, such as previews, and why."""
    photos: dict[Path, str] = field(default_factory=dict)
    """Images that are no strip and lie beside no maps, each with any line about it in `problems` or `skipped`."""


def find_materials(paths: Paths, *, channel_order: str | None = None) -> Found:
    """Every material in the given folders, zips, parquet shards and strips, sorted by name.

    One map's file stands for its set, and `PATH#NAME` for the material of that name in PATH.
    Maps are told by their names alone. Pixels are decoded only to learn a strip's layout, and strips of
    one size in one folder share what the first has shown. `channel_order`, such as "ORM", says what the channels
    of a packed map hold where its name does not.
    """
    search = _Search(channel_order)
    for path in as_paths(paths):
        if not path.exists():
            search.sources.append(_pick_by_name(path, channel_order))
        elif path.is_dir():
            search.tree(_folders(path, search.problems))
        elif path.name == DOCUMENT:
            search.tree(islice(_folders(path.parent, search.problems), 1))
        elif path.suffix.lower() in (".zip", ".parquet"):
            search.container(path)
        else:
            search.file(File(path))
    distinct = {(tuple(map(os.path.realpath, source.files)), source.key): source for source in search.sources}
    sources = sorted(distinct.values(), key=lambda source: (natural_order(source.name), source.files, source.key))
    names = unique_names(source.name for source in sources)
    sources = [replace(source, name=name) for source, name in zip(sources, names, strict=True)]
    return Found(sources, list(dict.fromkeys(search.problems)), list(dict.fromkeys(search.skipped)), search.photos)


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


def _folders(root: Path, problems: list[str]) -> Iterator[tuple[Path, str, list[File]]]:
    return ((folder, real_path(folder).name, list(map(File, files))) for folder, files in walk(root, problems))


class _Search(Found):
    """Each method adds what it finds."""

    def __init__(self, channel_order: str | None) -> None:
        super().__init__()
        self._packing = None if channel_order is None else packing(channel_order)
        self._neighbours: dict[Path, dict[File, tuple[MapSet, str]]] = {}
        """By folder and file: the set that the file is in, and its name."""
        self._layouts: dict[tuple[File, tuple[int, int]], strips.Layout] = {}
        """By folder and size: what wide strips have shown."""

    def tree(self, folders: Iterable[tuple[Path, str, list[File]]]) -> None:
        """`folders` are on disk or in a zip, parents first, each with its name and its files."""
        held: dict[Path, list[MapSet]] = defaultdict(list)
        exports: set[Path] = set()
        for folder, name, files in folders:
            around = held[folder.parent]
            if folder.parent in exports or (folder.name in EXPORT_FOLDERS and any(each.plain for each in around)):
                exports.add(folder)
                self.skipped.append(f"{folder}: an export of the material around it")
                continue
            held[folder], loose = self._sets_among(files)
            for chosen, title in _with_titles(held[folder], name):
                self._add_set(chosen, title)
            near_maps = bool(around or held[folder])
            for file in loose:
                if file.stem.lower() == "preview" and not _is_strip_shaped(file, or_wide=False):
                    self.skipped.append(f"{file}: a preview")
                else:
                    self._add_strip(file, near_maps=near_maps)
            for file in files:
                if file.member is not None:
                    self.skipped += [f"{file}: a zip in a zip; unzip the outer one"] if file.suffix == ".zip" else []
                elif file.suffix in CAMERA_SUFFIXES and not near_maps:
                    self.photos[file.path] = ""
                elif file.suffix == ".zip" and any(file.path.with_suffix("").glob("[!.]*")):
                    self.skipped.append(f"{file}: it is unpacked beside itself")
                elif file.suffix in (".zip", ".parquet"):
                    self.container(file.path)

    def container(self, path: Path) -> None:
        try:
            if path.suffix.lower() == ".parquet":
                self.sources += shard_sources(path)
                return
            members = zip_members(path)
        except UserError as error:
            self.problems.append(str(error))
            return
        folders, before = defaultdict(list), len(self.sources)
        for member in members:
            folders["", *member_parts(member)[:-1]].append(File(path, member))
        names = {parts: path.stem if _GENERIC_FOLDER.fullmatch(parts[-1]) else parts[-1] for parts in sorted(folders)}
        self.tree((path.joinpath(*parts), name, folders[parts]) for parts, name in names.items())
        if len(self.sources) == before:
            self.skipped.append(f"{path}: holds no material")

    def file(self, file: File) -> None:
        """One that the user named: a map of a set, or else a strip."""
        # A strip's folder may be too large to list. But a long plank's map is as wide as a strip.
        with suppress(UserError):
            if _is_strip_shaped(file) and self._layout(file, read_header(file)):
                return self._add_strip(file, named=True)
        if (folder := file.path.parent) not in self._neighbours:
            _, name, files = next(_folders(folder, self.problems), (folder, "", []))
            titled = _with_titles(self._sets_among(files)[0], name)
            self._neighbours[folder] = {own.file: (each, title) for each, title in titled for own in each.names}
        found = self._neighbours[folder].get(file)
        return self._add_set(*found) if found else self._add_strip(file, named=True)

    def _sets_among(self, files: list[File]) -> tuple[list[MapSet], list[File]]:
        """The sets of one folder, usable or not, and its other images."""
        extras = [extra.name for file in files if file.name == DOCUMENT for extra in _own_extras(file)]
        candidates, loose = sets_among([file for file in files if file.name not in extras], self._packing)
        sets = []
        for chosen in candidates:
            # Strips may be called `rough_tiles.png` and `metal_tiles.png`.
            if chosen.missing and any(_is_strip_shaped(name.file) for name in chosen.names):
                loose += [name.file for name in chosen.names]
            else:
                sets.append(chosen)
        return sets, sorted(loose, key=str)

    def _add_set(self, found: MapSet, title: str) -> None:
        ours = found.document if found.document and is_our_document(found.document) else None
        # Whatever else lies in our folder has no say.
        chosen = MapSet.choose([name for name in found.names if name.file.stem.lower() in OUR_MAPS]) if ours else found
        if missing := chosen.missing + ["specular"] * bool(ours and "specular" not in chosen.maps):
            first, has = found.names[0].file, ", ".join(name.file.name for name in found.names)
            lack = f"{str(first).removesuffix(first.name) or './'} has no {' or '.join(missing)} map to go with {has}"
            self.problems.append(Message(lack, _advice(chosen)))
            return
        for other in found.names:
            if other.file not in chosen.files:
                why = "not a map that svbrdf uses" if other.role in SPARE else "the other maps serve"
                self.skipped.append(f"{other.file}: {why}")
        normal = chosen.maps["normal"].name.file
        self.sources.append(
            MaterialSource(
                name=title,
                kind="folder" if ours or chosen.plain else "download",
                files=tuple(dict.fromkeys(file.path for file in (*chosen.files, ours) if file)),
                key=normal.member or normal.name,
                unused=tuple(file.name for file in chosen.unused),
                spare=(*found.unused, *_own_extras(ours)),
                reader=partial(read_set, replace(chosen, document=ours)),
            )
        )

    def _layout(self, file: File, header: Header, *, near_maps: bool = False) -> strips.Layout | None:
        wide, alike = strips.is_wide(header.size), (file.beside(DOCUMENT), header.size)
        layout = strips.recorded_layout(file, header) or self._layouts.get(alike)
        # Libraries keep previews and renders beside their maps, too many to decode on the off chance.
        if layout is None and (wide or not near_maps) and (layout := strips.detect_layout(file, header)) and wide:
            self._layouts[alike] = layout
        return layout

    def _add_strip(self, file: File, *, named: bool = False, near_maps: bool = False) -> None:
        try:
            layout = self._layout(file, header := read_header(file), near_maps=near_maps)
        except UserError as error:
            self.problems.append(str(error))
            return
        if layout:
            self.sources += strips.strip_sources(file, layout)
        elif strips.is_wide(header.size):
            self.problems.append(strips.why_no_strip(file, header.size))
        elif any(name.role == "normal" for names in name_maps([file])[0] for name in names):
            self.problems.append(f"{file} is named as a normal map, but no other map shares its name")
        else:
            line = strips.why_no_strip(file, header.size) if named else f"{file}: neither a map of a set nor a strip"
            (self.problems if named else self.skipped).append(line)
            if not near_maps and file.member is None:
                self.photos[file.path] = line


def _own_extras(document: File | None) -> list[File]:
    with suppress(UserError):  # It is reported when the material is read.
        return [document.beside(f"{name}.png") for name in notes_in(document).extras] if document else []
    return []


def _is_strip_shaped(file: File, or_wide: bool = True) -> bool:
    """Whether the header alone speaks for a strip. A file that cannot be read is reported elsewhere."""
    try:
        header = read_header(file)
    except UserError:
        return False
    return strips.TEXT_KEY in header.text or (or_wide and strips.is_wide(header.size))


def _with_titles(sets: list[MapSet], folder_name: str) -> Iterator[tuple[MapSet, str]]:
    alone = len(sets) == 1 and not _GENERIC_FOLDER.fullmatch(folder_name)
    shortest = [min(each.names, key=lambda name: (len(name.label), len(name.ending))) for each in sets]
    uses = Counter(name.label for name in shortest)
    for each, name in zip(sets, shortest, strict=True):
        own = "_".join([name.label or folder_name, *(name.ending if uses[name.label] > 1 else ())])
        yield each, folder_name if alone else own


def _advice(chosen: MapSet) -> str:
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
    for name in chosen.names if "roughness" in chosen.missing else ():
        if name.word == "s":
            return f". If {name.file.name} is smoothness and not specular, end its name in _Gloss"
    return ""
