"""Whole jobs in Chromium."""

import base64
import cmath
import errno
import json
import math
import queue
import re
import zipfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import url2pathname

import cv2
import pytest
import torch

import svbrdf
from scripts.simulated_scans import lamp_photo, stony
from svbrdf.api.studio import scans, shelf
from svbrdf.app import server
from svbrdf.io.masks import read_mask
from tests.app.client import endless, files_in, png, run_line
from tests.browser import browser  # noqa: F401
from tests.viewer.canvas import rendered

expect = pytest.importorskip("playwright.sync_api").expect

MAPS = "roughness", "normal", "height", "opacity", "diffuse", "specular"
NAME = '<img src=x onerror=alert(1)> "é" &amp; $HOME'


@pytest.fixture
def tab(browser, app):  # noqa: F811
    """`with tab() as page`. Fails on an error in the page, a dialog, or a request to anywhere but the app."""

    @contextmanager
    def opened(size=(0, 0)):
        """`size` is that of the viewer's picture. Drawing one is slow without a GPU, so by default there is none."""
        page, faults = browser.new_page(viewport={"width": 900, "height": 560}), []
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        page.add_init_script(
            "const sheet = new CSSStyleSheet(); document.adoptedStyleSheets = [sheet];"
            f"sheet.replaceSync('#result .viewer canvas {{ height: {size[0]}px; width: {size[1]}px }}');"
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(app.address) or faults.append(request.url))
        try:
            page.goto(app.address)
            page.wait_for_selector("body[data-ready]")
            yield page
            assert not faults
        finally:
            page.close()

    return opened


def pick(page, files):
    page.set_input_files("#files", [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])


def drop(page, name, content):
    script = """([name, text]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])


def drag(page, selector, start, end, release=True):
    """Between places in 0..1 of an element."""
    box = page.locator(selector).bounding_box()
    start, end = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    if release:
        page.mouse.up()


def type_into(page, selector, text):
    page.click(selector)
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def paint(page, start, end, release=True):
    page.wait_for_selector('#paint[aria-busy="false"]')
    drag(page, "#photo", start, end, release)


def open_first(page, app, key):
    """The newest material, at the step or with the brush of `key`."""
    page.click("#cards button")
    settled(page, app)
    page.keyboard.press(key)


def refocus(page):
    """A headless browser gives every tab the focus, and so never this event."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def settled(page, app):
    """The newest material's settings, once they are saved and on show."""
    page.wait_for_selector('#result[data-state="ready"]')
    expect(page.locator("#saved")).to_have_text(re.compile("^(Saved)?$"))
    return app.items()[0]["settings"]


def picture(page):
    """[3, H, W] in 8-bit levels."""
    script = """async (canvas) => {
      await new Promise(requestAnimationFrame);
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      return [canvas.width, [...copy.getImageData(0, 0, canvas.width, canvas.height).data]];
    }"""
    width, values = page.locator(".viewer canvas").evaluate(script)
    return torch.tensor(values).view(-1, width, 4).permute(2, 0, 1)[:3].float()


def test_from_a_dropped_photo_to_a_zip(tab, app, photo, cli, tmp_path):
    with tab() as page:
        expect(page.get_by_text("force the flash on")).to_be_visible()
        drop(page, "notes.jpg", b"hello")
        expect(page.get_by_role("alert").filter(visible=True)).to_contain_text("notes.jpg")
        drop(page, f"{NAME}.png", photo)
        expect(page.locator("#detected")).to_contain_text("Detected")
        assert page.input_value("#name") == page.text_content("#cards span") == NAME
        assert page.text_content("#used") == f"{NAME}.png"

        drag(page, "#photo", (0, 0), (0.125, 0.1), release=False)
        assert page.is_visible("#loupe")
        page.mouse.up()
        page.check("[name=light][value=daylight]")
        drag(page, "#dial", (0.5, 0.1), (0.1, 0.5))
        page.click("#flip")
        settings = settled(page, app)
        assert settings["corners"] == [12, 8, 96, 0, 96, 80, 0, 80] and settings["light_from"] == 180
        assert settings["relief"] == -1 and page.get_attribute("#flip", "aria-pressed") == "true"
        page.keyboard.press("f")
        assert settled(page, app) == settings | {"relief": 1} and page.get_attribute("#flip", "aria-pressed") == "false"

        page.keyboard.press("h")
        paint(page, (0.6, 0.3), (0.7, 0.3))
        page.keyboard.press("Escape")
        page.keyboard.press("t")
        page.fill("#slide-brightness", "1.5")
        page.keyboard.press("Control+z")
        assert page.is_checked(".viewer [name=tile]") and settled(page, app)["brightness"] == 1
        page.reload()
        page.click("#redo")
        settings = settled(page, app)
        hole = read_mask(app.shelf / app.items()[0]["id"] / "masks" / settings["heal"])[0]
        assert settings["tileable"] and settings["brightness"] == 1.5 and hole[24, 62] == 1 and hole.mean() < 0.03

        page.keyboard.press("t")
        page.keyboard.press("3")
        page.check("[value=gltf]")
        page.select_option("#size", "256")
        page.fill("#out", str(tmp_path / "not yet"))
        page.click("#browse")
        page.get_by_text("Use this folder").click()
        assert page.input_value("#out") == str(tmp_path)
        page.fill("#out", str(tmp_path / "command"))
        with page.expect_download() as download:
            page.click("#zip")
        zipfile.ZipFile(download.value.path()).extractall(tmp_path / "zip")
        run_line(cli, page.text_content('#command[data-state="ready"]'))
        assert files_in(tmp_path / "zip") == files_in(tmp_path / "command")
        assert max(svbrdf.read_material(tmp_path / "zip").size) == 256 and list(tmp_path.glob("zip/*/gltf/*.glb"))


