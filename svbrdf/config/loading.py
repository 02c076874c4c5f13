"""Settings from YAML files and `--set KEY=VALUE`, checked against the types in settings.py."""

import dataclasses
import difflib
import functools
import logging
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from svbrdf.config import arguments
from svbrdf.config.settings import CHOICES, CONFIG_VERSION, LIMITS, Config
from svbrdf.config.values import OWN, OutOfBounds, is_null
from svbrdf.config.yaml_text import MAX_BYTES, MAX_DEPTH, parse_yaml
from svbrdf.errors import UserError
from svbrdf.own_code import is_reference

logger = logging.getLogger(__name__)

Section = TypeVar("Section")
Flat = dict[str, Any]
"""Values by dotted key, as in "train.batch"."""

_LIMIT_KEYS = [f"train.{limit}" for limit in LIMITS]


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
    return from_values(read_values(source), parse_overrides(overrides), flags)


def from_values(values: Flat, overrides: Flat | None = None, flags: Flat | None = None) -> Config:
    """`values`, then `overrides`, then the `flags` that are not None. Other settings keep their defaults."""
    values = arguments.spread(values)
    _merge(values, overrides or {})
    _merge(values, {key: value for key, value in (flags or {}).items() if value is not None})
    values = arguments.gathered(values)
    _check_keys(values, "")
    sections = {
        name: from_dict(
            kind, {key.partition(".")[2]: v for key, v in values.items() if key.startswith(f"{name}.")}, name
        )
        for name, kind in get_type_hints(Config).items()
    }
    return Config(**sections)


def parse_overrides(overrides: Sequence[str] | Mapping[str, Any]) -> Flat:
    if isinstance(overrides, Mapping):
        return arguments.spread(overrides)
    values: Flat = {}
    for key, value in map(_parse_override, overrides):
        if values.get(key, value) != value:
            logger.warning("--set %s is given twice: %s replaces %s", key, _shown(value), _shown(values[key]))
        values[key] = value
    return arguments.spread(values)


def from_dict(kind: type[Section], values: Mapping[str, Any], section: str) -> Section:
    """One section of the settings. That of a network, scene or optimiser keeps only what the chosen one declares."""
    _check_keys((f"{section}.{key}" for key in values), "")
    common = _validated(kind, values, section)
    for key, table in CHOICES.items():
        if key.startswith(f"{section}."):
            name = getattr(common, key.partition(".")[2])
            if (chosen := table.get(OWN if is_reference(name) else name)) is None:
                *others, last = table
                raise UserError(f"{key} must be one of {', '.join(others)}, or {last}; got {_shown(name)}")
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
        return _validator(cast(type, kind)).validate_python(values)
    except ValidationError as failure:
        error = failure.errors()[0]
        if isinstance(cause := error.get("ctx", {}).get("error"), UserError):
            raise cause from None
        key = str(error["loc"][0])
        if isinstance(cause, OutOfBounds):
            raise UserError(f"{section}.{key} {cause}; got {_shown(values[key])}") from None
        schema = TypeAdapter(get_type_hints(kind, include_extras=True)[key]).json_schema()
        raise UserError(f"{section}.{key} must be {_describe(schema)}; got {_shown(values[key])}") from None


def to_dict(config: Config) -> dict[str, Any]:
    return {"version": CONFIG_VERSION, **dataclasses.asdict(config)}


def to_yaml(config: Config) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True))
    return yaml.dump(to_dict(config), Dumper=Dumper, sort_keys=False, allow_unicode=True)


def differences(before: Config, after: Config) -> dict[str, tuple[Any, Any]]:
    old, new = _flatten(dataclasses.asdict(before)), _flatten(dataclasses.asdict(after))
    return {key: (old[key], new[key]) for key in old if key in new and old[key] != new[key]}


def read_values(source: str | Path, typed: bool = False, beside: Path = Path(), chain: tuple[Path, ...] = ()) -> Flat:
    """What a config and its bases spell out. `typed` leaves out packaged configs, and those that a run wrote."""
    named = packaged_configs()
    path = named.get(source) if isinstance(source, str) else None
    # Unlike pathlib's, these two take any text: ~name stays as it is where there is no such user.
    path = path or beside / (source if "\0" in str(source) else os.path.expanduser(source))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        raise UserError(f"no config '{source}': give a YAML file or one of {', '.join(named)}")
    if path.resolve() in chain:
        raise UserError(f"{path} is its own base")
    if len(chain) > MAX_DEPTH:
        raise UserError(f"{chain[0]} has more than {MAX_DEPTH} bases, one upon the other")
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
    values = read_values(str(base), typed, path.parent, (*chain, path.resolve())) if base is not None else {}
    own = _flatten(document)
    for key in own.keys() & document.keys():
        name, _, rest = key.partition(".")
        if isinstance(document.get(name), dict) and rest in document[name]:
            raise UserError(f"{path}: '{key}' is given twice; keep one")
    _check_keys(arguments.gathered(own), f"{path}: ")
    _merge(values, own)
    return values


def _flatten(document: Mapping[str, Any]) -> Flat:
    values = {}
    for name, section in document.items():
        if isinstance(section, dict):
            values.update({f"{name}.{key}": value for key, value in section.items()})
        elif not (is_null(section) and name in get_type_hints(Config)):
            values[name] = section
    return values


def _merge(values: Flat, changes: Flat) -> None:
    """A new limit replaces the old one, whatever their units."""
    if any(not is_null(changes.get(key)) for key in _LIMIT_KEYS):
        values.update(dict.fromkeys(_LIMIT_KEYS))
    values.update(arguments.spread(changes))


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, as in train.batch=8; got '{text}'")
    structured = value.startswith(("[", "'", '"')) or (value.startswith("{") and key.startswith(arguments.KEY))
    try:
        return key, parse_yaml(value) if structured else value
    except yaml.YAMLError:
        raise UserError(f"--set {key}: cannot read {_shown(value)}; write a list as [1, 2]") from None


@functools.cache
def _validator(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@functools.cache
def known_keys() -> tuple[str, ...]:
    chosen = (_declared(choice.partition(".")[0], *table.values()) for choice, table in CHOICES.items())
    return tuple(sorted(set(_flatten(dataclasses.asdict(Config()))).union(*chosen)))


def _check_keys(keys: Iterable[str], where: str) -> None:
    known = known_keys()
    for key in keys:
        if key not in known:
            key = key[:100]
            leaf = key.rpartition(".")[2]
            leaves = {name.partition(".")[2]: name for name in known}
            close = [name for name in known if name.endswith(f".{leaf}")] or difflib.get_close_matches(
                key, known, 1, 0.75
            )
            close = close or [leaves[name] for name in difflib.get_close_matches(leaf, leaves, 1)]
            advice = f"did you mean {' or '.join(close)}?" if close else "--dry-run lists them all"
            raise UserError(f"{where}unknown setting '{key}': {advice}")


def _shown(value: Any) -> str:
    short = reprlib.Repr()
    short.maxstring = short.maxother = 80
    short.maxlevel = 2
    try:
        return short.repr(value)
    except ValueError:  # Python prints no integer of more than 4300 digits.
        return "thousands of digits"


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
