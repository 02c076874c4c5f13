"""A material kept as one image a map: our own folder, or a library's download."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.documents import read_document
from svbrdf.io.files import File
from svbrdf.io.images.decoding import read_raster
from svbrdf.io.materials.folders import VERSION
from svbrdf.io.materials.map_names import MapName
from svbrdf.io.materials.normals import FAINT_EVIDENCE, decode_normals, y_up_evidence
from svbrdf.io.materials.sources import NormalConvention, StoredMaterial
from svbrdf.material import DIELECTRIC_SPECULAR, MAP_NAMES, Material, resize, unit

logger = logging.getLogger(__name__)

_ALPHA = 3
_CHANNELS = {
    "roughness": {"roughness": 0, "packed": 1, "gloss": 0, "mask": _ALPHA},
    "metalness": {"metalness": 0, "packed": 2, "mask": 0},
    "height": {"height": 0},
}
"""For each grey map, the roles that hold it, best first, and in which channel."""
_BEST_SUFFIXES = (".png", ".tif", ".tiff", ".tga", ".bmp", ".webp", ".jpg", ".jpeg")
"""Lossless before lossy, and all before those that need an extra."""


@dataclass(frozen=True)
class MapSet:
    maps: dict[str, MapName]
    """The file chosen for each map."""
    own: bool = False
    """Named as in our folder, which MatSynth's are too: +Y is up."""
    document: File | None = None
    """Our material.json."""

    @staticmethod
    def choose(names: Sequence[MapName], document: File | None = None) -> "MapSet":
        """The best file for each map among the `names` of one set. See `missing` before reading it."""
        by_role = {name.role: name for name in sorted(names, key=_preference, reverse=True)}
        maps = {}
        for target, channels in _CHANNELS.items():
            if holders := [by_role[role] for role in channels if role in by_role]:
                maps[target] = holders[0]
        if "normal" in by_role:
            maps["normal"] = by_role["normal"]
        stems = {name.file.stem.lower() for name in names}
        ours = document is not None and not names[0].set_key
        has_metal_workflow = "base colour" in by_role and "metalness" in maps
        if "diffuse" in by_role and ("specular" in by_role or ours) and not has_metal_workflow:
            maps.pop("metalness", None)
            maps |= {role: by_role[role] for role in ("diffuse", "specular") if role in by_role}
        elif color := by_role.get("base colour") or by_role.get("diffuse"):
            maps["base colour"] = color
        return MapSet(maps, ours or stems >= set(MAP_NAMES), document if ours else None)

    @property
    def missing(self) -> list[str]:
        colors = ("diffuse", "specular") if "diffuse" in self.maps else ("base colour",)
        return [name for name in (*colors, "normal", "roughness") if name not in self.maps]

    @property
    def files(self) -> list[File]:
        return sorted({name.file for name in self.maps.values()}, key=str)

    def read(self, convention: NormalConvention, photo_encoding: Encoding | None = None) -> StoredMaterial:
        height_range = self._height_range()
        images, origins = self._decode()
        stored_as, reason = self._convention(images["normal"], convention)
        if stored_as == "dx":
            images["normal"][1].neg_()

        sizes = [(image.shape[1], image.shape[2]) for name, image in images.items() if name != "height"]
        size = max(sizes, key=math.prod)
        for name, image in images.items():
            if image.shape[1:] != size:
                images[name] = unit(resize(image, size)) if name == "normal" else resize(image, size)

        normal, roughness = images["normal"], images["roughness"]
        if "diffuse" in images:
            material = Material(normal, images["diffuse"], roughness, images["specular"])
        elif "metalness" in images:
            material = Material.from_metalness(normal, images["base colour"], roughness, images["metalness"])
        else:
            color = images["base colour"]
            material = Material(normal, color, roughness, color.new_full(color.shape, DIELECTRIC_SPECULAR))
        height = images.get("height")
        height_range = None if height is None else height_range
        return StoredMaterial(material, None, height, height_range, stored_as, reason, origins)

    def _decode(self) -> tuple[dict[str, Tensor], dict[str, str]]:
        images, origins = {}, {}
        for file in self.files:
            targets = {target: name.role for target, name in self.maps.items() if name.file == file}
            is_color = not targets.keys().isdisjoint(("base colour", "diffuse", "specular"))
            try:
                raster = read_raster(file, color=is_color)
            except UserError as error:
                if list(targets) != ["height"]:
                    raise
                logger.warning("%s. The material is read without its height.", error)
                continue
            channels = raster.values.shape[2]
            for target, role in targets.items():
                origins[target] = f"{file.name}, {raster.size[1]} × {raster.size[0]}, {raster.header.bits} bits"
                if is_color:
                    images[target] = raster.color().clamp_max_(1)
                    continue
                channel = 2 if target == "normal" else _CHANNELS[target][role]
                if channel == _ALPHA and channels != 4:
                    raise UserError(f"{file} has no alpha channel, where a mask map keeps its smoothness")
                if target == "normal":
                    if channels < 3:
                        raise UserError(f"{file} is grey, so it is no normal map; is it a bump or height map?")
                    images[target] = decode_normals(raster)
                    continue
                image = raster.data([channel if channel == _ALPHA else raster.rgb[channel]])
                if target == "height" and (image.min() < 0 or image.max() > 1):
                    image = (image - image.min()) / (image.max() - image.min()).clamp_min(1e-12)
                image.clamp_(0, 1)
                inverted = target == "roughness" and role in ("gloss", "mask")
                images[target] = 1 - image if inverted else image
                origins[target] += f", channel {'RGBA'[channel]}" if role in ("packed", "mask") else ""
                origins[target] += ", inverted" if inverted else ""
        return images, origins

    def _convention(self, normal: Tensor, asked: NormalConvention) -> tuple[Literal["gl", "dx"], str]:
        if self.own:
            return "gl", "the format"
        if named := self.maps["normal"].convention:
            return ("dx" if named == "dx" else "gl"), "its name"
        if asked != "auto":
            return asked, "--normal-convention"
        evidence = y_up_evidence(normal)
        if abs(evidence) < FAINT_EVIDENCE:
            return "gl", "default"
        return ("gl" if evidence > 0 else "dx"), "its curl"

    def _height_range(self) -> float | None:
        value = read_document(self.document, VERSION).get("height_range") if self.document else None
        if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
            raise UserError(f"{self.document}: 'height_range' must be a number from 0 up, not {value!r}")
        return None if value is None else float(value)


def _preference(name: MapName) -> tuple[int, int, int, str]:
    """Smaller is better."""
    suffix = name.file.suffix
    quality = _BEST_SUFFIXES.index(suffix) if suffix in _BEST_SUFFIXES else len(_BEST_SUFFIXES)
    return -name.resolution, ("gl", "dx", None).index(name.convention), quality, name.file.name
