"""Reduced maps for the viewer, by the steps of the export. The costly ones are remembered, so a slider repeats none."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from torch import Tensor

from svbrdf.api.batches import Finishing
from svbrdf.api.predict import PredictOptions, map_photos
from svbrdf.api.stored import for_editing
from svbrdf.api.studio.commands import Command
from svbrdf.api.studio.scans import Scans
from svbrdf.api.studio.settings import FRAMING, Settings
from svbrdf.api.studio.shelf import Item, Shelf
from svbrdf.api.studio.sources import first_picture, jpeg
from svbrdf.io.materials import find_material
from svbrdf.io.photos import Photo
from svbrdf.material import Material, fit_size, size_within
from svbrdf.material.finishing import Finished, apply_pixel_edits
from svbrdf.prediction.predictor import Predictor
from svbrdf.report.preview import TILE, relit
from svbrdf.viewer.packing import pack

SIDES = 512, 1024, 2048
"""The longer side of a first, a usual and a sharp preview."""
_DRAFT_SIDE = 384


@dataclass(frozen=True)
class _Unedited:
    material: Material
    facts: dict[str, Any]
    """For the page: the light that was found, or how a scan went."""
    frame_mask: Callable[[Tensor], Tensor] | None = None
    known: dict[str, Any] = field(default_factory=dict)
    """Further keywords of `lay_out`."""


def _framing(item: Item, settings: Settings, side: int) -> Settings:
    """All that the unedited maps depend on."""
    size = side if max(item.size) > side else None
    if item.kind == "material":
        return settings.only({"normal_convention"}, size=size)
    if item.kind == "scan":
        return settings.only(FRAMING["scan"], size=size)
    # These edits reach the network, and its healing of the highlight.
    tiles = settings.tileable or settings.extend != 1
    return settings.only(FRAMING["photo"] | {"metal", "mask", "heal"}, size=size, tileable=tiles)


class Previews:
    def __init__(self, shelf: Shelf, predictor: Predictor) -> None:
        self._shelf, self._predictor, self.scans = shelf, predictor, Scans(shelf, predictor)
        self._unedited, self._laid_out = lru_cache(4)(self._make_unedited), lru_cache(2)(self._lay_out)
        self._small: dict[tuple[str, Settings], Finished] = {}
        """The layout of the latest preview, reduced, by its material's id and its basis."""
        self.pictures: dict[str, Photo] = {}
        """The one that was read last, by its material's id."""
        self._reading = threading.Lock()

    def picture(self, item: Item) -> Photo:
        with self._reading:
            picture = self.pictures.get(item.id) or first_picture(item.kind, self._shelf.inputs(item)[0])
            self.pictures = {item.id: picture}
        return picture

    def make(self, item: Item, settings: Settings, side: int) -> dict[str, Any]:
        """The packed maps, and the facts about them."""
        basis = settings.basis(item.kind)
        laid, small, facts = self._laid_out(item.id, basis, side)
        self._small = {(item.id, basis): small}
        self.renew_thumbnail(self._shelf.read(item.id))
        finished = apply_pixel_edits(laid, settings.edits)
        return {"maps": pack(finished.material, authored=finished.authored), "facts": facts | {"kept": laid.kept}}

    def draft(self, item: Item, settings: Settings) -> Finished | None:
        """Small and at once, if the latest preview differs only in quick edits."""
        small = self._small.get((item.id, settings.basis(item.kind)))
        return small and apply_pixel_edits(small, settings.edits)

    def renew_thumbnail(self, item: Item) -> None:
        if draft := self.draft(item, item.settings):
            self._shelf.write_thumbnail(item.id, jpeg(relit(draft.material), TILE))

    def needs_scan(self, item: Item, settings: Settings, side: int) -> bool:
        return item.kind == "scan" and not self.scans.file(item, _framing(item, settings, side)).exists()

    def _lay_out(self, id: str, basis: Settings, side: int) -> tuple[Finished, Finished, dict[str, Any]]:
        item = self._shelf.read(id)
        start = self._unedited(id, _framing(item, basis, side))
        scale = np.divide(start.material.size, item.size)[::-1]
        finishing = Finishing(
            corners=(np.tile(scale, 4) * basis.corners).tolist() if item.kind == "material" and basis.corners else None,
            size=side if basis.extend * max(start.material.size) > side else None,
            square=basis.square,
            tileable=basis.tileable,
            edits=Command.of(self._shelf, item, basis).edits,
        )
        laid = finishing.lay_out(start.material, start.frame_mask, **start.known)
        return laid, laid.resized(size_within(laid.material.size, _DRAFT_SIDE)), start.facts

    def _make_unedited(self, id: str, framing: Settings) -> _Unedited:
        item = self._shelf.read(id)
        return {"photo": self._predicted, "scan": self._scanned, "material": self._stored}[item.kind](item, framing)

    def _predicted(self, item: Item, framing: Settings) -> _Unedited:
        options = PredictOptions(**framing.model_dump(include=FRAMING["photo"] - {"square"}, exclude_defaults=True))
        edits = Command.of(self._shelf, item, framing).edits
        finishing = Finishing(size=framing.size, square=framing.square, tileable=framing.tileable, edits=edits)
        material, frame, _, source = map_photos(self._predictor, [self.picture(item)], options, finishing)
        facts = {"light": source["light"], "corners": frame and frame.corners}
        return _Unedited(material, facts, frame.apply_to_mask if frame else None)

    def _scanned(self, item: Item, framing: Settings) -> _Unedited:
        material, facts, frame, known = self.scans.read(item, framing)
        return _Unedited(material, facts, frame.apply_to_mask, known)

    def _stored(self, item: Item, framing: Settings) -> _Unedited:
        source = find_material(self._shelf.inputs(item)[0])
        stored = source.read(normal_convention=framing.normal_convention)
        known = for_editing(stored, source)
        size = fit_size(item.size, framing.size or max(item.size))
        material = known.pop("material").resized(size, wraps=known["expect_tiling"])
        return _Unedited(material, {"normal_convention": stored.normal_convention}, known=known)
