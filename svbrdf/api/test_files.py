"""All that `svbrdf test` writes. It appears when the test ends, so one that fails leaves the last results whole."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.comparison import Trial
from svbrdf.evaluation.materials import Case
from svbrdf.evaluation.methods import Method, Model, runs_by_name
from svbrdf.evaluation.subjects import Subject
from svbrdf.io.atomic import write_text
from svbrdf.io.capture_search import CAPTURE_FILE
from svbrdf.io.captures import Capture, write_capture
from svbrdf.io.images import write_image
from svbrdf.io.images.sheets import as_picture, grid
from svbrdf.io.materials.folders import write_maps
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.outputs import Inputs, Output
from svbrdf.report import evaluation as report
from svbrdf.report.paper_figure import FIGURE_FILE, material_grid
from svbrdf.report.tables import latex_table, results_csv

METRICS_FILE, CSV_FILE, LATEX_FILE = "metrics.json", "results.csv", "table.tex"


@dataclass(frozen=True)
class Writer:
    methods: Sequence[Method]
    out: Path
    strips: Path | None
    photos: Path | None
    grids: dict[str, Image.Image | None]
    """For the materials of the figure."""

    def write_trial(self, name: str, trial: Trial) -> None:
        folders = report.map_folders([method.name for method in self.methods])
        noun = "capture" if isinstance(trial.case, RealCase) else "material"
        for method, folder, estimates in zip(self.methods, folders, trial.estimates.values(), strict=True):
            if not isinstance(method, Model):
                continue
            for count, estimate in estimates.items():
                source = {"command": "test", "model": method.predictor.name, noun: name, "photos": count}
                write_maps(self.out / folder / str(count) / name, estimate.material, source=source)
        report.write_assets(self.out, name, trial)
        if name in self.grids:
            self.grids[name] = material_grid(name, trial)
        if self.strips is not None:
            assert isinstance(trial.case, Case)
            # Gamma 2.2 is what a reader assumes; at 16 bits the change of curve loses nothing of the photos.
            write_strip(self.strips / f"{name}.png", trial.case.truth, trial.case.photos, "gamma22", 16)
        if self.photos is not None:
            _write_photos(self.photos / name, trial.case, max(trial.baselines))

    def write_summary(self, metrics: Mapping[str, Any]) -> None:
        write_text(self.out / METRICS_FILE, json.dumps(metrics, indent=2, ensure_ascii=False) + "\n")
        write_text(self.out / CSV_FILE, results_csv(metrics))
        write_text(self.out / LATEX_FILE, latex_table(metrics))
        if grids := [each for each in self.grids.values() if each]:
            write_image(self.out / FIGURE_FILE, as_picture(grid(grids, 1, 0, "white")))
        report.write_index(self.out, metrics)


class Destination:
    """Making one refuses what the rule for writers forbids, before any work."""

    def __init__(
        self,
        out: Path,
        strips: str | Path | None,
        photos: str | Path | None,
        data: Sequence[str | Path],
        subjects: Sequence[Subject],
        methods: Sequence[Method],
        overwrite: bool,
    ) -> None:
        sources: list[Subject | Method] = [*subjects, *methods]
        inputs, names = Inputs([file for source in sources for file in source.files]), [s.name for s in subjects]

        def output(option: str, folder: str | Path, files: Sequence[str], subfolders: Sequence[str] = ()) -> Output:
            _keep_out_of_data(data, option, Path(folder))
            return Output(
                folder,
                files,
                subfolders=subfolders,
                command="test",
                subject=data,
                inputs=inputs,
                overwrite=overwrite,
                option=option,
            )

        self.methods = [runs[0] for runs in runs_by_name(methods).values()]
        self.out = output("--out", out, [report.INDEX, METRICS_FILE, CSV_FILE, LATEX_FILE, FIGURE_FILE], report.FOLDERS)
        self.strips = None if strips is None else output("--save-strips", strips, [f"{name}.png" for name in names])
        self.photos = None if photos is None else output("--save-photos", photos, [], names)

    @contextmanager
    def writing(self, figure: Sequence[str]) -> Iterator[Writer]:
        with ExitStack() as stack:
            out = stack.enter_context(self.out.writing())
            strips, photos = (
                stack.enter_context(saved.writing()) if saved else None for saved in (self.strips, self.photos)
            )
            yield Writer(self.methods, out, strips, photos, dict.fromkeys(figure))


def _keep_out_of_data(data: Sequence[str | Path], option: str, folder: Path) -> None:
    for entry in data:
        if Path(entry).is_dir() and folder.resolve().is_relative_to(Path(entry).resolve()):
            raise UserError(
                f"{option} {folder} lies in --data {entry}, where the results would be taken for data next"
                f" time; choose another {option}"
            )


def _write_photos(folder: Path, case: Case | RealCase, count: int) -> None:
    """What the models were shown, and no true map. 16 bits hold an 8-bit photo of any curve."""
    files = [folder / f"{index:0{max(2, len(str(count - 1)))}}.png" for index in range(count)]
    for file, photo in zip(files, case.photos, strict=False):
        write_image(file, photo, 16, curve=linear_to_srgb)
    if case.light.positions is not None:
        lights, cameras = case.light.positions
        write_capture(folder / CAPTURE_FILE, Capture(files, lights[:count], cameras[:count], "srgb"))
