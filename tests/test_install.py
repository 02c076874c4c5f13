"""The package as a user gets it: in a new environment, away from the checkout, with no package index."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import torch

from svbrdf.io.images import write_image

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]


def run(*arguments, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    result = subprocess.run([*map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("source")
    for name in ("svbrdf", "configs"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "all", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *OFFLINE, source, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package(source, wheel):
    tracked = run("git", "ls-files", "svbrdf", "configs", cwd=source).split()
    expected = {name if name.startswith("svbrdf/") else f"svbrdf/{name}" for name in tracked}
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_trains_tests_and_predicts(origin, source, wheel, tmp_path):
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment, cwd=tmp_path)
    python, svbrdf = environment / "bin/python", environment / "bin/svbrdf"
    # The dependencies are borrowed. A folder added this way does not bring its own editable install along.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    target = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    run(python, *PIP[1:], "install", *OFFLINE, "--ignore-installed", target, cwd=tmp_path)
    assert str(environment) in run(python, "-c", "import svbrdf; print(svbrdf.__file__)", cwd=tmp_path)

    installed = next(environment.glob("lib/*/site-packages"))
    names = [name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("svbrdf/")]
    assert all((installed / name).read_bytes() == zipfile.ZipFile(wheel).read(name) for name in names)
    if origin == "git":
        return  # The same files behave the same.

    write_image(tmp_path / "photo.jpg", torch.rand(3, 40, 60))
    run(svbrdf, "train", "--config", "smoke", "--steps", 2, "--out", "run", cwd=tmp_path)
    run(svbrdf, "test", "--model", "run", "--data", "procedural:2", "--out", "report", cwd=tmp_path)
    run(svbrdf, "predict", "photo.jpg", "--out", "maps", cwd=tmp_path)
    assert len(json.loads((tmp_path / "report/metrics.json").read_text())["photos"]["1"]["materials"]) == 2
    assert (tmp_path / "report/index.html").stat().st_size > 5000 and (tmp_path / "maps/photo/normal.png").is_file()
