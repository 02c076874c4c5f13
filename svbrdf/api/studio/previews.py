"""Reduced maps for the viewer. The costly steps are remembered, so an edit repeats only `finish`."""

import base64
import hashlib
import json
import shutil
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from torch import Tensor

from svbrdf import __version__
from svbrdf.api.batches import Finishing
from svbrdf.api.predict import PredictOptions, predict_material
from svbrdf.api.scan import scan
from svbrdf.api.studio.settings import FRAMING, PREVIEWED, REBUILDING, Kind, Settings
from svbrdf.api.studio.shelf import Item, Shelf
from svbrdf.api.studio.sources import first_picture, jpeg
from svbrdf.api.studio.wording import plain
from svbrdf.capture.frame.framing import Framing, frame_photo
from svbrdf.capture.geometry import focal_from_fov
from svbrdf.edits import Edits
from svbrdf.export.heights import LIBRARIES, stored_height
from svbrdf.export.origin import is_authored
from svbrdf.io.atomic import write_text
from svbrdf.io.documents import read_document
from svbrdf.io.files import File, unique_names
from svbrdf.io.materials import find_material
from svbrdf.io.materials.notes import read_notes
from svbrdf.io.photos import Photo
from svbrdf.material import fit_size
from svbrdf.material.finishing import Finished, apply_pixel_edits
from svbrdf.material.maps import MASK, Material
from svbrdf.prediction.predictor import Predictor
from svbrdf.report.coverage import COVERAGE_FILE
from svbrdf.report.preview import TILE, relit
from svbrdf.viewer.packing import pack_for_shaping

SIDES = 512, 1024, 2048
"""The longer side of a first, a usual and a sharp preview."""
_SCANS, _SCAN_REPORT, _SCAN_VERSION, _SCANS_KEPT = "scans", "scan.json", 1, 3

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The values of the last few keys. Threads that want the same one wait for the first."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._values: dict[str, Value] = {}

    def get(self, key: str, make: Callable[[], Value]) -> Value:
        with self._lock:
            self._values[key] = self._values.pop(key) if key in self._values else make()
            self._values = dict(list(self._values.items())[-self._count :])
            return self._values[key]

    def peek(self, key: str) -> Value | None:
        return self._values.get(key)


@dataclass(frozen=True)
class _Unedited:
    material: Material
    facts: dict[str, Any] = field(default_factory=dict)
    """For the page: the light that was found, or how a scan went."""
    frame_mask: Callable[[Tensor], Tensor] | None = None
    authored: bool = False
    expect_tiling: bool = False


def _framing(item: Item, settings: Settings, side: int) -> dict[str, Any]:
    return settings.model_dump(include=FRAMING[item.kind]) | {"size": side if max(item.size) > side else None}


