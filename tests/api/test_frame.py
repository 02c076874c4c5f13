import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from svbrdf.capture.align.markers import find_frame
from svbrdf.capture.geometry import SQUARE, transform


def assert_true_scale(image, dpi, paper, window):
    millimetres = 25.4 / dpi
    assert np.array(image.size) * millimetres == pytest.approx(paper, abs=0.2)
    sighting = find_frame(np.asarray(image.convert("L")))
    corners = (transform(sighting.homography, SQUARE) + 0.5) * millimetres
    assert corners == pytest.approx(np.array(paper) / 2 + SQUARE * (1, -1) * window / 2, abs=0.2)


@pytest.mark.parametrize(("name", "paper", "window"), [("A4", (210, 297), 129), ("letter", (215.9, 279.4), 50)])
def test_png_is_at_true_scale(tmp_path, cli, name, paper, window):
    assert cli("frame", "--out", tmp_path / "f.png", "--paper", name, "--window", window).exit_code == 0
    with Image.open(tmp_path / "f.png") as image:
        assert_true_scale(image, image.info["dpi"][0], paper, window)


@pytest.mark.skipif(shutil.which("gs") is None, reason="needs Ghostscript")
def test_pdf_is_at_true_scale(tmp_path, cli):
    cli("frame", "--out", tmp_path / "f.pdf")
    options = ["-q", "-dPDFSTOPONERROR", "-sDEVICE=pnggray", "-r200", "-o", tmp_path / "f.png"]
    subprocess.run(["gs", *options, tmp_path / "f.pdf"], check=True)
    with Image.open(tmp_path / "f.png") as image:
        assert_true_scale(image, 200, (210, 297), 120)


def test_pdf_index_points_at_its_objects(tmp_path, cli):
    cli("frame", "--out", tmp_path / "f.pdf", "--paper", "letter")
    text = (tmp_path / "f.pdf").read_text()
    offsets = [int(offset) for offset in re.findall(r"(\d{10}) 00000 n", text)]
    assert [text[offset : offset + 7] for offset in offsets] == [f"{number} 0 obj" for number in range(1, 6)]
    assert text[int(text.split()[-2]) :].startswith("xref")
    assert "/MediaBox [0 0 612.000 792.000]" in text


@pytest.mark.parametrize(("name", "window", "message"), [("f.jpg", 100, ".pdf or .png"), ("f.pdf", 150, "30 to 129")])
def test_bad_settings(tmp_path, cli, name, window, message):
    result = cli("frame", "--out", tmp_path / name, "--window", window)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_only_a_frame_is_replaced(tmp_path, cli):
    (out := tmp_path / "f.pdf").write_text("mine")
    assert cli("frame", "--out", out).exit_code == 1 and out.read_text() == "mine"
    assert cli("frame", "--out", out, "--overwrite").exit_code == 0
    assert cli("frame", "--out", out, "--window", 77).exit_code == 0 and "77 mm" in out.read_text()
