"""How a command ends when it could use only some of its inputs."""

from collections.abc import Collection

import click


def fail_if_left_out(problems: Collection[str]) -> None:
    if problems:
        raise click.ClickException("\n  ".join([f"{len(problems)} left out:", *problems]))
