"""The command that makes a material of the shelf: one set of arguments, both to show and to run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svbrdf.api.edit import edit
from svbrdf.api.predict import predict
from svbrdf.api.scan import scan
from svbrdf.api.studio.settings import Settings
from svbrdf.api.studio.shelf import Item, Shelf
from svbrdf.io.files import unique_names
from svbrdf.prediction.predictor import Predictor
from svbrdf.viewer.editor import shell_line

_COMMANDS = {"photo": "predict", "scan": "scan", "material": "edit"}


@dataclass(frozen=True)
class Command:
    name: str
    inputs: list[Path]
    options: dict[str, Any]
    """The keywords of the Python call, which are also the command's options."""

    @staticmethod
    def of(shelf: Shelf, item: Item, settings: Settings, **more: Any) -> "Command":
        options = {"name": unique_names([item.name])[0], **settings.options(item.kind)}
        options |= {key: shelf.mask(item.id, options[key]) for key in ("heal", "mask") if key in options}
        options |= {key: value for key, value in more.items() if value}
        return Command(_COMMANDS[item.kind], shelf.inputs(item), options)

    def line(self, out: Path) -> str:
        words = ["svbrdf", self.name, *map(str, self.inputs), "--out", str(out)]
        for key, value in self.options.items():
            for each in value if key == "export" else [value]:
                words += [f"--{key.replace('_', '-')}", *([] if each is True else [_word(each)])]
        return shell_line(words)

    def run(self, out: Path, predictor: Predictor) -> Path:
        """The material's folder. `predictor` is what the options `model` and `device` would load."""
        if self.name == "edit":
            return edit(self.inputs, out, **self.options).folders[0]
        options: dict[str, Any] = self.options | {"model": predictor}
        if self.name == "scan":
            return scan(self.inputs, out, **options).folder
        return predict(self.inputs, out, **options).folders[0]


def _word(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_word, value))
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
