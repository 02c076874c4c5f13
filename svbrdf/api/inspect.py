"""`svbrdf inspect`: what svbrdf understands of a file or a library, and what looks wrong in it."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.capture_search import find_captures, is_lamp_file
from svbrdf.io.captures import read_capture
from svbrdf.io.files import File
from svbrdf.io.images import check_format
from svbrdf.io.images.decoding import read_raster
from svbrdf.io.materials import MaterialSource, NormalConvention, StoredMaterial, find_materials
from svbrdf.io.materials.normals import CLEAR_EVIDENCE, y_up_evidence
from svbrdf.io.outputs import OutputFile
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import common_size
from svbrdf.material import MAP_NAMES
from svbrdf.progress import progress_bar
from svbrdf.render import MIN_ROUGHNESS
from svbrdf.report.contact_sheet import make_card, write_contact_sheet

OFF_CENTRE_DEGREES = 15
"""A flat surface's normals average to +Z. Saved with the sRGB curve, they lean by 34°."""
CLIPPED_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class MaterialFacts:
    name: str
    kind: str
    files: list[Path]
    size: tuple[int, int]
    """(height, width)"""
    photo_count: int
    origins: dict[str, str]
    normal_convention: str
    convention_reason: str
    means: dict[str, float]
    """Of the linear diffuse, roughness and specular maps."""
    suspects: list[str]


@dataclass(frozen=True, kw_only=True)
class PhotoFacts:
    path: Path
    format: str
    size: tuple[int, int]
    """(height, width), upright."""
    bits: int
    encoding: str
    focal_35mm: float | None
    flash_fired: bool | None
    suspects: list[str]


@dataclass(frozen=True, kw_only=True)
class CaptureFacts:
    path: Path
    size: tuple[int, int]
    files: list[Path]
    lights: list[list[float]]
    cameras: list[list[float]]
    encoding: str | None
    intensity: list[float] | None


@dataclass(frozen=True)
class Inspection:
    materials: list[MaterialFacts] = field(default_factory=list)
    photos: list[PhotoFacts] = field(default_factory=list)
    captures: list[CaptureFacts] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """What is no fault and is not used, and why."""
    problems: list[str] = field(default_factory=list)
    """What cannot be used, and why."""


def inspect(
    paths: Paths,
    *,
    contact_sheet: str | Path | None = None,
    normal_convention: NormalConvention = "auto",
    channel_order: str | None = None,
    photo_encoding: Encoding | None = None,
    overwrite: bool = False,
) -> Inspection:
    """Read every material, photo and capture at `paths`, one at a time, and report on each.

    A bad file becomes an entry of `problems`. `contact_sheet` is an image to draw the materials into.
    It replaces an earlier sheet of the same `paths`, and with `overwrite` any other file that is no input.
    """
    places = as_paths(paths)
    captures = [file for place in places for file in find_captures(place) if not is_lamp_file(file)]
    found = find_materials([place for place in places if place not in captures], channel_order=channel_order)
    if contact_sheet is not None:
        check_format(Path(contact_sheet).suffix, 8)
        rule: dict[str, Any] = {"subject": places, "inputs": [file for each in found.sources for file in each.files]}
        sheet = OutputFile(contact_sheet, command="inspect", overwrite=overwrite, option="--contact-sheet", **rule)

    # That a photo is no material is no news here: it gets a report of its own, or its capture does.
    known, captured = set(found.photos.values()), tuple(f"{file.parent}{os.sep}" for file in captures)
    result = Inspection(
        skipped=[line for line in found.skipped if line not in known and not line.startswith(captured)],
        problems=[line for line in found.problems if line not in known],
    )
    cards, among = [], len(found.sources)
    items: list[MaterialSource | Path] = [*found.sources, *found.photos, *captures]
    for item in progress_bar(items, "Reading", delay=1, leave=False):
        try:
            if isinstance(item, MaterialSource):
                stored = item.read(normal_convention=normal_convention, photo_encoding=photo_encoding)
                result.materials.append(facts := _material_facts(item, stored))
                if contact_sheet is not None:
                    cards.append(make_card(item.name, stored.material, among, flagged=bool(facts.suspects)))
            elif item in captures:
                result.captures.append(_capture_facts(item))
            else:
                result.photos.append(_photo_facts(item, photo_encoding))
        except UserError as error:
            result.problems.append(str(error))

    if not items and not result.problems:
        result.problems.append(f"{', '.join(map(str, places))} holds no material, photo or capture")
    if cards:
        with sheet.writing() as path:
            write_contact_sheet(path, cards)
    elif contact_sheet is not None:
        result.problems.append(f"{contact_sheet} was not written: there is no material to draw")
    return result


