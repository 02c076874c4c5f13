"""`svbrdf download`: materials from public libraries, as folders that --data reads."""

import errno
import itertools
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from svbrdf.downloading import ambientcg, matsynth, polyhaven, sets, storing
from svbrdf.downloading.assets import Asset, in_categories
from svbrdf.downloading.transfer import Unavailable
from svbrdf.errors import Option, UserError, as_user_errors
from svbrdf.io.atomic import check_writable
from svbrdf.io.files import unique_names
from svbrdf.io.materials import MaterialSource, find_materials, read_material
from svbrdf.io.outputs import Inputs, Output
from svbrdf.io.paths import Paths, as_paths
from svbrdf.progress import progress_bar

logger = logging.getLogger(__name__)

SOURCES = ("ambientcg", "polyhaven", "matsynth", *sets.SETS)
RESOLUTIONS = ("1k", "2k", "4k", "8k")
SIZES = 16, 8192
WORK = ".svbrdf-download"
"""In --out: the parts of files that the next run goes on from."""
_MOST_FAILURES = 3
"""Materials in a row for which the service gave no answer."""


@dataclass(frozen=True)
class Downloaded:
    folders: list[Path] = field(default_factory=list)
    """One for each material that is now in `out`, also from an earlier run. In a dry run, those that would be."""
    problems: list[str] = field(default_factory=list)
    """One message for each material that could not be had."""
    by_hand: dict[str, list[str]] = field(default_factory=dict)
    """By provider, the materials of a set that are still lacking because it has no API."""


@dataclass(frozen=True)
class _Target:
    out: Path
    resolution: str | None
    size: int | None
    overwrite: bool


@as_user_errors()
def download(
    source: str,
    out: str | Path,
    *,
    assets: str | Iterable[str] = (),
    categories: str | Iterable[str] = (),
    limit: int | None = None,
    resolution: str | None = None,
    size: int | None = None,
    split: str | None = None,
    fetched: Paths = (),
    dry_run: bool = False,
    overwrite: bool = False,
) -> Downloaded:
    """Fetch materials into `out`, a folder for each. The same call again goes on where it stopped.

    `source` is ambientcg, polyhaven or matsynth; or train-set or test-set, the lists behind the packaged weights.
    All of it is fetched, unless `assets` names some, `categories` does, or `limit` caps their number.
    `size` reduces the maps to a square. `fetched` holds the user's own downloads of a set's materials whose
    providers have no API. A material that fails is listed in the result, and the rest go on. See docs/download.md.
    """
    source, (out,) = source.lower(), as_paths(out)
    names, categories = _listed(assets), _listed(categories)
    given = {"--category": categories, "--resolution": resolution, "--size": size, "--split": split, "--from": fetched}
    _check_options(source, [option for option, value in given.items() if value])
    resolution = resolution and resolution.lower()
    Option("limit", limit).check_range(1, 10**6)
    Option("resolution", resolution or RESOLUTIONS[0]).check_choice(RESOLUTIONS)
    Option("size", size).check_range(*SIZES)
    Option("split", split := split or "train").check_choice(("train", "test"))
    if names and categories:
        raise UserError("give --asset and --list, or --category, not both")
    check_writable(out)
    if source != "matsynth":
        resolution = resolution or _enough_for(size)
    target = _Target(out, resolution, sets.SIZE if source in sets.SETS else size, overwrite)

    result = Downloaded()
    own = find_materials(fetched) if fetched else None
    if source in sets.SETS:
        chosen = _choose_from_set(source, names, target, result)
    else:
        provider = {"ambientcg": ambientcg, "polyhaven": polyhaven, "matsynth": matsynth}[source]
        offered = provider.assets(names, resolution or split)
        chosen = _named(offered, names, source, result) if names else in_categories(offered, categories)
    listed = list(itertools.islice(chosen, limit))
    by_folder = dict(zip(unique_names(asset.name for asset in listed), listed, strict=True))
    if dry_run:
        result.folders.extend(out / name for name in by_folder)
    elif by_folder:
        _fetch_all(by_folder, target, result)
    if source in sets.SETS:
        for problem in own.problems if own else ():
            logger.warning("%s", problem)
        _add_fetched(source, names, own.sources if own and not dry_run else [], target, result)
    return result


def _listed(texts: str | Iterable[str]) -> list[str]:
    given = [texts] if isinstance(texts, str) else list(texts)
    names = list(dict.fromkeys(name for text in given for part in text.split(",") if (name := part.strip())))
    if given and not names:
        raise UserError("--asset or --category names nothing; to fetch all, leave it out")
    return names


def _check_options(source: str, given: Sequence[str]) -> None:
    if source not in SOURCES:
        raise UserError(f"unknown source '{source}': use one of {', '.join(SOURCES)}")
    usable = ("--category", "--size", "--split" if source == "matsynth" else "--resolution")
    for option in given:
        if option not in (("--from",) if source in sets.SETS else usable):
            raise UserError(f"{option} has no effect with {source}: leave it out")


def _enough_for(size: int | None) -> str:
    return next(resolution for resolution in RESOLUTIONS if 1024 * int(resolution[0]) >= (size or 0))


