"""A material kept as one image a map, in our own folder or a library's download: which file serves as which map."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from svbrdf.io.files import File
from svbrdf.io.images.headers import CAMERA_SUFFIXES, IMAGE_SUFFIXES
from svbrdf.io.materials.folders import DOCUMENT
from svbrdf.io.materials.map_names import MapName, likely_keys, name_maps
from svbrdf.io.materials.map_tags import SPARE, Tag
from svbrdf.material import MAP_NAMES

MAP_SUFFIXES = IMAGE_SUFFIXES - CAMERA_SUFFIXES
_BEST_SUFFIXES = (".png", ".tif", ".tiff", ".tga", ".bmp", ".webp", ".jpg", ".jpeg")
"""Lossless before lossy, and all before the rest."""
_POLY_HAVEN_WORDS = ("nor", "norgl", "nordx")


class Holder(NamedTuple):
    name: MapName
    channel: int = 0
    """Of a grey map."""


@dataclass(frozen=True)
class MapSet:
    names: Sequence[MapName]
    """Of all its files, used or not."""
    maps: dict[str, Holder]
    """By role. It has "roughness" or "gloss", and "base colour" or "diffuse"."""
    document: File | None = None
    """A material.json beside a plain `diffuse`, which may be another program's."""
    doubts: list[str] = field(default_factory=list)
    """Names that could mean two things, with what was taken and how to say otherwise."""
    unplaced: list[File] = field(default_factory=list)
    """For a set without roughness: the files that share its name, and whose tag does not tell what they hold."""
    unused: list[File] = field(default_factory=list)
    """Maps of a kind that a material does not hold, such as emission."""

    @staticmethod
    def choose(names: Sequence[MapName], document: File | None = None) -> "MapSet":
        """The best file for each map among the `names` of one set. See `missing` before reading it."""
        held = _holders(names)
        maps: dict[str, Holder] = {role: held[role] for role in ("normal", "height", "opacity") if role in held}
        maps |= next(({role: held[role]} for role in ("roughness", "gloss") if role in held), {})
        color, diffuse, specular = held.get("base colour"), held.get("diffuse"), held.get("specular")
        doubts = []
        if color and diffuse and color.name.word in ("a", "b"):
            doubts.append(
                f"{diffuse.name.file} is read as the colour and {color.name.file.name} is skipped;"
                " if that one is the albedo, end its name in _BaseColor"
            )
            color = None
        # Poly Haven's `spec` scales a dielectric's reflectance; it is not the reflectance itself.
        if (
            specular
            and specular.name.word == "spec"
            and "gloss" not in held
            and any(name.word in _POLY_HAVEN_WORDS for name in names)
        ):
            specular = None

        spelled_out = not color and diffuse and specular and _is_spelled_out(diffuse, specular)
        if "metalness" in held and not spelled_out:
            maps["metalness"] = held["metalness"]
        elif specular:
            maps["specular"] = specular
        if surface := color or diffuse:
            # A set made for the specular workflow has gloss. Beside roughness, the pixels have to tell.
            is_diffuse = "specular" in maps and (spelled_out or "gloss" in held)
            maps["diffuse" if is_diffuse else "base colour"] = surface
        unused = [name.file for name in names if name.role == "unused"]
        return MapSet(names, maps, document if "diffuse" in _stems(names) else None, doubts, unused=unused)

    @property
    def plain(self) -> bool:
        """Named as in our folder, which MatSynth's are too."""
        return _stems(self.names) >= set(MAP_NAMES)

    @property
    def missing(self) -> list[str]:
        needed = {"base colour": "diffuse", "normal": "normal", "roughness": "gloss"}
        return [role for role, other in needed.items() if role not in self.maps and other not in self.maps]

    @property
    def files(self) -> list[File]:
        return sorted({holder.name.file for holder in self.maps.values()}, key=str)


def sets_among(files: Sequence[File], packing: Tag | None = None) -> tuple[list[MapSet], list[File]]:
    """The sets in one folder, and its other images that could be maps or strips.

    One tagged name, as in `rusty_metal.png`, makes no set. A set without roughness that has exactly one unplaced
    file takes `packing` as that file's tag.
    """
    document = next((file for file in files if file.name == DOCUMENT), None)
    groups, loose = name_maps([file for file in files if file.suffix in MAP_SUFFIXES])
    candidates = list(filter(_is_set, groups))
    loose += [name.file for names in groups if not _is_set(names) for name in names]
    keys, strays = {names[0].set_key for names in candidates}, defaultdict(list)
    for file in loose:
        strays[next(filter(keys.__contains__, likely_keys(file)), None)].append(file)

    sets = []
    for names in candidates:
        chosen = MapSet.choose(names, document)
        if "roughness" in chosen.missing:
            unplaced = [name.file for name in names if name.role == "ambiguous" or name.word == "mask"]
            unplaced = unplaced or strays[names[0].set_key]
            if packing and len(unplaced) == 1:
                packed = replace(names[0], file=unplaced[0], word="", tag=packing)
                chosen = MapSet.choose([*(name for name in names if name.file != packed.file), packed], document)
            else:
                chosen = replace(chosen, unplaced=unplaced)
        else:
            chosen = replace(chosen, unused=chosen.unused + strays[names[0].set_key])
        sets.append(chosen)
    placed = {name.file for chosen in sets for name in chosen.names}
    return sets, [file for file in loose if file not in placed]


def _is_set(names: Sequence[MapName]) -> bool:
    return len({name.role for name in names} - {"opacity", *SPARE}) >= 2


def _stems(names: Sequence[MapName]) -> set[str]:
    return {name.file.stem.lower() for name in names}


def _holders(names: Sequence[MapName]) -> dict[str, Holder]:
    held: dict[str, Holder] = {}
    for name in sorted(names, key=_preference):
        for role, channel in name.tag.channels or [(name.role, 0)]:
            held.setdefault(role, Holder(name, channel))
    return held


def _is_spelled_out(diffuse: Holder, specular: Holder) -> bool:
    return not diffuse.name.tag.short and specular.name.word.startswith("specular")


def _preference(name: MapName) -> tuple[object, ...]:
    """Smaller is better. A lone letter comes last, because `_M` beside `_ORM` is more likely a mask."""
    suffix = name.file.suffix
    return (
        name.role != "normal" and len(name.word) == 1,
        name.word in ("a", "b"),
        name.role == "packed",
        -name.resolution,
        name.level_of_detail,
        ("gl", "dx", None).index(name.convention),
        not name.word.startswith("specular"),
        _BEST_SUFFIXES.index(suffix) if suffix in _BEST_SUFFIXES else len(_BEST_SUFFIXES),
        name.file.name,
    )
