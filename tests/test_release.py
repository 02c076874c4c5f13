"""What release 0.1.0 offered is still there, under the same names. Never regenerate the list."""

import dataclasses
import importlib
import inspect
import json
from pathlib import Path

import pytest

import svbrdf
from svbrdf import aliases
from svbrdf.config import Config, packaged_configs
from svbrdf.export import FORMATS

RELEASE = json.loads((Path(__file__).parent / "fixtures/release-0.1.0.json").read_text())


@pytest.mark.parametrize("path", RELEASE["calls"])
def test_calls_and_results_keep_their_path_and_arguments(path):
    module, name = path.split(":")
    parameters = inspect.signature(getattr(importlib.import_module(module), name)).parameters
    assert [name for name in parameters if name in RELEASE["calls"][path]] == RELEASE["calls"][path]
    added = [parameter for name, parameter in parameters.items() if name not in RELEASE["calls"][path]]
    assert all(parameter.default is not parameter.empty for parameter in added)


def test_flags_settings_configs_and_formats_stay():
    for command, flags in RELEASE["flags"].items():
        parameters = importlib.import_module(f"svbrdf.cli.{command}").command.params
        assert set(flags) <= {flag for parameter in parameters for flag in parameter.opts}
    for section, keys in RELEASE["settings"].items():
        assert set(keys) <= set(dataclasses.asdict(Config())[section])
    assert set(RELEASE["configs"]) <= set(packaged_configs()) and set(RELEASE["formats"]) <= set(FORMATS)


@pytest.mark.parametrize(("old", "new"), aliases.MOVED.items())
def test_a_moved_module_gives_the_same_objects(old, new):
    before, after = (importlib.import_module(f"svbrdf.{name}") for name in (old, new))
    assert all(getattr(before, name) is value for name, value in vars(after).items() if callable(value))
    assert not hasattr(before, "nothing_of_the_kind")


def test_old_paths_work_as_attributes():
    assert svbrdf.inference.tileable.make_tileable and svbrdf.height.height_from_normals