def test_regions_have_their_own_edits_and_every_view_equals_the_export(tab, app, make_material, cli, tmp_path):
    material = make_material((60, 72))
    material.normal.copy_(material.normal.roll(30, 2).where(torch.arange(72) % 8 < 4, material.normal))
    opacity = (torch.arange(72) < 64).float().expand(1, 60, 72)
    dielectric = svbrdf.Material.from_metalness(material.normal, material.diffuse, material.roughness, 0 * opacity)
    svbrdf.write_material(tmp_path / "oak", dielectric.with_extras(opacity=opacity))
    with tab(material.size) as page:
        pick(page, files_in(tmp_path / "oak"))
        settled(page, app)
        before = picture(page)
        for name, value in {"fine_relief": 0, "coarse_relief": 4, "brightness": 1.3, "roughness_range1": 0.7}.items():
            type_into(page, f"[name={name}]", f"{value}\n")

        page.click("#add-region")
        page.fill("#brush-size", "30")
        paint(page, (0.2, 0.2), (0.2, 0.8))
        assert page.input_value("[name=brightness]") == "1" and page.is_hidden("[data-setting=tileable]")
        page.check("[name=metal][value=yes]")
        page.click("#add-region")  # This one by keyboard.
        for key in ["Shift+ArrowRight"] * 9 + ["Shift+ArrowUp"] * 3 + ["Space"] + ["Shift+ArrowUp"] * 3 + ["Space"]:
            page.keyboard.press(key)
        page.keyboard.press("Escape")
        settled(page, app)
        unmoved = picture(page)
        with page.expect_response("**/draft"):
            drag(page, "#slide-relief", (0.62, 0.5), (0.1, 0.5), release=False)
        while torch.equal(picture(page), unmoved):  # It shows before the slider is let go.
            pass
        page.mouse.up()
        page.click("#whole-surface")
        settings = settled(page, app)
        assert page.input_value("[name=brightness]") == "1.3" and settings["roughness_range"] == [0, 0.7]
        assert [(region["metal"], region["relief"] < 0) for region in settings["regions"]] == [("yes", 0), ("auto", 1)]
        assert read_mask(app.studio.shelf.attachment(app.items()[0]["id"], settings["regions"][1]["mask"]))[0, 21, 47]

        views = {}
        for mode in (
            "basecolor",
            "metalness",
            "roughness",
            "normal",
            "height",
            "opacity",
            "diffuse",
            "specular",
            "lit",
        ):
            page.check(f".viewer [value={mode}]")
            views[mode] = picture(page)
        page.keyboard.press("b")
        assert settled(page, app) == settings and torch.equal(picture(page), before)
        page.keyboard.press("3")
        page.fill("#out", str(tmp_path / "out"))
        page.check("[value=materialx]")
        expect(page.locator("#command")).to_contain_text("materialx")
        run_line(cli, page.text_content('#command[data-state="ready"]'))
        light, camera, intensity = page.text_content(".viewer-scene").split()[1::2]

    folder = tmp_path / "out/Material"
    files = {mode: folder / f"{mode}.png" for mode in MAPS}
    files |= {
        "basecolor": folder / "materialx/Material_basecolor.png",
        "metalness": folder / "materialx/Material_metallic.png",
    }
    for mode, file in files.items():
        stored = torch.from_numpy(cv2.imread(file, cv2.IMREAD_COLOR_RGB)).permute(2, 0, 1)
        assert (views[mode] - stored).abs().max() <= 2, mode
    assert views["metalness"][:, 15:45, 10:18].min() == 255 and views["metalness"][:, :, 36:].max() == 0
    scene = *([float(x) for x in place.split(",")] for place in (light, camera)), float(intensity)
    error = (views["lit"] - rendered(svbrdf.read_material(folder), scene)).abs()[:, :, :64]
    assert error.mean() < 0.6 and views["lit"][:, :, 64:].unique().numel() == 2  # The board shows through.


