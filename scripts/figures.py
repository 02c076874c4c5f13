"""The figures in the model card and in docs/finetune.md that `svbrdf test` and `svbrdf refine` do not print."""

import tempfile
from pathlib import Path

import click
import torch
import torch.nn.functional as F

import svbrdf
from svbrdf import metrics
from svbrdf.api.predict import predict_material
from svbrdf.cli import options
from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.data.augment import perlin
from svbrdf.data.draws import Draws, draw_table
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.summaries import Scores, differences, means
from svbrdf.io.capture_search import capture_name, split_captures
from svbrdf.io.captures import read_capture
from svbrdf.io.materials import find_materials
from svbrdf.material import MAP_NAMES, Material
from svbrdf.material.finishing import finish
from svbrdf.material.metalness import to_metalness
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import Scene, render, standard
from svbrdf.render.sensor import Sensor, develop
from svbrdf.report.preview import write_preview

GLOSSY_COLORS = (0.5, 0.1, 0.08), (0.05, 0.15, 0.4), (0.3, 0.3, 0.3)


def photograph(material: Material, scene: Scene) -> torch.Tensor:
    return srgb_to_linear(develop(render(material, scene), Sensor()))[None]


def flash_at(x: float, y: float) -> Scene:
    return Scene.point((x, y, standard.DISTANCE), (x, y, standard.DISTANCE), standard.INTENSITY)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@options.model
def glossy(model: Path | None) -> None:
    """The largest gap between a 16 × 16 block and its map's median, for uniform glossy surfaces."""
    predictor = Predictor.load(model)
    for roughness in (0.1, 0.2, 0.3, 0.4):
        worst = dict.fromkeys(MAP_NAMES, 0.0)
        for color in GLOSSY_COLORS:
            for x, y in ((0, 0), (0.5, -0.35)):
                maps = predictor(photograph(Material.uniform((256, 256), color, roughness), flash_at(x, y)))
                for name, image in zip(MAP_NAMES, (maps.normal / 2, *maps.maps[1:]), strict=True):
                    gap = F.avg_pool2d(image, 16) - image.flatten(1).median(1).values[:, None, None]
                    worst[name] = max(worst[name], gap.abs().max().item())
        click.echo(f"roughness {roughness}: " + ", ".join(f"{name} {gap:.3f}" for name, gap in worst.items()))


@main.command()
@options.model
@click.option("--roughness", default=0.4)
def seams(model: Path | None, roughness: float) -> None:
    """How far a 16-pixel band departs from the mean of its neighbours, at 4032 × 3024, in 8-bit levels."""
    photo = photograph(Material.uniform((3024, 4032), (0.4, 0.25, 0.15), roughness), flash_at(0, 0))
    maps = Predictor.load(model)(photo, progress=True)
    for name, image in zip(MAP_NAMES, (maps.normal / 2, *maps.maps[1:]), strict=True):
        stored = linear_to_srgb(image) if name in ("diffuse", "specular") else image
        bands = (F.avg_pool1d(stored.mean(axis), 16) for axis in (1, 2))
        click.echo(f"{name}: {max(band.diff(n=2).abs().max().item() for band in bands) / 2 * 255:.2f}")


@main.command()
@click.argument("captures", type=options.PATH)
@options.model
@click.option("--size", default=128)
def refinement(captures: Path, model: Path | None, size: int) -> None:
    """Refine each capture of a folder without its last two photos, bar the most central, and score it on those."""
    errors = []
    for path in split_captures([captures])[0]:
        lights = read_capture(path).lights
        held = [index for index in range(len(lights)) if index != lights[:, :2].norm(dim=1).argmin()][-2:]
        with tempfile.TemporaryDirectory() as out:
            result = svbrdf.refine(path, out, model=model, hold_out=held, size=size).held_out
        errors.append((result.network, result.refined))
        click.echo(f"{capture_name(path)}: network {result.network:.4f}, refined {result.refined:.4f}")
    network, refined = torch.tensor(errors).mean(0).tolist()
    click.echo(f"mean: network {network:.4f}, refined {refined:.4f}; {sum(b > a for a, b in errors)} made worse")


