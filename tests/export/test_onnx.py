import onnxruntime
import pytest
import torch

from svbrdf.io.weights import PACKAGED_DAYLIGHT
from svbrdf.models.paper.network import SameConv
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard


@pytest.fixture(scope="module", params=[None, "compact", PACKAGED_DAYLIGHT], ids=["default", "compact", "daylight"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def session(cli, model, tmp_path_factory):
    out = tmp_path_factory.mktemp("onnx")
    assert cli("export", *[model] * bool(model), "--format", "onnx", "--out", out).exit_code == 0
    return onnxruntime.InferenceSession(out / "model.onnx")


@pytest.mark.slow
@pytest.mark.parametrize(("photos", "size"), [(1, (256, 256)), (3, (33, 47)), (2, (301, 200)), (1, (130, 1250))])
def test_onnxruntime_gives_what_predict_gives(session, model, make_material, photos, size):
    grain = 0.7 + 0.3 * torch.rand(size, generator=torch.Generator().manual_seed(0))
    pixels = standard.capture_photos(make_material(size), photos) * grain
    outputs = session.run(["normal", "diffuse", "roughness", "specular"], {"photos": pixels.numpy()})
    for ours, theirs in zip(outputs, Predictor.load(model, "cpu")(pixels, patch_highlight=False).maps, strict=True):
        torch.testing.assert_close(torch.from_numpy(ours), theirs, atol=1e-3, rtol=0)


def test_the_2020_networks_padding_follows_the_size_at_run_time():
    """Its deepest features are too small to reflect, except in a photo as large as the one that the export traces."""
    layer = SameConv(2, 2, 4, 2, reflect=True).eval()
    sizes = {2: "height", 3: "width"}
    program = torch.onnx.export(layer, (torch.zeros(1, 2, 9, 11),), dynamic_shapes=(sizes,), verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for size in [(1, 1), (2, 2), (2, 6), (3, 3), (8, 5)]:
        features = torch.rand(1, 2, *size, generator=torch.Generator().manual_seed(0))
        (ours,) = session.run(None, {"features": features.numpy()})
        torch.testing.assert_close(torch.from_numpy(ours), layer(features))
