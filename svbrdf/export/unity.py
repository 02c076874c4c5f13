"""Unity: textures packed for URP and HDRP, their import settings, and a URP Lit material."""

import hashlib
import logging
import os
import re
from pathlib import Path

from svbrdf.export.asset import Asset, Files, Target
from svbrdf.export.templates import fill

logger = logging.getLogger(__name__)

_LARGEST_TEXTURE = 16384


def files(asset: Asset) -> Files:
    if any(side.bit_count() > 1 for side in asset.material.size):
        logger.info(
            f"Unity keeps the {asset.material.size[1]} × {asset.material.size[0]} pixels of {asset.name}, but "
            "compresses only powers of two: `svbrdf edit --square --size 2048` gives one"
        )
    names = ("basecolor", "maskmap", "normal", "height")
    textures = asset.textures(*names)
    # Both count: one material may go into two folders of a project, and one folder may be filled and moved twice.
    seed = (
        asset.guid_seed.encode()
        if asset.guid_seed
        else os.fsencode(asset.folder.resolve()) + b"".join(textures.values())
    )
    fingerprint = hashlib.sha256(seed).digest()
    guids = {name: _guid(asset.folder / f"{asset.file(name)}.meta", fingerprint) for name in names}
    # Unity would otherwise shrink every texture to 2048 pixels.
    limit = min(max(2048, 1 << (max(asset.material.size) - 1).bit_length()), _LARGEST_TEXTURE)
    settings = {
        f"{asset.file(name)}.meta": fill("unity.meta.j2", asset, name=name, guid=guid, limit=limit)
        for name, guid in guids.items()
    }
    material = fill("unity.mat.j2", asset, guids=guids)
    return {asset.stem + TARGET.ending: material, **textures, **settings, **asset.height_note()}


def _guid(meta: Path, fingerprint: bytes) -> str:
    """Unity finds a texture by its GUID, so an export over an earlier one keeps it."""
    if meta.is_file() and (found := re.search(rb"^guid: ([0-9a-f]{32})\b", meta.read_bytes(), re.MULTILINE)):
        return found[1].decode()
    return hashlib.sha256(fingerprint + meta.name.encode()).hexdigest()[:32]


TARGET = Target(files, ".mat")
