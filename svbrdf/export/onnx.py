"""A model as one ONNX file that does what `predict` does, for any number and size of photos."""

import logging
import warnings
from functools import partial

import torch
from torch import Tensor, nn

from svbrdf.errors import import_extra
from svbrdf.inference.predictor import Predictor
from svbrdf.inference.tiling import level_sizes, map_whole, predict_maps
from svbrdf.material import MAP_NAMES
from svbrdf.models import Hints

OPSET = 18


class _WholePrediction(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.network, self.frame = predictor.network, predictor.frame
        self.hints = Hints(flash=predictor.expects_flash)

    def forward(self, photos: Tensor) -> tuple[Tensor, ...]:
        # A level as large as the next changes nothing, so a graph with all three serves small photos too.
        sizes = level_sizes(self.network, (photos.shape[-2], photos.shape[-1]), self.frame)
        whole = partial(map_whole, self.network)
        return predict_maps(self.network, self.frame, photos.clamp(0, 1), self.hints, sizes, whole).maps


def onnx_model(predictor: Predictor) -> bytes:
    """Input `photos`: linear, [N, 3, H, W]. Outputs: the four linear maps, each [C, H, W]."""
    for module in ("onnx", "onnxscript"):
        import_extra(module, "onnx", "Exporting a model")
    single = predictor.network.config.pooling == "none"
    free = {2: "height", 3: "width"} if single else {0: "photos", 2: "height", 3: "width"}
    exporter = logging.getLogger("torch.onnx")
    level = exporter.level
    exporter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                _WholePrediction(predictor).eval(),
                (torch.zeros(1 if single else 2, 3, 1100, 1300),),
                input_names=["photos"],
                output_names=list(MAP_NAMES),
                dynamic_shapes={"photos": free},
                opset_version=OPSET,
                dynamo=True,
                optimize=False,  # A third of the time, for what a runtime does on loading.
                verbose=False,
            )
    finally:
        exporter.setLevel(level)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    return model.SerializeToString()
