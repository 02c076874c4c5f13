"""All that the app's page can ask for. Each method, here and in the parts, returns what the page needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import torch

from svbrdf.api.studio import sources
from svbrdf.api.studio.exports import Exports
from svbrdf.api.studio.jobs import Jobs
from svbrdf.api.studio.previews import SIDES, Previews
from svbrdf.api.studio.settings import FRAMING, MAX_REGIONS, REBUILDING, UNSEEN, Region, Settings, Values, read_settings
from svbrdf.api.studio.shelf import THUMBNAIL, Item, Shelf
from svbrdf.api.studio.uploads import Brought, Uploads
from svbrdf.api.studio.wording import plain
from svbrdf.errors import UserError
from svbrdf.io.roles import Role
from svbrdf.prediction.predictor import Predictor
from svbrdf.viewer.packing import pack

_PICTURE_SIDE = 3072


class Studio:
    def __init__(self, shelf: str | Path | None = None, model: str | Path | None = None, device: str = "auto") -> None:
        self.shelf, predictor = Shelf(shelf), Predictor.load(model, device)
        # Loads the two networks that tell the light, so that the first photo does not wait for them.
        predictor.tell_light(torch.full((1, 3, 64, 64), 0.2))
        self.jobs = Jobs(self.reword)
        self._previews = Previews(self.shelf, predictor)
        self.scans = self._previews.scans
        self.uploads = Uploads(self.shelf, self._previews)
        network = {"model": model and Path(model).absolute(), "device": device != "auto" and device}
        self.exports = Exports(self.shelf, self.jobs, predictor, network)
        self._given: Brought = {"items": [], "problems": []}

    def close(self) -> None:
        self.jobs.close()
        self.exports.close()

    def reword(self, message: object) -> str:
        return plain(message, self.shelf.root)

    def bring(self, paths: Sequence[Path]) -> list[str]:
        """Copy files to the shelf, for the page to open first. Returns why any gave no material."""
        self._given = self.uploads.copy(paths)
        return self._given["problems"]

    def overview(self) -> dict[str, Any]:
        items, problems = self.shelf.items()
        return {
            "items": items,
            "problems": problems,
            "given": self._given,
            "out": self.shelf.last_out,
            "defaults": Settings(),
            "framing": {kind: sorted(names) for kind, names in FRAMING.items()},
            "rebuilding": {kind: sorted(names) for kind, names in REBUILDING.items()},
            "previewed": sorted(Settings.model_fields.keys() - UNSEEN),
            "region": Region(),
            "roles": get_args(Role),
            "sides": SIDES,
            "limits": {"bytes": sources.MAX_BYTES, "files": sources.MAX_FILES, "regions": MAX_REGIONS},
        }

    def change(self, id: str, name: str | None = None, settings: Values | None = None) -> Item:
        item = self.shelf.change(id, name, settings)
        self._previews.renew_thumbnail(item)
        return item

    def delete(self, id: str) -> None:
        self.shelf.delete(id)
        self.jobs.cancel_all(id)

    def thumbnail(self, id: str) -> bytes:
        return (self.shelf.folder(id) / THUMBNAIL).read_bytes()

    def picture(self, id: str) -> bytes:
        """A JPEG of what corners and masks lie over."""
        return sources.jpeg(self._previews.picture(self.shelf.read(id)).pixels, _PICTURE_SIDE)

    def preview(self, id: str, settings: Values, side: int = SIDES[1]) -> dict[str, str]:
        item, chosen = self.shelf.read(id), read_settings(settings)
        if side not in SIDES:
            raise UserError(f"a preview's side is one of {SIDES}, not {side}")
        # A scan takes minutes, so it goes on when the page leaves it, and the page finds it again by this key.
        # One that is on the shelf is only read, like a material, and need not wait for another.
        scans = self._previews.needs_scan(item, chosen, side)
        key = f"{id} {side} {chosen.model_dump_json()}" if scans else ""
        queue = "material" if item.kind == "scan" and not scans else item.kind
        return self.jobs.start(lambda: self._previews.make(item, chosen, side), queue, key)

    def draft(self, id: str, settings: Values) -> dict[str, Any] | None:
        finished = self._previews.draft(self.shelf.read(id), read_settings(settings))
        return pack(finished.material, authored=finished.authored) if finished else None
