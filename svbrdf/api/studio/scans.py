"""Scans take long, so the last few of each material are kept on the shelf. Their lamps serve other scans as a rig."""

import base64
import hashlib
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from svbrdf import __version__
from svbrdf.api.scan import read_options, scan_in_memory
from svbrdf.api.studio.commands import Command
from svbrdf.api.studio.settings import Settings
from svbrdf.api.studio.shelf import Item, Shelf
from svbrdf.api.studio.wording import plain
from svbrdf.capture.frame.framing import Framing
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.io.capture_search import SCAN_LAMPS
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.io.weights import read_tensors, write_tensors
from svbrdf.material import MAP_NAMES, Material
from svbrdf.material.plausibility import check_base_color
from svbrdf.prediction.predictor import Predictor
from svbrdf.report.coverage import COVERAGE_FILE

_FOLDER, _KIND, _KEPT = "scans", "scan", 3


class Scans:
    """`framing` is a material's settings without its edits, and with the size to scan at.

    The maps are kept as they were computed. Rounded for PNG files, they would heal and tile unlike the export's.
    """

    def __init__(self, shelf: Shelf, predictor: Predictor) -> None:
        self._shelf, self._predictor = shelf, predictor

    def file(self, item: Item, framing: Settings) -> Path:
        key = json.dumps([framing.options("scan"), self._predictor.name, self._predictor.for_lamps.sha256, __version__])
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return self._shelf.folder(item.id) / _FOLDER / digest / "scan.safetensors"

    def read(self, item: Item, framing: Settings) -> tuple[Material, dict[str, Any], Framing, dict[str, Any]]:
        """The maps, how the scan went, their place in the photo, and keywords of `lay_out`. It scans if it has to."""
        if not (file := self.file(item, framing)).exists():
            self._scan_into(file, item, framing)
        images, header = read_tensors(file, _KIND)
        normal, diffuse, roughness, specular = map(images.pop, MAP_NAMES)
        material = Material(normal, diffuse, roughness, specular, images)
        place = header["framing"]
        place |= {key: np.array(place[key]) for key in ("homography", "camera")}
        place |= {key: tuple(place[key]) for key in ("photo_size", "size")}
        return material, header["report"], Framing(**place), header["facts"]

    def rigs(self) -> list[dict[str, str]]:
        """The materials that have a `rig`."""
        return [{"id": item.id, "name": item.name} for item in self._shelf.items()[0] if self._rigs_of(item.id)]

    def rig(self, id: str) -> Path:
        """The `.lp` file of the material's latest scan under lamps."""
        if not (files := self._rigs_of(id)):
            raise UserError("That material has no scan under lamps any more.")
        return max(files, key=lambda file: file.stat().st_mtime)

    def _rigs_of(self, id: str) -> list[Path]:
        return list(self._shelf.folder(id).glob(f"{_FOLDER}/*/*.lp"))

    def _scan_into(self, file: Path, item: Item, framing: Settings) -> None:
        command = Command.of(self._shelf, item, framing)
        request, _ = read_options(**{key: value for key, value in command.options.items() if key != "name"})
        given = find_photo_set(command.inputs, (), request.role)
        made = scan_in_memory(given, request, self._predictor, Path(item.name))
        check_base_color(made.material, item.name)
        coverage = base64.b64encode(made.files[COVERAGE_FILE]).decode()
        report = asdict(made.result) | {"corners": made.framing.corners, "coverage": coverage}
        header = self._worded({"report": report, "framing": asdict(made.framing), "facts": made.facts})
        with self._shelf.lock:
            earlier = self._shelf.folder(item.id).glob(f"{_FOLDER}/*")
            for old in sorted(earlier, key=lambda path: -path.stat().st_mtime)[_KEPT - 1 :]:
                shutil.rmtree(old, ignore_errors=True)
            if SCAN_LAMPS in made.files:
                write_bytes(file.with_name(SCAN_LAMPS), made.files[SCAN_LAMPS])
            images = dict(zip(MAP_NAMES, made.material.maps, strict=True), **made.material.extras)
            write_tensors(file, _KIND, images, header)

    def _worded(self, value: Any) -> Any:
        """For JSON, with each text and path as the page shows it."""
        if isinstance(value, dict):
            return {key: self._worded(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._worded, value))
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return plain(value, self._shelf.root) if isinstance(value, str | Path) else value
