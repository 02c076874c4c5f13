"""MaterialX 1.39: an OpenPBR surface with displacement."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from svbrdf.export.asset import Asset, Files, Target
from svbrdf.export.names import identifier


def files(asset: Asset) -> Files:
    root = Element("materialx", version="1.39", colorspace="lin_rec709")
    # The prefixes keep names apart from the standard library's, and from other materials' in one scene.
    word = identifier(asset.name)
    graph = SubElement(root, "nodegraph", name=f"NG_{word}_maps")

    def image(texture: str, kind: str, **attributes: str) -> Element:
        node = SubElement(graph, "image", name=f"{texture}_image", type=kind)
        SubElement(node, "input", attributes, name="file", type="filename", value=asset.file(texture))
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
        SubElement(height, "input", name=socket, type="float", value=f"{value:.7f}")

    surface = SubElement(root, "open_pbr_surface", name=f"SR_{word}", type="surfaceshader")
    wire_from_graph(surface, "base_color", image("basecolor", "color3", colorspace="srgb_texture"))
    wire_from_graph(surface, "base_metalness", image("metallic", "float"))
    wire_from_graph(surface, "specular_roughness", image("roughness", "float"))
    wire_from_graph(surface, "geometry_normal", normal)
    displacement = SubElement(root, "displacement", name=f"DS_{word}", type="displacementshader")
    wire_from_graph(displacement, "displacement", height)
    SubElement(displacement, "input", name="scale", type="float", value="1.0")

    material = SubElement(root, "surfacematerial", name=f"M_{word}", type="material", uiname=asset.name)
    wire(material, "surfaceshader", surface)
    wire(material, "displacementshader", displacement)

    ElementTree.indent(root)
    return {
        f"{asset.stem}.mtlx": ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n",
        **asset.textures("basecolor", "metallic", "roughness", "normal", "height"),
    }


TARGET = Target(files)
