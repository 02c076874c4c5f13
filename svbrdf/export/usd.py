"""USD: a UsdPreviewSurface material, bound to a plane that faces +Z."""

from svbrdf.export.asset import Asset, Files, Target, unchanged
from svbrdf.export.names import identifier
from svbrdf.export.templates import fill


def files(asset: Asset) -> Files:
    colors = ("diffuse", "specular") if asset.specular else ("basecolor", "metallic")
    return {
        f"{asset.stem}.usda": fill("usd.usda.j2", asset, root=identifier(asset.name)),
        **asset.textures(*colors, "roughness", "normal", "height"),
    }


TARGET = Target(files, shown_with_specular=unchanged)
