"""The words by which texture libraries and engines name a map."""

from dataclasses import dataclass, replace

from svbrdf.errors import UserError

ALPHA = 3
SPARE = {"unused", "preview"}
"""The roles of files that lie beside a set, and are not read."""


@dataclass(frozen=True)
class Tag:
    role: str
    """The map that the file holds; "packed" for several, "ambiguous" for an unknown packing, or a role in SPARE."""
    channels: tuple[tuple[str, int], ...] = ()
    """Of a packed file: each map that it holds, and in which channel."""
    convention: str | None = None
    short: bool = False
    """Too short to mean anything except at the end of a name, beside a normal map."""


_NORMALS = "normal normals nor nrm norm nrml nml nmap"
CONVENTIONS = {"gl": "gl", "ogl": "gl", "opengl": "gl", "dx": "dx", "directx": "dx"}
_WORDS = {
    "base colour": "color colour col basecolor basecolour albedo albedotransparency basecoloralpha basecoloropacity",
    "diffuse": "diffuse diff diffusecolor",
    "specular": "specular specularcolor spec refl reflection reflectance",
    "normal": _NORMALS,
    "roughness": "roughness rough rgh",
    "gloss": "gloss glossiness glossy smoothness",
    "metalness": "metalness metallness metallic metalic metal met mtl",
    "height": "height displacement displace disp",
    "opacity": "opacity opacitymask alpha alphamask cutout",
    "preview": "preview thumb thumbnail",
    "unused": "ao occ occlusion ambientocclusion roughao mask emission emissive bump normalbump"
    " bentnormal cavity curvature fuzz translucency transmission sss subsurface anisotropy specularlevel",
}
_SHORT_WORDS = {
    "base colour": "bc c alb clr base basemap a b",
    "diffuse": "d dif df",
    "specular": "s spc",
    "normal": "n nm",
    "roughness": "r",
    "gloss": "g gls",
    "metalness": "m mt",
    "height": "h dp",
    "unused": "o e",
    "ambiguous": "mr rm",
}
_PACKINGS = {
    "- roughness metalness": "orm arm aorm occlusionroughnessmetallic occlusionroughnessmetalness"
    " aoroughnessmetallic aoroughnessmetalness aoroughmetal metallicroughness metalnessroughness roughnessmetallic"
    " roughnessmetalness metalrough metalroughness",
    "- roughness metalness height": "ormh armh",
    "- metalness roughness": "omr amr aomr occlusionmetallicroughness",
    "- roughness height": "ord ordp ard orh",
    "roughness metalness": "rma rmao rmo roughnessmetallicao roughnessmetalnessao roughnessmetallicocclusion"
    " roughmetalao",
    "roughness - metalness": "raom",
    "metalness roughness": "mra mrao mro metallicroughnessao metalnessroughnessao metallicroughnessocclusion"
    " metalroughao",
    "metalness - roughness": "maor",
    "metalness - - gloss": "metallicsmoothness metalsmoothness metallicgloss maskmap mads mods",
}
"""What R, G, B and A hold. Those with "metallic" and "roughness" alone are glTF's, in either order."""
_CHANNEL_LETTERS = {"r": "roughness", "s": "gloss", "g": "gloss", "m": "metalness", "h": "height", "d": "height"}


def packing(order: str) -> Tag:
    """The tag of a packed map whose channels the user has spelled out, as in "ORM"."""
    letters = order.lower()
    channels = {_CHANNEL_LETTERS[letter]: index for index, letter in enumerate(letters) if letter in _CHANNEL_LETTERS}
    unused = sum(map(letters.count, "oax"))
    if not len(channels) + unused == len(letters) <= 4 or ("roughness" in channels) == ("gloss" in channels):
        raise UserError(
            f"--channel-order {order}: give one letter for each of red, green, blue and alpha, such as ORM or MOXS."
            " Use either R (roughness) or S (smoothness), and any of M (metalness), H (height), O (occlusion)"
            " and X (unused)"
        )
    return Tag("packed", tuple(channels.items()))


def _all_tags() -> dict[str, Tag]:
    tags = {word: Tag(role) for role, words in _WORDS.items() for word in words.split()}
    tags |= {word: Tag(role, short=True) for role, words in _SHORT_WORDS.items() for word in words.split()}
    for layout, words in _PACKINGS.items():
        channels = tuple((role, channel) for channel, role in enumerate(layout.split()) if role != "-")
        tags |= dict.fromkeys(words.split(), Tag("packed", channels))
    for word in ("specularglossiness", "speculargloss", "specgloss", "specularsmoothness"):
        tags[word] = Tag("packed", (("specular", 0), ("gloss", ALPHA)))
    for word in (*_NORMALS.split(), "n"):
        tags |= {word + ending: replace(tags[word], convention=way) for ending, way in CONVENTIONS.items()}
    return {f"{word}map": tag for word, tag in tags.items() if not tag.short} | tags


TAGS = _all_tags()
"""By their words, in lower case and joined."""
