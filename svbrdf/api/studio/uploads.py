"""Files on their way to the shelf. They gather in a scratch folder, and become materials once all are there."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from svbrdf.api.studio import example, sources
from svbrdf.api.studio.previews import Previews
from svbrdf.api.studio.settings import Settings
from svbrdf.api.studio.shelf import ATTACHMENTS, LONGEST_NAME, SOURCES, THUMBNAIL, Item, Shelf
from svbrdf.api.studio.wording import plain
from svbrdf.errors import UserError, as_user_errors
from svbrdf.io.atomic import write_bytes
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.report.preview import TILE

Brought = dict[str, list[Any]]
"""The new "items", and the "problems" that kept other files from giving one."""


class Uploads:
    def __init__(self, shelf: Shelf, previews: Previews) -> None:
        self._shelf, self._previews = shelf, previews

    def start(self, adding_to: str | None = None) -> dict[str, str]:
        """With the id of a material, the upload starts with a copy of its photos."""
        photos = self._photos_of(self._shelf.read(adding_to)) if adding_to else []
        folder = self._shelf.new_scratch()
        for photo in photos:
            shutil.copyfile(photo, sources.place_for(folder, photo.name))
        return {"upload": folder.name}

    def place_for(self, upload: str, name: str, size: int) -> Path:
        """Where to write one file, which will have `size` bytes."""
        folder = self._shelf.scratch(upload)
        sizes = [size, *(file.stat().st_size for file in folder.rglob("*") if file.is_file())]
        sources.check_amount(name, sum(sizes), len(sizes))
        return sources.place_for(folder, name)

    def drop(self, upload: str) -> None:
        shutil.rmtree(self._shelf.scratch(upload))

    def finish(self, upload: str, adding_to: str | None = None) -> Brought:
        """The material that was added to stays as it is, and lends its settings to the new one."""
        items, problems = [], []
        earlier = self._shelf.read(adding_to) if adding_to else None
        for group in sources.grouped(self._shelf.scratch(upload)):
            try:
                with as_user_errors(), self._shelf.passing_scratch() as scratch:
                    item = self._identified(group, scratch, earlier.files if earlier else ())
                    if earlier and set(item.files) >= set(earlier.files):
                        item = self._continuing(earlier, item, scratch)
                    items.append(self._shelf.place(scratch, item))
            except UserError as error:
                problems.append(plain(error, self._shelf.root))
        self.drop(upload)
        return {"items": items, "problems": problems}

    def copy(self, paths: Sequence[Path]) -> Brought:
        with self._shelf.passing_scratch() as folder:
            sources.copy_in(paths, folder)
            return self.finish(folder.name)

    def example(self) -> Brought:
        folder = self._shelf.new_scratch()
        write_bytes(folder / example.NAME, example.example_photo())
        return self.finish(folder.name)

    def _identified(self, group: list[Path], scratch: Path, leading: Sequence[str]) -> Item:
        (scratch / SOURCES).mkdir()
        for path in group:
            path.rename(scratch / SOURCES / path.name)
        item, first = sources.identify(scratch, leading)
        self._previews.pictures = {item.id: first}
        write_bytes(scratch / THUMBNAIL, sources.jpeg(first.pixels, TILE))
        return item

    def _photos_of(self, item: Item) -> list[Path]:
        given = None if item.kind == "material" else find_photo_set(self._shelf.inputs(item))
        if given is None or given.is_video or given.description or len({file.parent for file in given.files}) > 1:
            raise UserError("Photos can be added only to plain photos. Bring the whole new set as a new material.")
        return given.files

    def _continuing(self, earlier: Item, item: Item, scratch: Path) -> Item:
        """What is drawn over the first photo stays, unless an `.lp` file has displaced that.

        A rig lacks the new photos' lamps. A relief that was turned over is turned back: they measure which way it goes.
        """
        same_first, lost = item.files[0] == earlier.files[0], {"lamps"}
        lost |= set() if same_first else {"corners", "heal", "mask", "regions", "grey", "ball"}
        lost |= set() if same_first and earlier.kind == item.kind else {"light_from"}
        if (masks := self._shelf.folder(earlier.id) / ATTACHMENTS[".png"]).exists():
            shutil.copytree(masks, scratch / masks.name)
        stem = re.sub(r" \(\d+ photos\)( \d+)?$", "", earlier.name)[: LONGEST_NAME - 13]
        settings = earlier.settings.only(Settings.model_fields.keys() - lost, relief=abs(earlier.settings.relief))
        return item.model_copy(update={"name": f"{stem} ({len(item.files)} photos)", "settings": settings})
