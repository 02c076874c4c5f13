"""What the user brings becomes a photo, a scan or a material; or one clear message."""

import json
import re
import struct
import threading
import time
import zlib

import pytest
import torch

import svbrdf
from scripts.simulated_scans import lamp_photo, stony, sweep, write_video
from svbrdf.api.studio import scans, sources
from svbrdf.capture.align import tracking
from svbrdf.io.photos import read_photo
from svbrdf.progress import progress_bar
from tests.app.client import Refused, endless, files_in, mask_png, png, run_line, zipped
from tests.app.conftest import SIDES


def test_each_kind_of_source_is_told(app, photo, lamp_photos, make_material, tmp_path):
    svbrdf.write_material(tmp_path / "oak", make_material())
    maps = files_in(tmp_path / "oak")
    download = {f"Bricks036_1K-PNG_{name}": content for name, content in maps.items() if name.endswith(".png")}
    strip = svbrdf.export_material(tmp_path / "oak", "strip", tmp_path / "strip").files[0]
    write_video(tmp_path / "v.mp4", sweep(stony(64), (64, 96), 3))
    for files, kind, name, size in [
        ({"wall.png": photo}, "photo", "wall", [80, 96]),
        ({"shots/wall.png": photo, "shots/notes.txt": b"20 cm"}, "photo", "shots", [80, 96]),
        (lamp_photos, "scan", r"Scan \d{4}-\d\d-\d\d", [64, 64]),
        ({f"clay_{name}": content for name, content in lamp_photos.items()}, "scan", "clay", [64, 64]),
        (download, "material", "Bricks036", [32, 32]),
        (maps, "material", "Material", [32, 32]),
        ({f"sand/{name}": content for name, content in lamp_photos.items()}, "scan", "sand", [64, 64]),
        ({"floor.mp4": (tmp_path / "v.mp4").read_bytes()}, "scan", "floor", [64, 96]),
        ({"Wall.png": photo}, "photo", "Wall 2", [80, 96]),
        ({f"oak/{name}": content for name, content in maps.items()}, "material", "oak", [32, 32]),
        ({"ash.zip": zipped(maps)}, "material", "ash", [32, 32]),
        ({"elm.png": strip.read_bytes()}, "material", "elm", [32, 32]),
    ]:
        item = app.bring(files)
        assert (item["kind"], item["size"]) == (kind, size) and re.fullmatch(name, item["name"]), item["name"]
        assert files_in(app.shelf / item["id"] / "sources") == files
        for picture in ("thumbnail", "picture"):
            assert app.send("GET", f"items/{item['id']}/{picture}").content.startswith(b"\xff\xd8")


def test_a_zip_of_photos_is_scanned(app, lamp_photos, monkeypatch):
    numbered = {f"{index}.png": content for index, content in enumerate(lamp_photos.values())}
    lamps = {"dirs.lp": b"3\n0.png 1 0 1\n1.png 0 1 1\n2.png -1 0 1"}
    for name, files, told in [("clay", numbered | lamps, "the .lp file"), ("sand", numbered, "the photos")]:
        members = {f"DCIM/{file}": content for file, content in files.items()} | {"__MACOSX/._0.png": b"x"}
        item = app.bring({f"{name}.zip": zipped(members)})
        assert (item["kind"], item["name"]) == ("scan", name)
        assert files_in(app.shelf / item["id"] / item["source"]) == files
        assert app.run(item, "preview", settings={"setup": "lamp"})["facts"]["lights_from"] == told
    monkeypatch.setattr(sources, "MAX_BYTES", 10_000)
    bomb = zipped({"a.png": bytes(6000), "b.png": bytes(6000)})
    assert "a.zip is too much" in app.upload({"a.zip": bomb})["problems"][0]


