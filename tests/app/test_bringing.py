"""What the user brings becomes a photo, a scan or a material; or one clear message."""

import io
import struct
import threading
import time
import zipfile
import zlib

import pytest
import torch

import svbrdf
from scripts.simulated_scans import stony, sweep, write_video
from svbrdf.api.studio import previews, sources
from svbrdf.io.photos import read_photo
from svbrdf.progress import progress_bar
from tests.app.client import Refused, files_in, mask_png


def test_each_kind_of_source_is_told(app, photo, lamp_photos, make_material, tmp_path):
    svbrdf.write_material(tmp_path / "oak", make_material())
    maps, zipped = files_in(tmp_path / "oak"), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        for name, content in maps.items():
            archive.writestr(name, content)
    strip = svbrdf.export_material(tmp_path / "oak", "strip", tmp_path / "strip").files[0]
    write_video(tmp_path / "v.mp4", sweep(stony(64), (64, 96), 3))
    for files, kind, name, size in [
        ({"wall.png": photo}, "photo", "wall", [80, 96]),
        ({"shots/wall.png": photo, "shots/notes.txt": b"20 cm"}, "photo", "shots", [80, 96]),
        (lamp_photos, "scan", "left", [64, 64]),
        ({f"sand/{name}": content for name, content in lamp_photos.items()}, "scan", "sand", [64, 64]),
        ({"floor.mp4": (tmp_path / "v.mp4").read_bytes()}, "scan", "floor", [64, 96]),
        (maps, "material", "Material", [32, 32]),
        ({f"oak/{name}": content for name, content in maps.items()}, "material", "oak", [32, 32]),
        ({"ash.zip": zipped.getvalue()}, "material", "ash", [32, 32]),
        ({"elm.png": strip.read_bytes()}, "material", "elm", [32, 32]),
    ]:
        item = app.bring(files)
        assert (item["kind"], item["name"], item["size"]) == (kind, name, size)
        assert files_in(app.shelf / item["id"] / "sources") == files
        for picture in ("thumbnail", "picture"):
            assert app.send("GET", f"items/{item['id']}/{picture}").content.startswith(b"\xff\xd8")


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


def test_added_photos_make_a_new_material_with_the_same_settings(app, photo):
    first = app.bring({"2.png": photo})
    heal = app.add_mask(first, mask_png(slice(4, 8), slice(4, 8)))
    first = app.change(first, relief=2, corners=[1, 1, 90, 1, 90, 70, 1, 70], heal=heal)
    second = app.bring({"3.png": photo}, adding_to=first["id"])
    assert (second["kind"], second["name"], second["settings"]) == ("scan", "2 (2 photos)", first["settings"])
    assert app.send("GET", f"items/{second['id']}/masks/{heal}").status == 200
    # Another photo now comes first, and what was drawn on the old one does not fit it.
    third = app.bring({"1.png": photo}, adding_to=second["id"])
    assert third["name"] == "2 (3 photos)" and third["settings"] == first["settings"] | {"corners": None, "heal": None}
    assert app.items() == [third, second, first]


def test_a_scan_reports_progress_holds_up_no_photo_and_can_be_joined_and_cancelled(
    app, photo, lamp_photos, monkeypatch
):
    under_way = threading.Event()

    def endless(*arguments, **options):
        with progress_bar(desc="Aligning", total=4, initial=1), progress_bar(desc="Inner", total=2):
            under_way.set()
            while True:
                torch.zeros(1)
                time.sleep(0.01)

    monkeypatch.setattr(previews, "scan", endless)
    path = f"items/{app.bring(lamp_photos)['id']}"
    for stop in ("jobs/{}", path):
        under_way.clear()
        job = app.ask("POST", f"{path}/preview", {"settings": {}})["job"]
        assert under_way.wait(60)
        assert app.ask("GET", f"jobs/{job}") == {"state": "running", "step": "Aligning", "part": 0.25}
        assert app.ask("POST", f"{path}/preview", {"settings": {}})["job"] == job
        assert app.run(app.bring({"a.png": photo}), "preview")["facts"]["light"] in ("flash", "daylight")
        app.ask("DELETE", stop.format(job))
        assert [app.follow(job)["state"] for _ in range(2)] == ["cancelled"] * 2
    assert not list((app.shelf / ".svbrdf-scratch").iterdir())
