import json

import pytest
import torch
from PIL import Image

import svbrdf
from svbrdf.color import linear_to_srgb
from svbrdf.io.captures import Capture, write_capture
from svbrdf.io.images import write_image
from svbrdf.io.materials import write_material
from svbrdf.io.materials.strips import write_strip
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import surface_points

X, Y, _ = surface_points((24, 32))[:, None]
Y_DOWN = (normal_from_tilt(0.3 * torch.cat([Y, -X])) + 1) / 2
"""A saddle."""
RIDGES = (normal_from_tilt(0.3 * torch.cat([0 * X, torch.sin(9 * Y)])) + 1) / 2


def write_download(folder, normal=Y_DOWN, tag="Normal", roughness=0.4):
    write_image(folder / "Tiles_Color.png", linear_to_srgb(torch.full((3, 24, 32), 0.25)), 16)
    write_image(folder / f"Tiles_{tag}.png", normal, 16)
    write_image(folder / "Tiles_Roughness.png", torch.full((1, 12, 16), roughness))
    write_image(folder / "Tiles_AO.png", torch.ones(1, 24, 32))
    return folder


def test_it_says_what_it_understood(cli, tmp_path):
    result = cli("inspect", write_download(tmp_path / "tiles"))
    assert result.exit_code == 0
    for fact in (
        "tiles: library download, 32 × 24",
        "Tiles_Roughness.png, 16 × 12, 8 bits",
        "+Y down (dx), by its curl",
        "diffuse 0.250, roughness 0.400, specular 0.040",
        "Tiles_AO.png: not a map that svbrdf uses",
        "1 material; 0 suspect, 1 skipped, 0 unusable",
    ):
        assert fact in result.stdout


@pytest.mark.parametrize(
    ("settings", "suspect"),
    [
        ({"normal": linear_to_srgb(Y_DOWN)}, "saved with gamma"),
        ({"tag": "NormalGL"}, "curl says that Y points the other way"),
        ({"normal": RIDGES}, "neither the normal map's name nor its curl"),
        ({"roughness": 0.0}, "roughness is almost 0"),
    ],
)
def test_suspects(tmp_path, settings, suspect):
    (facts,) = svbrdf.inspect(write_download(tmp_path, **settings)).materials
    assert len(facts.suspects) == 1 and suspect in facts.suspects[0]


def test_it_goes_on_past_bad_materials_and_lists_them(cli, tmp_path):
    for name in ("cut", "good", "incomplete"):
        write_download(tmp_path / name)
    (tmp_path / "cut/Tiles_Color.png").write_bytes((tmp_path / "good/Tiles_Color.png").read_bytes()[:-20])
    (tmp_path / "incomplete/Tiles_Roughness.png").unlink()
    result = cli("inspect", tmp_path, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert [material["name"] for material in report["materials"]] == ["good"]
    assert len(report["problems"]) == 2
    assert "no roughness map" in result.stderr and "damaged or cut PNG" in result.stderr


def test_a_photo(cli, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    exif.get_ifd(0x8769).update({41989: 26, 37385: 0x10})
    Image.new("RGB", (128, 96), "white").save(tmp_path / "a.jpg", exif=exif)
    for path in (tmp_path, tmp_path / "a.jpg"):
        result = cli("inspect", path)
        assert result.exit_code == 0 and "Skipped" not in result.stdout
        assert "JPEG photo, 96 × 128, 8 bits, read as srgb, 26 mm equivalent" in result.stdout
        assert "flash did not fire" in result.stdout and "100% of it is clipped" in result.stdout


def test_a_capture(cli, tmp_path):
    files, lights = [tmp_path / "0.png", tmp_path / "1.png"], torch.tensor([[0.1, 0, 2], [1, 0, 3]])
    for file in files:
        write_image(file, torch.zeros(3, 8, 10))
    write_capture(tmp_path / "capture.json", Capture(files, lights, lights))
    output = cli("inspect", tmp_path / "capture.json").stdout
    assert "capture, 2 photos of 10 × 8" in output and "light [0.1, 0.0, 2.0]" in output
    write_image(files[1], torch.zeros(3, 8, 9))
    assert "1.png is 9 × 8 but" in svbrdf.inspect(tmp_path / "capture.json").problems[0]


def test_nothing_there(cli, tmp_path):
    for path, message in ((tmp_path, "holds no material"), (tmp_path / "gone", "does not exist")):
        result = cli("inspect", path)
        assert result.exit_code == 1 and message in result.stderr


def test_the_contact_sheet_shows_every_material(cli, tmp_path):
    svbrdf.write_material(tmp_path / "in/rouge é", Material.uniform((16, 16), diffuse=(1, 0, 0)))
    write_strip(tmp_path / "in/green.png", Material.uniform((8, 16), diffuse=(0, 1, 0)))
    assert cli("inspect", tmp_path / "in", "--contact-sheet", tmp_path / "sheet.png").exit_code == 0
    with Image.open(tmp_path / "sheet.png") as sheet:
        areas = {color: count for count, color in sheet.getcolors(1 << 20)}
    assert (areas[255, 0, 0], areas[0, 255, 0]) == (128 * 128, 128 * 64)

    result = cli("inspect", tmp_path / "in", "--contact-sheet", tmp_path / "in/green.png")
    assert "would overwrite the input" in result.stderr


def test_the_contact_sheet_replaces_only_its_earlier_self(cli, tmp_path, make_material):
    write_material(tmp_path / "library/a", make_material())
    (sheet := tmp_path / "sheet.png").write_bytes(b"the user's")
    arguments = ("inspect", tmp_path / "library", "--contact-sheet", sheet)
    assert "--overwrite" in cli(*arguments).stderr and sheet.read_bytes() == b"the user's"
    assert cli(*arguments, "--overwrite").exit_code == cli(*arguments).exit_code == 0
    assert sheet.read_bytes().startswith(b"\x89PNG")
