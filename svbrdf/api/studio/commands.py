"""The command that makes a material of the shelf: one set of arguments, both to show and to run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svbrdf.api.edit import edit
from svbrdf.api.predict import predict
from svbrdf.api.scan import scan
from svbrdf.api.studio.settings import Settings
from svbrdf.api.studio.shelf import Item, Shelf
from svbrdf.api.view import shell_line
from svbrdf.edits import Edits, as_word
from svbrdf.errors import Option
from svbrdf.io.files import unique_names
from svbrdf.prediction.predictor import Predictor

_COMMANDS = {"photo": "predict", "scan": "scan", "material": "edit"}
_REPEATED = "export", "role"


@dataclass(frozen=True)
class Command:
    name: str
    inputs: list[Path]
    options: dict[str, Any]
    """The keywords of the Python call beside the edits, which are also the command's options."""
    edits: Edits

    @staticmethod
    def of(shelf: Shelf, item: Item, settings: Settings, **more: Any) -> "Command":
        options = {"name": unique_names([item.name])[0], **settings.options(item.kind)}
        if "lamps" in options:
            options["lamps"] = shelf.attachment(item.id, options["lamps"])
        options |= {key: value for key, value in more.items() if value}
        edits = settings.edits.with_masks(lambda name, _: shelf.attachment(item.id, name))
        return Command(_COMMANDS[item.kind], shelf.inputs(item), options, edits)

    def line(self, out: Path) -> str:
        words = ["svbrdf", self.name, *map(str, self.inputs), "--out", str(out)]
        for key, value in self.options.items():
            for each in value if key in _REPEATED else [value]:
                words += [str(Option(key)), *([] if each is True else [as_word(each)])]
        return shell_line(words + self.edits.words())

    def run(self, out: Path, predictor: Predictor, **more: Any) -> Path:
        """The material's folder. `predictor` is what the options `model` and `device` would load."""
        options = self.options | self.edits.given() | more
        if self.name == "edit":
            return edit(self.inputs, out, **options).folders[0]
        options["model"] = predictor
        if self.name == "scan":
            return scan(self.inputs, out, **options).folder
        return predict(self.inputs, out, **options).folders[0]
