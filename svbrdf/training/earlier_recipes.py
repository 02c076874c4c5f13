"""What `default`, `cpu`, `smoke` and an unnamed network meant in svbrdf 0.1.0, and when they still mean it."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from svbrdf.config import Config, differences
from svbrdf.config.loading import COMPACT_RECIPES
from svbrdf.errors import UserError
from svbrdf.io.weights import PACKAGED_COMPACT, read_weights
from svbrdf.models import KINDS
from svbrdf.training.checkpoints import CONFIG_FILE, config_if_readable, is_same_run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Defaults:
    recipes: Mapping[str, str] = field(default_factory=dict)
    """Packaged configs that stand for others."""
    values: Mapping[str, str] = field(default_factory=dict)
    """Of settings that no config gives."""
    model: Path | None = None
    """What `finetune` starts from without --model."""


_KIND = "compact"
_EARLIER = [Defaults(COMPACT_RECIPES, {"network.kind": _KIND}, model) for model in (None, PACKAGED_COMPACT)]


def read_command(read: Callable[[Defaults], Config], keys: Collection[str], out: Path | None) -> Config:
    """The settings of a command that gives `keys`, which `read` resolves under given defaults.

    The earlier defaults are used, with a warning, if the run in `out` was started under them, or if the command
    names no kind and gives a setting or a starting model that only the compact network can use.
    """
    if out is not None and (stored := config_if_readable(out / CONFIG_FILE)) is not None:
        for defaults in (Defaults(), *_EARLIER):
            with suppress(UserError):
                if is_same_run(stored, config := read(defaults)):
                    if defaults in _EARLIER:
                        log.warning("%s was started with the recipes of svbrdf 0.1.0, and keeps them", out)
                    return config
    config = read(Defaults())
    with suppress(UserError):  # The run reports a starting model that cannot be read.
        earlier, start = read(_EARLIER[0]), config.train.init
        if earlier.network.kind == config.network.kind:
            return config
        causes = sorted((KINDS[_KIND].keys - KINDS[config.network.kind].keys) & set(keys))
        if causes or (start is not None and read_weights(start).network.kind == _KIND):
            log.warning(
                "%s is for the compact network, so its recipe of svbrdf 0.1.0 is used, which changes %d settings "
                "(--dry-run prints them). To change only what you give, add --set network.kind=%s",
                *(causes[0] if causes else f"--init {start}", len(differences(config, earlier)), _KIND),
            )
            return earlier
    return config
