"""Godot 4: an ORMMaterial3D resource and its textures."""

from svbrdf.export.asset import Asset, Files, Target
from svbrdf.export.templates import fill


def files(asset: Asset) -> Files:
    textures = ("basecolor", "orm", "normal", "height")
    return {
        asset.stem + TARGET.ending: fill("godot.tres.j2", asset, textures=textures),
        **asset.textures(*textures),
        **asset.height_note(),
    }


TARGET = Target(files, ".tres")
