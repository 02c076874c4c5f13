"""A server on loopback that answers as the documentation of ambientCG, Poly Haven and the Hugging Face Hub says."""

import hashlib
import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
from PIL import Image

MATSYNTH = "/datasets/gvecchio/MatSynth"
COLOR, NORMAL, ROUGHNESS = (200, 120, 60), (128, 160, 251), 77


def image(value, size=(32, 32), format="JPEG"):
    pixels = value if isinstance(value, np.ndarray) else np.full((*size, *np.shape(value)), value, np.uint8)
    Image.fromarray(pixels).save(buffer := io.BytesIO(), format, quality=98)
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Libraries(ThreadingHTTPServer):
    PAGE = 2
    """The most results that it gives at once, whatever the limit."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.ambientcg, self.polyhaven, self.trees = {}, [], {}, {}
        self.requests = []
        self.faults = {}
        """By a part of the path, what happens to the next requests: a status, "cut", "garbled" or "no ranges"."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add_ambientcg(self, name, category="Wood", **maps):
        maps = {"Color": image(COLOR), "NormalGL": image(NORMAL), "Roughness": image(ROUGHNESS)} | maps
        members = {f"{name}_1K-JPG_{kind}.jpg": content for kind, content in maps.items() if content}
        members |= {f"{name}_1K-JPG_NormalDX.jpg": image((128, 95, 251)), f"{name}.png": image(9, format="PNG")}
        file = f"{name}_1K-JPG.zip"
        self.files[f"/cdn/{file}"] = content = zipped(members)
        link = {
            "attribute": "1K-JPG",
            "fileName": file,
            "downloadLink": f"{self.url}/get?file={file}",
            "size": len(content),
        }
        folders = {"default": {"downloadFiletypeCategories": {"zip": {"downloads": [link]}}}}
        self.ambientcg.append({"assetId": name, "displayCategory": category, "downloadFolders": folders})

    def add_polyhaven(self, name, category="Stone/Rock", **maps):
        maps = {"Diffuse": image(COLOR), "nor_gl": image(NORMAL), "Rough": image(ROUGHNESS)} | maps
        self.polyhaven[name] = {"type": 1, "category": category, "categories": ["outdoor"], "authors": {"maker": "All"}}
        self.trees[name] = {"blend": {"1k": {"blend": {}}}}
        for key, content in maps.items():
            if content:
                self.files[path := f"/dl/{name}_{key}_1k.jpg"] = content
                file = {"url": self.url + path, "size": len(content), "md5": hashlib.md5(content).hexdigest()}
                self.trees[name][key] = {"1k": {"jpg": file}}

    def add_shard(self, name, materials):
        import pyarrow
        import pyarrow.parquet

        maps = {"basecolor": COLOR, "normal": NORMAL, "roughness": ROUGHNESS, "metallic": 0}
        cells = {column: {"bytes": image(value, format="PNG"), "path": None} for column, value in maps.items()}
        rows = [
            {"name": material, "metadata": {"category": category, "license": "CC-BY", "authors": ["maker"]}, **cells}
            | {"displacement": {"bytes": np.random.default_rng(index).bytes(400_000), "path": None}}
            for index, (material, category) in enumerate(materials.items())
        ]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), buffer := io.BytesIO(), row_group_size=2)
        self.files[f"{MATSYNTH}/resolve/main/data/{name}.parquet"] = buffer.getvalue()

    def answer(self, path, query):
        if path == "/api/v2/full_json" and query["type"] == "Material":
            found = [
                a for a in self.ambientcg if "id" not in query or a["assetId"].lower() in query["id"].lower().split(",")
            ]
            page = found[int(query.get("offset", 0)) :][: min(int(query["limit"]), self.PAGE)]
            if "downloadData" not in query.get("include", ""):
                page = [{**asset, "downloadFolders": None} for asset in page]
            return {"numberOfResults": len(found), "foundAssets": page}
        if path == "/assets" and query["type"] == "textures":
            return self.polyhaven
        if path.startswith("/files/"):
            return self.trees.get(path.removeprefix("/files/"))
        if path == f"/api{MATSYNTH}":
            return {"id": "gvecchio/MatSynth", "sha": "0" * 40}
        if path == f"/api{MATSYNTH}/tree/main/data":
            shards = {name: content for name, content in self.files.items() if name.startswith(MATSYNTH)}
            return [
                {"type": "file", "path": name.partition("/main/")[2], "size": len(content), "oid": "0" * 40}
                for name, content in shards.items()
            ]
        return None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, query = unquote(urlsplit(self.path).path), dict(parse_qsl(urlsplit(self.path).query))
        self.server.requests.append(request := {"path": path, "headers": self.headers, "bytes": 0})
        fault = next((left.pop(0) for part, left in self.server.faults.items() if part in path and left), None)
        if isinstance(fault, int):
            return self.reply(fault, **({"Retry-After": "7"} if fault == 429 else {}))
        if path == "/get":
            return self.reply(302, Location=f"/cdn/{query['file']}")
        if (content := self.server.files.get(path)) is None:
            if (answer := self.server.answer(path, query)) is None:
                return self.reply(404)
            content = json.dumps(answer).encode()
        status, headers = 200, {}
        if (span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))) and fault != "no ranges":
            start, end = int(span[1]), int(span[2] or len(content) - 1)
            status, headers = 206, {"Content-Range": f"bytes {start}-{end}/{len(content)}"}
            content = content[start : end + 1]
        request["bytes"] = len(content)
        self.reply(status, content[::-1] if fault == "garbled" else content, cut=fault == "cut", **headers)

    def reply(self, status, content=b"", cut=False, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)

    def log_message(self, *arguments):
        pass
