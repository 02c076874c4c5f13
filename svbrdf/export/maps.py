"""Our own material folder."""

from svbrdf.export.asset import Asset, Files, Target, unchanged
from svbrdf.io.materials.folders import encode_material
from svbrdf.io.materials.notes import with_width


def files(asset: Asset) -> Files:
    return with_width(encode_material(asset.material, height=asset.height, source=asset.source), asset.width)


TARGET = Target(files, "", has_metalness=False, shown_with_specular=unchanged)