def test_live_photos_are_stills_and_folders_are_parts_or_surfaces(app, photo, lamp_photos):
    def brought(files):
        answer = app.upload(files)
        return [(item["kind"], item["name"], len(item["files"])) for item in answer["items"]] + answer["problems"]

    def within(*folders):
        return {f"{folder}/{name}": content for folder in folders for name, content in lamp_photos.items()}

    live = {f"IMG_{index}.{end}": content for index in (1, 2) for end, content in [("JPG", photo), ("MOV", b"clip")]}
    assert brought(live) == [("scan", "IMG_1", 2)]
    assert brought({f"trip/{name}": content for name, content in live.items()}) == [("scan", "trip", 2)]
    assert brought({"IMG_3.JPG": photo, "IMG_3.MOV": b"clip"}) == [("photo", "IMG_3", 1)]
    assert brought(within("day/clay", "day/sand")) == [("scan", "clay", 3), ("scan", "sand", 3)]
    assert [(kind, count) for kind, _, count in brought(within("parallel", "crossed"))] == [("scan", 6)]


def test_a_video_has_a_percentage_while_it_is_tracked_and_stops_there(app, tmp_path, monkeypatch):
    write_video(tmp_path / "v.mp4", sweep(stony(128), (96, 128), 24))
    reached, go_on, follow, calls = threading.Event(), threading.Event(), tracking.follow, []

    def pausing(*arguments):
        calls.append(1)
        time.sleep(0.11)  # A progress bar tells of ten steps a second.
        if len(calls) == 3:
            reached.set()
            go_on.wait(60)
        return follow(*arguments)

    monkeypatch.setattr(tracking, "follow", pausing)
    item = app.bring({"floor.mp4": (tmp_path / "v.mp4").read_bytes()})
    job = app.ask("POST", f"items/{item['id']}/preview", {"settings": {"setup": "phone"}})["job"]
    assert reached.wait(60)
    report = app.ask("GET", f"jobs/{job}")
    app.ask("DELETE", f"jobs/{job}")
    go_on.set()
    assert report["step"] == "Tracking" and 0 < report["part"] < 1
    assert app.follow(job)["state"] == "cancelled" and len(calls) == 3


def test_messages_speak_of_what_the_page_has(app, make_material, tmp_path):
    for name in ("ash", "oak"):
        svbrdf.write_material(tmp_path / "lib/woods" / name, make_material())
    assert app.upload(files_in(tmp_path / "lib"))["problems"] == ["woods holds 2 materials: ash, oak. Choose one"]

    item, out = app.bring(files_in(tmp_path / "lib/woods/oak")), tmp_path / "out"
    app.save(item, out, {"export": ["godot"]})
    job = app.ask("POST", f"items/{item['id']}/folder", {"settings": {}, "out": str(out)})["job"]
    (warning,) = app.follow(job)["warnings"]
    assert "“Formats: godot”" in warning and "--" not in warning

    shade = torch.linspace(0, 1, 64) ** 6
    black = {f"coal/{side}.png": png(lamp_photo(stony(64), azimuth) * shade) for side, azimuth in SIDES.items()}
    job = app.ask("POST", f"items/{app.bring(black)['id']}/preview", {"settings": {}})["job"]
    assert "coal: " in (warnings := " ".join(app.follow(job)["warnings"])) and "--" not in warnings, warnings


def test_the_example_is_a_flash_photo(app):
    (item,) = app.ask("POST", "example")["items"]
    pixels = read_photo(app.shelf / item["id"] / item["source"]).pixels
    assert svbrdf.Predictor.load().tell_light(pixels[None]) == "flash"


def huge_png(photo):
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + photo[24:29]
    return photo[:12] + header + struct.pack(">I", zlib.crc32(header)) + photo[33:]


def test_a_bad_file_is_named_and_leaves_nothing(app, photo):
    bad = {"text.jpg": b"hello", "empty.png": b"", "cut.png": photo[:300], "huge.png": huge_png(photo)}
    for name, content in (bad | {"a.zip": b"PK", "a.mp4": b"hello", "a.txt": b"hello"}).items():
        brought = app.upload({name: content})
        (problem,) = brought["problems"]
        assert not brought["items"] and name in problem and str(app.shelf) not in problem
    assert not [path for path in app.shelf.rglob("*") if not path.name.startswith(".svbrdf")]

    brought = app.upload({"a.zip": b"PK", "wall.png": photo})
    assert [item["name"] for item in brought["items"]] == ["wall"] and len(brought["problems"]) == 1
    with pytest.raises(Refused, match="png"):
        app.add_mask(brought["items"][0], b"hello")


