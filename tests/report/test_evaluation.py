"""The test report, opened from disk in a browser."""

from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
import torch
from PIL import Image

import svbrdf
from svbrdf.color import linear_to_srgb
from svbrdf.io.materials.strips import write_strip
from svbrdf.render import standard
from tests.browser import browser  # noqa: F401
from tests.stand_ins import StandIn
from tests.viewer.canvas import (
    assert_levels,
    opened,
    pixels,
    rendered,
    shown_scene,
    size_canvases,
    with_8_bit_colours,
)

NAMES = ["it's 100%25 #1", "béton ciré; a&amp;b", *(f"m{index:02}" for index in range(4))]


@pytest.fixture(scope="module")
def report(tmp_path_factory, make_material):
    folder = tmp_path_factory.mktemp("report")
    truths = [with_8_bit_colours(make_material((32, 32), seed)) for seed in range(len(NAMES))]
    for name, truth in zip(NAMES, truths, strict=True):
        write_strip(folder / "data" / f"{name}.png", truth, standard.capture_photos(truth, 2), "gamma22", 16)
    (folder / "data" / "<broken>.png").write_bytes((folder / "data" / "m00.png").read_bytes()[:200])
    guess = with_8_bit_colours(make_material((32, 32), 99))

    model = StandIn("a <model>", lambda photos: replace(guess, roughness=guess.roughness / len(photos)))
    outcome = svbrdf.test(folder / "data", folder / "out #1", model=model, photos=[1, 2], intensity=24)
    return SimpleNamespace(path=outcome.report, metrics=outcome.metrics, truths=truths, guess=guess)


@pytest.fixture
def page(browser, report):  # noqa: F811
    with opened(browser, report.path) as page:
        yield page


def test_names_stay_text_every_link_leads_somewhere_and_figures_are_right(page, report, tmp_path):
    assert sorted(page.locator(".card h3").all_text_contents()) == sorted(NAMES)
    assert page.inner_text("h1") == "Test of a <model>"
    assert "<broken>.png" in page.inner_text("#problems") and "24" in page.inner_text("#hint")
    for link in page.evaluate("[...document.links].map(a => a.href).concat([...document.images].map(i => i.src))"):
        assert type(tmp_path)(url2pathname(urlparse(link).path)).exists(), link

    model, flat = (
        block["mean"]["relight_rmse"] for block in (report.metrics["photos"]["2"], report.metrics["baseline"])
    )
    assert page.inner_text(".summary tbody tr:last-child td:nth-child(3)").split()[:2] == [
        f"{model:.4f}",
        f"{model / flat:.2f}×",
    ]
    assert page.locator(".plots svg circle").count() == 6 * 2
    page.locator(".scores:visible a").first.click()
    page.wait_for_function("document.querySelector('.card:target img').naturalWidth === 7 * 32")


def test_a_row_shows_the_input_the_maps_and_the_relit_renders(report):
    image = Image.open(report.path.parent / "report-files" / NAMES[0] / "photos-1.jpg")
    tiles = (torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255).split(32, -1)
    expected = {
        0: linear_to_srgb(standard.capture_photos(report.truths[0], 1)[0]),
        1: (report.guess.normal + 1) / 2,
        3: report.guess.roughness,
        7: standard.relit_srgb(report.guess)[6],
    }
    assert len(tiles) == 8
    for index, picture in expected.items():
        assert (tiles[index] - picture).abs().mean() < 0.02


def test_sorting_orders_the_table_and_the_pictures(page, report):
    def worst_first(count):
        scores = report.metrics["photos"][count]["materials"]
        return sorted(scores, key=lambda name: -scores[name]["roughness_rmse"])

    def shown():
        rows = page.locator(".scores:visible tbody th").all_text_contents()
        assert page.locator(".card h3").all_text_contents() == rows
        return rows

    page.click(".scores:visible >> text=Roughness RMSE")
    assert shown() == worst_first("1")
    page.check("#count [value='2']")
    assert shown() == worst_first("2") != worst_first("1")
    page.click(".scores:visible >> text=Roughness RMSE")
    assert shown() == worst_first("2")[::-1]


def card_in_view(page):
    """The name and the top of the card just under the bars."""
    page.evaluate("async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); }")
    return page.evaluate("""() => {
        const card = document.elementFromPoint(innerWidth / 2, 140).closest(".card");
        return [card.querySelector("h3").textContent, Math.round(card.getBoundingClientRect().top / 4)];
    }""")


