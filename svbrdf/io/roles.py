"""What the names of a series' files and folders say: each photo's role, and the side of its lamp."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

Role = Literal["lamp", "flash", "off", "backlit", "crossed", "ball", "chart", "mask", "left out"]
Patterns = Mapping[str, Role]
"""The roles that the user gave, by a photo's name or a glob over its path."""

_ROLES: dict[Role, str] = {
    "ball": "balls?|spheres?|(chrome|mirror)(ball)?",
    "mask": "mask",
    "chart": "(colou?r)?(chart|checker)|macbeth",
    "backlit": r"back(lit|light\w*)?|bl|transmi\w+|translucen\w+|silhouette",
    "crossed": r"cross(ed)?|(cross|x)pol\w*",
    "off": "off|dark|ambient|unlit|nolight",
    "lamp": r"parallel\w*|(co|p)pol\w*|front(lit)?|toplit",
}
_FILLER = r"pol\w*|lights?|lit|photos|shots"
_SIDES = {
    **dict.fromkeys(("right", "east"), (1, 0)),
    **dict.fromkeys(("top", "up", "above", "upper", "north"), (0, 1)),
    **dict.fromkeys(("left", "west"), (-1, 0)),
    **dict.fromkeys(("bottom", "down", "below", "lower", "south"), (0, -1)),
}


def named_roles(files: Sequence[Path], patterns: Patterns | None = None) -> list[Role | None]:
    """None for an ordinary photo. A word that all the files of a folder share says nothing."""
    words, folders = _own_words(files), {file.parent for file in files}
    parts = {
        folder: folder_role(folder) for folder in folders if not all(each.is_relative_to(folder) for each in folders)
    }
    if any(own & {"br", "tr", "left", "right"} for own in words):
        words = [own - {"bl", "back"} for own in words]  # These are sides, then.
    roles = [parts.get(file.parent) or _role_of(own) for file, own in zip(files, words, strict=True)]
    # As in `dark_oak_1`, beside a `chart`: such a word describes the surface.
    common, count = Counter(roles).most_common(1)[0] if roles else (None, 0)
    if (common == "off" and count > 2) or sum(role in (None, "lamp") for role in roles) < 2:
        roles = [None if role == common else role for role in roles]
    return [given_role(file, patterns) or role for file, role in zip(files, roles, strict=True)]


def given_role(file: Path, patterns: Patterns | None) -> Role | None:
    """By the last of `patterns` that matches the end of its path, or one of its folders."""
    path = file.absolute().as_posix().casefold()
    for pattern, role in reversed([*(patterns or {}).items()]):
        glob = Path(pattern).as_posix().casefold().lstrip("/")
        if path.endswith(f"/{glob}") or _ends_like(path, glob) or _ends_like(path, f"{glob}/*"):
            return role
    return None


def _ends_like(path: str, glob: str) -> bool:
    """A star stays within one name, or `*back*` would match every photo under `backup/`."""
    parts = glob.split("/")
    return all(map(fnmatch, path.split("/")[-len(parts) :], parts))


def folder_role(folder: Path) -> Role | None:
    """Where the name is a role and nothing else: `cross polarised`, but not `cross stitch`."""
    words = _words(folder.name)
    known = all(re.fullmatch("|".join([*_ROLES.values(), _FILLER]), word) for word in words)
    return _role_of(words) if known and not words <= {"chrome", "mirror", "dark", "back", "front", "checker"} else None


def azimuths_in_names(files: Sequence[Path]) -> list[float | None]:
    """In degrees, from words such as `left` or `top_right`."""

    def azimuth(words: set[str]) -> float | None:
        x, y = (sum(_SIDES[word][axis] for word in words & _SIDES.keys()) for axis in (0, 1))
        return math.degrees(math.atan2(y, x)) % 360 if x or y else None

    return [azimuth(words) for words in _own_words(files)]


def _role_of(words: set[str]) -> Role | None:
    return next((role for role, form in _ROLES.items() if any(re.fullmatch(form, word) for word in words)), None)


def _own_words(files: Sequence[Path]) -> list[set[str]]:
    words = {file: _words(file.stem) for file in files}
    groups = [[words[other] for other in files if other.parent == file.parent] for file in files]
    groups = [group if len(group) > 1 else [*words.values()] for group in groups]
    return [words[file] - set.intersection(*group) for file, group in zip(files, groups, strict=True)]


def _words(name: str) -> set[str]:
    spaced = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower().replace("back li", "backli")
    return set(re.sub(r"(top|bottom|upper|lower|north|south)(left|right|east|west)", r"\1 \2", spaced).split())