def test_a_scan_is_cancelled_tried_again_and_kept(tab, app, lamp_photos, monkeypatch):
    with tab() as page:
        with monkeypatch.context() as patch:
            patch.setattr(scans, "scan_in_memory", endless)
            pick(page, lamp_photos | {"zz.png": b"hello"})
            page.locator(".activity", has_text="Scanning").get_by_text("Cancel").click()
            expect(page.locator("#no-preview")).to_contain_text("Cancelled")
            page.reload()
            expect(page.locator("#no-preview")).to_contain_text("Cancelled")
        page.get_by_text("Try again").click()
        expect(page.locator("#files-title")).to_have_text("3 photos used")

        monkeypatch.setattr(scans, "scan_in_memory", None)
        for cache in (app.studio._previews._unedited, app.studio._previews._laid_out):
            cache.cache_clear()  # as after a restart
        page.reload()
        expect(page.locator("#used .left-out")).to_contain_text("zz.png")
        assert "lamp" in page.text_content("#detected") and "Hold the lamp" in page.text_content("#advice")
        assert "--" not in page.text_content("#scan") and str(app.shelf) not in page.text_content("#used")
        assert page.is_hidden("#dial")  # The names give the sides.

        monkeypatch.setattr(scans, "scan_in_memory", endless)
        pick(page, {f"slow_{name}": content for name, content in lamp_photos.items()})
        expect(page.locator("#cards small")).to_have_text(["Scanning…", ""])
        page.locator("#cards button").last.click()
        expect(page.locator("#name")).not_to_have_value("slow")
        page.wait_for_selector('#result[data-state="ready"]')
        page.keyboard.press("2")
        page.check("[data-setting=even]")
        page.wait_for_selector('#result[data-state="ready"]')
        expect(page.locator("#cards small")).to_have_text(["Scanning…", ""])


def with_mirror_ball(azimuth, elevation=30):
    """A lamp photo of 96 pixels, with a ball of radius 14 at (76, 20)."""
    photo = lamp_photo(stony(96), azimuth, elevation)
    photo[:, 70:90, 6:26] = photo.new_tensor([0.3, 0.2, 0.1])[:, None, None]  # A grey card under a warm lamp.
    y, x = torch.meshgrid(20 - torch.arange(96) - 0.5, torch.arange(96) + 0.5 - 76, indexing="ij")
    spot = 14 * math.sin(math.radians(90 - elevation) / 2) * cmath.exp(1j * math.radians(azimuth))
    return png(photo.where(x.hypot(y) > 14, 0.003 + 4 * (-((x - spot.real) ** 2) - (y - spot.imag) ** 2).exp()))


