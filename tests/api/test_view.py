import json
import re

import pytest

import svbrdf
from svbrdf.io.materials import write_material
from svbrdf.io.materials.strips import write_strip


def packed_size(page):
    packed = json.loads(re.search(r'id="material"[^>]*>(.*?)</script>', page.read_text("utf-8"))[1])
    return packed["height"], packed["width"]


def test_view_writes_one_file_and_prints_its_path(cli, make_material, tmp_path):
    write_material(tmp_path / "oak", make_material((24, 40)))
    result = cli("view", tmp_path / "oak", "--out", tmp_path / "new" / "oak.html")
    assert (result.exit_code, result.stdout, result.stderr) == (0, f"{tmp_path / 'new' / 'oak.html'}\n", "")
    assert [file.name for file in (tmp_path / "new").glob("[!.]*")] == ["oak.html"]
    assert packed_size(tmp_path / "new" / "oak.html") == (24, 40)


def test_a_large_material_is_reduced_and_both_the_command_and_the_page_say_so(cli, make_material, tmp_path):
    write_material(tmp_path / "oak", make_material((24, 40)))
    result = cli("view", tmp_path / "oak", "--out", tmp_path / "oak.html", "--max-size", 20)
    assert packed_size(tmp_path / "oak.html") == (12, 20)
    assert "40 × 24 to 20 × 12" in result.stderr
    assert "reduced from 40 × 24" in (tmp_path / "oak.html").read_text("utf-8")


def test_the_function_takes_a_strip_by_name_or_a_material(make_material, tmp_path):
    material = make_material((16, 16))
    write_strip(tmp_path / "strip.png", material, material.diffuse[None], "gamma22", 8)
    assert packed_size(svbrdf.view(str(tmp_path / "strip.png"), str(tmp_path / "a.html"))) == (16, 16)
    assert packed_size(svbrdf.view(material, tmp_path / "b.html")) == (16, 16)


def test_a_page_replaces_only_an_earlier_page_of_its_material(cli, make_material, tmp_path):
    for name in ("oak", "ash"):
        write_material(tmp_path / name, make_material((8, 8)))
    page = tmp_path / "index.html"
    page.write_text("mine")
    result = cli("view", tmp_path / "oak", "--out", page)
    assert result.exit_code == 1 and str(page) in result.stderr and page.read_text() == "mine"
    assert cli("view", tmp_path / "oak", "--out", page, "--overwrite").exit_code == 0
    assert cli("view", tmp_path / "oak", "--out", page, "--max-size", 4).exit_code == 0
    assert cli("view", tmp_path / "ash", "--out", page).exit_code == 1 and packed_size(page) == (4, 4)


@pytest.mark.parametrize(
    ("material", "out", "extra", "message"),
    [
        ("missing", "a.html", [], "missing"),
        ("oak", "oak/normal.png", [], "ends in .html"),
        ("oak", "oak/normal.png/a.html", [], "cannot write"),
        ("oak", "a.html", ["--max-size", 0], "--max-size"),
    ],
)
def test_mistakes_give_one_message(cli, make_material, tmp_path, material, out, extra, message):
    write_material(tmp_path / "oak", make_material())
    result = cli("view", tmp_path / material, "--out", tmp_path / out, *extra)
    assert result.exit_code == 1 and message in result.stderr
    assert not (tmp_path / "a.html").exists()
