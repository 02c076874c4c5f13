"""Flash photos of any aspect through the public calls: a disc stays round, and grey stays grey."""

import json
from dataclasses import replace

import pytest
import torch

import svbrdf
from scripts.simulated_scans import FOCAL, phone_photo, stony
from svbrdf.io.images import write_image
from svbrdf.metrics import shown
from svbrdf.render import Scene, render, standard, surface_points
from tests.capture import phone_views

FLASHES = [[0, 0, 2.75], [-0.7, 0.4, 2.75], [0.7, -0.4, 2.75], [0.6, 0.5, 2.75], [-0.6, -0.5, 2.75]]


def with_disc(size, radius, aside=0.0):
    """Red stone with a grey disc, which lies `aside` from its middle along the longer side."""
    stone, (x, y, _) = stony(max(size))[:, : size[0], : size[1]], surface_points(size)
    x, y = (x - aside, y) if size[1] > size[0] else (x, y - aside)
    red = stone.diffuse.mean(0) / 0.3 * torch.tensor([0.45, 0.05, 0.04])[:, None, None]
    return replace(stone, diffuse=torch.where(x * x + y * y < radius**2, 0.25, red.clamp_max(0.9)))


def check_disc(folder):
    color = svbrdf.read_material(folder).diffuse
    disc = color[2] > 0.6 * color[0]
    down, across = disc.nonzero().float().std(0).tolist()
    assert disc.float().mean() > 0.05 and across / down == pytest.approx(1, abs=0.06)
    grey = color[:, disc].median(1).values
    assert grey.max() / grey.min() < 1.12


@pytest.mark.parametrize(("size", "light"), [((96, 144), "flash"), ((160, 90), "flash"), ((90, 160), "daylight")])
def test_predict(tmp_path, size, light):
    scene = standard.capture_scene(1) if light == "flash" else standard.daylight_scene(90)
    write_image(tmp_path / "photo.png", shown(0.7 * render(with_disc(size, 0.3, aside=0.6), scene)[0]))
    check_disc(svbrdf.predict(tmp_path / "photo.png", tmp_path / "out", light=light).folders[0])


@pytest.mark.parametrize(("size", "command"), [((72, 108), "scan"), ((112, 64), "scan"), ((72, 108), "refine")])
def test_aligned_flash_photos(tmp_path, size, command):
    for index, photo in enumerate(render(with_disc(size, 0.4), Scene.point(FLASHES, FLASHES, 18))):
        write_image(tmp_path / f"set/{index}.png", shown(photo))
    photos = [{"file": f"{index}.png", "light": place, "camera": place} for index, place in enumerate(FLASHES)]
    (tmp_path / "set/capture.json").write_text(json.dumps({"photos": photos}))
    folder = getattr(svbrdf, command)(tmp_path / "set", tmp_path / "out").folder
    assert svbrdf.read_material(folder).size == size
    check_disc(folder)


def test_hand_held_photos(tmp_path):
    truth = with_disc((288, 288), 0.25)
    for index, place in enumerate([(0.1, -0.1, 1.3), (0.4, 0.3, 1.3), (-0.4, 0.3, 1.35), (-0.3, -0.4, 1.3)]):
        phone_views.save(
            tmp_path / f"set/{index}.jpg", phone_photo(truth, place, (192, 288), 0.1 * index), round(FOCAL)
        )
    check_disc(svbrdf.scan(tmp_path / "set", tmp_path / "out", size=128).folder)
