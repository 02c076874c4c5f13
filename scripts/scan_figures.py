"""The figures of `scan` and `refine` in docs/capture.md."""

import statistics
import tempfile
from pathlib import Path
from typing import Any

import click
import torch
from simulated_scans import corners, sweep, view, write_video

import svbrdf
from svbrdf.capture.shots import Shots
from svbrdf.cli import options
from svbrdf.color import linear_to_srgb
from svbrdf.evaluation.captures import RealCase, relief_scores
from svbrdf.evaluation.lamp_sets import LampCase, tested_lamps
from svbrdf.evaluation.matching import matched_scores, photo_errors
from svbrdf.io.captures import read_capture
from svbrdf.io.materials import find_materials
from svbrdf.material import Material, centre_window
from svbrdf.material.metalness import to_metalness
from svbrdf.material.resampling import resize
from svbrdf.metrics import exposed_like
from svbrdf.render import Scene, render, surface_points

VIDEO = 400, 480


def scanned(photos: Path | list[Path], **settings: Any) -> Material:
    """The central square of the maps, at 256 pixels."""
    with tempfile.TemporaryDirectory() as out:
        material = svbrdf.read_material(svbrdf.scan(photos, out, **settings).folder)
    square = material[centre_window(material.size, min(material.size))]
    return square.map(lambda image: resize(image.contiguous(), (256, 256)))


def scanned_with_directions(files: list[Path], directions: torch.Tensor) -> Material:
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"{file} {x} {y} {z}" for file, (x, y, z) in zip(files, directions.tolist(), strict=True)]
        (Path(folder) / "set.lp").write_text("\n".join([str(len(files)), *lines]))
        return scanned(Path(folder) / "set.lp")


def rounded(scores: dict[str, float]) -> str:
    return ", ".join(f"{key} {value:.4f}" for key, value in scores.items())


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=options.PATH)
def lamps(folder: Path) -> None:
    """On the lamp sets in FOLDER: four lamps, and all but each sixth beside a Lambertian fit of each channel."""
    for path in sorted(folder.glob("*/*.lp")):
        case, given, name = LampCase.load(path), tested_lamps(path), path.parent.name
        if case.reference is not None:
            told = scanned_with_directions(given.files[:4], given.directions[:4])
            click.echo(f"{name}, four lamps: {rounded(relief_scores(told.normal, case.reference))}")
            first = scanned(given.files[:4], light_from=case.light.azimuth)
            click.echo(f"{name}, first azimuth: {rounded(relief_scores(first.normal, case.reference))}")
        order = sorted(range(len(given.files)), key=lambda index: given.files[index])
        held, seen = order[5::6], [index for index in order if index not in order[5::6]]
        fit = scanned_with_directions([given.files[index] for index in seen], given.directions[seen])
        x, y, _ = surface_points(fit.size)
        click.echo(f"{name}, metalness of the central disc: {to_metalness(fit)[1][0, x * x + y * y < 0.75].mean():.3f}")
        ours = render(fit, Scene.point(case.shots.lights, case.shots.cameras, 1))
        matte = given.directions @ torch.linalg.pinv(given.directions[seen]) @ case.photos[seen].flatten(1)
        photos, errors = linear_to_srgb(case.photos), {}
        for method, radiance in (("scan", ours), ("Lambertian", matte.view_as(ours).clamp_min(0))):
            gain = (radiance[seen] * case.photos[seen]).sum() / radiance[seen].square().sum()
            errors[method] = (
                photo_errors(linear_to_srgb((gain * radiance[held]).clamp(0, 1)), photos[held]).mean().item()
            )
            errors[f"{method} matched"] = (
                photo_errors(exposed_like(radiance[held], photos[held]), photos[held]).mean().item()
            )
        click.echo(f"{name}, RMSE on each sixth: {rounded(errors)}")


@main.command()
@click.argument("folder", type=options.PATH)
def videos(folder: Path) -> None:
    """On rendered videos of the materials in FOLDER. One that is refused counts as 0."""
    table = []
    for source in find_materials(folder).sources:
        truth = source.read().material.centre_square(512)
        with tempfile.TemporaryDirectory() as out:
            video = write_video(Path(out) / "video.mp4", sweep(truth, VIDEO, 48), rate=10)
            try:
                normal = scanned(video, corners=corners(view((0, 0, 1.5), VIDEO)[0], 0.5), size=256).normal
            except svbrdf.UserError:
                normal = Material.uniform((256, 256)).normal
        if scores := relief_scores(normal, truth.normal[:, 128:384, 128:384]):
            table.append(scores)
        click.echo(f"{source.name}: {rounded(scores)}")
    for key in table[0]:
        values = [scores[key] for scores in table]
        click.echo(f"{key}: mean {statistics.mean(values):.3f}, median {statistics.median(values):.3f}")


@main.command()
@click.argument("folder", type=options.PATH)
def refine(folder: Path) -> None:
    """On the captures in FOLDER, each fitted to all but its last two photos."""
    table = []
    for path in sorted(folder.glob("*/capture.json")):
        shots: Shots = RealCase.load(path).shots
        held = [int((read_capture(path).lights - light).norm(dim=1).argmin()) for light in shots.lights[-2:]]
        with tempfile.TemporaryDirectory() as out:
            material = svbrdf.refine(path, out, hold_out=held, size=256).material
        table.append(matched_scores(material, shots, len(shots) - 2))
        click.echo(f"{path.parent.name}: {rounded(table[-1])}")
    click.echo(
        rounded({key: statistics.mean(row[key] for row in table) for key in ("matched_rmse", "detail_correlation")})
    )


if __name__ == "__main__":
    main()
