"""Our own material folder."""

from svbrdf.export.asset import Asset, Files, Target, unchanged
from svbrdf.io.materials.folders import encode_material


def files(asset: Asset) -> Files:
    material = asset.material.with_extras(height=asset.height)
    return dict(encode_material(material, source=asset.source, width=asset.width))


TARGET = Target(files, "", has_metalness=False, extras=None, shown_with_specular=unchanged)
