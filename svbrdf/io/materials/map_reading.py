"""Decoding the files of a set into a material."""

import logging
import math
from typing import Literal

from torch import Tensor

from svbrdf.color import Encoding, luminance
from svbrdf.errors import Message, Option, UserError
from svbrdf.io.files import File
from svbrdf.io.images.decoding import read_header, read_raster
from svbrdf.io.images.rasters import Raster
from svbrdf.io.materials.map_sets import Holder, MapSet
from svbrdf.io.materials.map_tags import ALPHA
from svbrdf.io.materials.normals import CLEAR_EVIDENCE, FAINT_EVIDENCE, Y_UP_NOTE, decode_normals, y_up_evidence
from svbrdf.io.materials.notes import Extra, notes_in
from svbrdf.io.materials.sources import NormalConvention, Reading, StoredMaterial
from svbrdf.material import DIELECTRIC_SPECULAR, Material, resize, unit

logger = logging.getLogger(__name__)

_COLORS = ("base colour", "diffuse", "specular")
_DIELECTRIC_RANGE = 0.01, 0.17
"""Reflectance at normal incidence, from below ice to diamond."""
_SOLID = 0.98
"""An opacity that is above this everywhere is white, to within JPEG's noise."""


def read_set(chosen: MapSet, reading: Reading, *, y_up: bool = False) -> StoredMaterial:
    """`y_up` is for a format that fixes the normals' convention, as our own `document` does."""
    notes = notes_in(chosen.document)
    images, origins = _decode(chosen, reading.albedo_encoding)
    if "opacity" in images and images["opacity"].min() > _SOLID:
        del images["opacity"], origins["opacity"]
    stored_as, reason = _convention(
        chosen, images["normal"], reading.normal_convention, y_up or chosen.document is not None
    )
    if stored_as == "dx":
        images["normal"][1].neg_()

    size = max(
        ((image.shape[1], image.shape[2]) for role, image in images.items() if role not in ("height", "opacity")),
        key=math.prod,
    )
    for role, image in images.items():
        if image.shape[1:] != size:
            images[role] = unit(resize(image, size)) if role == "normal" else resize(image, size)

    doubts = list(chosen.doubts)
    if (
        "base colour" in images
        and "specular" in images
        and not _is_reflectance(images["base colour"], images["specular"])
    ):
        del images["specular"], origins["specular"]
        doubts.append(
            f"{chosen.maps['specular'].name.file} looks like a specular level and is skipped;"
            " if it holds the reflectance, end its name in _Specular and the colour map's in _Diffuse"
        )
    for doubt in doubts:
        logger.warning("%s", doubt)
    extras = {"opacity": images.get("opacity")}
    for name, extra in notes.extras.items():
        file = chosen.maps["normal"].name.file.beside(f"{name}.png")
        extras[name], origins[name] = resize(_own_extra(file, extra), size), file.name
    height, material = images.get("height"), _material(images).with_extras(**extras)
    return StoredMaterial(material, None, height, notes, stored_as, reason, origins)


def _own_extra(file: File, extra: Extra) -> Tensor:
    """See `encode_material`."""
    raster = read_raster(file, color=False)
    if extra.channels != 3 and raster.size[0] % extra.channels:
        raise UserError(f"{file} should hold {extra.channels} channels of one height, one below the other")
    levels = raster.data() if extra.channels == 3 else raster.data([0]).view(extra.channels, -1, raster.size[1])
    return extra.black + (extra.white - extra.black) * levels


def _material(images: dict[str, Tensor]) -> Material:
    normal, roughness = images["normal"], images["roughness"]
    color = images["diffuse" if "diffuse" in images else "base colour"]
    if "metalness" in images:
        return Material.from_metalness(normal, color, roughness, images["metalness"])
    specular = images["specular"] if "specular" in images else color.new_full(color.shape, DIELECTRIC_SPECULAR)
    return Material(normal, color, roughness, specular)


