"""USD: a UsdPreviewSurface material, bound to a plane that faces +Z."""

import logging

from svbrdf.export.asset import Asset, Files, Target, unchanged
from svbrdf.export.names import identifier
from svbrdf.export.templates import fill

logger = logging.getLogger(__name__)

_NOT_FOR_BLENDER = (
    "Blender misreads USD's specular workflow: it shows almost no highlights, and metals black. "
    "For Blender, export without --specular"
)


def files(asset: Asset) -> Files:
    if asset.specular:
        logger.warning(_NOT_FOR_BLENDER)
    colors = ("diffuse", "specular") if asset.specular else ("basecolor", "metallic")
    return {
        asset.stem + TARGET.ending: fill(
            "usd.usda.j2", asset, root=identifier(asset.name), not_for_blender=_NOT_FOR_BLENDER
        ),
        **asset.textures(*colors, "roughness", "normal", "height", "occlusion", "opacity"),
    }


TARGET = Target(files, ".usda", shown_with_specular=unchanged)
