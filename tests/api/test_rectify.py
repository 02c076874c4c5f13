import math

import numpy as np
import pytest
import torch

import svbrdf
from svbrdf.io.captures import read_capture
from svbrdf.io.photos import photo_size, read_photo
from svbrdf.render import Scene, irradiance, surface_points
from tests.capture import phone_views
from tests.capture.phone_views import misalignment, project, save

POSITIONS = np.array([(0.1, -0.1, 3.9), (1.8, 0.6, 3.8), (-1.2, -1.7, 4.2), (-0.8, 1.4, 3.7)])
ROLLS = (0.05, 1.5, -0.3, 3.0)
GAINS = (1.0, (0.6, 0.65, 0.75), 1.1, 0.8)
FOCAL = 30


@pytest.fixture(scope="module")
def views():
    return [
        phone_views.view(position, focal=FOCAL, roll=roll, gain=gain, cone=3, target=(0.04 * roll, 0.05, 0))
        for position, roll, gain in zip(POSITIONS, ROLLS, GAINS, strict=True)
    ]


def shoot(folder, views, focal):
    return [save(folder / f"{index}.jpg", view, focal, sideways=index == 1) for index, view in enumerate(views)]


def position_error(capture, positions):
    error = np.linalg.norm(capture.cameras.numpy() - positions, axis=-1)
    return (error / np.linalg.norm(positions, axis=-1)).max()


@pytest.mark.parametrize("source", ["exif", "estimate", "fov"])
def test_photos_are_aligned_and_the_phone_is_located(tmp_path, views, source):
    shoot(tmp_path / "in", views, {"exif": FOCAL, "estimate": None, "fov": 50}[source])
    fov = 2 * math.degrees(math.atan(0.8 * 43.27 / 2 / FOCAL)) if source == "fov" else None
    capture = read_capture(svbrdf.rectify(str(tmp_path / "in"), str(tmp_path / "out"), size=512, fov=fov).capture)
    assert position_error(capture, POSITIONS) < 0.03
    assert torch.equal(capture.lights, capture.cameras)
    assert max(misalignment(read_photo(file).pixels) for file in capture.files) < 1


@pytest.mark.parametrize("keep", [False, True])
def test_exposure_white_balance_and_dark_corners_are_evened_out(tmp_path, views, keep):
    result = svbrdf.rectify(shoot(tmp_path, views, FOCAL), tmp_path / "out", size=64, keep_exposure=keep)
    photos = torch.stack([read_photo(file).pixels for file in result.photos.values()])
    light = irradiance(Scene.point(POSITIONS.tolist(), POSITIONS.tolist(), 1), surface_points((64, 64)))
    albedo = (photos / light).unfold(2, 16, 16).unfold(3, 16, 16).flatten(-2).median(-1).values
    spread = (albedo / albedo.mean((0, 2, 3), keepdim=True) - 1).abs().max()
    assert spread > 0.3 if keep else spread < 0.04


def test_overexposed_paper_is_reported(tmp_path, views, caplog):
    paths = shoot(tmp_path, [views[1], phone_views.view(POSITIONS[0], focal=FOCAL, gain=3)], FOCAL)
    assert len(svbrdf.rectify(paths, tmp_path / "out", size=32).photos) == 2
    assert "1.jpg: the paper is overexposed" in caplog.text
    assert "0.jpg" not in caplog.text


def test_half_of_the_markers_may_be_lost_to_glare(tmp_path):
    def glare(x, y):
        return (np.maximum(abs(x), abs(y)) > 1.05) & (x + y > 0.2)

    photo = save(tmp_path / "a.jpg", phone_views.view(POSITIONS[1], cover=glare), 26)
    capture = read_capture(svbrdf.rectify(photo, tmp_path / "out", size=512).capture)
    assert misalignment(read_photo(capture.files[0]).pixels) < 1
    assert position_error(capture, POSITIONS[1:2]) < 0.03


def test_a_square_on_photo_without_exif_assumes_a_phone_and_says_so(tmp_path, caplog):
    photo = save(tmp_path / "a.jpg", phone_views.view((0, 0, 3.5)))
    capture = read_capture(svbrdf.rectify(photo, tmp_path / "out", size=32).capture)
    assert "--fov" in caplog.text
    assert position_error(capture, np.array([[0, 0, 3.5]])) < 0.03


