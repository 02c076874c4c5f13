"""Options that several commands share."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from svbrdf.own_code import offer

PATH = click.Path(path_type=Path)


class Numbers(click.ParamType):
    """Finite numbers with commas between them, in one of the given counts, or else in any."""

    def __init__(self, name: str, *counts: int, kind: type = float) -> None:
        self.name, self.counts, self.kind = name, counts, kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, ...]:
        if isinstance(value, tuple):
            return value
        with suppress(ValueError, OverflowError):
            numbers = tuple(self.kind(part) for part in str(value).split(","))
            if (not self.counts or len(numbers) in self.counts) and all(map(math.isfinite, numbers)):
                return numbers
        self.fail(f"'{value}' is not of the form {self.name}", param, ctx)


def choice(name: str, words: Sequence[str], help: str) -> Callable[..., Any]:
    """The first of the words is the default."""
    return click.option(
        name, type=click.Choice(words, case_sensitive=False), default=words[0], show_default=True, help=help
    )


def out(help: str) -> Callable[..., Any]:
    return click.option("--out", type=PATH, required=True, help=help)


def corners(help: str) -> Callable[..., Any]:
    return click.option("--corners", type=Numbers("X1,Y1,...,X4,Y4", 8), help=f"{help} Clockwise from the top left.")


def _import_code(ctx: click.Context, param: click.Parameter, references: tuple[str, ...]) -> None:
    for reference in references:
        offer(reference)


code = click.option(
    "--code",
    multiple=True,
    is_eager=True,
    expose_value=False,
    callback=_import_code,
    metavar="MODULE[:NAME]",
    help="Import this module, which defines the model's own network.",
)


def model(command: Callable[..., Any]) -> Callable[..., Any]:
    text = "A run folder or a weights file.  [default: the packaged weights]"
    return click.option("--model", type=PATH, help=text)(code(command))


device = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
photo_encoding = click.option(
    "--photo-encoding",
    type=click.Choice(["srgb", "gamma22", "linear"]),
    help="How the photos' values are stored.  [default: sRGB for photos, gamma22 for strips]",
)
fov = click.option(
    "--fov", type=float, help="Degrees across a photo's longer side.  [default: from EXIF, else estimated]"
)
grey = click.option(
    "--grey",
    type=Numbers("X,Y[,REFLECTANCE]", 2, 3),
    help="A neutral patch in the first photo's pixels, which sets white balance and brightness.  [reflectance: 0.18]",
)
normal_convention = choice(
    "--normal-convention", ["auto", "gl", "dx"], "Whether a download's normal map has +Y up (gl) or down (dx)."
)
channel_order = click.option(
    "--channel-order",
    metavar="LETTERS",
    help="The channels of a packed map whose name does not tell them, such as ORM or MOXS: R roughness, S smoothness,"
    " M metalness, H height, O occlusion, X unused.",
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace files that this command did not write.")
overrides = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one setting.")
steps = click.option("--steps", type=int, help="Stop after this many steps.")
minutes = click.option("--minutes", type=float, help="Stop after this many minutes, set-up included.")
seed = click.option("--seed", type=int, help="Decides the starting weights and every sample.  [default: 0]")
dry_run = click.option("--dry-run", is_flag=True, help="Print the settings and the parameter count, and stop.")
size = click.option("--size", type=int, help="The longer side of the maps, in pixels.  [default: the photo's]")
