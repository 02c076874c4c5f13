"""`svbrdf export MODEL --format onnx`"""

import logging
from pathlib import Path

from svbrdf.export.onnx import onnx_model
from svbrdf.io.atomic import prepare_folder, protect_inputs, write_bytes
from svbrdf.io.weights import find_weights
from svbrdf.prediction.predictor import Predictor


def export_model(model: str | Path | None, out: str | Path) -> Path:
    """Write `model`, or the packaged weights for None, as `out`/model.onnx. See docs/export.md."""
    predictor, path = Predictor.load(model, "cpu"), Path(out) / "model.onnx"
    protect_inputs([path], [find_weights(model)])
    prepare_folder(Path(out))
    logging.getLogger(__name__).info("Tracing the network for every size takes a minute or two")
    write_bytes(path, onnx_model(predictor))
    return path
