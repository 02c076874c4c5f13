import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import svbrdf
from scripts.simulated_scans import FOCAL, corners, phone_photo, stony, sweep, view, write_video
from svbrdf.capture.align import tracking
from svbrdf.capture.request import Request
from svbrdf.capture.steps import arrange
from svbrdf.evaluation.captures import RealCase, relief_scores
from svbrdf.evaluation.matching import matched_scores
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.io.photos import find_photos
from tests.capture import phone_views

SIZE = 224, 256
PLACES = [(0.1, -0.15, 1.5), (0.5, 0.3, 1.4), (-0.45, 0.4, 1.55), (-0.4, -0.5, 1.45), (0.5, -0.4, 1.6)]
GLOSSY = replace(stony(96, roughness=0.3), diffuse=stony(96).diffuse / 8)


@pytest.fixture(scope="module")
def truth():
    return stony(288)


@pytest.fixture(scope="module")
def shots(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shots") / "stone"
    for index, place in enumerate(PLACES):
        photo = phone_photo(truth, place, SIZE, roll=0.15 * index)
        phone_views.save(folder / f"IMG_{index}.jpg", np.rot90(photo) if index == 3 else photo, round(FOCAL))
    return folder


def correlation(folder, truth):
    return relief_scores(svbrdf.read_material(folder).normal, truth.normal[:, 72:216, 72:216])["relief_correlation"]


def test_hand_held_photos_give_the_relief_and_the_flashes(truth, shots, tmp_path, cli):
    stray = phone_views.save(tmp_path / "other.jpg", phone_photo(stony(288, seed=1), PLACES[0], SIZE))
    crop = ",".join(map(str, corners(view(PLACES[0], SIZE)[0], 0.5)))
    result = cli("scan", shots, stray, "--out", tmp_path, "--corners", crop, "--size", 144)
    assert result.exit_code == 0 and "Set-up: phone" in result.stderr and "left out other.jpg" in result.stderr
    assert correlation(tmp_path / "stone", truth) > 0.85
    source = json.loads((tmp_path / "stone/material.json").read_text())["source"]
    flashes = np.array([view(place, SIZE, 0.15 * index)[1] for index, place in enumerate(PLACES)])
    assert np.abs(np.array(source["lights"]) / 2 - flashes).max() < 0.15 and source["held_out_rmse"] < 0.04
    kept = RealCase.load(tmp_path / "stone/capture/capture.json")
    assert (
        matched_scores(svbrdf.read_material(tmp_path / "stone").resized(kept.shots.size), kept.shots, 1)["matched_rmse"]
        < 0.04
    )
    assert find_photos(tmp_path) == [stray]


def test_without_corners_the_maps_show_what_enough_photos_cover(shots):
    arranged = arrange(find_photo_set([shots]), Request())
    assert arranged.shots.photos[:, 0].isfinite().sum(0)[2:-2, 2:-2].min() >= 3
    assert min(arranged.framing.size) > 150 and max(arranged.framing.size) <= 260
    heights = arranged.shots.cameras[:, 2] / arranged.shots.cameras[0, 2]
    assert heights.tolist() == pytest.approx([place[2] / 1.5 for place in PLACES], abs=0.03)


def test_a_first_photo_that_matches_nothing_is_left_out(shots, tmp_path):
    stray = phone_views.save(tmp_path / "a.jpg", phone_photo(stony(288, seed=1), PLACES[0], SIZE))
    arranged = arrange(find_photo_set([stray, shots / "IMG_0.jpg", shots / "IMG_1.jpg"]), Request())
    assert list(arranged.series.left_out) == ["a.jpg"] and len(arranged.shots) == 2


def test_photos_that_cannot_be_placed_get_advice_and_no_material(tmp_path, cli, tiny_model):
    for seed in range(2):
        phone_views.save(tmp_path / f"set/{seed}.jpg", phone_photo(stony(144, seed), PLACES[seed], (112, 128)))
    result = cli("scan", tmp_path / "set", "--out", tmp_path / "out", "--model", tiny_model)
    assert result.exit_code == 1 and not (tmp_path / "out").exists()
    assert all(word in result.stderr for word in ("1.jpg", "a video", "smaller steps", "a coin"))


def test_a_turned_video_gives_the_relief_from_its_sharp_frames(truth, tmp_path):
    frames = [np.zeros((*SIZE, 3), np.uint8), *sweep(truth, SIZE, 28)]
    video = write_video(tmp_path / "clip.mov", frames, rate=8, rotation=90)
    result = svbrdf.scan(video, tmp_path, corners=corners(view((0, 0, 1.5), SIZE)[0], 0.5), size=144)
    assert result.folder == tmp_path / "clip" and result.setup == "phone" and len(result.used) == 16
    assert sum(int(name.split()[1]) % 4 == 0 for name in result.used) <= 1
    assert correlation(result.folder, truth) > 0.8 and result.trust.highlight_share > 0.85


def test_a_long_video_is_held_only_in_part_and_evenly(truth, tmp_path, monkeypatch):
    monkeypatch.setattr(tracking, "_HELD", (8, 8))
    clip = tracking.read_clip(write_video(tmp_path / "v.mp4", sweep(truth, SIZE, 32), rate=8), None, track=True)
    held = [round(8 * look.seconds) for look in clip.looks if look.view]
    assert len(held) == 8 and (held[0], held[-1]) == (0, 31) and np.diff(held).max() < 9


def test_a_video_of_nothing_gets_advice(tmp_path, tiny_model):
    noise = np.random.default_rng(0).integers(100, 140, (6, 96, 128, 3), np.uint8)
    with pytest.raises(svbrdf.UserError, match="a coin"):
        svbrdf.scan(write_video(tmp_path / "v.mp4", noise, rate=8), tmp_path / "out", model=tiny_model)


def test_the_printed_frame_gives_the_window_and_its_width(tmp_path, tiny_model):
    for index, place in enumerate([(0.1, 0, 3.2), (0.9, 0.6, 3.1), (-0.8, -0.5, 3.3)]):
        phone_views.save(tmp_path / f"set/{index}.jpg", phone_views.view(place, roll=index), 26)
    arranged = arrange(find_photo_set([tmp_path / "set"]), Request(size=256))
    assert arranged.width_metres == pytest.approx(0.12, abs=0.001) and arranged.framing.size == (256, 256)
    assert max(phone_views.misalignment(photo.float()) for photo in arranged.shots.photos) < 1
    assert arranged.shots.cameras[1].tolist() == pytest.approx([0.9, 0.6, 3.1], abs=0.1)


@pytest.mark.parametrize("described", [True, False])
def test_aligned_flash_photos_are_told_from_lamps(tmp_path, write_capture, described):
    capture = write_capture(tmp_path / "set", GLOSSY)
    if not described:
        capture.unlink()
    arranged = arrange(find_photo_set([tmp_path / "set"]), Request())
    assert (arranged.setup, len(arranged.shots)) == ("phone", 5)
    assert arranged.lights_from == ("the capture file" if described else None)
    assert not described or torch.allclose(arranged.shots.lights[0], torch.tensor([-0.7, 0.6, 4]), atol=1e-4)


def test_other_commands_notice_unaligned_photos(shots, tmp_path, cli, tiny_model, write_capture):
    files = [shots / f"IMG_{index}.jpg" for index in range(3)]
    assert Image.open(files[0]).size == SIZE[::-1]
    for command in (("predict", "--together"), ("refine", "--steps", 1, "--keep", 0)):
        result = cli(*command, *files, "--out", tmp_path / command[0], "--model", tiny_model)
        assert result.exit_code == 0 and "aligned" in result.stderr and "svbrdf scan" in result.stderr
    aligned = sorted(write_capture(tmp_path / "set", GLOSSY).parent.glob("*.png"))
    assert "scan" not in cli("predict", "--together", *aligned, "--out", tmp_path / "o", "--model", tiny_model).stderr


@pytest.mark.parametrize("aside", [0, 0.02])
def test_shots_that_each_have_a_twin_are_still_aligned(truth, tmp_path, aside):
    for index, (x, y, z) in enumerate(PLACES[:3]):
        for twin, step in enumerate((0, aside)):
            photo = phone_photo(truth, (x + step, y, z), SIZE, 0.15 * index, aim=(step, 0))
            phone_views.save(tmp_path / f"{index}{twin}.jpg", photo, round(FOCAL))
    arranged = arrange(find_photo_set([tmp_path]), Request())
    assert arranged.lights_from == "the perspective" and len(arranged.shots) == (6 if aside else 3)
    assert aside or arranged.series.left_out["01.jpg"] == "it is a copy of 00.jpg"
