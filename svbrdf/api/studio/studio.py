"""One method for each thing that the app's page can ask for. Each returns what the page needs."""

import os
import shutil
import threading
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import platformdirs
import torch

from svbrdf.api.studio import sources
from svbrdf.api.studio.commands import Command
from svbrdf.api.studio.jobs import Jobs
from svbrdf.api.studio.previews import SIDES, Previews
from svbrdf.api.studio.settings import FRAMING, REBUILDING, Settings, read_settings
from svbrdf.api.studio.shelf import LONGEST_NAME, SOURCES, THUMBNAIL, Item, Shelf
from svbrdf.errors import UserError, as_user_errors
from svbrdf.io.atomic import write_bytes
from svbrdf.io.files import is_hidden
from svbrdf.prediction.predictor import Predictor
from svbrdf.report.pages import fill_template
from svbrdf.report.preview import TILE
from svbrdf.report.viewer import viewer_settings

_PICTURE_SIDE = 3072

Values = Mapping[str, Any]


class Studio:
    def __init__(self, shelf: str | Path | None = None, model: str | Path | None = None, device: str = "auto") -> None:
        self.shelf, self.jobs, self._predictor = Shelf(shelf), Jobs(), Predictor.load(model, device)
        self._network = {"model": model and Path(model).absolute(), "device": device != "auto" and device}
        self._previews = Previews(self.shelf, self._predictor)
        self._preview_queue, self._export_queue = threading.Lock(), threading.Lock()
        self._zips: list[Path] = []
        self._first: dict[str, Any] = {"items": [], "problems": []}
        # Loads the two networks that tell the light, so that the first photo does not wait for them.
        self._predictor.tell_light(torch.full((1, 3, 64, 64), 0.2))

    def close(self) -> None:
        self.jobs.close()
        for path in self._zips:
            shutil.rmtree(path.parent, ignore_errors=True)

    def viewer_markup(self) -> str:
        return fill_template("viewer_alone.html", viewer_settings=viewer_settings())

    def overview(self) -> dict[str, Any]:
        items, problems = self.shelf.items()
        return {
            "items": [item.model_dump() for item in items],
            "problems": problems,
            "first": next((item["id"] for item in self._first["items"]), None),
            "shelf": str(self.shelf.root),
            "out": str(platformdirs.user_documents_path() / "Materials"),
            "defaults": Settings().model_dump(),
            "framing": {kind: sorted(names) for kind, names in FRAMING.items()},
            "rebuilding": sorted(REBUILDING),
            "sides": SIDES,
            "limits": {"bytes": sources.MAX_BYTES, "files": sources.MAX_FILES},
        }

    def start_upload(self) -> dict[str, str]:
        return {"upload": self.shelf.new_scratch().name}

    def place_for(self, upload: str, name: str, size: int) -> Path:
        """Where to write one file of an upload, which will have `size` bytes."""
        folder = self.shelf.scratch(upload)
        sizes = [size, *(file.stat().st_size for file in folder.rglob("*") if file.is_file())]
        sources.check_amount(name, sum(sizes), len(sizes))
        return sources.place_for(folder, name)

    def drop_upload(self, upload: str) -> None:
        shutil.rmtree(self.shelf.scratch(upload))

    def finish_upload(self, upload: str) -> dict[str, Any]:
        """The new materials, and why the other files gave none."""
        items, problems = [], []
        for group in sources.grouped(self.shelf.scratch(upload)):
            scratch = self.shelf.new_scratch()
            try:
                with as_user_errors():
                    items.append(self._shelve(group, scratch).model_dump())
            except UserError as error:
                home = str(scratch / SOURCES)
                problems.append(str(error).replace(home + os.sep, "").replace(home, "What you brought"))
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        self.drop_upload(upload)
        return {"items": items, "problems": problems}

    def _shelve(self, group: list[Path], scratch: Path) -> Item:
        (scratch / SOURCES).mkdir()
        for path in group:
            path.rename(scratch / SOURCES / path.name)
        source = sources.identify(scratch / SOURCES)
        pixels = self._previews.pictures.get(scratch.name, lambda: source.first).pixels
        write_bytes(scratch / THUMBNAIL, sources.jpeg(pixels, TILE))
        item = Item(
            id=scratch.name,
            name=source.name[:LONGEST_NAME].strip() or "Material",
            kind=source.kind,
            source=source.path.relative_to(scratch).as_posix(),
            files=[file.name for file in source.files],
            size=(pixels.shape[1], pixels.shape[2]),
            created=time.time(),
        )
        return self.shelf.place(scratch, item)

    def bring(self, paths: Sequence[Path]) -> list[str]:
        """Copy files to the shelf, for the page to open first. Returns why any gave no material."""
        upload = self.shelf.new_scratch()
        try:
            sources.copy_in(paths, upload)
            self._first = self.finish_upload(upload.name)
        finally:
            shutil.rmtree(upload, ignore_errors=True)
        return self._first["problems"]

    def bring_example(self) -> dict[str, Any]:
        upload = self.shelf.new_scratch()
        write_bytes(upload / "Example bricks.jpg", sources.example_photo())
        return self.finish_upload(upload.name)

    def item(self, id: str) -> dict[str, Any]:
        return self.shelf.read(id).model_dump()

    def change(self, id: str, name: str | None = None, settings: Values | None = None) -> dict[str, Any]:
        item = self.shelf.change(id, name, settings)
        self._previews.renew_thumbnail(item)
        return item.model_dump()

    def duplicate(self, id: str) -> dict[str, Any]:
        return self.shelf.duplicate(id).model_dump()

    def thumbnail(self, id: str) -> bytes:
        return (self.shelf.folder(id) / THUMBNAIL).read_bytes()

    def picture(self, id: str) -> bytes:
        """A JPEG of what corners and masks lie over."""
        return sources.jpeg(self._previews.picture(self.shelf.read(id)).pixels, _PICTURE_SIDE)

    def preview(self, id: str, settings: Values, side: int = SIDES[1]) -> dict[str, str]:
        item, chosen = self.shelf.read(id), read_settings(settings)
        if side not in SIDES:
            raise UserError(f"a preview's side is one of {SIDES}, not {side}")
        return {"job": self.jobs.start(lambda: self._previews.make(item, chosen, side), self._preview_queue)}

    def command(self, id: str, settings: Values, out: str, overwrite: bool = False) -> dict[str, str]:
        return {"command": self._command(id, settings, overwrite).line(self._out(out))}

    def export_to_folder(self, id: str, settings: Values, out: str, overwrite: bool = False) -> dict[str, str]:
        """The page sends the settings that it shows, whatever another tab has saved since."""
        command, folder = self._command(id, settings, overwrite), self._out(out)
        return {"job": self.jobs.start(lambda: str(command.run(folder, self._predictor)), self._export_queue)}

    def export_to_zip(self, id: str, settings: Values) -> dict[str, str]:
        """The job's result is for `zip_file`."""
        command = self._command(id, settings, False)
        return {"job": self.jobs.start(lambda: self._zipped(command), self._export_queue)}

    def zip_file(self, id: str) -> Path:
        if (path := next((path for path in self._zips if path.parent.name == id), None)) is None:
            raise UserError("That zip is no longer there. Please export again.")
        return path

    def _zipped(self, command: Command) -> str:
        out = self.shelf.new_scratch()
        try:
            folder = command.run(out, self._predictor)
            path = self.shelf.new_scratch() / f"{folder.name}.zip"
            with zipfile.ZipFile(path, "w") as archive:
                for file in sorted(folder.rglob("*")):
                    if file.is_file() and not is_hidden(file.name):
                        archive.write(file, file.relative_to(out))
        finally:
            shutil.rmtree(out)
        self._zips.append(path)
        if len(self._zips) > 3:
            shutil.rmtree(self._zips.pop(0).parent, ignore_errors=True)
        return path.parent.name

    def _command(self, id: str, settings: Values, overwrite: bool) -> Command:
        item = self.shelf.read(id)
        network = {} if item.kind == "material" else self._network
        return Command.of(self.shelf, item, read_settings(settings), overwrite=overwrite, **network)

    def _out(self, out: str) -> Path:
        if not (folder := Path(out.strip()).expanduser()).is_absolute():
            raise UserError(f"Give the folder's whole path, such as {Path.home() / 'Materials'}")
        if folder.resolve().is_relative_to(self.shelf.root):
            raise UserError(f"{folder} is part of the app's shelf: choose another folder")
        return folder