class Previews:
    def __init__(self, shelf: Shelf, predictor: Predictor) -> None:
        self._shelf, self._predictor = shelf, predictor
        self.pictures: Recent[Photo] = Recent(1)
        self._unedited: dict[Kind, Recent[_Unedited]] = {kind: Recent(3) for kind in FRAMING}
        self._small: Recent[Finished] = Recent(8)

    def picture(self, item: Item) -> Photo:
        return self.pictures.get(item.id, lambda: first_picture(item.kind, self._shelf.inputs(item)[0]))

    def make(self, item: Item, settings: Settings, side: int) -> dict[str, Any]:
        """The packed maps with the edits of REBUILDING, and the facts about them."""
        chosen = settings.model_dump(include=REBUILDING)
        chosen |= {key: self._shelf.mask(item.id, chosen[key]) for key in ("heal", "mask") if chosen[key]}
        finishing = Finishing(square=settings.square, tileable=chosen.pop("tileable"), edits=Edits(**chosen))
        start = self._start(item, settings, side, finishing.tiles)
        if settings.extend * max(start.material.size) > side:
            finishing = replace(finishing, size=side)
        finished = finishing.lay_out(start.material, start.frame_mask, expect_tiling=start.expect_tiling)
        material, mask, wraps = finished.material, finished.material.extras.get(f"{MASK}0"), finished.wraps
        small = finished.resized(fit_size(material.size, TILE))
        self._small.get(self._key(item, settings), lambda: small)
        self.renew_thumbnail(self._shelf.read(item.id))
        maps = pack_for_shaping(
            material, finished.height, mask, extend=settings.extend, wraps=wraps, authored=start.authored
        )
        return {"maps": maps, "facts": start.facts}

    def is_scanned(self, item: Item, settings: Settings, side: int) -> bool:
        return self._scan_folder(item, _framing(item, settings, side)).exists()

    def renew_thumbnail(self, item: Item) -> None:
        """If a recent preview is that of the item's saved settings."""
        if small := self._small.peek(self._key(item, item.settings)):
            shaped = apply_pixel_edits(small, item.settings.edits).material
            self._shelf.write_thumbnail(item.id, jpeg(relit(shaped), TILE))

    def _key(self, item: Item, settings: Settings) -> str:
        return item.id + settings.model_dump_json(include=PREVIEWED[item.kind])

    def _start(self, item: Item, settings: Settings, side: int, tiles: bool) -> _Unedited:
        framing = _framing(item, settings, side)
        if item.kind == "scan" and not (folder := self._scan_folder(item, framing)).exists():
            self._scan_into(folder, item, framing)  # Not within `Recent.get`, where it would hold up the others.
        if item.kind == "photo":
            # As in `predict`: a tile has its whole highlight healed, and a masked metal is not told to the network.
            framing |= {"patch_highlight": tiles or None, "metal": "auto" if settings.mask else settings.metal}
        make = {"photo": self._predicted, "scan": self._scanned, "material": self._stored}[item.kind]
        return self._unedited[item.kind].get(item.id + json.dumps(framing), lambda: make(item, framing))

    def _predicted(self, item: Item, framing: dict[str, Any]) -> _Unedited:
        crop = {key: framing[key] for key in ("size", "square")}
        options = PredictOptions(**{key: value for key, value in framing.items() if key not in (*crop, "metal")})
        finishing = Finishing(**crop, edits=Edits(metal=framing["metal"]))
        result = predict_material(self._predictor, [self.picture(item)], options, finishing)
        frame: Framing | None = None
        if options.corners or crop["square"]:
            view = result.source["field_of_view"]
            frame = frame_photo(item.size, view and focal_from_fov(view, item.size), corners=options.corners, **crop)
        facts = {"light": result.source["light"], "corners": frame and frame.corners}
        return _Unedited(result.finished.material, facts, frame.apply_to_mask if frame else None)

    def _scan_folder(self, item: Item, framing: dict[str, Any]) -> Path:
        """A scan takes long, so it is also kept on the shelf."""
        key = hashlib.sha256(
            json.dumps([framing, self._predictor.name, self._predictor.for_lamps.sha256, __version__]).encode()
        ).hexdigest()[:16]
        return self._shelf.folder(item.id) / _SCANS / key

    def _scanned(self, item: Item, framing: dict[str, Any]) -> _Unedited:
        folder = self._scan_folder(item, framing)
        facts, source = read_document(File(folder / _SCAN_REPORT), _SCAN_VERSION), find_material(folder)
        record = read_notes(source).source
        facts["corners"] = record["corners"]
        facts["asks_direction"] = facts["setup"] == "lamp" and record["lights_from"] in ("the photos", "--light-from")
        for part, notes in ((facts, "problems"), (facts["trust"], "doubts")):
            part[notes] = [plain(note, self._shelf.root) for note in part[notes]]
        if failure := facts["trust"].get("failure"):
            facts["trust"]["failure"] = plain(failure, self._shelf.root)
            facts["problems"].pop()
        facts["coverage"] = base64.b64encode((folder / COVERAGE_FILE).read_bytes()).decode()
        corners = np.reshape(facts["corners"], (4, 2)).clip(0, item.size[::-1]).ravel().tolist()
        frame = frame_photo(item.size, None, corners=corners, square=False, size=framing["size"])
        return _Unedited(source.read().material, facts, frame.apply_to_mask)

    def _scan_into(self, folder: Path, item: Item, framing: dict[str, Any]) -> None:
        scratch = self._shelf.new_scratch()
        try:
            name = unique_names([item.name])[0]  # Warnings give it.
            result = scan(self._shelf.inputs(item), scratch, name=name, model=self._predictor, **framing)
            report = {key: getattr(result, key) for key in ("setup", "used", "left_out", "problems")}
            report |= {"version": _SCAN_VERSION, "trust": asdict(result.trust)}
            write_text(result.folder / _SCAN_REPORT, json.dumps(report, indent=2))
            with self._shelf.lock:
                (self._shelf.folder(item.id) / _SCANS).mkdir(exist_ok=True)
                if folder.exists():  # Another app on this shelf was quicker.
                    return
                for old in sorted(folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)[_SCANS_KEPT - 1 :]:
                    old.rename(scratch / f".{old.name}")
                result.folder.rename(folder)
        finally:
            shutil.rmtree(scratch)

    def _stored(self, item: Item, framing: dict[str, Any]) -> _Unedited:
        source = find_material(self._shelf.inputs(item)[0])
        stored, library = source.read(normal_convention=framing["normal_convention"]), source.kind in LIBRARIES
        size = fit_size(stored.material.size, framing["size"] or max(stored.material.size))
        return _Unedited(
            stored.material.with_extras(height=stored_height(stored, source)).resized(
                size, grow="cubic", wraps=library
            ),
            {"normal_convention": stored.normal_convention},
            authored=is_authored(stored, read_notes(source)),
            expect_tiling=library,
        )
