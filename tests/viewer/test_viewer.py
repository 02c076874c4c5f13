from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch

import svbrdf
from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.material import Material, normal_from_tilt, resize, unit
from svbrdf.material.finishing import finish
from svbrdf.material.metalness import to_metalness
from svbrdf.render import surface_points
from svbrdf.render.brdf import brdf
from svbrdf.viewer.packing import pack
from svbrdf.viewer.pages import ENVIRONMENT
from tests.browser import browser  # noqa: F401
from tests.viewer.canvas import (
    assert_levels,
    opened,
    pixels,
    rendered,
    shown_scene,
    size_canvases,
    with_8_bit_colours,
)


@pytest.fixture
def viewing(browser, tmp_path):  # noqa: F811
    @contextmanager
    def view(material, canvas=None, title="material", **settings):
        with opened(browser, svbrdf.view(material, tmp_path / f"{title}.html"), **settings) as page:
            page.wait_for_selector('.viewer[data-state="ready"]')
            if canvas != "free":
                size_canvases(page, canvas or material.size)
            yield page

    return view


@pytest.fixture(scope="module")
def showing(browser, tmp_path_factory):  # noqa: F811
    """Like `viewing`, on one page for all: opening a page takes seconds."""
    path = tmp_path_factory.mktemp("viewer") / "view.html"
    svbrdf.view(Material.uniform((4, 4)), path)
    with opened(browser, path) as page:

        @contextmanager
        def show(material, canvas=None):
            size_canvases(page, canvas or material.size)
            page.evaluate("packed => (viewer.form.reset(), viewer.show([packed]))", pack(material))
            yield page

        yield show


def place(page, across, down):
    box = page.locator("canvas").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


@pytest.mark.parametrize("size", [(48, 80), (80, 48)])
def test_pixels_equal_the_renderer_wherever_the_mouse_puts_the_light(showing, make_material, size):
    material = with_8_bit_colours(make_material(size))
    with showing(material) as page:
        assert_levels(pixels(page), rendered(material, ((0, 0, 2.75), (0, 0, 2.75), 24)))
        page.locator("[name=height]").fill("0.55")
        page.locator("[name=exposure]").fill("1")
        page.mouse.move(*place(page, 0.75, 0.25))
        picture, scene = pixels(page), shown_scene(page)
        assert scene[0] == pytest.approx([0.6 * size[1] / 80, 0.6 * size[0] / 80, 0.55], abs=0.03)
        assert scene[2] == pytest.approx(48 / 25)
        assert page.locator("output").all_inner_texts() == ["0.55", "+1.0 EV"]
        assert_levels(picture, rendered(material, scene))
        page.mouse.click(*place(page, 0.5, 0.75))
        page.mouse.move(*place(page, 0.9, 0.1))
        page.mouse.move(0, 0)
        pixels(page)
        assert shown_scene(page)[0] == pytest.approx([0, -0.6 * size[0] / 80, 0.55], abs=0.03)


def test_a_highlight_at_the_lowest_roughness_is_exact(showing):
    # A shallow bowl keeps every normal within a few lobe widths of the half vector.
    bowl = normal_from_tilt(-0.975 * surface_points((64, 64))[:2] / 2.75)
    material = Material.uniform((64, 64), diffuse=0, roughness=0.01, specular=1)
    material = replace(material, normal=bowl, specular=srgb_to_linear(material.specular / 255))
    with showing(material) as page:
        picture, expected = pixels(page), rendered(material, shown_scene(page))
    assert ((expected > 30) & (expected < 225)).float().mean() > 0.5
    assert_levels(picture, expected, within=3)


def test_single_maps_look_as_their_files_do(viewing, make_material):
    material = make_material()
    base_color, metalness = to_metalness(material)
    height = finish(material).height
    expected = {
        "basecolor": linear_to_srgb(base_color),
        "metalness": metalness.expand(3, -1, -1),
        "height": ((height - height.min()) / (height.max() - height.min())).expand(3, -1, -1),
        "normal": (material.normal + 1) / 2,
        "diffuse": linear_to_srgb(material.diffuse),
        "roughness": material.roughness.expand(3, -1, -1),
        "specular": linear_to_srgb(material.specular),
    }
    with viewing(material) as page:
        for mode, image in expected.items():
            page.check(f"[value={mode}]")
            assert_levels(pixels(page), 255 * image, within=1.5 if mode == "basecolor" else 0.6)
            assert page.get_attribute(".viewer-key:visible", "data-mode") == mode


def test_tiling_repeats_the_maps_under_one_light_and_survives_a_lost_context(showing, make_material):
    material = with_8_bit_colours(make_material((24, 32)))
    expected = rendered(material.map(lambda image: image.repeat(1, 3, 3)), ((0, 0, 2.75), (0, 0, 2.75), 24))
    with showing(material, (72, 96)) as page:
        page.check("[name=tile]")
        assert_levels(pixels(page), expected)
        page.evaluate("""async () => {
            const canvas = document.querySelector("canvas");
            const switcher = canvas.getContext("webgl2").getExtension("WEBGL_lose_context");
            const event = (type) => new Promise((resolve) => canvas.addEventListener(type, resolve));
            switcher.loseContext();
            await event("webglcontextlost");
            setTimeout(() => switcher.restoreContext());
            await event("webglcontextrestored");
        }""")
        assert_levels(pixels(page), expected)


