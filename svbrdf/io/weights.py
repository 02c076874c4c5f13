"""Weights and training state: safetensors files with their settings in the header."""

import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import safetensors.torch
from pydantic import ConfigDict, Field, with_config
from safetensors import SafetensorError, safe_open
from torch import Tensor

from svbrdf.config import NetworkConfig, from_dict
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.io.documents import check_version, validated
from svbrdf.io.files import File, refuse_placeholder

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
PACKAGED = Path(__file__).resolve().parents[1] / "weights" / MODEL_FILE
PACKAGED_COMPACT = PACKAGED.with_name("compact.safetensors")
PACKAGED_DAYLIGHT = PACKAGED.with_name("daylight.safetensors")
PACKAGED_LAMPS = PACKAGED.with_name("lamps.safetensors")
PACKAGED_LIGHT = PACKAGED.with_name("light.safetensors")
COMPACT = "compact"
"""As a model, this name stands for the packaged weights of that kind, unless a file or folder has it."""


Steps = Annotated[int, Field(ge=0, le=10**15)]
Amount = Annotated[float, Field(ge=0, le=1e15)]


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True, kw_only=True)
class Weights:
    """All but `tensors` and `sha256` are the keys of the file's header."""

    tensors: dict[str, Tensor]
    network: NetworkConfig
    frame: Annotated[int, Field(ge=32, le=2048, multiple_of=16)]
    """The side of the photos that it was trained on."""
    scene: str
    steps: Steps
    score: Amount | None = None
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
    with File(path).open() as stream, File(path).on_disk(stream) as place:
        stream.seek(0)
        refuse_placeholder(path, start := stream.read(64))
        if start[8:9] != b"{":
            raise UserError(f"{path} is not a safetensors file: give a run folder or its {MODEL_FILE}")
        try:
            with safe_open(place, "pt") as file:
                header = dict(json.loads((file.metadata() or {}).get("svbrdf", "{}")))
                # Copied, so that nothing stays mapped to a file that a running trainer will replace.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, ValueError, TypeError, RecursionError) as error:
            raise UserError(f"{path} is cut short or damaged: copy it again") from error
    if header.get("kind") != kind:
        advice = f": use {MODEL_FILE} from the same run" if header.get("kind") == "state" else ""
        raise UserError(f"{path} holds no svbrdf {kind}{advice}")
    check_version(path, header.get("version"), FORMAT_VERSION)
    return tensors, header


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
    with stored_settings(path):
        network = from_dict(NetworkConfig, validated(dict, header.get("network"), "network"), "network")
        floats = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        return validated(Weights, header | {"tensors": floats, "network": network, "sha256": digest}, "its header")


def write_weights(path: Path, weights: Weights) -> None:
    header = vars(weights) | {"network": dataclasses.asdict(weights.network), "trained_on": sorted(weights.trained_on)}
    del header["tensors"], header["sha256"]
    write_tensors(path, "weights", weights.tensors, header)


@contextmanager
def stored_settings(path: Path) -> Iterator[None]:
    """Around the reading of a header, whose faults are none of the user's settings."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path} is damaged, or from a later svbrdf: {error}") from error
