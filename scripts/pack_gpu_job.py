"""Pack all that gpu_job.py needs on a machine without a network: the code, wheels, materials and the encoder.

python scripts/pack_gpu_job.py --data materials/ --out job/ [--has pip-freeze.txt]
"""

import json
import math
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

import click

from svbrdf.config import load_config
from svbrdf.config.networks import encoder_of

CHECKOUT = Path(__file__).resolve().parents[1]
CODE = "svbrdf", "configs", "scripts", "tests", "examples", "pyproject.toml"
PART_BYTES = 39 * 2**20
THERE = {"torch", "torchvision", "numpy", "scipy", "pillow"}
NOT_FOR_TRAINING = {"av", "starlette", "uvicorn", "platformdirs"}
PLATFORMS = [f"manylinux_2_{glibc}_x86_64" for glibc in (17, 24, 26, 27, 28)] + ["manylinux2014_x86_64"]


def name_of(text: str) -> str:
    """The package in a requirement or in a line of `pip freeze`, spelt as in a wheel's name."""
    return re.sub(r"[-.]", "_", re.split(r"[^\w.-]", text.strip())[0]).lower()


def download_wheels(folder: Path, there: set[str], python: str) -> None:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], "pytest", "huggingface_hub"]
    pip = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", f"--python-version={python}"]
    pip += [f"--dest={folder}", *(f"--platform={platform}" for platform in PLATFORMS)]
    # timm comes without what it needs, or pip would fetch torch too.
    for options, requirements in (([], wanted), (["--no-deps"], project["optional-dependencies"]["timm"])):
        if missing := [each for each in requirements if name_of(each) not in there | NOT_FOR_TRAINING]:
            subprocess.run([*pip, *options, *missing], check=True)
    for wheel in folder.iterdir():
        if name_of(wheel.name.partition("-")[0]) in there:
            wheel.unlink()


def download_encoder(folder: Path, name: str) -> None:
    """In a process of its own, since the hub's client reads the place of its cache on import."""
    fetch = f"from svbrdf.models.unet.encoder import TimmEncoder; TimmEncoder({name!r}, 32).fetch()"
    subprocess.run([sys.executable, "-c", fetch], env=os.environ | {"HF_HUB_CACHE": str(folder)}, check=True)


def write_parts(contents: dict[str, Path], out: Path) -> list[Path]:
    """One archive, cut into parts. Links are followed, but for those within the hub's cache."""

    def wanted(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if Path(entry.name).name in ("__pycache__", "node_modules") else entry

    with tempfile.TemporaryFile() as whole:
        with tarfile.open(fileobj=whole, mode="w") as archive:
            for name, path in contents.items():
                archive.dereference = name != "downloads"
                archive.add(path, name, filter=wanted)
        count = math.ceil(whole.tell() / PART_BYTES)
        parts = [out / f"part-{number:03}-of-{count:03}" for number in range(1, count + 1)]
        whole.seek(0)
        for part in parts:
            part.write_bytes(whole.read(PART_BYTES))
    return parts


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A new or empty folder.")
@click.option("--has", type=click.File(), help="That machine's `pip freeze`. Its packages are left out.")
@click.option("--python", default="3.12", show_default=True, help="That machine's version.")
@click.option("--encoder", default=encoder_of(load_config("gpu").network), show_default=True)
def main(data: Path, out: Path, has: list[str] | None, python: str, encoder: str) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise click.UsageError(f"{out} is not empty, and parts of two jobs must not mix")
    with tempfile.TemporaryDirectory() as folder:
        downloads = Path(folder)
        (downloads / "wheels").mkdir()
        (downloads / "job.json").write_text(json.dumps({"version": 1, "python": python, "encoder": encoder}))
        try:
            download_encoder(downloads / "hub", encoder)
            download_wheels(downloads / "wheels", THERE | set(map(name_of, has or ())), python)
        except subprocess.CalledProcessError:
            raise click.ClickException("a download failed, as shown above") from None
        code = {f"code/{name}": CHECKOUT / name for name in CODE}
        parts = write_parts({"downloads": downloads, "materials": data, **code}, out)
    shutil.copy(CHECKOUT / "scripts/gpu_job.py", out)
    click.echo(f"{len(parts)} parts in {out}. Copy the folder, and there run: python3 {out.name}/gpu_job.py")


if __name__ == "__main__":
    main()
