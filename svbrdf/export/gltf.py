"""glTF 2.0: one .glb with the material on a plane that faces +Z."""

import json
import struct
from typing import Any

import numpy as np

from svbrdf import __version__
from svbrdf.export.asset import Asset, Files, Target, dimming, undimmed_color
from svbrdf.material import DIELECTRIC_SPECULAR, Material
from svbrdf.threads import in_threads

# OpenGL's numbers, which glTF uses.
_FLOAT, _UNSIGNED_SHORT = 5126, 5123
_ARRAY_BUFFER, _ELEMENT_ARRAY_BUFFER = 34962, 34963
_LINEAR, _LINEAR_MIPMAP_LINEAR, _REPEAT = 9729, 9987, 10497


def files(asset: Asset) -> Files:
    glb = _Glb()
    material = _material(glb, asset)
    document = {
        "asset": {"version": "2.0", "generator": f"svbrdf {__version__}"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": asset.name, "mesh": 0}],
        "meshes": [{"name": asset.name, "primitives": [_plane(glb, *asset.size_metres)]}],
        "materials": [material],
    }
    if "extensions" in material:
        document["extensionsUsed"] = list(material["extensions"])
    return {asset.stem + TARGET.ending: glb.pack(document)}


def through_specular_extension(material: Material) -> Material:
    """What a viewer with KHR_materials_specular shows."""
    return Material(material.normal, undimmed_color(material) * dimming(material), *material.maps[2:])


def _material(glb: "_Glb", asset: Asset) -> dict[str, Any]:
    names = {"normal": "normal", "orm": "orm", "basecolor": "basecolor"}
    names |= {"basecolor": "undimmed", "specular": "specular"} if asset.specular else {}
    # Browsers and engines cut a .glb's images to 8 bits, so 16 would only double the file.
    pngs = in_threads(lambda name: asset.texture(name, 8), names.values(), asset.material.device)
    textures = {name: glb.texture(name, png) for name, png in zip(names, pngs, strict=True)}
    material: dict[str, Any] = {
        "name": asset.name,
        "normalTexture": textures["normal"],
        "occlusionTexture": textures["orm"],
        "pbrMetallicRoughness": {
            "baseColorTexture": textures["basecolor"],
            "metallicRoughnessTexture": textures["orm"],
            "metallicFactor": 0.0 if asset.specular else 1.0,
        },
    }
    if asset.transparency:
        material |= {"alphaMode": "MASK" if asset.transparency == "cut-out" else "BLEND", "doubleSided": True}
    if asset.specular:
        # The extension multiplies its colour by the 0.04 of the default index of refraction.
        extension = {"specularColorTexture": textures["specular"], "specularColorFactor": [1 / DIELECTRIC_SPECULAR] * 3}
        material["extensions"] = {"KHR_materials_specular": extension}
    return material


def _plane(glb: "_Glb", width: float, height: float) -> dict[str, Any]:
    """glTF's v runs down the image, while the bitangent, normal × tangent, points up it."""
    x, y = width / 2, height / 2
    attributes = {
        "POSITION": [[-x, -y, 0], [x, -y, 0], [x, y, 0], [-x, y, 0]],
        "NORMAL": [[0, 0, 1]] * 4,
        "TANGENT": [[1, 0, 0, 1]] * 4,
        "TEXCOORD_0": [[0, 1], [1, 1], [1, 0], [0, 0]],
    }
    return {
        "attributes": {name: glb.attribute(np.array(values, "<f4")) for name, values in attributes.items()},
        "indices": glb.indices(np.array([0, 1, 2, 0, 2, 3], "<u2")),
        "material": 0,
    }


class _Glb:
    """The binary chunk, and the lists that describe its parts."""

    def __init__(self) -> None:
        self.binary = bytearray()
        self.lists: dict[str, list[dict[str, Any]]] = {}
        self._add("samplers", magFilter=_LINEAR, minFilter=_LINEAR_MIPMAP_LINEAR, wrapS=_REPEAT, wrapT=_REPEAT)

    def texture(self, name: str, png: bytes) -> dict[str, int]:
        image = self._add("images", name=name, mimeType="image/png", bufferView=self._view(png))
        return {"index": self._add("textures", sampler=0, source=image)}

    def attribute(self, values: np.ndarray) -> int:
        return self._add(
            "accessors",
            bufferView=self._view(values.tobytes(), target=_ARRAY_BUFFER),
            componentType=_FLOAT,
            count=len(values),
            type=f"VEC{values.shape[1]}",
            min=values.min(0).tolist(),
            max=values.max(0).tolist(),
        )

    def indices(self, values: np.ndarray) -> int:
        view = self._view(values.tobytes(), target=_ELEMENT_ARRAY_BUFFER)
        return self._add("accessors", bufferView=view, componentType=_UNSIGNED_SHORT, count=len(values), type="SCALAR")

    def pack(self, document: dict[str, Any]) -> bytes:
        document = {**document, **self.lists, "buffers": [{"byteLength": len(self.binary)}]}
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sII", b"glTF", 2, 28 + len(text) + len(self.binary))
        text_header = struct.pack("<I4s", len(text), b"JSON")
        return b"".join([header, text_header, text, struct.pack("<I4s", len(self.binary), b"BIN\0"), self.binary])

    def _view(self, content: bytes, **fields: int) -> int:
        index = self._add("bufferViews", buffer=0, byteOffset=len(self.binary), byteLength=len(content), **fields)
        self.binary += content
        self.binary += bytes(-len(content) % 4)
        return index

    def _add(self, kind: str, **fields: Any) -> int:
        self.lists.setdefault(kind, []).append(fields)
        return len(self.lists[kind]) - 1


TARGET = Target(files, ".glb", shown_with_specular=through_specular_extension)
