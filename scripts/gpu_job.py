"""Test, benchmark and train on a GPU without a network, from the parts that pack_gpu_job.py put beside this file.

Each call is one piece, and goes on where the last one stopped. It ends with the status 3 while there is more to do,
and then with 0, or with 1 if a stage failed. --out always holds the report and the weights so far.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

GO_ON = 3
LARGEST_FILE = 15 * 2**20
UNFINISHED = "unfinished"
RECIPES = {"lamps": "packaged-lamps", "gpu": "gpu"}
REPORTED_CHARACTERS = 20_000
MACHINE = (
    "import sys, torch; gpu = torch.cuda.is_available() and torch.cuda.get_device_name();"
    "print(f'{gpu or \"No GPU\"}; Python {sys.version.split()[0]}, torch {torch.__version__}')"
)
HALVE = (
    "import dataclasses, pathlib, sys; from svbrdf.io.weights import read_weights, write_weights;"
    "whole = read_weights(sys.argv[1]);"
    "halves = {name: each.half() if each.is_floating_point() else each for name, each in whole.tensors.items()};"
    "write_weights(pathlib.Path(sys.argv[2]), dataclasses.replace(whole, tensors=halves))"
)


@dataclass(frozen=True)
class Stage:
    name: str
    arguments: list[str]
    """Of Python."""
    share: float | None = None
    """Of a piece, which it may take. Training has none: it is stopped at the end of a piece, and resumed."""


def stages(options: argparse.Namespace, work: Path, encoder: str) -> list[Stage]:
    on_gpu, device = options.device != "cpu", f"--device={options.device}"
    changes, with_encoder = [f"--set={setting}" for setting in options.set], f"--set=network.encoder={encoder}"
    benchmark = ["scripts/benchmark.py", device, f"--seconds={options.seconds}"]
    paths = ["--set=speed.compile=false", f"--set=speed.cuda_graph={on_gpu}", with_encoder, *changes]
    # Without a GPU, its tests run on a stand-in.
    tests = ["--slow", "tests/gpu/test_cuda.py"] if on_gpu else ["tests/gpu/test_simulated.py"]

    def train(name: str, minutes: float, *more: str) -> Stage:
        settings = [f"--config={RECIPES[name]}", f"--minutes={minutes}", "--set=train.save_minutes=1", *more, *changes]
        places = f"--data={work}/materials", f"--out={work}/{name}"
        return Stage(name, ["-m", "svbrdf", "train", device, *places, *settings])

    return [
        Stage("tests", ["-m", "pytest", "-q", *tests], 0.4),
        Stage("training-speed", [*benchmark, "--only=training", "--config=gpu", "--config=default", *paths], 0.35),
        Stage("prediction-speed", [*benchmark, "--only=prediction"], 0.2),
        train("lamps", options.lamp_minutes),
        train("gpu", options.gpu_minutes, with_encoder),
        *[Stage("fast-paths", ["scripts/check_fast_paths.py", "packaged"], 0.5)] * on_gpu,
    ]


def unpack(work: Path) -> None:
    """Parts may arrive over several calls: `work` keeps those that have."""
    for part in Path(__file__).resolve().parent.glob("part-*-of-*"):
        shutil.copyfile(part, work / part.name)
    parts = sorted(work.glob("part-*-of-*"))
    if not parts:
        sys.exit(f"no part lies beside {__file__}: make them with scripts/pack_gpu_job.py")
    if len(parts) < (count := int(parts[0].name.rpartition("-")[2])):
        print(f"{len(parts)} of {count} parts are here. Put others beside this script, and call it again.")
        sys.exit(GO_ON)
    with (work / "job.tar").open("w+b") as whole:
        for part in parts:
            whole.write(part.read_bytes())
        whole.seek(0)
        with tarfile.open(fileobj=whole) as archive:
            archive.extractall(work, filter="data")
    (work / "job.tar").unlink()
    for wheel in (work / "downloads/wheels").iterdir():
        with zipfile.ZipFile(wheel) as archive_of_wheel:
            archive_of_wheel.extractall(work / "site")


def run(stage: Stage, work: Path, seconds: float, grace: float) -> str:
    """How it ended. After `seconds` it is asked to stop, and `grace` later it is killed."""
    with (work / f"{stage.name}.log").open("a") as log:
        command = [sys.executable, "-u", *stage.arguments]
        process = subprocess.Popen(command, cwd=work / "code", stdout=log, stderr=log, start_new_session=True)
        try:
            return "FAILED" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(grace)
            return "passed" if process.returncode == 0 else "OUT OF TIME" if stage.share else UNFINISHED
        finally:
            # The benchmark and the compiler have processes of their own.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def write_results(work: Path, out: Path, machine: str, endings: dict[str, str]) -> None:
    report = [f"# {machine}", "Join weights that come in parts: `cat gpu.safetensors.part* > gpu.safetensors`."]
    for name, ending in endings.items():
        printed = (work / f"{name}.log").read_text(errors="replace").strip()[-REPORTED_CHARACTERS:]
        report += [f"## {name}: {ending}", f"```\n{printed}\n```"]
    (out / "report.md").write_text("\n\n".join(report) + "\n", encoding="utf-8")
    for weights in (work / "weights").iterdir():
        content = weights.read_bytes()
        for number, start in enumerate(range(0, len(content), LARGEST_FILE), 1):
            name = weights.name if len(content) <= LARGEST_FILE else f"{weights.name}.part{number}"
            (out / name).write_bytes(content[start : start + LARGEST_FILE])


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--out", type=Path, default="gpu-results", help="for the report and the weights")
    parser.add_argument("--work", type=Path, default="gpu-work", help="must last from one piece to the next")
    parser.add_argument("--minutes", type=float, default=8.5, help="of this piece")
    parser.add_argument("--lamp-minutes", type=float, default=5, help="to train the lamp network for")
    parser.add_argument("--gpu-minutes", type=float, default=10, help="to train the recipe `gpu` for")
    parser.add_argument("--seconds", type=float, default=3, help="to time each row of the benchmark for")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of every run")
    parser.add_argument("--skip", action="append", default=[], metavar="STAGE", help="by its name in the report")
    parser.add_argument("--device", default="cuda", help="cpu rehearses the job")
    return parser.parse_args()


def main() -> int:
    options = read_options()
    piece, work, out = 60 * options.minutes, options.work.resolve(), options.out.resolve()
    # Stopping a run and writing its weights each get this long.
    grace = min(30, piece / 5)
    deadline, state = time.monotonic() + piece - 2 * grace, work / "endings.json"
    for folder in (work / "weights", out):
        folder.mkdir(parents=True, exist_ok=True)
    if not state.exists():
        unpack(work)
        state.write_text("{}")
    job, endings = (json.loads(file.read_text()) for file in (work / "downloads/job.json", state))
    if not sys.version.startswith(f"{job['python']}."):
        sys.exit(f"the wheels are for Python {job['python']}: pack the job again with --python")
    os.environ.update(PYTHONPATH=f"{work}/code{os.pathsep}{work}/site", SVBRDF_CACHE=f"{work}/cache")
    os.environ.update(HF_HUB_CACHE=f"{work}/downloads/hub", HF_HUB_OFFLINE="1")
    machine = subprocess.check_output([sys.executable, "-c", MACHINE], text=True).strip()
    if machine.startswith("No GPU") and options.device != "cpu":
        sys.exit("PyTorch finds no CUDA GPU. To rehearse the job without one, give --device cpu")

    planned = [stage for stage in stages(options, work, job["encoder"]) if stage.name not in options.skip]
    left_to_do = [stage for stage in planned if endings.get(stage.name, UNFINISHED) == UNFINISHED]
    for index, stage in enumerate(left_to_do):
        left, allowed = deadline - time.monotonic(), piece * (stage.share or 1)
        if index and left < (allowed if stage.share else 2 * grace):
            break
        endings[stage.name] = run(stage, work, min(left, allowed), grace)
        if (model := work / stage.name / "model.safetensors").exists():
            halving = Stage(stage.name, ["-c", HALVE, str(model), f"{work}/weights/{stage.name}.safetensors"], 1)
            if run(halving, work, grace, 0) != "passed" and endings[stage.name] != UNFINISHED:
                endings[stage.name] = "FAILED to write its weights"
        state.write_text(json.dumps(endings))
        print(f"{stage.name}: {endings[stage.name]}", flush=True)
        write_results(work, out, machine, endings)
    write_results(work, out, machine, endings)
    results = {endings.get(stage.name, UNFINISHED) for stage in planned}
    print(f"Report: {out / 'report.md'}" + "\nCall again to go on." * (UNFINISHED in results))
    return GO_ON if UNFINISHED in results else int(not results <= {"passed"})


if __name__ == "__main__":
    sys.exit(main())
