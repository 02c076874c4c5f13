"""Materials decoded once into files that training maps into memory."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from jaxtyping import UInt8
from safetensors import SafetensorError, safe_open
from torch import Tensor

from svbrdf.config import Config
from svbrdf.data.atlas import level_sizes, pack, texel_bytes
from svbrdf.data.extras import completed, read_target
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.io.materials import MaterialSource
from svbrdf.material import size_within

CACHE_VERSION = 2


@dataclass(frozen=True)
class Cached:
    name: str
    path: Path
    size: tuple[int, int]
    texels: int

    def load(self) -> UInt8[Tensor, "texels channels"]:
        try:
            texels = safetensors.torch.load_file(self.path)["texels"]
            if len(texels) != self.texels:
                raise KeyError("texels")
            return texels
        except (OSError, SafetensorError, KeyError) as error:
            raise UserError(f"the cache file {self.path} went missing or changed: run the command again") from error


def cache_material(source: MaterialSource, config: Config) -> Cached | str:
    """The material, or why it could not be read."""
    try:
        path, stamp = _identify(source, config)
        if cached := _open(source.name, path, stamp, config):
            return cached
        content = _decode(source, config, stamp)
    except (UserError, OSError) as error:
        return str(error)
    try:
        write_bytes(path, content)
    except UserError as error:
        raise UserError(f"{error}; set SVBRDF_CACHE to a folder with room") from error
    return _open(source.name, path, stamp, config) or f"{source.name} changed while it was read"


def _identify(source: MaterialSource, config: Config) -> tuple[Path, str]:
    """A name from what is read and how, and a stamp of the files' state: a changed file replaces its entry."""
    data, photos = config.data, config.stored_photos
    settings = [photos, data.photo_encoding, data.size] if photos else [data.max_side]
    files = [str(file.resolve()) for file in source.files]
    identity = [CACHE_VERSION, files, source.key, data.normal_convention, settings]
    identity += [*([data.channel_order] if data.channel_order else []), *config.extra_maps]
    name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
    spare = [file.path for file in source.spare] if config.extra_maps else []
    states = [file.stat() for file in (*source.files, *spare)]
    stamp = json.dumps([(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states])
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SVBRDF_CACHE") or home / "svbrdf") / f"{name}.safetensors", stamp


def _open(name: str, path: Path, stamp: str, config: Config) -> Cached | None:
    """None for an entry that is absent, stale, or not what its header says."""
    try:
        with safe_open(path, "pt") as file:
            header, texels = file.metadata() or {}, file.get_slice("texels")
            stored = texels.get_dtype(), texels.get_shape()
        size = int(header["height"]), int(header["width"])
    except (OSError, SafetensorError, KeyError, ValueError):
        return None
    count = sum(height * width for height, width in level_sizes(size)[: 1 if config.stored_photos else None])
    whole = min(size) > 0 and stored == ("U8", [count, texel_bytes(config.stored_photos, config.extra_maps)])
    return Cached(name, path, size, count) if whole and header.get("stamp") == stamp else None


def _decode(source: MaterialSource, config: Config, stamp: str) -> bytes:
    data, photos = config.data, config.stored_photos
    if source.photo_count < photos:
        raise UserError(f"{source.name} holds {source.photo_count} photos, and scene.photos asks for {photos}")
    material, pictures = read_target(source, config)
    if photos and min(material.size) < data.size:
        raise UserError(f"{source.name} has {min(material.size)} pixels a side, fewer than data.size={data.size}")
    if not photos:
        material, pictures = material.resized(size_within(material.size, data.max_side)), None
    texels = pack(completed(material, config.extra_maps), None if pictures is None else pictures[:photos])
    header = {"stamp": stamp, "height": str(material.size[0]), "width": str(material.size[1])}
    return safetensors.torch.save({"texels": texels.contiguous()}, header)
