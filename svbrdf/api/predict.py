"""`svbrdf predict`"""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, get_args

from jaxtyping import Float
from torch import Tensor

from svbrdf.api.batches import Finishing, Results, folder_names, run_batch, write_overview
from svbrdf.capture.align.setups import warn_unless_aligned_flash
from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.lights.color import check_grey
from svbrdf.color import Encoding
from svbrdf.errors import Option, UserError, some_of
from svbrdf.export.targets import ExportResult
from svbrdf.io.atomic import check_writable
from svbrdf.io.files import real_path
from svbrdf.io.outputs import Inputs
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import Photo, common_size, is_video, read_photo, search_folder, source_names
from svbrdf.material import Material, fit_size
from svbrdf.material.finishing import Finished
from svbrdf.material.healing import locate
from svbrdf.material.resampling import resize
from svbrdf.material.seams import both_ways_neighbours, image_wraps
from svbrdf.material.tileable import check_tileable
from svbrdf.prediction.lighting import LightChoice, choose_light
from svbrdf.prediction.predictor import Light, Predictor
from svbrdf.prediction.reading import PhotoSet, frame_photos, with_true_brightness
from svbrdf.report.preview import TILE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predicted:
    finished: Finished
    thumbnail: Float[Tensor, "3 h w"]
    """The first photo, as it was cropped."""
    source: dict[str, Any]
    """How the maps were predicted, for material.json."""


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """Each field is the option of the same name."""

    corners: Sequence[float] | None = None
    light: Light | Literal["auto"] = "auto"
    light_from: float | None = None
    patch_highlight: bool | None = None
    every_pixel: bool = False
    intensity: float | None = None
    fov: float | None = None
    grey: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_grey(self.grey)
        if self.corners is not None and len(self.corners) != 8:
            raise UserError(f"--corners takes 8 numbers, x and y of four corners, not {len(self.corners)}")
        Option("light", self.light).check_choice(("auto", *get_args(Light)))
        if self.light_from is not None and not math.isfinite(self.light_from):
            raise UserError(f"--light-from {self.light_from}: give degrees; 0 is from the right, and 90 from the top")
        if self.light_from is not None and self.light == "flash":
            raise UserError("--light-from is for daylight: drop it, or --light flash")
        if self.intensity is not None and not 0 < self.intensity < math.inf:
            raise UserError(f"--intensity {self.intensity:g}: give a number above 0; the standard capture has 24")
        if self.fov is not None and not 0 < self.fov < 180:
            raise UserError(f"--fov {self.fov:g}: give degrees across the longer side, between 0 and 180")

    @property
    def known_light(self) -> Light | None:
        if self.light != "auto":
            return self.light
        return None if self.light_from is None else "daylight"


def predict(
    photos: Paths,
    out: str | Path,
    *,
    model: str | Path | Predictor | None = None,
    together: bool = False,
    name: str | None = None,
    photo_encoding: Encoding | None = None,
    device: str = "auto",
    **settings: Any,
) -> Results:
    """Write a material folder into `out` for each photo, or one for all of them with `together`.

    A photo that gives no material is logged and listed in the result, and the rest go on. When there is only one
    material to make, its fault is raised instead. The `settings` are the command's other options: the fields of
    `PredictOptions` (docs/predict.md), and those of docs/edit.md.
    """
    own = {each.name: settings.pop(each.name) for each in fields(PredictOptions) if each.name in settings}
    options, finishing = PredictOptions(**own), Finishing.of(**settings)
    (out,) = as_paths(out)
    files, passed_over, problems = _find(as_paths(photos), finishing.mask_files)
    if together and problems:
        raise UserError(problems[0])
    groups = [files] if together else [[file] for file in files]
    folders = [out / stem for stem in folder_names(source_names([group[0] for group in groups]), name)]
    predictor = model if isinstance(model, Predictor) else Predictor.load(model, device)
    predictor.check_count(len(groups[0]))
    if len(groups) == 1:
        common_size(groups[0])
    check_writable(out)
    inputs = Inputs([*files, *finishing.mask_files])

    def make(group: list[Path], folder: Path) -> list[ExportResult]:
        output = finishing.output(folder, command="predict", subject=group[0], inputs=inputs)
        result = predict_material(predictor, group, options, finishing, encoding=photo_encoding)
        source = {"command": "predict", "photos": [file.name for file in group], **result.source}
        return finishing.write(output, result.finished, result.thumbnail, source)

    made, exports, failed = run_batch(groups, folders, make, "photo", alone=len(groups) == 1 and not problems)
    overview = write_overview(out, made, command="predict", inputs=inputs)
    return Results(made, exports, problems + failed, overview, passed_over)


def predict_material(
    predictor: Predictor,
    photos: Float[Tensor, "n 3 h w"] | Sequence[Photo | Path],
    options: PredictOptions | None = None,
    finishing: Finishing | None = None,
    *,
    encoding: Encoding | None = None,
) -> Predicted:
    """The finished material of aligned photos: linear arrays, `Photo`s, or files in `encoding`. Nothing is written."""
    options, finishing = options or PredictOptions(), finishing or Finishing()
    material, framing, thumbnail, source = map_photos(predictor, photos, options, finishing, encoding)
    facts: dict[str, Any] = {"frame_mask": framing.apply_to_mask, "width_share": framing.width_share} if framing else {}
    return Predicted(finishing.finish(material, **facts), thumbnail, source)


