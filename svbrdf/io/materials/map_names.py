"""Which map a file holds, and which set it belongs to, from the names in its folder."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from svbrdf.io.files import File
from svbrdf.io.materials.map_tags import CONVENTIONS, SPARE, TAGS, Tag

_LONGEST_TAG = 4
"""In words."""
_WORD = re.compile(r"\d+[kK](?![a-z])|\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_RESOLUTIONS = {f"{size}k": size for size in (1, 2, 3, 4, 6, 8, 12, 16)}
_FORMAT_WORDS = frozenset({"jpg", "png", "exr", "tif", "tiff", "tga", "dds"})
_AFTER_TAG = re.compile(r"^(map )?((8|16|32) bits? |16 )?(var \d+ )?")
_LEVEL_OF_DETAIL = re.compile(r"[-_. ]lod[-_ ]?(\d\d?)(?![^-_. ])", re.IGNORECASE)
_UDIM_TILE = re.compile(r"\.(1\d{3})$")
_GAP = re.compile(r"[-_. (\[]*\0[-_. )\]\0]*")
"""Where words were taken out of a name, with the separators and brackets around them."""
_LETTERED_SERIES = 3
"""So many single letters that are no tag show a series of photos or variants: wall_a, wall_b and so on."""

SetKey = tuple[str, ...]


@dataclass(frozen=True)
class MapName:
    file: File
    word: str
    """The key of `tag` in TAGS, or empty where the user gave the tag."""
    tag: Tag
    set_key: SetKey
    """The words that are left without the tag, the resolution, the level of detail and the file format."""
    spelling: str
    """Those words as the file has them, with their case and the signs among them."""
    label: str
    """The set's name as the file spells it, with the number of its UDIM tile."""
    ending: tuple[str, ...]
    """The words after the tag, which tell apart sets of one label: `wood_diff_red` and `wood_diff_blue`."""
    convention: str | None
    resolution: int
    """In K; 0 where the name gives none."""
    level_of_detail: int
    """-1 where the name gives none."""

    @property
    def role(self) -> str:
        return self.tag.role


def name_maps(files: Sequence[File]) -> tuple[list[list[MapName]], list[File]]:
    """The sets among the images of one folder, and the images that have no tag.

    `Metal006_Normal` can be read as the normal map of Metal006 or the metalness of 006_Normal. The
    reading that puts a file in the set with the most kinds of map wins, and then the later and longer tag.
    """
    readings = [_readings(file) for file in files]
    roles: dict[SetKey, set[str]] = defaultdict(set)
    for options in readings:
        for option in options:
            roles[option.set_key].add(option.role)
    series = _lettered_series(files)

    def is_credible(option: MapName) -> bool:
        kinds = roles[option.set_key]
        return not option.tag.short or ("normal" in kinds and len(kinds) > 1 and option.set_key not in series)

    sets, untagged = defaultdict(list), []
    for file, options in zip(files, readings, strict=True):
        if credible := list(filter(is_credible, reversed(options))):
            best = max(credible, key=lambda option: len(roles[option.set_key]))
            sets[best.set_key].append(best)
        else:
            untagged.append(file)
    return [part for names in sets.values() for part in _by_spelling(names)], untagged


def _by_spelling(names: list[MapName]) -> list[list[MapName]]:
    """Names with the same words, such as `C+_Normal` and `C#_Normal`, are two sets if both have one kind of map."""
    spellings = defaultdict(list)
    for name in names:
        spellings[name.spelling].append(name)
    if max(map(len, spellings.values())) < 3:  # No spelling is a whole set, so they can only be one together.
        return [names]
    sets: list[list[MapName]] = []
    for group in sorted(spellings.values(), key=lambda group: (-len(group), group[0].spelling)):
        roles = {name.role for name in group} - SPARE
        if home := next((other for other in sets if roles.isdisjoint(name.role for name in other)), None):
            home += group
        else:
            sets.append(group)
    return sets


def likely_keys(file: File) -> Iterator[SetKey]:
    """The sets that a file with an unknown tag may belong to: its words without one run of them, shortest run first."""
    words = _naming([word.lower() for word in _WORD.findall(_LEVEL_OF_DETAIL.sub("", file.stem))])
    for length in range(1, _LONGEST_TAG + 1):
        for start in reversed(range(len(words) - length + 1)):
            yield (*words[:start], *words[start + length :])


def _readings(file: File) -> list[MapName]:
    """One for each run of words that is a tag, ordered by where it ends and then by its length."""
    level = int(found[1]) if (found := _LEVEL_OF_DETAIL.search(stem := file.stem)) else -1
    stem, *tile = _UDIM_TILE.split(_LEVEL_OF_DETAIL.sub("", stem))[:2]
    matches = list(_WORD.finditer(stem))
    words = [match[0].lower() for match in matches]
    resolution = max((_RESOLUTIONS.get(word, 0) for word in words), default=0)
    readings = []
    for end in range(1, len(words) + 1):
        for start in reversed(range(max(0, end - _LONGEST_TAG), end)):
            if not (tag := TAGS.get(word := "".join(words[start:end]))):
                continue
            before = stem[: matches[start].start()]
            after = _naming(_AFTER_TAG.sub("", "".join(f"{later} " for later in words[end:])).split())
            rest = _naming(words[:start]) + after
            if tag.short and (after or before[-1:].isalnum() or (end - start > 1 and not tag.convention)):
                continue
            label = "_".join([(before or stem[matches[end - 1].end() :]).strip("_-. "), *tile]).lstrip("_")
            ending = tuple(after) if before else ()
            untagged = f"{before}\0{stem[matches[end - 1].end() :]}"
            key, spelling = (*rest, *tile), _spelling(untagged, rest)
            readings.append(MapName(file, word, tag, key, spelling, label, ending, tag.convention, resolution, level))
            # The DX of `Wall_DX_Normal` is its convention, unless the other maps are called Wall_DX too.
            convention, rest = _detached_convention(rest)
            if convention and tag.role == "normal" and not tag.convention:
                key, spelling = (*rest, *tile), _spelling(untagged, rest)
                readings.append(replace(readings[-1], set_key=key, spelling=spelling, convention=convention))
    return readings


def _spelling(text: str, words: list[str]) -> str:
    kept = _WORD.sub(lambda word: word[0] if word[0].lower() in words else "\0", text)
    return unicodedata.normalize("NFC", _GAP.sub("_", kept).strip("_"))


def _naming(words: list[str]) -> list[str]:
    return [word for word in words if word not in _RESOLUTIONS and word not in _FORMAT_WORDS]


def _detached_convention(words: list[str]) -> tuple[str | None, list[str]]:
    """The convention in `Normal_2K_DirectX` or `DX_Normal`, and the words without it."""
    for count in (2, 1):
        if convention := CONVENTIONS.get("".join(words[-count:])):
            return convention, words[:-count]
    return None, words


def _lettered_series(files: Sequence[File]) -> set[SetKey]:
    names = {tuple(_naming([word.lower() for word in _WORD.findall(file.stem)])) for file in files}
    counts = Counter(name[:-1] for name in names if name and re.fullmatch("[a-z]", name[-1]) and name[-1] not in TAGS)
    return {key for key, count in counts.items() if count >= _LETTERED_SERIES}
