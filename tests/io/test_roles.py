from pathlib import Path

import pytest

from svbrdf.io.roles import azimuths_in_names, named_roles


def files(*names):
    return [Path(f"/backup/cross/{name}.jpg") for name in names]


def test_names_give_sides_unless_all_share_them():
    assert azimuths_in_names(files("IMG_Left", "topright", "lampBottom2", "bright")) == [180, 45, 270, None]
    assert azimuths_in_names(files("table top 1", "table top left")) == [None, 180]


@pytest.mark.parametrize(
    "roles",
    [
        {"dark wood 1": None, "dark wood 2": None, "dark wood off": "off"},
        {"1_TL": None, "1_BL": "backlit", "2_TL": None, "2_BL": "backlit"},
        {"TL": None, "TR": None, "BL": None, "BR": None, "backLight": "backlit"},
        {"front": "lamp", "back": None, "left": None, "right": None},
        {"l1_cross": "crossed", "l1_parallel": "lamp", "l2_xpol": "crossed", "l2_parallel": "lamp"},
        {"cross_stitch_1": None, "cross_stitch_2": None, "cross_stitch_3": None, "ColorChecker": "chart"},
        {"rock.0": None, "rock.1": None, "rock.mask": "mask", "sphere/1": "ball", "sphere/2": "ball"},
    ],
)
def test_words_tell_roles(roles):
    assert named_roles(files(*roles)) == list(roles.values())


def test_patterns_overrule_words_and_stay_within_one_name():
    patterns = {"*back*": "backlit", "x": "crossed", "a [1].jpg": "left out", "off.jpg": "lamp"}
    named = named_roles(files("1", "2", "backs", "x/1", "a [1]", "off"), patterns)
    assert named == [None, None, "backlit", "crossed", "left out", "lamp"]