def test_roles_the_ball_the_grey_patch_and_a_saved_rig_reach_the_scan(tab, app, cli, tmp_path):
    photos = {f"{index}.png": with_mirror_ball(azimuth) for index, azimuth in enumerate((20, 110, 200, 290))}
    with tab() as page:
        pick(page, {f"first_{name}": content for name, content in photos.items()})
        page.click("#set-ball")
        drag(page, "#photo", (76 / 96, 20 / 96), (90 / 96, 20 / 96))
        assert settled(page, app)["ball"] == [76, 20, 14]
        expect(page.locator("#detected")).to_contain_text("from the mirror ball")

        pick(page, {f"second_{name}": content for name, content in photos.items()})
        expect(page.locator("#name")).to_have_value("second_0")
        page.click("#set-lamps")
        page.locator("#rigs").get_by_text("first_0").click()
        page.click("#set-grey")
        drag(page, "#photo", (16 / 96, 79 / 96), (16 / 96, 79 / 96))
        page.press("#grey", "ArrowDown")
        page.get_by_label("The role of second_3.png").select_option("left out")
        assert settled(page, app).items() >= {"grey": [16, 80], "role": ["second_3.png=left out"]}.items()
        expect(page.locator("#detected")).to_contain_text("from the .lp file")
        assert page.is_hidden("#dial")
        expect(page.locator("#used option:checked")).to_have_text(["lamp (auto)"] * 3 + ["left out"])
        app.ask("DELETE", f"items/{app.items()[1]['id']}")  # The rig outlives it.
        page.keyboard.press("3")
        page.fill("#out", str(tmp_path / "out"))
        expect(page.locator("#command")).to_contain_text(str(tmp_path / "out"))
        run_line(cli, page.text_content("#command"))
    lights = torch.tensor(json.loads((tmp_path / "out/second_0/material.json").read_text())["source"]["lights"])
    assert lights[:, 1].atan2(lights[:, 0]).rad2deg().remainder(360).tolist() == pytest.approx([20, 110, 200], abs=6)
    card = svbrdf.read_material(tmp_path / "out/second_0").diffuse[:, 80, 16]
    assert card.max() / card.min() < 1.1


def test_the_browser_gets_the_token_from_a_private_file(browser, app, tiny_model, monkeypatch, tmp_path):  # noqa: F811
    opened = queue.Queue()

    def visit(listeners):
        address = opened.get()
        assert app.parts.path not in address
        assert Path(url2pathname(urlsplit(address).path)).parent.stat().st_mode & 0o077 == 0
        with browser.new_page() as page:
            page.goto(address, wait_until="commit")
            page.wait_for_selector("body[data-ready]", timeout=120_000)
        opened.put(address)

    monkeypatch.setattr(server.webbrowser, "open", opened.put)
    monkeypatch.setattr(server, "make_server", lambda *given: (SimpleNamespace(run=visit), app.address))
    server.run_app(shelf=tmp_path / "other", model=tiny_model, device="cpu")
    assert not Path(url2pathname(urlsplit(opened.get_nowait()).path)).exists()


def test_the_name_takes_typing_and_escape_cancels_it(tab, app, photo):
    app.bring({"wall.png": photo})
    with tab() as page:
        open_first(page, app, "F2")
        page.keyboard.type("North 3")
        page.keyboard.press("Tab")
        expect(page.locator("nav button").first).to_be_focused()
        type_into(page, "#name", "wrong")
        page.keyboard.press("Escape")
        settled(page, app)
        assert page.input_value("#name") == page.text_content("#cards span") == app.items()[0]["name"] == "North 3"


def test_consent_is_for_one_save_and_the_files_listed(tab, app, photo, tmp_path):
    for name in ("wall", "floor"):
        app.bring({f"{name}.png": photo})
        (tmp_path / name).mkdir()
        for file in ("normal.png", "height.png", "notes.txt"):
            (tmp_path / name / file).write_bytes(b"mine")

    with tab() as page:

        def save(name):
            page.get_by_title(name, exact=True).click()
            expect(page.locator("#name")).to_have_value(name)
            page.keyboard.press("3")
            page.fill("#out", str(tmp_path))
            page.click("#save")
            listed = [str(tmp_path / name / file) for file in ("normal.png", "height.png")]
            expect(page.locator("#replace[open] li")).to_have_text(listed)

        save("wall")
        page.get_by_text("Replace them").click()
        expect(page.locator(".notice.good")).to_contain_text("Replaced: normal.png, height.png")
        save("floor")
        page.keyboard.press("Escape")
        expect(page.get_by_text("Nothing was saved")).to_be_visible()
    assert [name for name, content in files_in(tmp_path / "wall").items() if content == b"mine"] == ["notes.txt"]
    assert list(files_in(tmp_path / "floor").values()) == [b"mine"] * 3


