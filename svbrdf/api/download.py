"""`svbrdf download`: materials from public libraries, as folders that --data reads."""

import errno
import itertools
import logging
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from svbrdf.downloading import ambientcg, matsynth, polyhaven, sets, storing
from svbrdf.downloading.assets import Asset, in_categories, named
from svbrdf.downloading.transfer import Unavailable
from svbrdf.errors import Option, UserError, as_user_errors, leave_out
from svbrdf.io.atomic import check_writable
from svbrdf.io.files import unique_names
from svbrdf.io.materials import find_materials
from svbrdf.io.outputs import Inputs, Output
from svbrdf.io.paths import Paths, as_paths
from svbrdf.progress import progress_bar

logger = logging.getLogger(__name__)

PROVIDERS = {"ambientcg": ambientcg, "polyhaven": polyhaven, "matsynth": matsynth}
RESOLUTIONS = {"1k": 1024, "2k": 2048, "4k": 4096, "8k": 8192}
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
    source, (out,), names, categories = source.lower(), as_paths(out), _listed(assets), _listed(categories)
    given = {"--category": categories, "--resolution": resolution, "--size": size, "--split": split, "--from": fetched}
    _check_options(source, [option for option, value in given.items() if value])
    if names and categories:
        raise UserError("give --asset and --list, or --category, not both")
    Option("limit", limit).check_range(1, 10**6)
    Option("size", size).check_range(16, max(RESOLUTIONS.values()))
    Option("split", split := split or "train").check_choice(("train", "test"))
    enough = next(name for name, side in RESOLUTIONS.items() if side >= (size or 0))
    Option("resolution", resolution := (resolution or enough).lower()).check_choice(RESOLUTIONS)
    check_writable(out)

    result, own = Downloaded(), find_materials(fetched)
    for problem in own.problems:
        logger.warning("%s", problem)
    if source in sets.SETS:
        offered, size = sets.assets(source, names, own.sources, result.problems), sets.SIZE
    else:
        offered = PROVIDERS[source].assets(names, split if source == "matsynth" else resolution)
    chosen = named(offered, names, source, result.problems) if names else in_categories(offered, categories)
    listed, inputs = list(itertools.islice(chosen, limit)), Inputs(f for each in own.sources for f in each.files)
    lacking = {}
    for name, asset in zip(unique_names(asset.name for asset in listed), listed, strict=True):
        if (dry_run and asset.fetch) or storing.is_stored(out / name, asset, size, unchanged=overwrite):
            result.folders.append(out / name)
        elif asset.fetch:  # Every refusal comes before the first download.
            rule: dict[str, Any] = {"command": "download", "inputs": inputs, "overwrite": overwrite, "whole": True}
            lacking[Output(out / name, storing.possible_files(name), **rule)] = asset
        else:
            result.by_hand.setdefault(asset.provider, []).append(name)
    if lacking:
        logger.info("Fetching %d materials; %d are there already", len(lacking), len(result.folders))
        _fetch_all(lacking, out / WORK, size, result)
    for provider, some in result.by_hand.items():
        logger.warning(
            f"{source} lacks {', '.join(some)}, because {provider} has no API."
            f" Fetch them from {sets.WITHOUT_API[provider]} into one folder, and give it as --from"
        )
    return result


def _listed(texts: str | Iterable[str]) -> list[str]:
    given = [texts] if isinstance(texts, str) else list(texts)
    names = list(dict.fromkeys(name for text in given for part in text.split(",") if (name := part.strip())))
    if given and not names:
        raise UserError("--asset or --category names nothing; to fetch all, leave it out")
    return names


def _check_options(source: str, given: list[str]) -> None:
    if source not in (sources := (*PROVIDERS, *sets.SETS)):
        raise UserError(f"unknown source '{source}': use one of {', '.join(sources)}")
    usable = ("--category", "--size", "--split" if source == "matsynth" else "--resolution")
    for option in given:
        if option not in (("--from",) if source in sets.SETS else usable):
            raise UserError(f"{option} has no effect with {source}: leave it out")


def _fetch_all(assets: dict[Output, Asset], work: Path, size: int | None, result: Downloaded) -> None:
    try:
        turn = FileLock(work / "lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"another download is writing to {work.parent}: wait for it, or choose another --out") from None
    unanswered = 0
    with turn:
        for output, asset in progress_bar(assets.items(), "Materials", unit="material", disable=len(assets) < 2):
            name = output.folder.name
            try:
                storing.store(asset, output, work / "parts" / name, size)
                result.folders.append(output.folder)
                unanswered = 0
            except UserError as error:
                unanswered = unanswered + 1 if isinstance(error, Unavailable) else 0
                if unanswered == _MOST_FAILURES or getattr(error.__cause__, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
                    raise UserError(f"{error}. The same command goes on from here") from error
                leave_out(result.problems, f"{name}: {error}")
            if not unanswered:
                shutil.rmtree(work / "parts" / name, ignore_errors=True)
    if not any(work.glob("parts/*")):
        shutil.rmtree(work, ignore_errors=True)
