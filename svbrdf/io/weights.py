"""Weights and training state: safetensors files with their settings in the header. Nothing is unpickled."""

import dataclasses
import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from svbrdf.config import NetworkConfig, from_dict
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.io.files import File

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
PACKAGED = Path(__file__).resolve().parents[1] / "weights" / MODEL_FILE
PACKAGED_COMPACT = PACKAGED.with_name("compact.safetensors")
PACKAGED_DAYLIGHT = PACKAGED.with_name("daylight.safetensors")
PACKAGED_LAMPS = PACKAGED.with_name("lamps.safetensors")
PACKAGED_LIGHT = PACKAGED.with_name("light.safetensors")
COMPACT = "compact"
"""As a model, this name stands for the packaged weights of that kind, unless a file or folder has it."""


@dataclass(frozen=True, kw_only=True)
class Weights:
    tensors: dict[str, Tensor]
    network: NetworkConfig
    frame: int
    """The side of the photos that it was trained on."""
    scene: str
    steps: int
    score: float | None = None
    """The validation error that made these a run's best."""
    trained_on: frozenset[str] = frozenset()
    """The digests of the materials and captures that it learnt from, in its own run or in those that it began from."""
    code: dict[str, str] = field(default_factory=dict)
    """The digests of the user's modules when its run began."""
    sha256: str | None = None
    """Of the file that it was read from."""


def write_tensors(path: Path, kind: str, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    metadata = {"svbrdf": json.dumps({"kind": kind, "version": FORMAT_VERSION, **header})}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # Layers may share a weight, and safetensors takes no two tensors on one memory.
    owners = Counter(tensor.untyped_storage().data_ptr() for tensor in plain.values())
    plain = {name: t.clone() if owners[t.untyped_storage().data_ptr()] > 1 else t for name, t in plain.items()}
    write_bytes(path, safetensors.torch.save(plain, metadata))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with path.open("rb") as stream, File(path).on_disk(stream) as place, safe_open(place, "pt") as file:
            header = json.loads((file.metadata() or {}).get("svbrdf", "{}"))
            if not isinstance(header, dict):
                raise KeyError("kind")
            if header.get("kind") != kind:
                advice = f": use {MODEL_FILE} from the same run" if header.get("kind") == "state" else ""
                raise UserError(f"{path} holds no svbrdf {kind}{advice}")
            if header_value(path, header, "version", int) > FORMAT_VERSION:
                raise UserError(
                    f"{path} has format version {header['version']}, "
                    f"and this svbrdf reads up to {FORMAT_VERSION}: upgrade it"
                )
            # Copied, so that nothing stays mapped to a file that a running trainer will replace.
            return {name: file.get_tensor(name).clone() for name in file.keys()}, header  # noqa: SIM118
    except UserError:
        raise
    except (SafetensorError, ValueError, KeyError, RecursionError) as error:
        raise UserError(f"{path} {_why_unreadable(path)}") from error
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from error


def header_value(path: Path, header: dict[str, Any], key: str, kind: Any, least: float = 0, most: float = 1e15) -> Any:
    """`header[key]`, which must be of the type `kind` and, if it is a number, within the bounds."""
    value = header.get(key)
    if not isinstance(value, kind) or (isinstance(value, int | float) and not least <= value <= most):
        raise UserError(f"{path} is damaged: its header has no valid '{key}'")
    return value


def find_weights(model: str | Path | None) -> Path:
    """The weights file of a run folder or a file; the packaged one for None."""
    path = PACKAGED if model is None else Path(model)
    if str(model) == COMPACT and not path.exists():
        return PACKAGED_COMPACT
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise UserError(f"{path} has no {MODEL_FILE}: give a run folder that has saved once, or a weights file")
        return path / MODEL_FILE
    if not path.is_file():
        raise UserError(f"there is no model at {path}: give a run folder or a .safetensors file")
    return path


def read_weights(model: str | Path | None) -> Weights:
    path = find_weights(model)
    tensors, header = read_tensors(path, "weights")
    if broken := [name for name, tensor in tensors.items() if not tensor.float().isfinite().all()]:
        raise UserError(f"{path} is damaged: {broken[0]} holds values that are not finite")
    settings = header_value(path, header, "network", dict)
    try:
        network = from_dict(NetworkConfig, settings, "network")
    except UserError as error:
        raise UserError(f"{path} is damaged, or from a later svbrdf: {error}") from error
    return Weights(
        tensors={name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()},
        network=network,
        frame=_frame(path, header),
        scene=header_value(path, header, "scene", str),
        steps=header_value(path, header, "steps", int),
        score=header_value(path, header, "score", float | None),
        trained_on=frozenset(map(str, header_value(path, header, "trained_on", list | None) or ())),
        code=header_value(path, header, "code", dict | None) or {},
        sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
    )


def write_weights(path: Path, weights: Weights) -> None:
    header: dict[str, Any] = {
        "network": dataclasses.asdict(weights.network),
        "frame": weights.frame,
        "scene": weights.scene,
        "steps": weights.steps,
    }
    optional = {"score": weights.score, "trained_on": sorted(weights.trained_on) or None, "code": weights.code or None}
    header |= {key: value for key, value in optional.items() if value is not None}
    write_tensors(path, "weights", weights.tensors, header)


def _frame(path: Path, header: dict[str, Any]) -> int:
    """Within the bounds of `data.size`."""
    frame: int = header_value(path, header, "frame", int, 32, 2048)
    if frame % 16:
        raise UserError(f"{path} is damaged: its header has no valid 'frame'")
    return frame


def _why_unreadable(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        return "is empty"
    if start.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the weights: run `git lfs pull`"
    if start[8:9] == b"{":
        return "is cut short or damaged: copy it again"
    return "is not a safetensors file: give a run folder or its model.safetensors"
