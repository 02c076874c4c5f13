"""Settings from YAML files and `--set KEY=VALUE`, checked against the types in settings.py."""

import dataclasses
import functools
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from svbrdf.config.own import ARGUMENTS
from svbrdf.config.settings import CHOICES, CONFIG_VERSION, LIMITS, Config
from svbrdf.config.values import OWN, OutOfBounds, is_null
from svbrdf.config.yaml_text import MAX_BYTES, MAX_DEPTH, parse_yaml
from svbrdf.errors import UserError
from svbrdf.own_code import is_reference

logger = logging.getLogger(__name__)

Section = TypeVar("Section")
Flat = dict[str, Any]
"""Values by dotted key, as in "train.batch". Each of `network.arguments` has its own, so that a later source changes
only those that it names."""

_LIMIT_KEYS = [f"train.{limit}" for limit in LIMITS]
_validator: Any = functools.cache(TypeAdapter)


def packaged_configs() -> dict[str, Path]:
    package = Path(__file__).resolve().parents[1]
    # A wheel holds the configs inside the package; a checkout has them beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in (*sorted(folder.glob("*.yaml")), *sorted(folder.glob("*/*.yaml")))}


def load_config(
    source: str | Path = "default", overrides: Sequence[str] | Mapping[str, Any] = (), **flags: Any
) -> Config:
    """The config called `source`, or in that file, then `overrides`, then the `flags` that are not None.

    A flag is a dotted key: `load_config("cpu", ["train.batch=4"], **{"train.steps": 10})`.
    """
    given = {key: value for key, value in flags.items() if value is not None}
    return from_values(read_values(source), parse_overrides(overrides), given)


def from_values(*sources: Mapping[str, Any]) -> Config:
    """Each source, with dotted keys or in sections, changes those before it. Other settings keep their defaults."""
    values, sections = _merged(*map(flattened, sources)), get_type_hints(Config)
    _check_keys(values, "")
    values.setdefault(ARGUMENTS, _within(values, ARGUMENTS))
    return Config(**{name: from_dict(kind, _within(values, name), name) for name, kind in sections.items()})


def parse_overrides(overrides: Sequence[str] | Mapping[str, Any]) -> Flat:
    if isinstance(overrides, Mapping):
        return flattened(overrides)
    values: Flat = {}
    for key, value in (item for text in overrides for item in _parse_override(text).items()):
        if values.get(key, value) != value:
            logger.warning("--set %s is given twice: %.80r replaces %.80r", key, value, values[key])
        values[key] = value
    return values


def from_dict(kind: type[Section], values: Mapping[str, Any], section: str) -> Section:
    """One section of the settings. That of a network, scene or optimiser keeps only what the chosen one declares."""
    _check_keys((f"{section}.{key}" for key in values), "")
    common = _validated(kind, values, section)
    for key, table in CHOICES.items():
        if key.startswith(f"{section}."):
            name = getattr(common, key.partition(".")[2])
            if (chosen := table.get(OWN if is_reference(name) else name)) is None:
                *others, last = table
                raise UserError(f"{key} must be one of {', '.join(others)}, or {last}; got {name!r:.80}")
            return _validated(chosen, values, section)
    return common


def report_unused(config: Config, keys: Iterable[str]) -> None:
    """Warn of those `keys` that belong to another network, scene or optimiser than the chosen one."""
    for choice, table in CHOICES.items():
        section = choice.partition(".")[0]
        unused = _declared(section, *table.values()) - _declared(section, type(getattr(config, section)))
        # An argument of the network has a third part.
        for key in (key for key in keys if ".".join(key.split(".")[:2]) in unused):
            logger.warning("%s has no effect with %s=%s", key, choice, attrgetter(choice)(config))


def _declared(section: str, *kinds: type) -> set[str]:
    own = {f"{section}.{field.name}" for kind in kinds for field in dataclasses.fields(kind)}
    return own.union(*(getattr(kind, "also_reads", ()) for kind in kinds))


def _validated(kind: type[Section], values: Mapping[str, Any], section: str) -> Section:
    try:
        return _validator(kind).validate_python(values)
    except ValidationError as failure:
        error = failure.errors()[0]
        if isinstance(cause := error.get("ctx", {}).get("error"), UserError):
            raise cause from None
        key = str(error["loc"][0])
        if isinstance(cause, OutOfBounds):
            raise UserError(f"{section}.{key} {cause}; got {values[key]!r:.80}") from None
        schema = TypeAdapter(get_type_hints(kind, include_extras=True)[key]).json_schema()
        raise UserError(f"{section}.{key} must be {_describe(schema)}; got {values[key]!r:.80}") from None


def to_dict(config: Config) -> dict[str, Any]:
    return {"version": CONFIG_VERSION, **dataclasses.asdict(config)}


def to_yaml(config: Config) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True))
    return yaml.dump(to_dict(config), Dumper=Dumper, sort_keys=False, allow_unicode=True)