def test_the_place_the_sort_and_the_choices_survive_a_switch_and_back(page):
    page.click(".scores:visible >> text=Roughness RMSE")
    page.locator(".scores:visible a").nth(3).click()
    name, _ = place = card_in_view(page)
    for choice in ("#pictures [value='errors']", "#count [value='2']", "#pictures [value='both']"):
        page.dispatch_event(choice, "click")
        assert card_in_view(page) == place

    page.mouse.wheel(0, 60)
    page.wait_for_function("document.querySelector('.card:target').getBoundingClientRect().top < 50")
    place, order = card_in_view(page), page.locator(".card h3").all_text_contents()
    page.locator(".card:target .picture").first.dispatch_event("click")
    page.wait_for_url("**/truth.jpg")
    page.go_back()
    assert page.locator(".card h3").all_text_contents() == order and page.is_checked("#count [value='2']")
    assert card_in_view(page) == place and page.input_value("dialog select") == "photos-2"

    size_canvases(page, (8, 8))
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        page.dispatch_event(".card:target .open", "click")
        assert page.inner_text("dialog h2") == name
        close()
        page.wait_for_function("!history.state.card && !document.querySelector('dialog').open")
        assert card_in_view(page)[0] == name


def test_captures_show_the_figures_that_exist_and_keep_their_labels_on_a_phone(
    browser,  # noqa: F811
    write_capture,
    make_material,
    tmp_path,
    monkeypatch,
):
    monkeypatch.setattr(standard, "SIZE", 32)
    write_capture(tmp_path / "data/oak")
    svbrdf.write_material(tmp_path / "maps/oak", make_material())
    methods = {"a": tmp_path / "maps", "b": tmp_path / "maps"}
    outcome = svbrdf.test(tmp_path / "data", tmp_path / "out", model=[], predictions=methods, photos=[1, 5])
    with opened(browser, outcome.report, viewport={"width": 390, "height": 700}) as page:
        page.check("#count [value='5']")
        offered = [label.get_attribute("value") for label in page.locator("#figure input:visible").all()]
        assert set(offered) == set(outcome.metrics["photos"]["5"]["mean"]) and "unseen_rmse" not in offered
        assert page.get_attribute(".scores:visible", "data-figure") == offered[0]
        assert page.locator(".picture small:visible").all_inner_texts() == 3 * ["Renders", "Errors of the renders"]

        page.evaluate("document.querySelectorAll('.scroll').forEach(box => box.scrollLeft = 999)")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for label in (".summary tbody th", ".paired tbody th", ".label", ".picture small"):
            assert 0 <= page.locator(f"{label}:visible").first.bounding_box()["x"] < 195


def test_a_comparison_has_a_row_a_method_and_its_buttons_choose_what_is_shown(browser, report, tmp_path):  # noqa: F811
    data, ours = report.path.parent.parent / "data", report.path.parent / "predictions"
    settings = {"model": [], "predictions": {"<i>ours": ours, "truth": data}, "photos": [1, 2]}
    outcome = svbrdf.test([data / "m00.png", data / "m01.png"], tmp_path, **settings)
    with opened(browser, outcome.report) as page:
        assert page.locator(".summary tbody th").all_inner_texts() == ["flat baseline", *2 * ["<i>ours", "truth"]]
        assert page.locator(".summary td:nth-child(3) .best").all_inner_texts() == 2 * ["0.0000"]
        assert "2 better, 0 worse" in page.inner_text(".paired:visible td")
        page.check("#against [value='1']")
        assert "0 better, 2 worse" in page.inner_text(".paired:visible td")
        assert "no clear difference" in page.inner_text(".paired:visible")

        page.check("#count [value='2']")
        page.check("#figure [value='relight_psnr']")
        page.click(".scores:visible >> text=<i>ours")
        own = outcome.metrics["photos"]["2"]["materials"].values()
        worst_first = [f"{value:.2f} dB" for value in sorted(scores["relight_psnr"] for scores in own)]
        assert page.locator(".scores:visible td:nth-child(3)").all_inner_texts() == worst_first

        page.check("#pictures [value='errors']")
        shown = [link.get_attribute("href") for link in page.locator(".card").first.locator(".picture:visible").all()]
        rows = ["truth", "photos-2-error", "photos-2-method-2-error", "baseline-1-error"]
        assert [link.rpartition("/")[2] for link in shown] == [f"{row}.jpg" for row in rows]
    wrong, right = (np.array(Image.open(tmp_path / link)).mean() for link in shown[1:3])
    assert right < 4 and wrong > 40


def test_the_viewer_shows_truth_beside_prediction_with_two_contexts_for_all_materials(page, report):
    size_canvases(page, (32, 32))
    page.locator(".open").first.click()
    page.locator("canvas").last.hover(position={"x": 8, "y": 8})
    truth, prediction, scene = pixels(page, 0), pixels(page, 1), shown_scene(page)
    assert scene[0][0] < -0.5
    assert_levels(truth, rendered(report.truths[NAMES.index(page.inner_text("dialog h2"))], scene))
    assert_levels(prediction, rendered(report.guess, scene))

    page.select_option("dialog select", "photos-2")
    for _ in NAMES[1:]:
        page.dispatch_event("#next", "click")
        page.wait_for_selector('.viewer[data-state="ready"]')
    assert page.is_disabled("#next") and page.locator("canvas").count() == 2
    assert_levels(pixels(page, 0), rendered(report.truths[NAMES.index(page.inner_text("dialog h2"))], scene))
    assert_levels(pixels(page, 1), rendered(replace(report.guess, roughness=report.guess.roughness / 2), scene))