def test_unusable_photos_are_named_and_left_out(tmp_path, views, cli):
    save(tmp_path / "in/good.jpg", views[0], FOCAL)
    save(tmp_path / "in/bare.jpg", views[0][250:500, 350:650], FOCAL)
    (tmp_path / "in/broken.jpg").write_bytes(b"no photo")
    result = cli("rectify", tmp_path / "in", "--out", tmp_path / "out", "--size", 32)
    assert result.exit_code == 1
    assert "bare.jpg: the marker frame was not found" in result.stderr
    assert "broken.jpg" in result.stderr
    assert [file.name for file in read_capture(result.stdout.strip()).files] == ["good.png"]

    result = cli("rectify", tmp_path / "in/bare.jpg", "--out", tmp_path / "none")
    assert result.exit_code == 1
    assert not (tmp_path / "none/capture.json").exists()


def test_inputs_are_never_overwritten(tmp_path, views):
    photo = save(tmp_path / "a.png", views[0])
    with pytest.raises(svbrdf.UserError, match="overwrite"):
        svbrdf.rectify(photo, tmp_path)


@pytest.mark.parametrize("exif", [40, None])
def test_four_corners_give_the_true_aspect_and_position(tmp_path, cli, exif):
    position = np.array([2.0, -2.2, 4.0])
    photo = save(tmp_path / "a.jpg", phone_views.view(position, focal=40, size=(300, 400)), exif)
    corners = project(np.array([(-1, 0.5), (1, 0.5), (1, -0.5), (-1, -0.5)]), position, focal=40, size=(300, 400))
    text = ",".join(map(str, corners.ravel()))
    assert cli("rectify", photo, "--out", tmp_path / "out", "--corners", text, "--size", 100).exit_code == 0
    assert photo_size(tmp_path / "out/a.png") == (50, 100)
    assert position_error(read_capture(tmp_path / "out"), position[None]) < 0.03


def test_the_corners_of_the_photo_itself_change_nothing(tmp_path, views):
    photo = save(tmp_path / "a.jpg", views[0][100:160, 200:290])
    result = svbrdf.rectify(photo, tmp_path / "out", corners=(0, 0, 90, 0, 90, 60, 0, 60))
    torch.testing.assert_close(read_photo(result.photos[photo]).pixels, read_photo(photo).pixels, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corners": (0, 0, 50, 0, 0, 50, 50, 50)}, "go round"),
        ({"corners": (0, 0, 0, 50, 50, 50, 50, 0)}, "go round"),
        ({"corners": (0, 0, 70, 0, 70, 50, 0, 50)}, "within"),
        ({"corners": (0, 0, 50, 0)}, "8 numbers"),
        ({"fov": math.nan}, "--fov"),
        ({"size": 1}, "--size 1: .* from 16 to"),
    ],
)
def test_bad_settings(tmp_path, options, message):
    photo = save(tmp_path / "a.jpg", np.zeros((60, 60, 3), "u1"))
    with pytest.raises(svbrdf.UserError, match=message):
        svbrdf.rectify(photo, tmp_path / "out", **options)


@pytest.mark.parametrize("name", ["a.png", "capture.json"])
def test_the_users_files_are_kept_and_earlier_results_are_no_photos(tmp_path, views, cli, name):
    save(tmp_path / "a.jpg", views[0][:32, :48])
    arguments = ["--corners", "2,2,45,2,45,29,2,29", "--out", tmp_path / "o"]
    (mine := tmp_path / "o" / name).parent.mkdir()
    mine.write_text("mine")
    assert str(mine) in cli("rectify", tmp_path / "a.jpg", *arguments).stderr
    assert [file.read_text() for file in mine.parent.iterdir()] == ["mine"]
    mine.unlink()
    assert [cli("rectify", tmp_path, *arguments).exit_code for _ in range(2)] == [0, 0]
    assert read_capture(tmp_path / "o").files == [tmp_path / "o/a.png"]
