"""Reading what the viewer drew."""

import base64
import io
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.render import Scene, render


@contextmanager
def opened(browser, path, **settings):
    """The page from disk. Fails on any error in it, and on any request that is not for a file."""
    page = browser.new_page(**{"viewport": {"width": 900, "height": 600}, "offline": True, **settings})
    page.set_default_timeout(20_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    try:
        page.goto(path.as_uri())
        yield page
        assert not faults
    finally:
        page.close()


def size_canvases(page, size):
    page.add_style_tag(content=f".viewer canvas {{ height: {size[0]}px; width: {size[1]}px; }}")


def pixels(page, pane=0):
    """[3, H, W] in 8-bit levels, once pending drawing is done."""
    page.wait_for_selector('.viewer[data-state="ready"]')
    page.evaluate("async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); }")
    address = page.locator("canvas").nth(pane).evaluate("canvas => canvas.toDataURL()")
    image = Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGB")
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).float()


def shown_scene(page):
    """(light, camera, intensity), from the line of `svbrdf render` options under the picture."""
    light, camera, intensity = page.inner_text(".viewer-scene").split()[1::2]
    return [float(x) for x in light.split(",")], [float(x) for x in camera.split(",")], float(intensity)


def rendered(material, scene):
    return 255 * linear_to_srgb(render(material, Scene.point(*scene)).clamp(0, 1))


def with_8_bit_colours(material):
    """The material as its files hold it, so that the viewer loses nothing of it."""

    def stored(image):
        return srgb_to_linear((255 * linear_to_srgb(image)).round() / 255)

    return replace(material, diffuse=stored(material.diffuse), specular=stored(material.specular))


def assert_levels(actual, expected, within=0.75):
    """Half a level is the canvas's own rounding."""
    torch.testing.assert_close(actual, expected, atol=within, rtol=0)
