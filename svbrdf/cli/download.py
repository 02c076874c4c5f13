"""`svbrdf download`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.problems import fail_if_left_out
from svbrdf.errors import UserError


def _names_in(file: Path) -> list[str]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"--list {file} is not UTF-8 text; save it as UTF-8") from None
    names = [name for line in lines if (name := line.partition("#")[0].strip(" \t,"))]
    if not names:
        raise UserError(f"--list {file} names no material: write one name a line")
    return names


@click.command("download")
@click.argument("source")
@options.out("The folder for the materials' folders.")
@click.option("--asset", "assets", multiple=True, metavar="NAME,...", help="Only these materials.")
@click.option("--list", "lists", multiple=True, type=options.PATH, help="Only those in this file, one name a line.")
@click.option("--category", "categories", multiple=True, metavar="NAME,...", help="Only these categories.")
@click.option("--limit", type=int, help="At most this many materials.")
@click.option(
    "--resolution", metavar="1k|2k|4k|8k", help="Of the provider's files.  [default: 1k, or enough for --size]"
)
@click.option("--size", type=int, help="Reduce the maps to a square of this side.")
@click.option("--split", metavar="train|test", help="Of MatSynth.  [default: train]")
@click.option(
    "--from", "fetched", multiple=True, type=options.PATH, help="For a set: your downloads from sites with no API."
)
@click.option("--dry-run", is_flag=True, help="Print the folders that would be written, and stop.")
@options.overwrite
def command(source: str, out: Path, assets: tuple[str, ...], lists: tuple[Path, ...], **settings: Any) -> None:
    """Fetch materials to train and test on.

    SOURCE is ambientcg, polyhaven or matsynth; or train-set or test-set, the materials behind the packaged weights.
    All of it is fetched unless you choose some. The same command again goes on where it stopped.
    """
    from svbrdf.api.download import download

    result = download(source, out, assets=[*assets, *(name for file in lists for name in _names_in(file))], **settings)
    for folder in result.folders:
        click.echo(folder)
    fail_if_left_out(result.problems)