def _named(offered: Iterable[Asset], names: Sequence[str], where: str, result: Downloaded) -> Iterator[Asset]:
    lacking = {name.casefold(): name for name in names}
    yield from (asset for asset in offered if lacking.pop(asset.name.casefold(), None))
    result.problems.extend(f"{name}: {where} has no material of that name" for name in lacking.values())


def _set_names(source: str, names: Sequence[str]) -> dict[str, list[str]]:
    wanted = {name.casefold() for name in names}
    return {
        provider: [name for name in listed if not wanted or name.casefold() in wanted]
        for provider, listed in sets.names_by_provider(source).items()
    }


def _choose_from_set(source: str, names: Sequence[str], target: _Target, result: Downloaded) -> Iterator[Asset]:
    by_provider = _set_names(source, names)
    known = {name.casefold() for listed in by_provider.values() for name in listed}
    result.problems.extend(f"{name}: it is not in {source}" for name in names if name.casefold() not in known)
    for provider in (ambientcg, polyhaven):
        if listed := by_provider[provider.NAME]:
            yield from _named(provider.assets(listed, target.resolution), listed, provider.NAME, result)


def _fetch_all(assets: dict[str, Asset], target: _Target, result: Downloaded) -> None:
    # Every refusal comes before the first download.
    outputs = {
        name: _output(name, target)
        for name, asset in assets.items()
        if not storing.is_stored(target.out / name, _identity(asset, target), unchanged=target.overwrite)
    }
    result.folders.extend(target.out / name for name in assets if name not in outputs)
    logger.info("Fetching %d materials; %d are there already", len(outputs), len(assets) - len(outputs))
    failures = 0
    with _work_folder(target.out) as work:
        for name, output in progress_bar(outputs.items(), "Materials", unit="material", disable=len(outputs) < 2):
            try:
                _fetch_one(assets[name], output, work / name, target)
            except Unavailable as error:
                if (failures := failures + 1) == _MOST_FAILURES:
                    raise UserError(f"{error}. The same command goes on from here") from error
                _leave_out(name, error, result)
                continue
            except UserError as error:
                _leave_out(name, error, result)
            else:
                result.folders.append(output.folder)
            failures = 0
            shutil.rmtree(work / name, ignore_errors=True)


def _fetch_one(asset: Asset, output: Output, work: Path, target: _Target) -> None:
    files, name = asset.fetch(work), output.folder.name
    with output.writing() as folder:
        if target.size is None:
            storing.store_originals(folder, name, files)
        else:
            shutil.rmtree(maps := work / "maps", ignore_errors=True)
            storing.store_originals(maps, "map", {kind: file for kind, file in files.items() if kind != "Displacement"})
            storing.store_square(folder, name, read_material(maps), target.size)
        credit = {"categories": asset.categories, "licence": asset.licence, "author": asset.author, "page": asset.page}
        storing.write_note(folder, _identity(asset, target) | credit)


def _add_fetched(
    source: str, names: Sequence[str], fetched: Sequence[MaterialSource], target: _Target, result: Downloaded
) -> None:
    inputs = Inputs(file for material in fetched for file in material.files)
    for provider, page in sets.WITHOUT_API.items():
        for name in _set_names(source, names)[provider]:
            note = {"name": name, "provider": provider, "size": sets.SIZE}
            try:
                if not storing.is_stored(target.out / name, note, unchanged=target.overwrite):
                    if (material := sets.find_fetched(name, fetched)) is None:
                        result.by_hand.setdefault(provider, []).append(name)
                        continue
                    with _output(name, target, inputs).writing() as folder:
                        storing.store_square(folder, name, material.read().material, sets.SIZE)
                        storing.write_note(folder, note | {"licence": "CC0 1.0", "page": page})
                result.folders.append(target.out / name)
            except UserError as error:
                _leave_out(name, error, result)
        if lacking := result.by_hand.get(provider):
            logger.warning(
                "%s lacks %s, because %s has no API. Fetch them from %s into one folder, and give it as --from",
                *(source, ", ".join(lacking), provider, page),
            )


def _identity(asset: Asset, target: _Target) -> dict[str, object]:
    return {"name": asset.name, "provider": asset.provider, "resolution": target.resolution, "size": target.size}


def _output(name: str, target: _Target, inputs: Inputs | Paths = ()) -> Output:
    files = storing.possible_files(name)
    return Output(target.out / name, files, command="download", inputs=inputs, overwrite=target.overwrite, whole=True)


def _leave_out(name: str, error: UserError, result: Downloaded) -> None:
    if isinstance(error.__cause__, OSError) and error.__cause__.errno in (errno.ENOSPC, errno.EDQUOT):
        raise error
    result.problems.append(f"{name}: {error}")
    logger.warning("left out %s", result.problems[-1])


@contextmanager
def _work_folder(out: Path) -> Iterator[Path]:
    (out / WORK).mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / WORK / "lock", timeout=0):
            try:
                yield out / WORK / "parts"
            finally:
                with suppress(OSError):  # It holds parts of files.
                    (out / WORK / "parts").rmdir()
    except Timeout:
        raise UserError(f"another download is writing to {out}: wait for it, or choose another --out") from None
    if not (out / WORK / "parts").exists():
        shutil.rmtree(out / WORK, ignore_errors=True)
