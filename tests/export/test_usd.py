import pytest

from svbrdf.export.targets import write_export

pytest.importorskip("pxr")
from pxr import Usd, UsdGeom, UsdShade, UsdValidation


@pytest.fixture(params=[False, True], ids=["metalness", "specular"])
def specular(request):
    return request.param


@pytest.fixture
def stage(leaf, awkward_name, tmp_path, specular):
    return Usd.Stage.Open(str(write_export(leaf, "usd", tmp_path, name=awkward_name, specular=specular).files[0]))


def test_usd_validators_have_no_complaint(stage, awkward_name):
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    errors = UsdValidation.ValidationContext(validators).Validate(stage)
    assert [error.GetMessage() for error in errors] == []
    assert stage.GetDefaultPrim().GetMetadata("displayName") == awkward_name


def test_the_plane_and_the_height_are_in_metres(dome, tmp_path):
    stage = Usd.Stage.Open(str(write_export(dome, "usd", tmp_path, name="dome", width=0.6).files[0]))
    assert tuple(UsdGeom.Mesh.Get(stage, "/dome/Plane").GetExtentAttr().Get()[1]) == pytest.approx((0.3, 0.2, 0))
    height = UsdShade.Shader.Get(stage, "/dome/Materials/dome/height")
    assert height.GetInput("scale").Get()[0] == pytest.approx(0.3 * 0.1875, rel=0.03)


def test_the_plane_is_upright_and_its_material_is_wired(stage, specular):
    plane = UsdGeom.Mesh(stage.GetDefaultPrim().GetChild("Plane"))
    st = UsdGeom.PrimvarsAPI(plane).GetPrimvar("st").Get()
    for point, (s, t) in zip(plane.GetPointsAttr().Get(), st, strict=True):
        assert tuple(point) == pytest.approx((2 * s - 1, (2 * t - 1) * 2 / 3, 0))

    surface = UsdShade.MaterialBindingAPI(plane).ComputeBoundMaterial()[0].ComputeSurfaceSource()[0]
    assert surface.GetInput("useSpecularWorkflow").Get() == specular
    slots = {"roughness": "roughness", "normal": "normal", "displacement": "height", "occlusion": "occlusion"}
    slots["opacity"] = "opacity"
    assert surface.GetInput("opacityThreshold").Get() == 0.5
    slots |= (
        {"diffuseColor": "diffuse", "specularColor": "specular"}
        if specular
        else {"diffuseColor": "basecolor", "metallic": "metallic"}
    )
    textures = {}
    for slot, name in slots.items():
        texture = textures[name] = UsdShade.Shader(surface.GetInput(slot).GetConnectedSource()[0].GetPrim())
        assert texture.GetInput("file").Get().resolvedPath.endswith(f"_{name}.png")
        assert texture.GetInput("sourceColorSpace").Get() == ("sRGB" if "Color" in slot else "raw")
        assert texture.GetInput("wrapS").Get() == texture.GetInput("wrapT").Get() == "repeat"
    assert tuple(textures["normal"].GetInput("scale").Get()) == (2, 2, 2, 1)
    assert tuple(textures["normal"].GetInput("bias").Get()) == (-1, -1, -1, 0)
    # The dome is z = -0.75 r² out to r = 0.5.
    assert textures["height"].GetInput("scale").Get()[0] == pytest.approx(0.1875, rel=0.03)
