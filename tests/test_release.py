"""What each release offered is still there, under the same names. Never regenerate the lists."""

import dataclasses
import importlib
import inspect
import json
from operator import attrgetter
from pathlib import Path

import pytest

import svbrdf
from svbrdf import aliases
from svbrdf.config import Config, packaged_configs
from svbrdf.export import FORMATS

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = {file.stem: json.loads(file.read_text()) for file in sorted(FIXTURES.glob("release-*.json"))}


@pytest.mark.parametrize(("release", "path"), [(name, path) for name in RELEASES for path in RELEASES[name]["calls"]])
def test_calls_and_results_keep_their_path_and_arguments(release, path):
    module, name = path.split(":")
    offered = RELEASES[release]["calls"][path]
    parameters = inspect.signature(attrgetter(name)(importlib.import_module(module))).parameters
    assert [name for name in parameters if name in offered] == offered
    added = [parameter for name, parameter in parameters.items() if name not in offered]
    assert all(each.default is not each.empty or each.kind is each.VAR_KEYWORD for each in added)


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_flags_settings_configs_and_formats_stay(release):
    for command, flags in release["flags"].items():
        parameters = importlib.import_module(f"svbrdf.cli.{command}").command.params
        assert set(flags) <= {flag for parameter in parameters for flag in parameter.opts}
    for section, keys in release["settings"].items():
        assert set(keys) <= set(dataclasses.asdict(Config())[section])
    assert set(release["configs"]) <= set(packaged_configs()) and set(release["formats"]) <= set(FORMATS)


@pytest.mark.parametrize(("old", "new"), aliases.MOVED.items())
def test_a_moved_module_gives_the_same_objects(old, new):
    before, after = (importlib.import_module(f"svbrdf.{name}") for name in (old, new))
    assert all(getattr(before, name) is value for name, value in vars(after).items() if callable(value))
    assert not hasattr(before, "nothing_of_the_kind")


def test_old_paths_work_as_attributes():
    assert svbrdf.inference.tileable.make_tileable and svbrdf.height.height_from_normals
