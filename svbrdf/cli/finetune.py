from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.train import print_result, print_settings


@click.command(short_help="Adapt a model to exemplar materials, or to your phone.")
@click.option(
    "--exemplar",
    "exemplars",
    multiple=True,
    type=options.PATH,
    help="A strip, a material folder or a download. Give as many as you have.",
)
@click.argument("more_exemplars", nargs=-1, type=options.PATH, metavar="")
@click.option("--data", type=options.PATH, multiple=True, help="Real captures, lamp sets or results of scan.")
@click.option(
    "--val", type=options.PATH, multiple=True, help="What to validate on.  [default: a fifth of the captures]"
)
@options.out("The run folder. The same command again resumes it.")
@click.option("--photo", type=options.PATH, help="End by predicting this photo, into OUT/<its stem>/.")
@options.model
@click.option("--flash", is_flag=True, help="Train for photos taken with flash.  [default: ambient light]")
@click.option("--config", help="A YAML file or a packaged config's name.  [default: finetune, or finetune-real]")
@options.overrides
@options.steps
@options.minutes
@options.seed
@options.size
@options.photo_encoding
@options.channel_order
@options.overwrite
@options.dry_run
@options.device
def command(
    exemplars: tuple[Path, ...], more_exemplars: tuple[Path, ...], out: Path, dry_run: bool, **settings: Any
) -> None:
    """Adapt a model to a few exemplar materials, so that it maps a large photo of a surface made of them.

    Or adapt it to your phone, with real captures in --data. Unless --steps or --minutes says otherwise, it runs for
    five minutes on exemplars, and for 100 steps on captures.
    """
    if not exemplars and not settings["data"]:
        raise click.UsageError("Missing option '--exemplar' or '--data'.")
    from svbrdf.api.finetune import finetune, resolve_finetuning

    if dry_run:
        device = settings.pop("device")
        for key in ("photo", "size", "photo_encoding", "overwrite"):
            del settings[key]
        print_settings(resolve_finetuning(exemplars + more_exemplars, **settings), device)
        return
    result = finetune(exemplars + more_exemplars, out, **settings)
    print_result(result.run)
    if result.material is not None:
        click.echo(f"Maps: {click.format_filename(result.material)}")
