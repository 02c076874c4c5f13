import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from svbrdf.cli import options

if TYPE_CHECKING:
    from svbrdf.api.inspect import Inspection

_KINDS = {"folder": "material folder", "download": "library download", "parquet": "parquet row"}
_CONVENTIONS = {"gl": "+Y up (gl)", "dx": "+Y down (dx)"}


@click.command("inspect")
@click.argument("paths", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@click.option("--contact-sheet", type=options.PATH, help="Draw every material into this .png or .jpg.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@options.normal_convention
@options.channel_order
@options.photo_encoding
@options.overwrite
def command(paths: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Say what is in a file or a library, and what looks wrong.

    PATH is a material, a folder of them, a zip, a parquet shard, a strip, a photo or a capture.json.
    The exit status is 1 if something there cannot be used.
    """
    from svbrdf.api.inspect import inspect

    result = inspect(paths, **settings)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(result), indent=2, default=str))
    else:
        # A file name that is not UTF-8 reaches the text as lone surrogates.
        click.echo("\n".join(_lines(result)).encode("utf-8", "backslashreplace").decode())
    if result.problems:
        raise click.ClickException("\n       ".join(result.problems))


def _lines(result: "Inspection") -> Iterator[str]:
    for material in result.materials:
        yield f"{material.name}: {_KINDS.get(material.kind, material.kind)}, {_size(material.size)}"
        yield _row("in", material.files[0] if len(material.files) == 1 else material.files[0].parent)
        yield from (_row(name, origin) for name, origin in material.origins.items())
        yield _row("convention", f"{_CONVENTIONS[material.normal_convention]}, by {material.convention_reason}")
        yield _row("means", ", ".join(f"{name} {mean:.3f}" for name, mean in material.means.items()))
        yield from (_row("SUSPECT", suspect) for suspect in material.suspects)
    for photo in result.photos:
        facts = [
            f"{photo.format} photo",
            _size(photo.size),
            f"{photo.bits} bits",
            f"read as {photo.encoding}",
        ]
        facts += [f"{photo.focal_35mm:.4g} mm equivalent"] if photo.focal_35mm else []
        facts += ["flash fired"] if photo.flash_fired else []
        yield f"{photo.path}: {', '.join(facts)}"
        yield from (_row("SUSPECT", suspect) for suspect in photo.suspects)
    for capture in result.captures:
        yield f"{capture.path}: capture, {_count(len(capture.files), 'photo')} of {_size(capture.size)}"
        yield _row("encoding", capture.encoding or "each photo's own")
        yield _row("intensity", capture.intensity or "to be fitted")
        for file, light, camera in zip(capture.files, capture.lights, capture.cameras, strict=True):
            yield _row(file.name, f"light {light}, camera {camera}")
    yield from (f"Skipped {line}" for line in result.skipped)

    suspects = sum(bool(m.suspects) for m in result.materials) + sum(bool(p.suspects) for p in result.photos)
    counts = {"photo": len(result.photos), "capture": len(result.captures)}
    counts = {"material": len(result.materials)} | {noun: count for noun, count in counts.items() if count}
    found = ", ".join(_count(count, noun) for noun, count in counts.items())
    yield f"{found}; {suspects} suspect, {len(result.skipped)} skipped, {len(result.problems)} unusable"


def _row(label: str, value: object) -> str:
    return f"  {label:<12} {value}"


def _size(size: tuple[int, int]) -> str:
    return f"{size[1]} × {size[0]}"


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")
