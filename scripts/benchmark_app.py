"""How soon the app shows a 12-megapixel photo, beside `svbrdf predict`; and how soon it follows a slider.

python scripts/benchmark.py --only app [--photo PHOTO]

Times are CPU seconds over all threads, so that a busy machine changes them little.
"""

import json
import resource
import statistics
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from whole_commands import apart, run_command

TURNS = 3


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


def measure(photo: Path) -> dict[str, Any]:
    from svbrdf.api.studio.studio import Studio
    from svbrdf.app.server import listen, make_server
    from svbrdf.memory import keep_freed_memory

    def timed(path: str, **body: Any) -> float:
        start = time.process_time()
        run(address, path, **body)
        return time.process_time() - start

    keep_freed_memory()
    with tempfile.TemporaryDirectory() as shelf, listen(0) as listener, closing(Studio(shelf, device="cpu")) as studio:
        server, address = make_server(studio, listener)
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        figures: dict[str, Any] = {"start": time.process_time()}
        ids, firsts = zip(*(bring(address, photo) for _ in range(TURNS)), strict=True)
        figures |= {"first": firsts[0], "later": statistics.mean(firsts[1:])}
        figures["usual"] = timed(f"items/{ids[-1]}/preview")
        start, edits = time.process_time(), {"brightness": 1.5, "fine_relief": 2}
        assert ask(address, "POST", f"items/{ids[-1]}/draft", {"settings": edits})
        figures["draft"] = time.process_time() - start
        figures["edited"] = timed(f"items/{ids[-1]}/preview", settings=edits)
        figures["export"] = timed(f"items/{ids[-1]}/zip")
        server.should_exit = True
        thread.join()
    return figures


def report(row: Callable[[str, float | None, float], None], photo: Path) -> None:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run_command("predict", photo)
    command = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    figures = apart(measure, photo)
    row("App: start, with the networks, CPU s", None, figures["start"])
    row("App: first preview at 12 MP, CPU s (baseline: `predict`)", command, figures["first"])
    row("App: the same for later photos", command, figures["later"])
    row("App: then the usual preview, CPU s", None, figures["usual"])
    row("App: export at 12 MP, CPU s (baseline: `predict`)", command, figures["export"])
    row("App: a draft for a moving slider, CPU s", None, figures["draft"])
    row("App: the preview when it is let go, CPU s", None, figures["edited"])
