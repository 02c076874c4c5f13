"""Talking to the app as its page does."""

import http.client
import io
import json
import secrets
import shlex
import threading
import time
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
from PIL import Image

from svbrdf.api.studio.studio import Studio
from svbrdf.app.server import listen, make_server
from svbrdf.capture.geometry import overlap
from svbrdf.io.images import encode_image
from svbrdf.metrics import shown


class Refused(Exception):
    pass


class Client:
    def __init__(self, address):
        self.address, self.parts = address, urlsplit(address)

    def send(self, method, path, body=None, headers=None):
        """The response, with its body in `content`. A path that starts with / goes without the token."""
        with closing(http.client.HTTPConnection(self.parts.netloc, timeout=120)) as connection:
            body = json.dumps(body).encode() if isinstance(body, dict) else body
            connection.request(method, path if path.startswith("/") else self.parts.path + path, body, headers or {})
            response = connection.getresponse()
            response.content = response.read()
            return response

    def ask(self, method, path, body=None, headers=None):
        response = self.send(method, path, body, headers)
        if response.status in (400, 410):
            raise Refused(json.loads(response.content)["error"])
        assert response.status == 200, response.content
        return json.loads(response.content)

    def upload(self, files, **options):
        path = f"uploads/{self.ask('POST', 'uploads', options)['upload']}"
        for name, content in files.items():
            self.ask("PUT", f"{path}?{urlencode({'name': name})}", content)
        return self.ask("POST", path, options)

    def bring(self, files, **options):
        brought = self.upload(files, **options)
        assert not brought["problems"]
        (item,) = brought["items"]
        return item

    def follow(self, job):
        while (report := self.ask("GET", f"jobs/{job}"))["state"] == "running":
            pass
        return report

    def run(self, item, work, **body):
        """The result of a job, such as "preview"."""
        report = self.follow(self.ask("POST", f"items/{item['id']}/{work}", {"settings": {}} | body)["job"])
        if report["state"] != "done":
            raise Refused(report["error"])
        return report["result"]

    def save(self, item, out, settings=None, **body):
        """The material's folder."""
        return Path(self.run(item, "folder", settings=settings or {}, out=str(out), **body)["folder"])

    def at_risk(self, item, out, settings=None, **body):
        """The files that a save asks about."""
        return self.run(item, "folder", settings=settings or {}, out=str(out), **body)["at_risk"]

    def add_mask(self, item, content):
        name = f"{secrets.token_hex(8)}.png"
        self.ask("PUT", f"items/{item['id']}/attachments/{name}", content)
        return name

    def change(self, item, **settings):
        return self.ask("PATCH", f"items/{item['id']}", {"settings": settings})

    def items(self):
        return self.ask("GET", "shelf")["items"]


@contextmanager
def serving(shelf, model):
    with listen(0) as listener, closing(Studio(shelf, model, "cpu")) as studio:
        server, address = make_server(studio, listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            client = Client(address)
            client.studio, client.shelf = studio, studio.shelf.root
            yield client
        finally:
            server.should_exit = True
            thread.join()


def endless(*arguments, **options):
    """Stands for a scan that goes on until it is cancelled. As in tracking, it is not PyTorch that computes."""
    while True:
        overlap(np.eye(3), (8, 8), (8, 8))
        time.sleep(0.01)


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def png(linear):
    return encode_image(shown(linear), ".png", 8)


def mask_png(rows, columns):
    """White in a window of a 32 × 32 image."""
    pixels, stream = np.zeros((32, 32), np.uint8), io.BytesIO()
    pixels[rows, columns] = 255
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


def run_line(cli, command):
    program, *words = shlex.split(command)
    result = cli(*words)
    assert program == "svbrdf" and result.exit_code == 0, result.output
