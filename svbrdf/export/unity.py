"""Unity: textures packed for URP and HDRP, their import settings, and a URP Lit material."""

import hashlib
import re
from pathlib import Path

from svbrdf.export.asset import Asset, Files, Target
from svbrdf.export.templates import fill

_LARGEST_TEXTURE = 16384


def files(asset: Asset) -> Files:
    names = ("basecolor", "maskmap", "normal", "height")
    textures = asset.textures(*names)
    fingerprint = hashlib.sha256(textures[asset.file("basecolor")] + textures[asset.file("normal")]).digest()
    guids = {name: _guid(asset.folder / f"{asset.file(name)}.meta", fingerprint) for name in names}
    # Unity would otherwise shrink every texture to 2048 pixels.
    limit = min(max(2048, 1 << (max(asset.material.size) - 1).bit_length()), _LARGEST_TEXTURE)
    settings = {
        f"{asset.file(name)}.meta": fill("unity.meta.j2", asset, name=name, guid=guid, limit=limit)
        for name, guid in guids.items()
    }
    material = fill("unity.mat.j2", asset, guids=guids)
    return {f"{asset.stem}.mat": material, **textures, **settings, **asset.height_note()}


def _guid(meta: Path, fingerprint: bytes) -> str:
    """A project refers to a texture by this, so an export over an earlier one keeps it."""
    if meta.is_file() and (found := re.search(rb"^guid: ([0-9a-f]{32})\b", meta.read_bytes(), re.MULTILINE)):
        return found[1].decode()
    return hashlib.sha256(fingerprint + meta.name.encode()).hexdigest()[:32]


TARGET = Target(files)
