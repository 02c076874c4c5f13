"""Settings from YAML files and `--set KEY=VALUE`, checked against the types in settings.py."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from svbrdf.config.settings import CONFIG_VERSION, LIMITS, Config
from svbrdf.config.values import is_null
from svbrdf.errors import UserError

Section = TypeVar("Section")
Flat = dict[str, Any]
"""Values by dotted key, as in "train.batch"."""

_LIMIT_KEYS = [f"train.{limit}" for limit in LIMITS]


def packaged_configs() -> dict[str, Path]:
    package = Path(__file__).resolve().parents[1]
    # A wheel holds the configs inside the package; a checkout has them beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(
    source: str | Path = "default", overrides: Sequence[str] | Mapping[str, Any] = (), **flags: Any
) -> Config:
    """The config called `source`, or in that file, then `overrides`, then the `flags` that are not None.

    A flag is a dotted key: `load_config("cpu", ["train.batch=4"], **{"train.steps": 10})`.
    """
    values = _read(source, Path(), ())
    _merge(values, parse_overrides(overrides))
    _merge(values, {key: value for key, value in flags.items() if value is not None})
    _check_keys(values, "")
    sections = {
        name: from_dict(
            kind, {key.partition(".")[2]: v for key, v in values.items() if key.startswith(f"{name}.")}, name
        )
        for name, kind in get_type_hints(Config).items()
    }
    return Config(**sections)


def parse_overrides(overrides: Sequence[str] | Mapping[str, Any]) -> Flat:
    return dict(overrides) if isinstance(overrides, Mapping) else dict(map(_parse_override, overrides))


def from_dict(kind: type[Section], values: Mapping[str, Any], section: str) -> Section:
    """One section of the settings, with each value read as its field's type."""
    _check_keys((f"{section}.{key}" for key in values), "")
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as failure:
        error = failure.errors()[0]
        if isinstance(cause := error.get("ctx", {}).get("error"), UserError):
            raise cause from None
        key = str(error["loc"][0])
        schema = TypeAdapter(get_type_hints(kind, include_extras=True)[key]).json_schema()
        raise UserError(f"{section}.{key} must be {_describe(schema)}; got {values[key]!r}") from None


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
    return {key: (old[key], new[key]) for key in old if old[key] != new[key]}


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, for its field's type to read: YAML takes 1e-3 for text and 010 for 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if twice := [key for key in mapping if keys.count(key) > 1]:
            raise yaml.YAMLError(f"'{twice[0]}' is given twice")
        return mapping


def _read(source: str | Path, beside: Path, chain: tuple[Path, ...]) -> Flat:
    named = packaged_configs()
    path = named.get(source) if isinstance(source, str) else None
    path = path or beside / Path(source).expanduser()
    if not path.is_file() and Path(source).parent.name in ("", "configs") and Path(source).stem in named:
        path = named[Path(source).stem]
    if not path.is_file():
        raise UserError(f"no config '{source}': give a YAML file or one of {', '.join(named)}")
    if path.resolve() in chain:
        raise UserError(f"{path} is its own base")
    try:
        document = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('"<byte string>", ', "").split())
        raise UserError(f"{path} is not valid YAML: {reason}") from None
    if not isinstance(document, dict):
        raise UserError(f"{path} holds no settings: write them as in 'train: {{batch: 8}}'")
    version = str(document.pop("version", CONFIG_VERSION))
    if version not in (str(CONFIG_VERSION), f"{CONFIG_VERSION}.0"):
        raise UserError(f"{path} has format version {version}, and this svbrdf reads {CONFIG_VERSION}: upgrade it")
    base = document.pop("base", None)
    values = _read(str(base), path.parent, (*chain, path.resolve())) if base is not None else {}
    own = _flatten(document)
    _check_keys(own, f"{path}: ")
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
    values.update(changes)


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--set takes KEY=VALUE, as in train.batch=8; got '{text}'")
    try:
        return key, yaml.load(value, _Loader) if value.startswith(("[", "'", '"')) else value
    except yaml.YAMLError:
        raise UserError(f"--set {key}: cannot read '{value}'; write a list as [1, 2]") from None


def _check_keys(keys: Iterable[str], where: str) -> None:
    known = list(_flatten(dataclasses.asdict(Config())))
    for key in keys:
        if key not in known:
            leaf = key.rpartition(".")[2]
            leaves = {name.partition(".")[2]: name for name in known}
            close = [name for name in known if name.endswith(f".{leaf}")] or difflib.get_close_matches(
                key, known, 1, 0.75
            )
            close = close or [leaves[name] for name in difflib.get_close_matches(leaf, leaves, 1)]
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
        return f"{len(items)} values, each {_describe(items[0])}" if items else "a list of paths"
    noun = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "string": "text"}
    bounds = " from {minimum} to {maximum}" if "maximum" in schema else " of at least {minimum}" * ("minimum" in schema)
    return noun.get(schema["type"], "null") + bounds.format(**schema) + " above 0" * ("exclusiveMinimum" in schema)