def test_the_sphere_has_the_material_upright_and_lit_along_its_own_axes(showing):
    tilt = torch.tensor([0.3, 0.2])
    material = with_8_bit_colours(Material.uniform((16, 16), diffuse=0.2, roughness=0.7))
    material = replace(material, normal=normal_from_tilt(tilt[:, None, None].expand(2, 16, 16)))
    material.diffuse[:, :8, :8] = 1
    with showing(material, (48, 48)) as page:
        page.check("[value=sphere]")
        picture = pixels(page)
    for row, column, texel in [(14, 14, 0), (14, 33, -1), (33, 16, -1)]:
        x, y = (column - 23.5) / 24 / 0.94, (23.5 - row) / 24 / 0.94
        point = torch.tensor([x, y, (1 - x * x - y * y) ** 0.5])
        east = torch.tensor([point[2], 0, -x]) / (1 - y * y) ** 0.5
        normal = unit((point + tilt[0] * east + tilt[1] * torch.linalg.cross(point, east))[:, None, None])
        offset = (torch.tensor([0, 0, 3.75]) - point)[:, None, None]
        there = replace(material[:, texel, texel, None, None], normal=normal)
        radiance = brdf(there, unit(offset), torch.tensor([0.0, 0, 1])[:, None, None])
        radiance *= (normal * unit(offset)).sum() * 24 / offset.square().sum()
        assert_levels(picture[:, row, column], 255 * linear_to_srgb(radiance).flatten(), within=1.5)


def test_the_environment_gives_the_integral_of_the_brdf(showing, make_material):
    material = with_8_bit_colours(make_material((6, 6)))
    material = replace(material, roughness=0.25 + 0.7 * material.roughness)
    material.diffuse[:, :3], material.specular[:, :3] = 0, srgb_to_linear(torch.tensor(160 / 255))
    with showing(material) as page:
        page.check("[value=environment]")
        picture = pixels(page)

    count = 8000
    up, angle = 1 - (2 * torch.arange(count) + 1) / count, 2.39996323 * torch.arange(count)
    directions = torch.stack([(1 - up**2).sqrt() * angle.cos(), up, (1 - up**2).sqrt() * angle.sin()], dim=1)
    values = {name: torch.tensor(value) for name, value in ENVIRONMENT.items()}
    arriving = torch.where(up[:, None] > 0, values["sky"], values["ground"]) * 4 * torch.pi / count
    lamps = ((directions @ values["lampDirection"].T - 1) / values["lampSpread"] ** 2).softmax(0)
    arriving += lamps @ values["lampIrradiance"]
    to_light = directions[..., None, None]
    to_viewer = unit(torch.tensor([0, 0, 2.75])[:, None, None] - surface_points((6, 6)))
    cosine = (to_light * material.normal).sum(1, keepdim=True).clamp_min(0)
    radiance = (brdf(material, to_light, to_viewer) * cosine * arriving[..., None, None]).sum(0)
    difference = (picture - 255 * linear_to_srgb(radiance.clamp(0, 1))).abs()
    assert difference.mean() < 1.5 and difference.max() < 8


def test_a_small_canvas_averages_shaded_texels_and_zooming_shows_them_all(viewing, make_material):
    tilt = torch.rand(2, 64, 64, generator=torch.manual_seed(0)) - 0.5
    material = replace(with_8_bit_colours(make_material((64, 64))), normal=normal_from_tilt(tilt))
    with viewing(material, (32, 32)) as page:
        picture, full = pixels(page), rendered(material, shown_scene(page))
        assert_levels(picture, 255 * linear_to_srgb(resize(srgb_to_linear(full / 255), (32, 32))))

        page.add_style_tag(content="canvas { position: fixed; left: 0; top: 0; }")
        for _ in range(2):
            page.dispatch_event("canvas", "wheel", {"deltaY": -138.63, "clientX": 0, "clientY": 0})
        picture = pixels(page)
        assert_levels(picture, rendered(material, shown_scene(page))[:, :32, :32])


def test_touch_and_keys_move_the_light_and_the_layout_keeps_the_aspect(viewing, make_material):
    title = 'é <b>&amp;<script> "#%'
    phone = {"has_touch": True, "viewport": {"width": 360, "height": 640}}
    with viewing(make_material((16, 32)), "free", title, **phone) as page:
        assert page.title() == page.inner_text("h1") == title
        assert pixels(page).shape == (3, 164, 328)
        page.touchscreen.tap(*place(page, 0.25, 0.75))
        pixels(page)
        assert shown_scene(page)[0] == pytest.approx([-1, -0.5, 2.75], abs=0.02)
        page.press("canvas", "ArrowRight")
        pixels(page)
        assert shown_scene(page)[0] == pytest.approx([-0.8, -0.5, 2.75], abs=0.02)
        line = page.locator(".viewer-scene").bounding_box()
        assert line["x"] >= 0 and line["x"] + line["width"] <= 360

        touch = page.context.new_cdp_session(page)
        for type, places in [("touchStart", (0.4, 0.6)), ("touchMove", (0.3, 0.7)), ("touchEnd", ())]:
            points = [dict(zip("xy", place(page, across, 0.5), strict=True)) for across in places]
            touch.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": points})
        pixels(page)
        assert page.evaluate("viewer.window") == pytest.approx([0.25, 0.25, 0.5], abs=0.02)
        page.click("[type=reset]")
        pixels(page)
        assert shown_scene(page)[0] == [0, 0, 2.75]


def test_a_browser_without_webgl_is_told_so(viewing, make_material):
    with viewing(make_material()) as page:
        page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
        page.reload()
        assert page.is_visible(".viewer-error") and "WebGL 2" in page.inner_text(".viewer-error")