def _material_facts(source: MaterialSource, stored: StoredMaterial) -> MaterialFacts:
    material = stored.material
    means = {name: getattr(material, name).mean().item() for name in MAP_NAMES[1:]}
    return MaterialFacts(
        name=source.name,
        kind=source.kind,
        files=list(source.files),
        size=material.size,
        photo_count=source.photo_count,
        origins=stored.origins,
        normal_convention=stored.normal_convention,
        convention_reason=stored.convention_reason,
        means=means,
        suspects=_normal_suspects(stored) + _reflectance_suspects(means),
    )


def _normal_suspects(stored: StoredMaterial) -> list[str]:
    normal, suspects = stored.material.normal, []
    x, y, z = normal.mean((1, 2)).tolist()
    lean = math.degrees(math.atan2(math.hypot(x, y), z))
    if lean > OFF_CENTRE_DEGREES:
        suspects.append(
            f"the normals are off centre, leaning {lean:.0f}° on average;"
            " a normal map saved with gamma does that, so export it as linear data"
        )
    guessed = stored.convention_reason in ("its curl", "default")
    evidence = y_up_evidence(normal)
    if evidence < -2 * CLEAR_EVIDENCE:
        suspects.append(
            f"the normal map was read as {stored.normal_convention} (by {stored.convention_reason}),"
            " but its curl says that Y points the other way"
        )
    elif guessed and evidence < CLEAR_EVIDENCE and normal[1].std(correction=0) > 0.01:
        other = "dx" if stored.normal_convention == "gl" else "gl"
        suspects.append(
            "neither the normal map's name nor its curl tells clearly which way Y points;"
            f" it was read as {stored.normal_convention}, and --normal-convention {other} turns it over"
        )
    return suspects


def _reflectance_suspects(means: dict[str, float]) -> list[str]:
    suspects = []
    if means["roughness"] < MIN_ROUGHNESS / 2:
        suspects.append("the roughness is almost 0, a perfect mirror; is the map empty, or a gloss map?")
    if means["diffuse"] + means["specular"] < 0.002:
        suspects.append("the diffuse and specular maps are both black, so it reflects almost no light")
    return suspects


def _photo_facts(path: Path, encoding: Encoding | None) -> PhotoFacts:
    raster = read_raster(File(path), color=encoding is None)
    header, suspects = raster.header, []
    if header.flash_fired is False:
        suspects.append("its EXIF says that the flash did not fire")
    if raster.values.dtype.kind != "f":
        step = slice(None, None, max(1, max(raster.size) // 512))
        clipped = (raster[step, step].data().amax(0) > 0.995).float().mean().item()
        if clipped > CLIPPED_SHARE:
            suspects.append(f"{clipped:.0%} of it is clipped; a darker exposure keeps more of the highlight")
    return PhotoFacts(
        path=path,
        format=header.format,
        size=raster.size,
        bits=header.bits,
        encoding=encoding or header.color_name or ("linear" if raster.is_linear else "srgb"),
        focal_35mm=header.focal_35mm,
        flash_fired=header.flash_fired,
        suspects=suspects,
    )


def _capture_facts(path: Path) -> CaptureFacts:
    capture = read_capture(path)
    return CaptureFacts(
        path=path,
        size=common_size(capture.files),
        files=capture.files,
        lights=capture.lights.double().round(decimals=6).tolist(),
        cameras=capture.cameras.double().round(decimals=6).tolist(),
        encoding=capture.encoding,
        intensity=None if capture.intensity is None else capture.intensity.double().round(decimals=6).tolist(),
    )
