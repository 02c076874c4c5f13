"""Scans take long, so the last few of each material are kept on the shelf. Their lamps serve other scans as a rig."""

import base64
import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from svbrdf import __version__
from svbrdf.api.scan import scan
from svbrdf.api.studio.commands import Command
from svbrdf.api.studio.settings import Settings
from svbrdf.api.studio.shelf import Item, Shelf
from svbrdf.api.studio.wording import plain
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_text
from svbrdf.io.documents import read_document
from svbrdf.io.files import File
from svbrdf.io.materials import find_material
from svbrdf.material import Material
from svbrdf.prediction.predictor import Predictor
from svbrdf.report.coverage import COVERAGE_FILE

_FOLDER, _REPORT, _VERSION, _KEPT = "scans", "scan.json", 2, 3


class Scans:
    """`framing` is a material's settings without its edits, and with the size to scan at."""

    def __init__(self, shelf: Shelf, predictor: Predictor) -> None:
        self._shelf, self._predictor = shelf, predictor

    def folder(self, item: Item, framing: Settings) -> Path:
        key = [framing.options("scan"), self._predictor.name, self._predictor.for_lamps.sha256, __version__, _VERSION]
        return self._shelf.folder(item.id) / _FOLDER / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]

    def read(self, item: Item, framing: Settings) -> tuple[Material, dict[str, Any]]:
        """The maps, and how the scan went. It is made first if the shelf lacks it."""
        if not (folder := self.folder(item, framing)).exists():
            self._scan_into(folder, item, framing)
        facts, stored = read_document(File(folder / _REPORT), _VERSION), find_material(folder).read()
        facts["corners"] = stored.notes.source["corners"]
        facts["coverage"] = base64.b64encode((folder / COVERAGE_FILE).read_bytes()).decode()
        return stored.material, facts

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

    def _scan_into(self, folder: Path, item: Item, framing: Settings) -> None:
        command = Command.of(self._shelf, item, framing)
        with self._shelf.passing_scratch() as scratch:
            result = scan(command.inputs, scratch, model=self._predictor, **command.options)
            report = {"version": _VERSION} | self._worded(asdict(result))
            write_text(result.folder / _REPORT, json.dumps(report, indent=2))
            with self._shelf.lock:
                (self._shelf.folder(item.id) / _FOLDER).mkdir(exist_ok=True)
                if folder.exists():  # Another app on this shelf was quicker.
                    return
                for old in sorted(folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)[_KEPT - 1 :]:
                    old.rename(scratch / f".{old.name}")
                result.folder.rename(folder)

    def _worded(self, value: Any) -> Any:
        """For JSON, with each text and path as the page shows it."""
        if isinstance(value, dict):
            return {key: self._worded(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._worded, value))
        return plain(value, self._shelf.root) if isinstance(value, str | Path) else value
