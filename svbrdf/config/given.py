"""Which settings the user changed in a config file."""

from pathlib import Path

from svbrdf.config.loading import differences, load_config, packaged_configs, read_values
from svbrdf.errors import UserError


def is_packaged(source: str | Path) -> bool:
    return source in packaged_configs()


def keys_changed_in(source: str | Path) -> list[str]:
    """The keys in which it differs from the most similar packaged config, from which it may have been copied."""
    if is_packaged(source):
        return []
    spelt = list(read_values(source))
    try:
        config = load_config(source)
    except UserError:  # It is valid only with the overrides.
        return spelt
    nearest = min((differences(load_config(name), config) for name in packaged_configs()), key=len)
    return [key for key in nearest if key in spelt]