@main.command()
@click.argument("materials", nargs=2, type=options.PATH)
@options.model
@click.option("--minutes", default=5.0)
@options.overrides
def wall(materials: tuple[Path, Path], model: Path | None, minutes: float, overrides: tuple[str, ...]) -> None:
    """Fine-tune on the top halves of two materials, and score a wall made of their bottom halves."""
    first, second = (svbrdf.read_material(path).resized((512, 512)) for path in materials)
    mask = perlin(Draws(draw_table(0, 0, 1)), 512, torch.tensor([3.0]))[0, :, 256:] > 0
    truth = first[:, 256:].blended(second[:, 256:], mask.float())
    daylight = Scene(
        light=torch.tensor([-0.4, 0.5, 0.77]),
        camera=torch.tensor([0, 0, 4.0]),
        intensity=torch.tensor([1.6]),
        ambient=torch.tensor([0.55]),
        directional=True,
    )
    photo = photograph(truth, daylight)
    with tempfile.TemporaryDirectory() as name:
        exemplars, run = [Path(name) / "first", Path(name) / "second"], Path(name) / "run"
        for path, material in zip(exemplars, (first, second), strict=True):
            svbrdf.write_material(path, material[:, :256])
        svbrdf.finetune(exemplars, run, model=model, minutes=minutes, overrides=overrides)
        before, after = (metrics.compare(Predictor.load(weights)(photo), truth) for weights in (model, run))
    for key in ("relight_rmse", "roughness_rmse", "normal_degrees"):
        click.echo(f"{key}: {before[key]:.4f} before, {after[key]:.4f} after, ratio {after[key] / before[key]:.2f}")


@main.command()
@click.argument("captures", type=options.PATH)
@options.model
@click.option("--folds", default=3)
@options.overrides
def phone(captures: Path, model: Path | None, folds: int, overrides: tuple[str, ...]) -> None:
    """Cross-validate `finetune --data`: score each capture, from one photo, with a model that did not learn from it."""
    paths = sorted(split_captures([captures])[0])
    before: dict[str, Scores] = {}
    after: dict[str, Scores] = {}
    for fold in range(folds):
        held = paths[fold::folds]
        with tempfile.TemporaryDirectory() as run, tempfile.TemporaryDirectory() as out:
            others = [path for path in paths if path not in held]
            svbrdf.finetune([], run, data=others, model=model, overrides=["data.val_count=0", *overrides])
            methods = svbrdf.test(held, out, model={"before": model, "after": run}).metrics["methods"]
        before |= methods["before"]["photos"]["1"]["materials"]
        after |= methods["after"]["photos"]["1"]["materials"]
    old, new, paired = means(list(before.values())), means(list(after.values())), differences(after, before)
    for key in old:
        click.echo(f"{key}: {old[key]:.4f} before, {new[key]:.4f} after; {paired.get(key, '')}")


@main.command()
@click.argument("material", type=options.PATH)
@click.option("--out", required=True, type=options.PATH)
@options.model
def example(material: Path, out: Path, model: Path | None) -> None:
    """The README's picture: the first standard photo of a material, its predicted maps, and a relit render."""
    photos = standard.capture_photos(svbrdf.read_material(material).resized((256, 256)), 1)
    write_preview(out, photos[0], finish(Predictor.load(model)(photos)).material)


@main.command()
@click.argument("materials", type=options.PATH)
@options.model
def colors(materials: Path, model: Path | None) -> None:
    """What `predict` makes of the materials' bare colour maps."""
    predictor, scores = Predictor.load(model), []
    for source in find_materials(materials).sources:
        truth = source.read().material.centre_square(standard.SIZE)
        found = predict_material(predictor, to_metalness(truth)[0][None]).finished.material
        level = truth.roughness.mean().item()
        errors = {"mean roughness": found.roughness.mean().item() - level, "a constant of 0.6": 0.6 - level}
        scores.append(metrics.compare(found, truth) | {f"error of {key}": abs(gap) for key, gap in errors.items()})
    for key, value in means(scores).items():
        click.echo(f"{key}: {value:.4f}")


@main.command()
@click.argument("materials", type=options.PATH)
@click.argument("captures", type=options.PATH)
def light(materials: Path, captures: Path) -> None:
    """How often `--light auto` is right, on the standard photos of the materials and on the captures' photos."""
    truths = [source.read().material.centre_square(standard.SIZE) for source in find_materials(materials).sources]
    real = [RealCase.load(path).shots.photos for path in split_captures([captures])[0]]
    sets = {
        ("standard photos", "flash"): [standard.capture_photos(truth, 1) for truth in truths],
        ("standard photos", "daylight"): [
            standard.daylight_photo(truth, standard.daylight_azimuth(place)) for place, truth in enumerate(truths)
        ],
        ("each capture's central photo", "flash"): [photos[:1] for photos in real],
        ("its other photos, one at a time", "flash"): [photo[None] for photos in real for photo in photos[1:]],
        ("its photos together", "flash"): real,
    }
    predictor = Predictor.load()
    for (name, truth), cases in sets.items():
        click.echo(f"{name}, {truth}: {sum(predictor.tell_light(case) == truth for case in cases)} of {len(cases)}")


if __name__ == "__main__":
    main()
