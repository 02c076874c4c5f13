"""`svbrdf export MODEL --format onnx`"""

import logging
from pathlib import Path

from svbrdf.export.onnx import onnx_model
from svbrdf.io.atomic import write_bytes
from svbrdf.io.outputs import OutputFile
from svbrdf.io.weights import find_weights
from svbrdf.prediction.predictor import Predictor


def export_model(model: str | Path | None, out: str | Path, *, overwrite: bool = False) -> Path:
    """Write `model`, or the packaged weights for None, as `out`/model.onnx. See docs/export.md."""
    predictor, path = Predictor.load(model, "cpu"), Path(out) / "model.onnx"
    output = OutputFile(path, command="export", subject=find_weights(model), overwrite=overwrite)
    logging.getLogger(__name__).info("Tracing the network for every size takes a minute or two")
    content = onnx_model(predictor)
    with output.writing() as staged:
        write_bytes(staged, content)
    return path
