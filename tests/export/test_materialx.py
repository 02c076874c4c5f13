import pytest

from svbrdf.export.targets import write_export
from svbrdf.material.height import height_from_normals

mx = pytest.importorskip("MaterialX")


@pytest.fixture(params=[None, 0.6])
def width(request):
    return request.param


@pytest.fixture
def document(leaf, awkward_name, tmp_path, width):
    height = height_from_normals(leaf.normal)
    path = write_export(leaf.with_extras(height=height), "materialx", tmp_path, name=awkward_name, width=width).files[0]
    library, document = mx.createDocument(), mx.createDocument()
    mx.loadLibraries(mx.getDefaultDataLibraryFolders(), mx.getDefaultDataSearchPath(), library)
    mx.readFromXmlString(document, path.read_text("utf-8"))
    document.setDataLibrary(library)
    return document


def test_the_document_is_valid_and_every_node_is_a_standard_one(document, awkward_name):
    valid, message = document.validate()
    assert valid, message
    nodes = [element for element in document.traverseTree() if element.isA(mx.Node)]
    assert len(nodes) == 11
    for node in nodes:
        definition = node.getNodeDef()
        assert definition is not None, node.getName()
        assert all(definition.getActiveInput(socket.getName()) for socket in node.getInputs())
    assert document.getMaterialNodes()[0].getAttribute("uiname") == awkward_name


def test_the_real_size_scales_the_displacement_and_is_given_to_each_image(document, width):
    assert document.getNodes("displacement")[0].getInputValue("scale") == pytest.approx(0.3 if width else 1)
    images = [element for element in document.traverseTree() if element.getCategory() == "tiledimage"]
    assert len(images) == (6 if width else 0)
    for image in images:
        size = image.getInput("realworldimagesize").getInterfaceInput()
        assert size.getUnit() == "meter" and tuple(size.getValue()) == pytest.approx((0.6, 0.4))


def test_each_input_leads_to_its_file(document, dome, tmp_path):
    (surface,) = document.getNodes("open_pbr_surface")
    (displacement,) = document.getNodes("displacement")
    normal, height = (
        surface.getConnectedNode("geometry_normal"),
        displacement.getConnectedNode("displacement"),
    )
    images = {
        "basecolor": surface.getConnectedNode("base_color"),
        "metallic": surface.getConnectedNode("base_metalness"),
        "roughness": surface.getConnectedNode("specular_roughness"),
        "opacity": surface.getConnectedNode("geometry_opacity"),
        "normal": normal.getConnectedNode("in"),
        "height": height.getConnectedNode("in"),
    }
    assert normal.getCategory() == "normalmap"
    for name, image in images.items():
        file = image.getInput("file")
        assert file.getValueString().endswith(f"_{name}.png") and (tmp_path / file.getValueString()).is_file()
        assert file.getColorSpace() == ("srgb_texture" if name == "basecolor" else "")
    truth = height_from_normals(dome.normal)
    assert height.getInputValue("outlow") == pytest.approx(truth.min().item(), abs=1e-6)
    assert height.getInputValue("outhigh") == pytest.approx(truth.max().item(), abs=1e-6)
