"""MaterialX 1.39: an OpenPBR surface with displacement."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from svbrdf.export.asset import Asset, Files, Target
from svbrdf.export.names import distinct_identifier
from svbrdf.export.templates import number


def files(asset: Asset) -> Files:
    root = Element("materialx", version="1.39", colorspace="lin_rec709")
    # The prefixes keep names apart from the standard library's, and from other materials' in one scene.
    word = distinct_identifier(asset.name)
    graph = SubElement(root, "nodegraph", name=f"NG_{word}_maps")

    # The second is the length that the mesh's UV square covers. As it is given, one tile fills that square.
    sizes = {} if asset.width is None else {"realworldimagesize": "image_size", "realworldtilesize": "uv_square_size"}
    for name in sizes.values():
        size = ", ".join(map(number, asset.size_metres))
        SubElement(graph, "input", name=name, type="vector2", value=size, unittype="distance", unit="meter")

    def image(texture: str, kind: str, **attributes: str) -> Element:
        node = SubElement(graph, "tiledimage" if sizes else "image", name=f"{texture}_image", type=kind)
        SubElement(node, "input", attributes, name="file", type="filename", value=asset.file(texture))
        for socket, name in sizes.items():
            SubElement(node, "input", name=socket, type="vector2", interfacename=name)
        return node

    def wire(node: Element, socket: str, source: Element) -> None:
        SubElement(node, "input", name=socket, type=source.attrib["type"], nodename=source.attrib["name"])

    def wire_from_graph(node: Element, socket: str, source: Element) -> None:
        kind, output = source.attrib["type"], f"{socket}_out"
        SubElement(graph, "output", name=output, type=kind, nodename=source.attrib["name"])
        SubElement(node, "input", name=socket, type=kind, nodegraph=graph.attrib["name"], output=output)

    normal = SubElement(graph, "normalmap", name="normal", type="vector3")
    wire(normal, "in", image("normal", "vector3"))
    height = SubElement(graph, "remap", name="height", type="float")
    wire(height, "in", image("height", "float"))
    for socket, value in zip(("outlow", "outhigh"), asset.height_limits, strict=True):
        SubElement(height, "input", name=socket, type="float", value=number(value))

    surface = SubElement(root, "open_pbr_surface", name=f"SR_{word}", type="surfaceshader")
    wire_from_graph(surface, "base_color", image("basecolor", "color3", colorspace="srgb_texture"))
    wire_from_graph(surface, "base_metalness", image("metallic", "float"))
    wire_from_graph(surface, "specular_roughness", image("roughness", "float"))
    wire_from_graph(surface, "geometry_normal", normal)
    if asset.transparency:
        wire_from_graph(surface, "geometry_opacity", image("opacity", "float"))
    displacement = SubElement(root, "displacement", name=f"DS_{word}", type="displacementshader")
    wire_from_graph(displacement, "displacement", height)
    SubElement(displacement, "input", name="scale", type="float", value=number(asset.metres_per_unit))

    material = SubElement(root, "surfacematerial", name=f"M_{word}", type="material", uiname=asset.name)
    wire(material, "surfaceshader", surface)
    wire(material, "displacementshader", displacement)

    ElementTree.indent(root)
    return {
        asset.stem + TARGET.ending: ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n",
        # OpenPBR has no input for the occlusion.
        **asset.textures("basecolor", "metallic", "roughness", "normal", "height", "occlusion", "opacity"),
    }


TARGET = Target(files, ".mtlx")