def test_too_much_is_refused_before_it_is_read(app, photo, monkeypatch):
    path = f"uploads/{app.ask('POST', 'uploads')['upload']}"
    with pytest.raises(Refused, match=r"long\.mp4 is too much: the app takes 4 GiB"):
        app.ask("PUT", f"{path}?name=long.mp4", headers={"Content-Length": str(2**32 + 1)})
    with pytest.raises(Refused, match="larger than 16 MiB"):
        app.ask("POST", path, headers={"Content-Length": str(2**24 + 1)})
    monkeypatch.setattr(sources, "MAX_FILES", 2)
    with pytest.raises(Refused, match="2 files"):
        app.upload(dict.fromkeys(["1.png", "2.png", "3.png"], photo))
    assert app.run(app.bring({"a.png": photo}), "preview")["maps"]["width"] == 96


def test_added_photos_come_after_the_reference_and_keep_its_settings_but_not_a_flip(app, lamp_photos, cli, tmp_path):
    first = app.bring({"top.png": lamp_photos["top.png"]})
    heal = app.add_mask(first, mask_png(slice(4, 8), slice(4, 8)))
    first = app.change(first, relief=-2, corners=[1, 1, 60, 1, 60, 50, 1, 50], heal=heal)
    second = app.bring({"right.png": lamp_photos["right.png"]}, adding_to=first["id"])
    third = app.bring({"left.png": lamp_photos["left.png"]}, adding_to=second["id"])
    assert (third["kind"], third["name"]) == ("scan", "top (3 photos)") and app.items() == [third, second, first]
    assert third["settings"] == first["settings"] | {"relief": 2}
    pictures = [app.send("GET", f"items/{item['id']}/picture").content for item in (first, third)]
    assert pictures[0] == pictures[1]
    assert app.run(third, "preview", settings=third["settings"])["facts"]["used"] == third["files"]
    assert third["files"] == ["top.png", "right.png", "left.png"]
    request = {"settings": third["settings"], "out": str(tmp_path / "out")}
    run_line(cli, app.ask("POST", f"items/{third['id']}/command", request)["command"])
    assert json.loads(next(tmp_path.glob("out/*/material.json")).read_text())["source"]["photos"] == third["files"]


def test_a_scan_reports_progress_holds_up_no_photo_and_can_be_joined_and_cancelled(
    app, photo, lamp_photos, monkeypatch
):
    under_way = threading.Event()

    def aligning(*arguments, **options):
        with progress_bar(desc="Aligning", total=4, initial=1), progress_bar(desc="Inner", total=2):
            under_way.set()
            endless()

    monkeypatch.setattr(scans, "scan_in_memory", aligning)
    path = f"items/{app.bring(lamp_photos)['id']}"
    for stop in ("jobs/{}", path):
        under_way.clear()
        job = app.ask("POST", f"{path}/preview", {"settings": {}})["job"]
        assert under_way.wait(60)
        assert app.ask("GET", f"jobs/{job}") == {"state": "running", "step": "Aligning", "part": 0.25}
        assert app.ask("POST", f"{path}/preview", {"settings": {}})["job"] == job
        assert app.run(app.bring({"a.png": photo}), "preview")["facts"]["light"] in ("flash", "daylight")
        waiting = app.ask("POST", f"items/{app.bring(lamp_photos)['id']}/preview", {"settings": {}})["job"]
        app.ask("DELETE", f"jobs/{waiting}")
        assert app.follow(waiting)["state"] == "cancelled"
        app.ask("DELETE", stop.format(job))
        assert [app.follow(job)["state"] for _ in range(2)] == ["cancelled"] * 2
    assert not list((app.shelf / ".svbrdf-scratch").iterdir())
