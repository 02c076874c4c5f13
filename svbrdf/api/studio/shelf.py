"""The user's materials on disk: one folder each, with its sources, masks and settings.

A folder is built out of sight and then renamed into place, and every file is replaced whole. So a kill leaves each
material as it was before or after the last change.
"""

import itertools
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from filelock import FileLock
from pydantic import BaseModel, StringConstraints

from svbrdf.api.studio.settings import Kind, Settings, read_settings
from svbrdf.errors import UserError
from svbrdf.io.atomic import check_writable, write_bytes, write_text
from svbrdf.io.documents import read_document, validated
from svbrdf.io.files import File
from svbrdf.io.lamp_positions import read_directions
from svbrdf.io.masks import read_mask

VERSION = 2
"""Version 2 only adds settings, so a material of version 1 is read with their defaults."""
DOCUMENT, SOURCES, THUMBNAIL = "item.json", "sources", "thumbnail.jpg"
ATTACHMENTS = {".png": "masks", ".lp": "rigs"}
"""The folders of the files that settings refer to."""
SCRATCH, PREFERENCES = ".svbrdf-scratch", "preferences.json"
LONGEST_NAME = 100
ID = re.compile("[0-9a-f]{12}")
_SCRATCH_SECONDS = 24 * 3600


class Gone(UserError):
    """The material is not on the shelf."""


class Item(BaseModel):
    version: int = VERSION
    id: str
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)]
    kind: Kind
    source: str
    """What the command is given: a file or a folder, relative to the material's folder."""
    files: list[str]
    """The names of the photos, the video or the maps."""
    listed: bool = False
    """Whether the command is given `files` one by one, since the folder `source` would put another first."""
    size: tuple[int, int]
    """(height, width) of the first photo or frame, or of the maps."""
    created: float
    settings: Settings = Settings()


