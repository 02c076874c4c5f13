"""The `svbrdf` command: finds the subcommands, and turns a user's mistake into one message."""

import errno
import importlib
import logging
import sys
from typing import Any

import click
from tqdm import tqdm

from svbrdf import __version__
from svbrdf.errors import UserError
from svbrdf.memory import keep_freed_memory

COMMANDS = (
    "predict",
    "export",
    "view",
    "render",
    "frame",
    "rectify",
    "refine",
    "train",
    "test",
    "finetune",
    "inspect",
)


class _Commands(click.Group):
    """Each name in COMMANDS is a module of this package that defines `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"svbrdf.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno in (None, errno.EPIPE):
                raise
            raise click.ClickException(f"{error.filename or 'cannot go on'}: {error.strerror}") from error


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="svbrdf")
def main() -> None:
    """Turn photos of a flat surface into a material: normal, diffuse, roughness and specular maps."""
    logger = logging.getLogger("svbrdf")
    logger.setLevel(logging.INFO)
    logger.handlers = [_AboveProgressBar()]
    # It warns of a missing CUDA runtime even when compiling for the CPU.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    keep_freed_memory()
