"""An export is, byte for byte, what the command that the app shows writes."""

import base64
import io
import re
import zipfile

import numpy as np
import pytest
from PIL import Image

import svbrdf
from svbrdf.api.studio import previews
from svbrdf.edits import SPECS
from svbrdf.viewer.packing import pack
from tests.app.client import Refused, files_in, mask_png, run_line, serving

EDITS = {
    "relief": -1.5,
    "fine_relief": 2,
    "coarse_relief": 0.5,
    "roughness": -0.1,
    "roughness_contrast": 1.5,
    "brightness": 1.2,
    "saturation": 0.8,
    "warmth": 1e-5,
    "metal": "no",
    "even": True,
    "rotate": 90,
    "width": 0.4,
    "export": ["gltf", "blender"],
}


def test_the_page_has_a_control_for_every_edit(app):
    page = app.send("GET", "").content.decode()
    assert set(SPECS) - set(re.findall(r'(?:data-\w+|id)="(\w+)"', page)) == set()


def assert_same_as_command(app, item, settings, cli, out):
    zipped = app.send("GET", f"zips/{app.run(item, 'zip', settings=settings)}")
    archive = zipfile.ZipFile(io.BytesIO(zipped.content))
    run_line(cli, app.ask("POST", f"items/{item['id']}/command", {"settings": settings, "out": str(out)})["command"])
    assert {name: archive.read(name) for name in archive.namelist()} == files_in(out)
    assert sum(name.endswith((".glb", "/normal.png")) for name in archive.namelist()) == 2


def assert_asks_about_what_is_written(app, item, settings, out):
    """`out` holds the material's export. Once the user has changed its files, each is at risk, and no other."""
    files = [out / name for name in files_in(out)]
    for file in files:
        file.write_bytes(b"mine")
        file.with_name("notes.txt").write_bytes(b"mine")
    assert sorted(app.at_risk(item, out, settings)) == sorted(map(str, files))


def masks(app, item):
    """Something to heal, two regions that overlap, and one that is not painted yet."""
    heal, upper, left = (
        app.add_mask(item, mask_png(*window))
        for window in [(slice(12, 16), slice(12, 16)), (slice(20), slice(None)), (slice(None), slice(10))]
    )
    regions = [{"mask": upper, "metal": "yes", "roughness_range": [0.2, 0.4]}, {"relief": 9}]
    return {"heal": heal, "regions": [*regions, {"mask": left, "fine_relief": 0, "coarse_relief": 4}]}


def test_a_photo_with_the_packaged_weights(photo, cli, tmp_path):
    with serving(tmp_path / "it's a $helf", None) as app:
        item = app.bring({'-it\'s $HOME `id` <b>&amp; "é".png': photo})
        framing = {"corners": [4, 2, 92, 5, 90, 78, 2, 75], "light_from": 135, "square": True, "size": 64}
        settings = EDITS | masks(app, item) | framing | {"tileable": True}
        assert_same_as_command(app, item, settings, cli, tmp_path / "by command")
        app.save(item, tmp_path / "by app", settings)
        assert files_in(tmp_path / "by app") == files_in(tmp_path / "by command")
        assert_asks_about_what_is_written(app, item, settings, tmp_path / "by app")


def test_a_material(app, make_material, cli, tmp_path):
    svbrdf.write_material(tmp_path / "oak", make_material((48, 64)))
    item = app.bring(files_in(tmp_path / "oak"))
    assert_same_as_command(
        app,
        item,
        EDITS | masks(app, item) | {"normal_convention": "dx", "corners": [2, 1, 60, 3, 62, 44, 1, 46]},
        cli,
        tmp_path / "out",
    )
    assert_asks_about_what_is_written(app, item, EDITS, tmp_path / "out")


def test_a_scan(app, lamp_photos, cli, tmp_path):
    item, settings = app.bring(lamp_photos), EDITS | {"setup": "lamp"}
    assert_same_as_command(app, item, settings, cli, tmp_path / "out")
    assert_asks_about_what_is_written(app, item, settings, tmp_path / "out")


@pytest.mark.parametrize("kind", ["photo", "material", "scan"])
def test_a_preview_and_its_draft_have_the_maps_of_the_export(app, photo, lamp_photos, make_material, tmp_path, kind):
    svbrdf.write_material(tmp_path / "oak", make_material((64, 64)))
    item = app.bring({"photo": {"wall.png": photo}, "material": files_in(tmp_path / "oak"), "scan": lamp_photos}[kind])
    costly = masks(app, item) | {"light": "flash", "corners": [4, 2, 62, 5, 60, 58, 2, 55], "rotate": 90, "metal": "no"}
    settings = costly | {"relief": -2, "fine_relief": 0, "coarse_relief": 4, "brightness": 0.7}
    assert app.ask("POST", f"items/{item['id']}/draft", {"settings": settings}) is None
    app.run(item, "preview", settings=costly)
    draft = app.ask("POST", f"items/{item['id']}/draft", {"settings": settings})
    assert draft == app.run(item, "preview", settings=settings)["maps"]
    exported = pack(svbrdf.read_material(app.save(item, tmp_path / "out", settings)))
    for layer in (0, 2, 3, 4):  # The low bytes in the other differ by the files' rounding.
        error = abs(decoded(draft["layers"][layer]) - decoded(exported["layers"][layer]))
        assert np.quantile(error, 0.99) <= 2, layer


