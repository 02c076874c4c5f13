"""Blender: textures named for Node Wrangler, and a script that builds the material without it."""

from svbrdf.export.asset import Asset, Files, Target
from svbrdf.export.templates import fill


def files(asset: Asset) -> Files:
    return {
        asset.stem + TARGET.ending: fill("blender.py.j2", asset),
        **asset.textures("basecolor", "metallic", "roughness", "normal", "height", "occlusion", "opacity"),
        **asset.height_note(),
    }


TARGET = Target(files, "_blender.py")