class Shelf:
    def __init__(self, root: str | Path | None = None) -> None:
        root = root or os.environ.get("SVBRDF_SHELF") or platformdirs.user_data_path("svbrdf", False) / "shelf"
        self.root = Path(root).expanduser().resolve()
        check_writable(self.root, "--shelf")
        self._scratch = self.root / SCRATCH
        self._scratch.mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(self.root / ".svbrdf-lock")
        # Newer ones may belong to another app that is running on this shelf.
        for left in self._scratch.iterdir():
            if left.stat().st_mtime < time.time() - _SCRATCH_SECONDS:
                shutil.rmtree(left, ignore_errors=True)

    def folder(self, id: str) -> Path:
        if not (ID.fullmatch(id) and (self.root / id / DOCUMENT).is_file()):
            raise Gone("This material is no longer on the shelf. It may have been deleted in another tab.")
        return self.root / id

    def read(self, id: str) -> Item:
        path = self.folder(id) / DOCUMENT
        document = read_document(File(path), VERSION)
        try:
            item = validated(Item, document | {"id": id, "version": VERSION}, "material")
            read_settings(item.settings)
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        if Path(item.source).parts[:1] != (SOURCES,) or ".." in Path(item.source).parts:
            raise UserError(f"{path}: 'source' must lie in the folder {SOURCES}")
        if item.listed and any(Path(name).name != name or name == ".." for name in item.files):
            raise UserError(f"{path}: 'files' must be plain names")
        return item

    def inputs(self, item: Item) -> list[Path]:
        """What the command is given."""
        source = self.folder(item.id) / item.source
        return [source / name for name in item.files] if item.listed else [source]

    def items(self) -> tuple[list[Item], list[str]]:
        """The newest first; and why any other cannot be opened."""
        items, problems = [], []
        for path in self.root.glob(f"*/{DOCUMENT}"):
            try:
                items += [self.read(path.parent.name)] if ID.fullmatch(path.parent.name) else []
            except UserError as error:
                problems.append(str(error))
        return sorted(items, key=lambda item: -item.created), problems

    def new_scratch(self) -> Path:
        """An empty folder that is not on the shelf. Its name can be a material's id."""
        (folder := self._scratch / uuid.uuid4().hex[:12]).mkdir(parents=True)
        return folder

    @contextmanager
    def passing_scratch(self) -> Iterator[Path]:
        """A `new_scratch` that is removed after the block, unless that has moved it."""
        folder = self.new_scratch()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def scratch(self, id: str) -> Path:
        if not (ID.fullmatch(id) and (self._scratch / id).is_dir()):
            raise UserError("These files are no longer there. Please try again.")
        return self._scratch / id

    def place(self, scratch: Path, item: Item) -> Item:
        """A name that is taken gets a number, since two materials of one name would be saved to one folder."""
        with self.lock:
            taken = {other.name.casefold() for other in self.items()[0]}
            endings = ("" if count == 1 else f" {count}" for count in itertools.count(1))
            names = (item.name[: LONGEST_NAME - len(ending)] + ending for ending in endings)
            item = item.model_copy(update={"name": next(name for name in names if name.casefold() not in taken)})
            write_text(scratch / DOCUMENT, item.model_dump_json(indent=2))
            scratch.rename(self.root / item.id)
        return item

    def change(self, id: str, name: str | None = None, settings: Mapping[str, Any] | None = None) -> Item:
        """Only what is given changes, so two tabs that set different things both keep theirs."""
        with self.lock:
            item = self.read(id)
            merged = read_settings(item.settings.model_dump() | dict(settings or {}))
            for attached in merged.attachments - item.settings.attachments:
                self.attachment(id, attached)
            changed = {"name": item.name if name is None else name, "settings": merged}
            item = validated(Item, dict(item) | changed, "material")
            write_text(self.folder(id) / DOCUMENT, item.model_dump_json(indent=2))
        return item

    def duplicate(self, id: str) -> Item:
        with self.lock:
            item, copy = self.read(id), self.new_scratch()
            shutil.copytree(self.folder(id), copy, dirs_exist_ok=True)
        name = re.sub(r" copy( \d+)?$", "", item.name)[: LONGEST_NAME - 5] + " copy"
        return self.place(copy, item.model_copy(update={"id": copy.name, "name": name, "created": time.time()}))

    def delete(self, id: str) -> None:
        with self.lock:
            gone = self.folder(id).rename(self._scratch / id)
        shutil.rmtree(gone)

    def attach(self, id: str, name: str, content: bytes) -> None:
        """A mask or a rig. It is never replaced, so a command that was copied earlier still finds its own."""
        path = self._attachment_path(id, name)
        with self.passing_scratch() as trial:
            write_bytes(trial / name, content)
            (read_mask if path.suffix == ".png" else read_directions)(trial / name)
        with self.lock:
            if not self._attachment_path(id, name).exists():
                write_bytes(path, content)

    def attachment(self, id: str, name: str) -> Path:
        if not (path := self._attachment_path(id, name)).is_file():
            raise UserError("A painted mask or the saved rig is missing: undo, or clear it and make it again.")
        return path

    def _attachment_path(self, id: str, name: str) -> Path:
        read_settings({"lamps" if name.endswith(".lp") else "mask": name})
        return self.folder(id) / ATTACHMENTS[Path(name).suffix] / name

    def write_thumbnail(self, id: str, jpeg: bytes) -> None:
        with self.lock:
            write_bytes(self.folder(id) / THUMBNAIL, jpeg)

    @property
    def last_out(self) -> str:
        """The folder that was last exported to."""
        with suppress(UserError, KeyError):
            return str(read_document(File(self.root / PREFERENCES), VERSION)["out"])
        return str(platformdirs.user_documents_path() / "Materials")

    def remember_out(self, folder: Path) -> None:
        write_text(self.root / PREFERENCES, json.dumps({"version": VERSION, "out": str(folder)}))
