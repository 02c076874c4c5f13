"""How soon the app shows a 12-megapixel photo, beside `svbrdf predict`; and a slider, with the server stopped.

python scripts/benchmark_app.py [PHOTO]

Times are CPU seconds over all threads, so that a busy machine changes them little. The slider's needs Chromium.
"""

import json
import multiprocessing
import os
import resource
import shutil
import statistics
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import whole_commands

TURNS = 3
_SLIDE = """() => {
  const slider = document.querySelector("#slide-brightness"), canvas = document.querySelector(".viewer canvas");
  const gl = canvas.getContext("webgl2"), read = () => {
    const pixel = new Uint8Array(4);
    gl.readPixels(canvas.width >> 1, canvas.height >> 1, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel);
    return pixel.join();
  };
  return (async (before) => {
    slider.value = slider.value > 1 ? 0.5 : 2;
    slider.dispatchEvent(new Event("input"));
    let frames = 0;
    while (read() === before && ++frames < 100) await new Promise(requestAnimationFrame);
    return frames;
  })(read());
}"""


def ask(address: str, method: str, path: str, body: Any = None) -> Any:
    content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(address + path, content, method=method)) as response:
        return json.load(response) if "json" in response.headers["content-type"] else response.read()


def run(address: str, path: str, **body: Any) -> None:
    job = ask(address, "POST", path, {"settings": {}} | body)["job"]
    while (report := ask(address, "GET", f"jobs/{job}"))["state"] == "running":
        pass
    assert report["state"] == "done", report


def bring(address: str, photo: Path) -> tuple[str, float]:
    """The requests of the page, from the drop to the first maps. Gives the material's id, and the time."""
    start, upload = time.process_time(), f"uploads/{ask(address, 'POST', 'uploads')['upload']}"
    ask(address, "PUT", f"{upload}?name=photo{photo.suffix}", photo.read_bytes())
    id = ask(address, "POST", upload)["items"][0]["id"]
    ask(address, "GET", f"items/{id}/picture")
    run(address, f"items/{id}/preview", side=ask(address, "GET", "shelf")["sides"][0])
    return id, time.process_time() - start


def frames_of_a_slider(address: str, stop_server: Callable[[], None]) -> float | None:
    """How many frames pass before the picture follows a slider."""
    if not (chromium := os.environ.get("SVBRDF_CHROMIUM") or shutil.which("chromium")):
        return None
    from playwright.sync_api import sync_playwright

    arguments = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=arguments) as browser,
    ):
        page = browser.new_page()
        page.goto(address)
        page.wait_for_selector('#result[data-state="ready"]', timeout=300_000)
        stop_server()
        return max(page.evaluate(_SLIDE) for _ in range(TURNS))


def measure(photo: Path) -> dict[str, Any]:
    from svbrdf.api.studio.studio import Studio
    from svbrdf.app.server import listen, make_server
    from svbrdf.memory import keep_freed_memory

    def timed(path: str, **body: Any) -> float:
        start = time.process_time()
        run(address, path, **body)
        return time.process_time() - start

    def stop_server() -> None:
        server.should_exit = True
        thread.join()

    keep_freed_memory()
    with tempfile.TemporaryDirectory() as shelf, listen(0) as listener, closing(Studio(shelf, device="cpu")) as studio:
        server, address = make_server(studio, listener)
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        figures: dict[str, Any] = {"start": time.process_time()}
        ids, firsts = zip(*(bring(address, photo) for _ in range(TURNS)), strict=True)
        figures |= {"first": firsts[0], "later": statistics.mean(firsts[1:])}
        figures["usual"] = timed(f"items/{ids[-1]}/preview")
        figures["export"] = timed(f"items/{ids[-1]}/zip")
        figures["frames"] = frames_of_a_slider(f"{address}#{ids[-1]}/finish", stop_server)
        stop_server()
    return figures


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def report(row: Callable[[str, float | None, float], None], photo: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if photo is None:
            apart(whole_commands.write_large_photo, photo := Path(folder) / "photo.jpg", (3024, 4032))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        whole_commands.run_command("predict", photo.resolve())
        command = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        figures = apart(measure, photo)
    row("App: start, with the networks, CPU s", None, figures["start"])
    row("App: first preview at 12 MP, CPU s (baseline: `predict`)", command, figures["first"])
    row("App: the same for later photos", command, figures["later"])
    row("App: then the usual preview, CPU s", None, figures["usual"])
    row("App: export at 12 MP, CPU s (baseline: `predict`)", command, figures["export"])
    if figures["frames"] is not None:
        row("App: frames to follow a slider, with the server stopped", None, figures["frames"])


if __name__ == "__main__":
    report(
        lambda label, baseline, figure: print(f"{label}: {figure:.2f}" + (f" ({baseline:.2f})" if baseline else "")),
        *map(Path, sys.argv[1:2]),
    )
