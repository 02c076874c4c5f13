"""Which map a file holds, and which set it belongs to, from the names in its folder."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from svbrdf.io.files import File

_NORMAL_TAGS = ("normal", "normals", "nor", "nrm", "norm", "nrml")
_CONVENTIONS = {"gl": "gl", "ogl": "gl", "opengl": "gl", "dx": "dx", "directx": "dx"}
_TAGS = {
    "base colour": "color colour col basecolor basecolour albedo",
    "diffuse": "diffuse diff",
    "specular": "specular specularcolor",
    "normal": " ".join(_NORMAL_TAGS),
    "roughness": "roughness rough rgh",
    "gloss": "gloss glossiness smoothness",
    "metalness": "metalness metallic metal met mtl",
    "packed": "arm orm occlusionroughnessmetallic metallicroughness",
    "mask": "metallicsmoothness metallicgloss maskmap",
    "height": "height displacement disp",
    # Poly Haven's `spec` scales a dielectric's reflectance; it is not the reflectance itself.
    "unused": "ao occ occlusion ambientocclusion roughao opacity alpha mask emission emissive bump cavity"
    " translucency transmission spec specularlevel refl reflection preview thumb thumbnail",
}
_ROLES = {tag: (role, None) for role, tags in _TAGS.items() for tag in tags.split()} | {
    tag + ending: ("normal", convention) for tag in _NORMAL_TAGS for ending, convention in _CONVENTIONS.items()
}
_LONGEST_TAG = 3
"""In words."""
_WORD = re.compile(r"\d+[kK](?![a-z])|\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_RESOLUTION = re.compile(r"(1|2|3|4|6|8|12|16)k")
_FORMAT_WORDS = frozenset({"jpg", "png", "exr", "tif", "tiff"})
_AFTER_TAG = re.compile(r"^(map )?((8|16|32) bits? |16 )?(var \d+ )?")


@dataclass(frozen=True)
class MapName:
    file: File
    role: str
    """A key of _TAGS."""
    set_key: tuple[str, ...]
    """The words that are left without the tag, the resolution and the file format."""
    label: str
    """The set's name as the file spells it."""
    convention: str | None
    resolution: int
    """In K; 0 where the name gives none."""


def name_maps(files: Sequence[File]) -> tuple[list[list[MapName]], list[File]]:
    """The sets among the images of one folder, and the images that have no tag.

    `Metal006_Normal` can be read as the normal map of Metal006 or the metalness of 006_Normal. The
    reading that puts a file in the set with the most kinds of map wins, and then the later tag.
    """
    readings = {file: _readings(file) for file in files}
    roles = defaultdict(set)
    for options in readings.values():
        for option in options:
            roles[option.set_key].add(option.role)
    sets = defaultdict(list)
    for options in filter(None, readings.values()):
        best = max(reversed(options), key=lambda option: len(roles[option.set_key]))
        sets[best.set_key].append(best)
    return list(sets.values()), [file for file in files if not readings[file]]


def _readings(file: File) -> list[MapName]:
    """One for each run of words that is a tag, ordered by where it ends and then by its length."""
    matches = list(_WORD.finditer(file.stem))
    words = [match[0].lower() for match in matches]
    resolution = max((int(word[:-1]) for word in words if _RESOLUTION.fullmatch(word)), default=0)
    readings = []
    for end in range(1, len(words) + 1):
        for start in reversed(range(max(0, end - _LONGEST_TAG), end)):
            tag = "".join(words[start:end])
            if not (meaning := _ROLES.get(tag) or _ROLES.get(tag.removesuffix("map"))):
                continue
            role, convention = meaning
            after = _AFTER_TAG.sub("", "".join(f"{word} " for word in words[end:])).split()
            rest = [w for w in words[:start] + after if not _RESOLUTION.fullmatch(w) and w not in _FORMAT_WORDS]
            if role == "normal" and convention is None:
                convention, rest = _detached_convention(rest)
            label = file.stem[: matches[start].start()] or file.stem[matches[end - 1].end() :]
            readings.append(MapName(file, role, tuple(rest), label.strip("_-. "), convention, resolution))
    return readings


def _detached_convention(words: list[str]) -> tuple[str | None, list[str]]:
    """The convention in `Normal_2K_DirectX` or `DX_Normal`, and the words without it."""
    for count in (2, 1):
        if convention := _CONVENTIONS.get("".join(words[-count:])):
            return convention, words[:-count]
    return None, words
