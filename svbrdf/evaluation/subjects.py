"""What `svbrdf test` runs on: the materials or captures that --data names, not yet decoded."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from svbrdf.data.environments import relighting_scenes
from svbrdf.data.fingerprints import Fingerprints, fingerprints
from svbrdf.data.procedural import held_out_materials
from svbrdf.errors import UserError, leave_out, leaving_out
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.lamp_sets import LampCase, tested_lamps
from svbrdf.evaluation.materials import Case
from svbrdf.evaluation.photography import Light, daylight_photos, scene_photos, standard_photos
from svbrdf.evaluation.settings import Settings
from svbrdf.io.capture_search import capture_name
from svbrdf.io.captures import read_capture
from svbrdf.io.files import unique_names
from svbrdf.io.materials import MaterialSource, find_materials
from svbrdf.material import Material, centre_window
from svbrdf.render import standard

logger = logging.getLogger(__name__)

PROCEDURAL_COUNT = 32
MAX_PROCEDURAL_PIXELS = 1000 * 256**2
"""They are held together, at 40 bytes a pixel."""
MAX_SCENE_PHOTOS = 200
"""They are rendered together, in about 15 MB each."""


@dataclass(frozen=True)
class Subject:
    name: str
    """Unique in the test, and usable as a file name."""
    files: Sequence[Path]
    load: Callable[[], Case | RealCase]
    fingerprint: Callable[[], Fingerprints] = dict
    """As a run would record it, had it trained on this."""


def find_subjects(settings: Settings, problems: list[str]) -> list[Subject]:
    """All can give the largest number of photos. Why anything else in --data is left out goes into `problems`."""
    return (_captures if settings.captures else _materials)(settings, problems)


def _captures(settings: Settings, problems: list[str]) -> list[Subject]:
    subjects, lamps = [], settings.lamp_sets
    for name, path in zip(unique_names(map(capture_name, settings.captures)), settings.captures, strict=True):
        with leaving_out(problems, name):
            files = (tested_lamps(path) if lamps else read_capture(path)).files
            if settings.photos[-1] > len(files):
                raise UserError(f"--photos {settings.photos[-1]}: it has only {len(files)}; ask for fewer")
            files = [path, *files, *sorted(path.parent.glob("reference_*"))]
            load = partial((LampCase if lamps else RealCase).load, path, settings.size)
            subjects.append(Subject(name, files, load, partial(fingerprints, [], [path])))
    return subjects


def _materials(settings: Settings, problems: list[str]) -> list[Subject]:
    side, count = settings.size, settings.photos[-1]
    generated = {entry: _procedural_count(entry, side) for entry in settings.data}
    found = find_materials([entry for entry in generated if not generated[entry]], channel_order=settings.channel_order)
    for problem in found.problems:
        leave_out(problems, problem)
    procedural = [f"procedural-{index:03}" for index in range(max(generated.values(), default=0))]
    stored = {source.name: source.photo_count for source in found.sources}
    names = unique_names([*stored, *procedural])
    from_files = {name: _takes_stored_photos(name, stored.get(name, 0), settings) for name in names}
    if len(set(from_files.values())) > 1:
        logger.warning("the means mix stored photos with rendered ones; --feed render treats all alike")
    if settings.intensity not in (None, standard.INTENSITY) and not all(from_files.values()):
        logger.warning("--intensity is %g, but rendered photos have %g", settings.intensity, standard.INTENSITY)
    places = {name: place for place, name in enumerate(sorted(names))}
    environments = relighting_scenes(settings.relight) if settings.relight else ()

    def rendered(material: Material, name: str) -> Case:
        truth = material.centre_square(side)
        if settings.scene:
            photos = scene_photos(truth, count, settings.scene, settings.seed or 0, name)
        elif settings.light == "daylight":
            photos = daylight_photos(truth, places[name])
        else:
            photos = standard_photos(truth, count)
        return Case(truth, *photos, "render", material.size, environments)

    def load(source: MaterialSource) -> Case:
        read = source.read(normal_convention=settings.normal_convention, photo_encoding=settings.photo_encoding)
        if read.photos is None or not from_files[source.name]:
            return rendered(read.material, source.name)
        # A known intensity goes to the baseline as it does to the models, so that neither is favoured.
        light = Light(flash=settings.light == "flash", intensity=settings.intensity or standard.INTENSITY)
        window = centre_window(whole := read.material.size, side)
        return Case(read.material[window], read.photos[:count][window], light, "files", whole, environments)

    subjects = [Subject(s.name, s.files, partial(load, s), partial(fingerprints, [s])) for s in found.sources]
    if procedural:
        made = held_out_materials(len(procedural), side)
        subjects += [Subject(name, (), partial(rendered, made[i], name)) for i, name in enumerate(names[len(stored) :])]
    return subjects


def _takes_stored_photos(name: str, stored: int, settings: Settings) -> bool:
    """Otherwise they are rendered. Raises if there would be too few."""
    if settings.feed == "files" and not stored:
        raise UserError(f"--feed files: {name} has no photos; use --feed render or --feed auto")
    standard_light = settings.light == "flash" and not settings.scene
    takes = settings.feed == "files" or (settings.feed == "auto" and stored > 0 and standard_light)
    if takes:
        most, limit = stored, "has only {}; ask for fewer, or use --feed render"
    elif settings.scene:
        most, limit = MAX_SCENE_PHOTOS, "gets a scene's photos, of which there are at most {}; ask for fewer"
    elif standard_light:
        most, limit = len(standard.FLASH_POSITIONS), "gets the standard capture, which has {}; for more, give a --scene"
    else:
        most, limit = 1, "gets the standard daylight photo, of which there is {}; for more, give a --scene"
    if settings.photos[-1] > most:
        raise UserError(f"--photos {settings.photos[-1]}: {name} {limit.format(most)}")
    return takes


def _procedural_count(entry: str | Path, side: int) -> int:
    """COUNT of the text "procedural[:COUNT]", or 0. A Path, or "./procedural", is always a place on disk."""
    match = re.fullmatch(r"procedural(?::(.*))?", entry) if isinstance(entry, str) else None
    if match is None:
        return 0
    most = MAX_PROCEDURAL_PIXELS // max(side, 256) ** 2
    if match[1] is None:
        if Path(entry).exists():
            logger.warning("testing on generated materials; write --data ./procedural for that folder")
        return min(PROCEDURAL_COUNT, most)
    if not (match[1].isdecimal() and 1 <= int(match[1]) <= most):
        raise UserError(f"--data {entry}: the count must be a whole number from 1 to {most}")
    return int(match[1])