def map_photos(
    predictor: Predictor,
    photos: Tensor | Sequence[Photo | Path],
    options: PredictOptions,
    finishing: Finishing,
    encoding: Encoding | None = None,
) -> tuple[Material, Framing | None, Tensor, dict[str, Any]]:
    """The maps before they are finished, where they lie in the photos, and the last two fields of `Predicted`."""
    if finishing.tiles and options.patch_highlight is None:
        # A tiling would repeat even the faint flanks of a highlight.
        options = replace(options, patch_highlight=True)
    read = _read(photos, encoding, options, finishing)
    if not isinstance(photos, Tensor):
        warn_unless_aligned_flash(read.photos, read.files, predictor.tell_light)
    light = _tell_light(predictor, read, options)
    source = _describe(predictor, read, light, options)
    material = _predict_maps(predictor, read, light, options, finishing, source)
    material = with_true_brightness(material, read, flash=light.light == "flash")
    return material, read.framing, _thumbnail(read), source


def _find(paths: list[Path], masks: list[Path]) -> tuple[list[Path], list[Path], list[str]]:
    """The photos, the other files in the folders, and why a folder gave none. A missing file fails in its turn."""
    photos, others, problems = [], [], []
    for path in paths:
        try:
            found, unused = search_folder(path) if path.is_dir() else ([path], [])
        except UserError as error:
            problems.append(str(error))
        else:
            photos += [file for file in found if file == path or real_path(file) not in map(real_path, masks)]
            others += unused
    if not photos:
        raise UserError("\n".join(problems[:5]) or "give at least one photo")
    for video in filter(is_video, others):
        log.warning("passed over %s: it is a video, which `svbrdf scan` takes", video)
    if rest := [str(path) for path in others if not is_video(path)]:
        log.info("passed over what is no photo: %s", some_of(rest, 20))
    return list(dict.fromkeys(photos)), others, problems


def _read(
    photos: Tensor | Sequence[Photo | Path], encoding: Encoding | None, options: PredictOptions, finishing: Finishing
) -> PhotoSet:
    def decoded(photo: Tensor | Photo | Path) -> Photo:
        if isinstance(photo, Tensor):
            return Photo(photo.detach().float().cpu(), Path("the photo"))
        return photo if isinstance(photo, Photo) else read_photo(photo, encoding)

    if not len(photos) or (isinstance(photos, Tensor) and (photos.ndim != 4 or photos.shape[1] != 3)):
        raise UserError("give at least one photo; an array of them has the shape count × 3 × height × width")
    read = frame_photos(
        map(decoded, photos),
        len(photos),
        size=finishing.size,
        corners=options.corners,
        square=finishing.square,
        fov=options.fov,
        grey=options.grey,
    )
    if finishing.tiles:
        check_tileable(read.size, read.files[0])
    return read


def _tell_light(predictor: Predictor, read: PhotoSet, options: PredictOptions) -> LightChoice:
    file, chosen = read.files[0], choose_light(predictor, read, options.known_light, options.light_from)
    if options.known_light is None:
        log.info("%s: light: %s (--light overrides this)", file, chosen.light)
    if chosen.light == "flash" and not predictor.expects_flash:
        log.warning("%s: the model was trained on photos without a flash, so highlights may stay", file)
    if chosen.light == "daylight" and not predictor.knows_daylight:
        log.warning("%s: the model was trained on flash photos, so relief and gloss are guesses", file)
    if chosen.light == "daylight" and options.intensity is not None:
        log.warning("--intensity is a flash's, and does nothing for %s: use --brightness", file)
    return chosen


def _predict_maps(
    predictor: Predictor,
    read: PhotoSet,
    light: LightChoice,
    options: PredictOptions,
    finishing: Finishing,
    source: dict[str, Any],
) -> Material:
    """Adds to `source` where the highlight was healed."""
    edits = finishing.framed_edits(read.framing.apply_to_mask if read.framing else None)
    return predictor(
        read.photos,
        metal=None if edits.metal == "auto" or edits.mask is not None else edits.metal == "yes",
        intensity=options.intensity,
        patch_highlight=options.patch_highlight,
        every_pixel=options.every_pixel,
        progress=True,
        wraps=all(wraps_around(photo, strict=finishing.tiles) for photo in read.photos),
        flaws=edits.heal,
        on_healed=lambda region: source.update(healed_highlight=locate(region)),
        **asdict(light),
    )


def wraps_around(photo: Float[Tensor, "3 h w"], *, strict: bool) -> bool:
    """Whether the photo tiles. Borders without a step are enough, unless `strict`.

    Before tiling it must be strict: maps that wrap would be taken for a finished tile.
    """
    return both_ways_neighbours(photo) or (not strict and min(photo.shape[1:]) >= 32 and image_wraps(photo))


def _thumbnail(read: PhotoSet) -> Tensor:
    return resize(read.photos[0], fit_size(read.size, TILE)).clone()


def _describe(predictor: Predictor, read: PhotoSet, light: LightChoice, options: PredictOptions) -> dict[str, Any]:
    return {
        "model": predictor.name,
        "corners": None if options.corners is None else [float(value) for value in options.corners],
        **asdict(light),
        "intensity": options.intensity,
        "field_of_view": read.field_of_view,
        "patch_highlight": light.light == "flash" and bool(options.patch_highlight or predictor.network.always_patched),
    }
