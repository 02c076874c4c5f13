"""The viewer's edits: the command that the page shows gives the picture that it shows."""

import html
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from svbrdf.api.view import view
from svbrdf.cli import edit
from svbrdf.color import linear_to_srgb
from svbrdf.io.images import write_image
from svbrdf.io.materials import find_material, write_material
from svbrdf.material import Material
from tests.browser import browser  # noqa: F401
from tests.viewer.canvas import assert_levels, opened, pixels, rendered, shown_scene, size_canvases

NAME = '-it\'s $HOME `id` <b>&amp; "é"'
SIZE = 72, 96


def shown_command(page):
    return page.text_content(".editor-command")


def set_edits(page, edits):
    page.get_by_text("Reset edits").dispatch_event("click")
    for name, value in edits.items():
        if name in ("metal", "even"):
            page.dispatch_event(f"[name={name}]" + f"[value={value}]" * (name == "metal"), "click")
        else:
            page.locator(f"[name={name}]").fill(value)


def test_the_command_gives_the_picture(browser, make_material, tmp_path):  # noqa: F811
    material = make_material(SIZE)
    material.diffuse[:, 8:12, :20], material.specular[:, 8:12, :10] = 0, 0.5  # a metal, and black of every gloss
    write_material(tmp_path / NAME, material)
    with opened(browser, view(tmp_path / NAME, tmp_path / "page.html")) as page:
        size_canvases(page, SIZE)
        before, start = pixels(page), shown_command(page)
        for edits, options in [
            (
                {"relief": "2.5", "roughness": "-0.15", "brightness": "1.6"},
                "--relief 2.5 --roughness -0.15 --brightness 1.6",
            ),
            ({"brightness": "0.5", "metal": "yes", "width": "0.4"}, "--brightness 0.5 --metal yes --width 0.4"),
            ({"relief": "1.5", "metal": "no", "even": None}, "--relief 1.5 --metal no --even"),
        ]:
            set_edits(page, edits)
            picture = pixels(page)
            assert shown_command(page) == f"{start} {options}" and (picture - before).abs().mean() > 5
            assert CliRunner().invoke(edit.command, shlex.split(shown_command(page))[2:]).exit_code == 0
            (folder,) = (tmp_path / "edited").glob("[!.]*")
            edited = find_material(folder).read()
            assert_levels(picture, rendered(edited.material, shown_scene(page)), within=3)
        page.check("[value=height]")
        assert_levels(pixels(page)[:1], 255 * edited.height, within=2)
        page.check("[value=lit]")

        page.locator("#relief").fill("1e9")
        assert "--relief 1.5 " in shown_command(page)
        page.locator("#relief").fill("-8")
        page.check("[name=before]")
        assert "--relief -8 " in shown_command(page) and torch.equal(pixels(page), before)


def test_a_typed_number_is_read_as_meant_or_refused_with_the_limits(browser, make_material, tmp_path):  # noqa: F811
    with opened(browser, view(make_material((4, 4)), tmp_path / "page.html")) as page:
        start = shown_command(page)
        for name, text, options, message in [
            ("relief", "150", "", "from -100 to 100"),
            ("relief", "2cm", "", "from -100 to 100"),
            ("relief", "1,5", " --relief 1.5", ""),
            ("roughness", "-,25", " --roughness -0.25", ""),
            ("width", "0,5", " --width 0.5", ""),
            ("width", "50cm", " --width 0.5", ""),
            ("width", "12 in", " --width 0.3048", ""),
            ("width", "1,500mm", "", "Give a width from"),
            ("width", "5 yards", "", "Give a width from"),
        ]:
            page.get_by_text("Reset edits").dispatch_event("click")
            page.locator(f"#{name}").select_text()
            page.keyboard.type(f"{text}\t")
            assert shown_command(page) == start + options, text
            said = "".join(page.locator(".editor small").all_text_contents())
            assert message in said and bool(said) == bool(message) == page.is_disabled("[name=copy]"), text


@pytest.mark.parametrize("inside", [False, True], ids=["page beside", "page in the material"])
def test_each_round_of_editing_lands_in_a_new_folder_that_the_page_names(make_material, tmp_path, cli, inside):
    write_material(material := tmp_path / "oak", make_material((8, 8)))
    for round in range(4):
        page = view(material, (material if inside else tmp_path) / f"{round}.html").read_text()
        material = Path(re.search('editor-result">(.*?)<', page)[1])
        assert not material.exists()
        assert cli(*shlex.split(re.search('data-start="(.*?)"', page)[1])[1:], "--relief", 1.1).exit_code == 0
        assert (material / "normal.png").is_file()


def test_a_download_shows_its_own_height_and_its_dark_metal(browser, tmp_path):  # noqa: F811
    flat, ramp = Material.uniform((16, 16), diffuse=0.06), torch.linspace(0, 1, 16).expand(1, 16, 16)
    maps = {"Color": linear_to_srgb(flat.diffuse), "NormalGL": (flat.normal + 1) / 2, "Roughness": flat.roughness}
    for tag, image in (maps | {"Metalness": ramp.round(), "Displacement": ramp}).items():
        write_image(tmp_path / f"steel/steel_{tag}.png", image)
    with opened(browser, view(tmp_path / "steel", tmp_path / "page.html")) as page:
        size_canvases(page, (16, 16))
        for mode, expected in [("metalness", ramp.round()), ("height", ramp)]:
            page.check(f"[value={mode}]")
            assert_levels(pixels(page)[:1], 255 * expected)


@pytest.mark.parametrize(("material", "out"), [(NAME, "edited"), ("edited/oak", "edited-2")])
def test_a_shell_reads_the_paths_as_they_are_and_the_source_is_not_the_target(tmp_path, monkeypatch, material, out):
    monkeypatch.chdir(tmp_path)
    write_material(tmp_path / material, Material.uniform((4, 4)))
    command = html.unescape(re.search('data-start="(.*?)"', view(Path(material), "page.html").read_text())[1])
    words = subprocess.check_output(f"printf '%s\\n' {command}", shell=True, text=True).splitlines()
    assert words == ["svbrdf", "edit", str(tmp_path / material), "--out", str(tmp_path / out)]
