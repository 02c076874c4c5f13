"""The report of `svbrdf test` on real captures: each photo above its renders from the maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from svbrdf.evaluation.captures import RealCase, Relit
from svbrdf.io.atomic import write_text
from svbrdf.io.images import write_image
from svbrdf.material import MAP_NAMES
from svbrdf.report.evaluation import ASSETS, INDEX, link, prediction_folder
from svbrdf.report.figures import CAPTURE_LABELS, photos_label
from svbrdf.report.pages import fill_template
from svbrdf.report.pictures import map_pictures, mosaic, photo_picture

_WORSE = 1.1


def picture_files(out: Path, name: str, counts: Sequence[int]) -> list[Path]:
    """What `write_pictures` writes."""
    rows = ["real", "baseline", *(f"{kind}-{count}" for count in counts for kind in ("maps", "relit"))]
    return [out / ASSETS / name / f"{row}.jpg" for row in rows]


def write_pictures(out: Path, name: str, case: RealCase, predictions: Mapping[int, Relit], baseline: Relit) -> None:
    photos = case.shots.photos
    rows = [list(photo_picture(photos)), list(baseline.renders)]
    for count, relit in predictions.items():
        reference = [] if case.reference is None else [(case.reference + 1) / 2]
        rows += [[mosaic(photos[:count]), *map_pictures(relit.material), *reference], list(relit.renders)]
    for file, row in zip(picture_files(out, name, list(predictions)), rows, strict=True):
        write_image(file, torch.cat(row, dim=-1))


def worse_than_flat(block: Mapping[str, Any]) -> list[str]:
    """The captures whose unseen photos the maps miss by over a tenth more than the flat baseline does."""
    flat = block["baseline"]["materials"]
    return [
        name
        for name, own in block["materials"].items()
        if "unseen_rmse" in own and own["unseen_rmse"] > _WORSE * flat[name]["unseen_rmse"]
    ]


def write_index(out: Path, metrics: Mapping[str, Any]) -> Path:
    page = fill_template(
        "captures.html",
        metrics=metrics,
        labels=CAPTURE_LABELS,
        map_names=MAP_NAMES,
        worse=worse_than_flat,
        assets=lambda name: link(Path(ASSETS, name)),
        maps=lambda name, count: link(prediction_folder(Path(), name, count)),
        photos_label=photos_label,
    )
    write_text(out / INDEX, page)
    return out / INDEX
