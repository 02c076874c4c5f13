"""The four maps side by side in one image."""

from svbrdf.export.asset import Asset, Files, Target, unchanged
from svbrdf.io.materials.strips import encode_strip


def files(asset: Asset) -> Files:
    # A strip is linear, where 8 bits are too coarse for dark colours.
    return {asset.stem + TARGET.ending: encode_strip(asset.material, bits=16)}


TARGET = Target(files, ".png", has_height=False, has_metalness=False, extras=(), shown_with_specular=unchanged)
