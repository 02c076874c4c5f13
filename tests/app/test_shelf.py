"""The shelf keeps everything, through two tabs, a kill and an upgrade."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import pytest

from svbrdf.api.studio.shelf import VERSION
from tests.app.client import Client, Refused, files_in, mask_png, serving

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_copy_is_renamed_changed_and_deleted_apart_from_its_original(app, photo):
    item = app.bring({"a.png": photo})
    item = app.change(item, mask=app.add_mask(item, mask_png(slice(16), slice(None))))
    copy = app.ask("POST", f"items/{item['id']}/copy")
    assert (copy["name"], copy["settings"]) == ("a copy", item["settings"])
    for original in (item, copy):
        another = app.ask("POST", f"items/{original['id']}/copy")
        assert another["name"] == "a copy 2"
        app.ask("DELETE", f"items/{another['id']}")
    copy = app.ask("PATCH", f"items/{copy['id']}", {"name": "../b/<i>", "settings": {"relief": 3}})
    assert app.items() == [copy, item] and copy["name"] == "../b/<i>"

    app.ask("DELETE", f"items/{item['id']}")
    assert app.items() == [copy] and not (app.shelf / item["id"]).exists()
    with pytest.raises(Refused, match="no longer on the shelf"):
        app.change(item, relief=2)
    before = files_in(app.shelf / copy["id"])["thumbnail.jpg"]
    app.run(copy, "preview", settings=copy["settings"])
    assert files_in(app.shelf / copy["id"])["thumbnail.jpg"] != before


def test_tabs_and_apps_that_change_one_material_at_once_keep_each_change(app, photo, tiny_model):
    item, names = app.bring({"a.png": photo}), ["relief", "brightness", "saturation", "fine_relief"]

    def drag(client, name):
        for value in range(2, 12):
            assert client.change(item, **{name: value})["settings"][name] == value

    with serving(app.shelf, tiny_model) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(drag, [app, app, other, other], names))
    assert app.items()[0]["settings"] == item["settings"] | dict.fromkeys(names, 11)


def test_a_kill_loses_nothing_that_was_saved(photo, tiny_model, tmp_path):
    (tmp_path / "wall.png").write_bytes(photo)
    command = ["app", tmp_path / "wall.png", "--port", "0", "--no-browser", "--shelf", tmp_path / "shelf"]
    command = [sys.executable, "-m", "svbrdf", *command, "--model", tiny_model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=FIXTURES.parents[1]) as process:
        try:
            first, saved = Client(process.stdout.readline().strip()), []
            (item,) = first.ask("GET", "shelf")["given"]["items"]
            first.ask("PUT", f"uploads/{first.ask('POST', 'uploads')['upload']}?name=half.png", photo[:100])

            def drag():
                with suppress(OSError, HTTPException):
                    for step in range(10_000):
                        saved.append(first.change(item, relief=step / 100)["settings"]["relief"])

            with ThreadPoolExecutor(1) as pool:
                pool.submit(drag)
                while len(saved) < 10:
                    copy = first.ask("POST", f"items/{item['id']}/copy")
                process.kill()
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL

    with serving(tmp_path / "shelf", tiny_model) as app:
        overview = app.ask("GET", "shelf")
        assert app.parts.path != first.parts.path and not overview["problems"] and overview["items"][0] == copy
        kept = overview["items"][-1]
        assert kept["id"] == item["id"] and kept["settings"]["relief"] >= saved[-1]
        assert files_in(app.shelf / item["id"] / "sources") == {"wall.png": photo} and app.run(kept, "preview")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_shelf_opens_whole(version, tiny_model, tmp_path):
    """Never regenerate these fixtures: a new version gets its own."""
    stored = FIXTURES / f"shelf-{version}"
    with serving(shutil.copytree(stored, tmp_path / "shelf"), tiny_model) as app:
        overview = app.ask("GET", "shelf")
        assert not overview["problems"] and overview["out"] == "/home/ada/Materials"
        assert sorted(item["kind"] for item in overview["items"]) == ["material", "photo", "scan"]
        for item in overview["items"]:
            document = json.loads((stored / item["id"] / "item.json").read_text())
            assert document.pop("settings").items() <= item["settings"].items()
            assert all(item[key] == value for key, value in document.items() if key != "version")
            assert app.send("GET", f"items/{item['id']}/picture").status == 200
            assert item["kind"] == "scan" or app.run(item, "preview", settings=item["settings"])["maps"]


def test_a_damaged_or_newer_material_is_reported_and_left_as_it_is(app, photo):
    good, *others = (app.bring({"a.png": photo}) for _ in range(4))
    texts = ["{", json.dumps(others[1] | {"version": VERSION + 1}), json.dumps(others[2] | {"source": "../a.png"})]
    for item, text in zip(others, texts, strict=True):
        (app.shelf / item["id"] / "item.json").write_text(text)
        with pytest.raises(Refused, match=r"item\.json"):
            app.change(item, relief=2)
        assert (app.shelf / item["id"] / "item.json").read_text() == text
    overview = app.ask("GET", "shelf")
    assert overview["items"] == [good] and len(overview["problems"]) == 3 and "upgrade" in str(overview["problems"])
