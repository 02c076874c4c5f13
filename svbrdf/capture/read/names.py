"""What the photos' names say."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

_SIDES = {
    **dict.fromkeys(("right", "east"), (1, 0)),
    **dict.fromkeys(("top", "up", "above", "upper", "north"), (0, 1)),
    **dict.fromkeys(("left", "west"), (-1, 0)),
    **dict.fromkeys(("bottom", "down", "below", "lower", "south"), (0, -1)),
}
_OFF = {"off", "dark", "ambient", "unlit", "nolight"}


def azimuths_in_names(files: Sequence[Path]) -> list[float | None]:
    """In degrees, from words such as `left` or `top_right`. A word that all the names share says nothing."""

    def azimuth(words: set[str]) -> float | None:
        x, y = (sum(_SIDES[word][axis] for word in words & _SIDES.keys()) for axis in (0, 1))
        return math.degrees(math.atan2(y, x)) % 360 if x or y else None

    return [azimuth(words) for words in _own_words(files)]


def named_off(files: Sequence[Path]) -> int | None:
    """The photo whose name says that the lamp was off; or the first of two, as from before and after the series."""
    named = [index for index, words in enumerate(_own_words(files)) if words & _OFF]
    return named[0] if 1 <= len(named) <= 2 else None


def _own_words(files: Sequence[Path]) -> list[set[str]]:
    joined = re.compile(r"(top|bottom|upper|lower|north|south)(left|right|east|west)")
    words = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", file.stem) for file in files]
    sets = [set(joined.sub(r"\1 \2", " ".join(name).lower()).split()) for name in words]
    return [own - set.intersection(*sets) for own in sets]
