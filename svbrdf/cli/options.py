"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from svbrdf.own_code import offer

PATH = click.Path(path_type=Path)


class Numbers(click.ParamType):
    """Finite numbers with commas between them, in one of the given counts."""

    def __init__(self, name: str, *counts: int) -> None:
        self.name, self.counts = name, counts

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, ...]:
        if isinstance(value, tuple):
            return value
        try:
            numbers = tuple(float(part) for part in str(value).split(","))
        except ValueError:
            numbers = ()
        if len(numbers) not in self.counts or not all(map(math.isfinite, numbers)):
            self.fail(f"'{value}' is not of the form {self.name}", param, ctx)
        return numbers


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
grey = click.option(
    "--grey",
    type=Numbers("X,Y[,REFLECTANCE]", 2, 3),
    help="A neutral patch in the first photo's pixels, which sets white balance and brightness.  [reflectance: 0.18]",
)
normal_convention = click.option(
    "--normal-convention",
    type=click.Choice(["auto", "gl", "dx"]),
    default="auto",
    show_default=True,
    help="Whether a download's normal map has +Y up (gl) or down (dx).",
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
