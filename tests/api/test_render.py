import math

import numpy as np
import pytest
import torch

import svbrdf
from svbrdf.io.photos import read_photo
from svbrdf.material import Material
from svbrdf.material.maps import row_bands
from svbrdf.render import Scene, render

PAPER = Material.uniform((65, 65), diffuse=1, roughness=1, specular=0)


@pytest.fixture
def folder(tmp_path, make_material):
    svbrdf.write_material(tmp_path / "m", make_material((20, 30)))
    return tmp_path / "m"


@pytest.mark.parametrize(
    ("name", "options", "encoding", "tolerance"),
    [
        ("a.npy", [], None, 1e-6),
        ("a.exr", [], None, 1e-6),
        ("a.png", [], "srgb", 5e-3),
        ("a.png", ["--bits", 16, "--encoding", "gamma22"], "gamma22", 5e-5),
        ("a.tif", ["--bits", 16, "--encoding", "linear"], "linear", 5e-5),
    ],
)
def test_the_file_holds_the_render(cli, folder, monkeypatch, name, options, encoding, tolerance):
    if name == "a.exr":
        pytest.importorskip("OpenEXR")
    monkeypatch.setattr(row_bands, "__defaults__", (100,))
    out = folder.parent / "new" / name
    result = cli(
        "render",
        folder,
        "--light",
        "-1,0.5,2",
        "--camera",
        "0,0,3",
        "--intensity",
        40,
        "--out",
        out,
        *options,
    )
    assert (result.exit_code, result.stdout) == (0, f"{out}\n")
    expected = render(svbrdf.read_material(folder), Scene.point((-1, 0.5, 2), (0, 0, 3), 40))
    assert expected.max() > 1
    written = torch.from_numpy(np.load(out)).permute(2, 0, 1) if name == "a.npy" else read_photo(out, encoding).pixels
    torch.testing.assert_close(written, expected.clamp_max(1) if encoding else expected, atol=tolerance, rtol=1e-6)


def test_the_default_is_the_standard_flash():
    assert svbrdf.render_material(PAPER)[0, 32, 32].item() == pytest.approx(24 / 2.75**2 / math.pi, rel=1e-3)


def test_directional_light_does_not_fall_off():
    image = svbrdf.render_material(PAPER, light=(0, 3, 4), directional=True)
    assert torch.allclose(image, torch.tensor(0.8), atol=1e-3)


def test_the_cone_is_half_as_strong_at_its_angle():
    angle = math.degrees(math.atan(64 / 65 / 2.75))
    ratio = svbrdf.render_material(PAPER, cone=angle) / svbrdf.render_material(PAPER)
    assert ratio[0, 32, [0, 32, 64]].tolist() == pytest.approx([0.5, 1, 0.5], abs=1e-4)


def test_ambient_exposure_and_white_balance():
    image = svbrdf.render_material(PAPER, intensity=0, ambient=0.1, exposure=2, white_balance=(1, 2, 3))
    assert image[:, 5, 5].tolist() == pytest.approx([0.2, 0.4, 0.6])


def test_noise_follows_its_seed():
    first, again, other = (svbrdf.render_material(PAPER, intensity=0, noise=0.02, seed=s) for s in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert first.std().item() == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.gif", [], "not a format"),
        ("a.jpg", ["--bits", 16], "8 bits, not 16"),
        ("a.npy", ["--encoding", "srgb"], "--encoding srgb needs"),
        ("a.png", ["--light", "1,2"], "X,Y,Z"),
        ("a.png", ["--camera", "0,0,-1"], "--camera must be"),
        ("a.png", ["--intensity", "-1"], "--intensity must be"),
        ("a.png", ["--exposure", "nan"], "--exposure must be"),
        ("a.png", ["--light", "1e30,0,1e30"], "--light must be"),
        ("a.png", ["--cone", 90], "--cone 90"),
        ("a.png", ["--cone", 30, "--directional"], "--cone is for a point light"),
        ("normal.png", [], "would overwrite the input"),
        ("normal.png/a.png", [], "cannot write"),
    ],
)
def test_mistakes(cli, folder, name, options, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli("render", folder, "--out", folder / name, *options)
    assert result.exit_code != 0 and message in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_only_a_render_of_the_same_material_is_replaced(cli, folder, make_material):
    out, other = folder.parent / "a.png", folder.parent / "other"
    svbrdf.write_material(other, make_material())
    assert [cli("render", folder, "--out", out, "--intensity", value).exit_code for value in (9, 20)] == [0, 0]
    assert "--overwrite" in cli("render", other, "--out", out).stderr
    assert read_photo(out).pixels.shape == (3, 20, 30)
    assert cli("render", other, "--out", out, "--overwrite").exit_code == 0
    assert read_photo(out).pixels.shape == (3, 32, 32)
    assert "the input" in cli("render", other, "--out", other / "normal.png", "--overwrite").stderr
