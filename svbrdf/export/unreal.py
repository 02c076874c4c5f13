"""Unreal Engine: packed textures with -Y normals, and an editor script that imports and wires them."""

from svbrdf.export.asset import Asset, Files, Target
from svbrdf.export.names import distinct_identifier
from svbrdf.export.templates import fill


def files(asset: Asset) -> Files:
    return {
        asset.stem + TARGET.ending: fill("unreal.py.j2", asset, word=distinct_identifier(asset.name)),
        **asset.textures("basecolor", "orm", "normal_dx", "height"),
        **asset.height_note(),
    }


TARGET = Target(files, "_unreal.py")