def decoded(layer):
    return np.array(Image.open(io.BytesIO(base64.b64decode(layer))), int)


def test_a_users_files_are_replaced_only_if_they_say_so(app, photo, tmp_path):
    item, out = app.bring({"wall.png": photo}), tmp_path / "out"
    for relief in (1, 2):
        assert app.save(item, out, {"relief": relief}) == out / "wall"
    assert app.ask("GET", "shelf")["out"] == str(out)
    mine = [out / "wall/normal.png", out / "wall/height.png"]
    for file in mine:
        file.write_bytes(b"mine")
    assert app.at_risk(item, out, replace=[str(mine[0])]) == list(map(str, mine))
    assert [file.read_bytes() for file in mine] == [b"mine"] * 2
    assert svbrdf.read_material(app.save(item, out, replace=list(map(str, mine)))).size == (80, 96)
    for wrong, why in [("out", "whole path"), (app.shelf / "x", "shelf"), (out / "wall/normal.png", "file")]:
        with pytest.raises(Refused, match=why):
            app.save(item, wrong)
    (out / "wall/normal.png").unlink()
    (out / "wall/normal.png").mkdir()
    with pytest.raises(Refused, match=r"it is a folder; choose another folder$"):
        app.save(item, out)


@pytest.mark.parametrize("prefix", ["", "oak_"], ids=["our folder", "a download"])
def test_the_originals_are_never_replaced(app, make_material, tmp_path, prefix):
    svbrdf.write_material(folder := tmp_path / "lib/oak", make_material())
    if prefix:
        (folder / "material.json").unlink()
    for file in list(folder.iterdir()):
        file.rename(folder / (prefix + file.name))
    originals = files_in(tmp_path / "lib")
    item = app.bring(originals)
    for consent in ([], list(map(str, folder.iterdir()))):
        with pytest.raises(Refused, match="is an original of this material"):
            app.save(item, tmp_path / "lib", {"relief": 2}, replace=consent)
    assert files_in(tmp_path / "lib") == originals
    for _ in range(2):  # An unedited export may equal its source, and is no original for that.
        app.save(item, tmp_path / "out")


def test_every_zip_of_a_material_gives_unity_the_same_guids(app, make_material, tmp_path):
    def guids(item, **settings):
        name = app.run(item, "zip", settings=settings | {"export": ["unity"]})
        archive = zipfile.ZipFile(io.BytesIO(app.send("GET", f"zips/{name}").content))
        metas, used = (
            set(
                re.findall(
                    rb"guid: (\w+)", b"".join(archive.read(file) for file in archive.namelist() if file.endswith(end))
                )
            )
            for end in (".meta", ".mat")
        )
        assert len(metas) == 4 and len(metas & used) >= 3
        return metas

    svbrdf.write_material(tmp_path / "oak", make_material())
    item, other = (app.bring(files_in(tmp_path / "oak")) for _ in range(2))
    other = app.ask("PATCH", f"items/{other['id']}", {"name": item["name"]})
    assert guids(item) == guids(item, relief=2) and guids(item).isdisjoint(guids(other))


def test_browsing_shows_only_folders_and_starts_at_the_nearest(app, tmp_path):
    for name in ("b", "A", ".hidden"):
        (tmp_path / "home" / name).mkdir(parents=True)
    (tmp_path / "home/file").touch()
    listing = app.ask("POST", "folders", {"path": str(tmp_path / "home/not/yet")})
    assert (listing["path"], listing["parent"]) == (str(tmp_path / "home"), str(tmp_path))
    assert [name for name, _ in listing["folders"]] == ["A", "b"]


def test_edits_do_not_run_the_network_again_and_nothing_loads_it_again(app, photo, monkeypatch):
    item, calls, predict = app.bring({"wall.png": photo}), [], previews.map_photos
    monkeypatch.setattr(previews, "map_photos", lambda *given: calls.append(1) or predict(*given))
    monkeypatch.setattr(svbrdf.Predictor, "load", None)
    maps = [
        app.run(item, "preview", settings=edit)["maps"]["layers"][2] for edit in ({}, {"even": True}, {"rotate": 9})
    ]
    assert len(set(maps)) == 3 and len(calls) == 1 and app.run(item, "zip")