def _decode(chosen: MapSet, albedo: Encoding | None) -> tuple[dict[str, Tensor], dict[str, str]]:
    images, origins = {}, {}
    for file in chosen.files:
        holders = {role: holder for role, holder in chosen.maps.items() if holder.name.file == file}
        try:
            raster = read_raster(file, color=not holders.keys().isdisjoint(_COLORS))
        except UserError as error:
            if list(holders) != ["height"]:
                raise
            logger.warning("%s. The material is read without its height.", error)
            continue
        for role, holder in holders.items():
            origin = f"{file.name}, {raster.size[1]} × {raster.size[0]}, {raster.header.bits} bits"
            if holder.name.role == "packed" and role not in _COLORS:
                origin += f", channel {'RGBA'[holder.channel]}"
            image = raster.color(albedo).clamp_max_(1) if role in _COLORS else _map(role, holder, raster)
            if role == "gloss":
                role, image, origin = "roughness", 1 - image, f"{origin}, inverted"
            images[role], origins[role] = image, origin
            # An alpha that is black everywhere is a channel that nobody filled.
            has_alpha = raster.values.shape[2] in (2, 4) and raster.values[..., -1].any()
            if has_alpha and role in ("base colour", "diffuse") and "opacity" not in chosen.maps:
                images["opacity"], origins["opacity"] = raster.data([-1]).clamp_(0, 1), f"{file.name}, channel A"
    return images, origins


def _map(role: str, holder: Holder, raster: Raster) -> Tensor:
    file, channels = holder.name.file, raster.values.shape[2]
    if role == "normal":
        if channels < 3:
            raise UserError(f"{file} is grey, so it is no normal map; is it a bump or height map?")
        return decode_normals(raster)
    if holder.channel != ALPHA:
        image = raster.data([raster.rgb[holder.channel]])
    elif channels in (2, 4):
        image = raster.data([channels - 1])
    else:
        raise UserError(f"{file} has no alpha channel, where a map of this name keeps its {role}")
    if role == "height" and (image.min() < 0 or image.max() > 1):
        image = (image - image.min()) / (image.max() - image.min()).clamp_min(1e-12)
    return image.clamp_(0, 1)


def _is_reflectance(color: Tensor, specular: Tensor) -> bool:
    """Whether most of a map is a dielectric's reflectance, or a metal's, which leaves no diffuse colour.

    The other thing called specular is a level: it scales a dielectric's 0.04, and is mid-grey over any colour.
    """
    step = max(1, max(color.shape) // 256)
    diffuse, reflectance = (luminance(image[:, ::step, ::step]) for image in (color, specular))
    lowest, highest = _DIELECTRIC_RANGE
    plausible = (reflectance > lowest) & ((reflectance < highest) | (diffuse < reflectance / 8))
    return plausible.float().mean().item() > 0.75


def _convention(chosen: MapSet, normal: Tensor, asked: NormalConvention, y_up: bool) -> tuple[Literal["gl", "dx"], str]:
    if y_up:
        return "gl", "the format"
    name = chosen.maps["normal"].name
    if name.convention:
        return ("dx" if name.convention == "dx" else "gl"), "its name"
    if asked != "auto":
        return asked, "--normal-convention"
    if Y_UP_NOTE in read_header(name.file).text.items():
        return "gl", "its text chunk"
    evidence = y_up_evidence(normal)
    if not chosen.plain:
        return ("gl", "default") if abs(evidence) < FAINT_EVIDENCE else ("gl" if evidence > 0 else "dx", "its curl")
    # These names promise +Y up, so only clear evidence overrules them.
    if evidence > -2 * CLEAR_EVIDENCE:
        return "gl", "the format"
    keep = Option("normal_convention", "gl")
    logger.warning(Message(f"{name.file} is read with +Y down, as its curl says; ", keep, " keeps it as it is"))
    return "dx", "its curl"