def test_a_stroke_is_undone_cancelled_and_saved_whenever_the_app_answers(tab, app, photo):
    item = app.bring({"wall.png": photo})

    def painted_rows():
        mask = read_mask(app.studio.shelf.attachment(item["id"], settled(page, app)["heal"]))[0]
        return [y for y in (0.2, 0.4, 0.6, 0.8) if mask[int(80 * y), 48]]

    with tab() as page:
        open_first(page, app, "2")
        type_into(page, "[name=brightness]", "2\n")
        page.click("[data-brush=heal]")
        assert page.locator(".viewer form").evaluate("(rail) => rail.scrollWidth <= rail.clientWidth")
        held = []
        page.route("**/attachments/*", held.append)
        with page.expect_request("**/attachments/*"):
            paint(page, (0.4, 0.2), (0.6, 0.2))
        page.keyboard.press("Control+z")
        page.unroute("**/attachments/*")
        assert settled(page, app).items() >= {"brightness": 2, "heal": None}.items()
        page.keyboard.press("Control+y")

        paint(page, (0.4, 0.4), (0.6, 0.4), release=False)
        page.keyboard.press("Escape")
        page.mouse.up()
        assert painted_rows() == [0.2]

        page.context.set_offline(True)
        page.keyboard.press("h")
        for y in (0.6, 0.8):
            paint(page, (0.4, y), (0.6, y))
        expect(page.locator("#saved")).to_have_text("Not saved")
        page.context.set_offline(False)
        assert painted_rows() == [0.2, 0.6, 0.8]
        page.reload()
        page.click("#undo")
        page.keyboard.press("h")
        page.keyboard.type("emh")  # Another brush starts without Erase.
        paint(page, (0.4, 0.4), (0.6, 0.4))
        assert painted_rows() == [0.2, 0.4, 0.6]
        page.keyboard.press("3")
        expect(page.locator("#command")).to_contain_text("--heal")


def test_undo_takes_back_what_the_user_would_call_one_change(tab, app, photo, monkeypatch):
    app.bring({"wall.png": photo})
    with tab() as page:
        open_first(page, app, "2")
        type_into(page, "[name=relief]", "2\n")
        for typed, key, left in [("7", "Escape", 2), ("7", "Control+z", 2), ("3\n", "Control+z", 2)]:
            type_into(page, "[name=relief]", typed)
            page.keyboard.press(key)
            assert float(page.input_value("[name=relief]")) == left
        page.keyboard.press("Shift+Tab")
        for _ in range(20):
            page.keyboard.press("ArrowRight")
        assert settled(page, app)["relief"] == 2.2
        page.keyboard.press("Control+z")
        assert settled(page, app)["relief"] == 2

        def full(*arguments):
            raise OSError(errno.ENOSPC, "No space left")

        with monkeypatch.context() as patch:
            patch.setattr(shelf, "write_text", full)
            page.keyboard.press("Control+z")
            expect(page.locator("#saved")).to_have_text("Not saved")
        type_into(page, "[name=warmth]", "1\n")
        assert settled(page, app).items() >= {"relief": 1, "warmth": 1}.items()


def test_two_tabs_share_the_shelf(tab, app, photo):
    app.bring({"wall.png": photo})
    with tab() as first, tab() as second:
        for page in (first, second):
            page.click("#cards button")
            settled(page, app)
        first.context.set_offline(True)
        first.fill("#slide-relief", "2")
        expect(first.locator(".notice")).to_contain_text("not saved")
        first.context.set_offline(False)
        type_into(first, "#name", "brick\n")
        second.fill("#slide-warmth", "0.5")
        expect(first.locator(".notice")).to_have_count(0)
        settled(first, app)
        assert settled(second, app).items() >= {"relief": 2, "warmth": 0.5}.items()
        refocus(second)
        expect(second.locator("#slide-relief")).to_have_value("2")
        second.click("#undo")
        assert settled(second, app).items() >= {"relief": 2, "warmth": 0}.items() and second.is_disabled("#undo")
        type_into(second, "[name=relief]", "3\n")
        settled(second, app)
        refocus(first)
        expect(first.locator("#slide-relief")).to_have_value("3")
        first.click("#undo")
        expect(first.locator(".notice")).to_contain_text("Another tab has changed that")

        second.click("#duplicate")
        expect(second.locator("#cards span")).to_have_text(["brick copy", "brick"])
        first.click("#delete")
        first.get_by_text("Delete for good").click()
        expect(first.locator("#cards span")).to_have_text(["brick copy"])
        assert [item["settings"]["relief"] for item in app.items()] == [3]

        open_first(first, app, "2")
        app.ask("DELETE", f"items/{app.items()[0]['id']}")
        refocus(first)
        type_into(second, "[name=relief]", "1\n")
        for page in (first, second):
            expect(page.locator(".notice")).to_contain_text("“brick copy” is no longer on the shelf")
            expect(page.locator("#cards li")).to_have_count(0)
            assert page.is_visible("#welcome")
