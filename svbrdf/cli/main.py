"""The `svbrdf` command: finds the subcommands, and turns a user's mistake into one message."""

import atexit
import copy
import functools
import gc
import importlib
import io
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import click
from tqdm import tqdm

from svbrdf import __version__
from svbrdf.errors import UserError, as_user_errors
from svbrdf.memory import keep_freed_memory

COMMANDS = (
    "app",
    "predict",
    "scan",
    "edit",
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
    "download",
)
_MAY_RUN_OWN_CODE = "train", "finetune", "test", "--code"


class _Commands(click.Group):
    """Each name in COMMANDS is a module of this package that defines `command`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """As a program. It ends without taking PyTorch's modules apart, which takes a tenth of a short command's time.

        The user's own code may count on that, to close its files.
        """
        atexit.register(_exit_at_once)  # It is the first to be registered, so it runs last.
        try:
            return super().__call__(*args, **kwargs)
        finally:
            succeeded = isinstance(stop := sys.exception(), SystemExit) and stop.code == 0
            if not succeeded or any(word.partition("=")[0] in _MAY_RUN_OWN_CODE for word in sys.argv):
                atexit.unregister(_exit_at_once)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"svbrdf.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name, resilient_parsing=True), rest)
            command = copy.copy(command)
            command.callback = functools.partial(_with_torch, command.callback)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with as_user_errors():
                return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error


def _exit_at_once() -> None:
    logging.shutdown()
    print(end="", flush=True)
    os._exit(0)


def _with_torch(callback: Callable[..., Any] | None, /, **options: Any) -> Any:
    """PyTorch's modules stay for good. Searching them for garbage would take a fifth of a short command's time."""
    if "torch" not in sys.modules:
        gc.disable()
        importlib.import_module("svbrdf.io.materials")  # and with it PyTorch, OpenCV and pydantic
        gc.freeze()
        gc.enable()
    return callback and callback(**options)


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """click keeps the last value of an option that takes one, and drops the others in silence."""
    _, _, given = ctx.command.make_parser(ctx).parse_args(list(args))
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag or option.count):
            raise click.UsageError(f"{option.opts[0]} is given {count} times, and takes one value: keep one", ctx)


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A printed path keeps bytes that are not UTF-8, so that a script can open it.
        utf8 = sys.stdout.encoding.lower() == "utf-8"
        sys.stdout.reconfigure(errors="surrogateescape" if utf8 else "backslashreplace")
    keep_freed_memory()
