"""Properties of the name matching, over seeded random folders."""

import random
from pathlib import Path

import pytest

from svbrdf.io.files import File
from svbrdf.io.materials.map_names import name_maps
from svbrdf.io.materials.map_sets import sets_among

ASSETS = ["Metal006", "rough_wood", "Rusty Metallic", "T_Crate", "normal-brick", "ColorTiles2", "pavé_石", "arm_chair"]
ASSETS += ["Bricks075A", "plan_b", "Gloss.Paint", "caf\udce9", "height_7", "d_day", "Spec Ops"]
TWINS = [
    "wall",
    "Wall",
    "wall+",
    "wall#",
    "wall🙂",
    "wall😀",
    "🙂",
    "😀",
    "red-brick",
    "red_brick",
    "कल",
    "काल",
    "1.5",
    "1-5",
]
SCHEMES = [
    {"base colour": "Color", "normal": "NormalGL", "roughness": "Roughness", "metalness": "Metalness"},
    {"base colour": "diff", "normal": "nor_dx", "roughness": "rough", "height": "disp"},
    {"base colour": "Base_Color", "normal": "Normal_LOD0", "roughness": "ORM", "metalness": "ORM"},
    {"base colour": "d", "normal": "n", "roughness": "r", "metalness": "m", "height": "h"},
    {"base colour": "BC", "normal": "N", "roughness": "RMA", "metalness": "RMA"},
    {"diffuse": "COL", "specular": "REFL", "normal": "NRM", "gloss": "GLOSS"},
    {"base colour": "albedo", "normal": "normal-ogl", "gloss": "MaskMap", "metalness": "MaskMap"},
]
PATTERNS = ["{0}_{1}.png", "{0}-{1}.JPG", "{0} {1}.tif", "{0}_{1}_4k.exr", "{0}_2K-PNG_{1}.png", "{0}.{1}.dds"]


def files_named(names):
    return [File(Path(name)) for name in names]


def choices(names):
    sets, _ = sets_among(files_named(names))
    return sorted(sorted((role, holder.name.file.name) for role, holder in chosen.maps.items()) for chosen in sets)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("assets", [ASSETS, TWINS], ids=["unlike", "alike but for signs"])
def test_every_set_is_found_whatever_its_name_its_neighbours_and_the_order(assets, seed):
    generator = random.Random(seed)
    for _ in range(50):
        expected = []
        for asset in generator.sample(assets, generator.randint(1, 6)):
            pattern, scheme = generator.choice(PATTERNS), generator.choice(SCHEMES)
            expected.append(sorted((role, pattern.format(asset, tag)) for role, tag in scheme.items()))
        names = sorted({name for maps in expected for _, name in maps} | {"IMG_0001.jpg", "notes.txt"})
        generator.shuffle(names)
        assert choices(names) == sorted(expected)


def test_a_set_may_be_spelled_unevenly_and_takes_no_map_of_its_twin():
    own = ["Red Brick (Color).png", "red_brick_Normal(GL).png", "red-brick-rough@2k.png"]
    assert [{name for _, name in maps} for maps in choices([*own, "Red Brick (Normal DX).png"])] == [set(own)]
    own = [f"wall_{tag}.png" for tag in ("Color", "Normal", "Roughness")]
    assert [{name for _, name in maps} for maps in choices([*own, "wall!_Color.png"])] == [set(own)]


def test_any_name_lands_in_exactly_one_place():
    generator = random.Random(0)
    pieces = [*"_- .#\\\n٣²İß石\udcff", "normal", "N", "d", "LOD", "lod1", "4k", "9" * 40, "Map", "GL", "metal", "ORM"]
    for _ in range(300):
        stems = {"x" + "".join(generator.choices(pieces, k=generator.randint(0, 5))) for _ in range(8)}
        files = files_named(f"{stem}.png" for stem in sorted(stems))
        sets, loose = sets_among(files)
        assert sorted(
            [name.file.name for chosen in sets for name in chosen.names] + [file.name for file in loose]
        ) == sorted(file.name for file in files)


@pytest.mark.parametrize("pattern", ["wall_{}.jpg", "Tiles074{}.png", "IMG 12-{}.JPG"])
@pytest.mark.parametrize("letters", ["abcd", "abcdefgh", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRS"])
def test_a_lettered_series_is_no_set(pattern, letters):
    assert name_maps(files_named(map(pattern.format, letters)))[0] == []


def test_variants_with_a_letter_are_sets_of_their_own():
    names = [f"Wood_{tag}_{letter}.png" for tag in ("Color", "Normal", "Roughness") for letter in "ABCD"]
    assert [{name[-5] for _, name in maps} for maps in choices(names)] == [{"A"}, {"B"}, {"C"}, {"D"}]
