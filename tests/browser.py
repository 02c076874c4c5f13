"""A real browser for the tests of pages. Import the fixture into each test module that uses it."""

import os
import shutil

import pytest

ARGUMENTS = [
    # WebGL on the CPU, so that pixel values do not depend on the machine's graphics driver.
    "--use-gl=angle",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Module-scoped: playwright allows one running instance in a thread."""
    executable = os.environ.get("SVBRDF_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not on PATH; install it or set SVBRDF_CHROMIUM")
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as playwright:
        instance = playwright.chromium.launch(executable_path=executable, args=ARGUMENTS)
        yield instance
        instance.close()