def differences(before: Config, after: Config) -> dict[str, tuple[Any, Any]]:
    old, new = (
        {f"{name}.{key}": value for name, section in vars(config).items() for key, value in vars(section).items()}
        for config in (before, after)
    )
    return {key: (old[key], new[key]) for key in old if key in new and old[key] != new[key]}


def read_values(source: str | Path, typed: bool = False, beside: Path = Path(), depth: int = 0) -> Flat:
    """What a config and its bases spell out. `typed` leaves out packaged configs, and those that a run wrote."""
    named = packaged_configs()
    path = named.get(source) if isinstance(source, str) else None
    # Unlike pathlib's, these two take any text: ~name stays as it is where there is no such user.
    path = path or beside / (source if "\0" in str(source) else os.path.expanduser(source))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        raise UserError(f"no config '{source}': give a YAML file or one of {', '.join(named)}")
    if depth > MAX_DEPTH:
        raise UserError(f"{path} is its own base, or one of more than {MAX_DEPTH} bases, one upon the other")
    try:
        with path.open("rb") as file:
            document = parse_yaml(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('"<byte string>", ', "").split())
        raise UserError(f"{path} is not valid YAML: {reason}") from None
    if not isinstance(document, dict):
        raise UserError(f"{path} holds no settings: write them as in 'train: {{batch: 8}}'")
    if typed and (source in named or "version" in document):
        return {}
    version = str(document.pop("version", CONFIG_VERSION))
    if version not in (str(CONFIG_VERSION), f"{CONFIG_VERSION}.0"):
        raise UserError(f"{path} has format version {version}, and this svbrdf reads {CONFIG_VERSION}: upgrade it")
    base = document.pop("base", None)
    _check_keys(own := flattened(document, f"{path}: "), f"{path}: ")
    return own if base is None else _merged(read_values(str(base), typed, path.parent, depth + 1), own)


def flattened(document: Mapping[str, Any], where: str = "", prefix: str = "") -> Flat:
    values: Flat = {}
    for name, value in document.items():
        found = {(key := f"{prefix}{name}"): value}
        if isinstance(value, Mapping) and ("." not in key or key == ARGUMENTS):
            found = flattened(value, where, f"{key}.")
        elif is_null(value) and key in (*Config.__annotations__, ARGUMENTS):
            continue
        if twice := found.keys() & values.keys():
            raise UserError(f"{where}'{min(twice)}' is given twice; keep one")
        values |= found
    return values


def _within(values: Flat, part: str) -> Flat:
    return {key.removeprefix(f"{part}."): value for key, value in values.items() if key.startswith(f"{part}.")}


def _merged(*sources: Flat) -> Flat:
    values: Flat = {}
    for changes in sources:
        if any(not is_null(changes.get(key)) for key in _LIMIT_KEYS):
            values |= dict.fromkeys(_LIMIT_KEYS)  # A new limit replaces the old one, whatever their units.
        values |= changes
    return values


def _parse_override(text: str) -> Flat:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, as in train.batch=8; got '{text}'")
    structured = value.startswith(("[", "'", '"')) or (value.startswith("{") and key.startswith(ARGUMENTS))
    try:
        return flattened({key: parse_yaml(value) if structured else value})
    except yaml.YAMLError:
        raise UserError(f"--set {key}: cannot read {value!r:.80}; write a list as [1, 2]") from None


@functools.cache
def known_keys() -> tuple[str, ...]:
    chosen = (_declared(choice.partition(".")[0], *table.values()) for choice, table in CHOICES.items())
    return tuple(sorted(set(flattened(dataclasses.asdict(Config()))).union(*chosen)))


def _check_keys(keys: Iterable[str], where: str) -> None:
    known = known_keys()
    for key in (key[:100] for key in keys if key not in known and not key.startswith(f"{ARGUMENTS}.")):
        leaf, leaves = key.rpartition(".")[2], {name.partition(".")[2]: name for name in known}
        close = [name for name in known if name.endswith(f".{leaf}")] or get_close_matches(key, known, 1, 0.75)
        close = close or [leaves[name] for name in get_close_matches(leaf, leaves, 1)]
        advice = f"did you mean {' or '.join(close)}?" if close else "--dry-run lists them all"
        raise UserError(f"{where}unknown setting '{key}': {advice}")


def _describe(schema: Mapping[str, Any]) -> str:
    """The values that a JSON schema allows, in words."""
    if "anyOf" in schema:
        return ", or ".join(map(_describe, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return schema.get("const") or f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "array":
        items = schema.get("prefixItems")
        return f"{len(items)} values, each {_describe(items[0])}" if items else "a list of names"
    noun = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "string": "text"}
    bounds = " from {minimum} to {maximum}" if "maximum" in schema else " of at least {minimum}" * ("minimum" in schema)
    return noun.get(schema["type"], "null") + bounds.format(**schema) + " above 0" * ("exclusiveMinimum" in schema)
