"""A model as one ONNX file that does what `predict` does, for any number and size of photos.

Tracing with open sizes is slow, and the network runs at three of them. So it is traced once, as a graph of its own,
and copies of that take the place of stand-in nodes in the graph of the whole prediction.
"""

import dataclasses
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from svbrdf.errors import UserError, import_extra
from svbrdf.material import MAP_CHANNELS, MAP_NAMES, Material
from svbrdf.models import Hints, Network
from svbrdf.prediction.predictor import Predictor
from svbrdf.prediction.tiles import level_sizes, map_whole, predict_maps, survey_frame
from svbrdf.progress import only_errors

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

OPSET = 18
_DOMAIN = "svbrdf"


def onnx_model(predictor: Predictor) -> bytes:
    """Input `photos`: linear, [N, 3, H, W]. Outputs: the four linear maps, each [C, H, W]."""
    if side := predictor.network.only_side:
        raise UserError(f"{predictor.name} takes only {side} × {side} pixels, and the ONNX export is for any size")
    for module in ("onnx", "onnxscript"):
        import_extra(module, "onnx", "Exporting a model")
    network, frame, hints = predictor.network, predictor.frame, Hints(flash=predictor.expects_flash)
    counts = (1, 1) if network.config.pooling == "none" else (2, 3)
    with torch.no_grad():
        survey, other = (survey_frame(network, frame, torch.zeros(n, 3, frame, frame), hints) for n in counts)

    def whole(photos: Tensor) -> tuple[Tensor, ...]:
        # A level as large as the next changes nothing, so a graph with all three serves small photos too.
        sizes = level_sizes(network, (photos.shape[-2], photos.shape[-1]), frame)
        photos = photos.clamp(0, 1)
        return predict_maps(network, frame, photos, survey_frame(network, frame, photos, hints), sizes, _stand_in).maps

    def level(photos: Tensor, *context: Tensor) -> tuple[Tensor, ...]:
        return map_whole(network, photos, _filled(survey, iter(context))).maps

    photos, more = torch.zeros(counts[0], 3, 1100, 1300), torch.zeros(counts[1], 3, 1, 1)
    model = _traced(network, whole, [photos], [more])
    _put_in(model.graph, _traced(network, level, [photos, *_tensors(survey)], [more, *_tensors(other)]).graph)
    standard = [opset for opset in model.opset_import if opset.domain != _DOMAIN]
    del model.opset_import[:]
    model.opset_import.extend(standard)
    return model.SerializeToString()


def _stand_in(photos: Tensor, context: Any) -> Material:
    shapes = [(channels, *photos.shape[-2:]) for channels in MAP_CHANNELS]
    inputs, dtypes = [photos, *_tensors(context)], [photos.dtype] * len(shapes)
    maps = torch.onnx.ops.symbolic_multi_out(f"{_DOMAIN}::Level", inputs, dtypes=dtypes, shapes=shapes)
    return Material(maps[0], maps[1], maps[2], maps[3])


def _tensors(context: Any) -> list[Tensor]:
    """All that a survey holds: it is a tensor, a constant, or a list, tuple or dataclass of those."""
    if dataclasses.is_dataclass(context):
        context = list(vars(context).values())
    if isinstance(context, list | tuple):
        return [tensor for part in context for tensor in _tensors(part)]
    return [context] if isinstance(context, Tensor) else []


def _filled(context: Any, tensors: Iterator[Tensor]) -> Any:
    """The opposite of `_tensors`."""
    if dataclasses.is_dataclass(context):
        return type(context)(*_filled(list(vars(context).values()), tensors))  # type: ignore[misc]
    if isinstance(context, list | tuple):
        return type(context)(_filled(part, tensors) for part in context)
    return next(tensors) if isinstance(context, Tensor) else context


class _Call(nn.Module):
    def __init__(self, network: Network, function: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.network, self.function = network, function

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        return self.function(*inputs)


def _traced(
    network: Network, function: Callable[..., tuple[Tensor, ...]], inputs: list[Tensor], others: list[Tensor]
) -> "ModelProto":
    """Each axis on which `others` differ from `inputs` stays open: the number of photos, and their size."""
    free = [
        {axis: "photos" for axis, length in enumerate(one.shape) if length != other.shape[axis]}
        for one, other in zip(inputs, others, strict=True)
    ]
    free[0] |= {2: "height", 3: "width"}
    with only_errors("torch.onnx"), warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Call(network, function).eval(),
            ([tensor.clone() for tensor in inputs],),
            input_names=["photos"],
            output_names=list(MAP_NAMES),
            dynamic_shapes=(free,),
            opset_version=OPSET,
            dynamo=True,
            optimize=False,  # A third of the time, for what a runtime does on loading.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _tidy(model.graph)
    return model


def _tidy(graph: "GraphProto") -> None:
    from onnx import helper

    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info)}
    for node in graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            types[node.output[0]] = node.attribute[0].t.data_type
        # onnxruntime warns of each CastLike among constants.
        if node.op_type == "CastLike" and types.get(node.input[1]):
            node.op_type = "Cast"
            node.attribute.append(helper.make_attribute("to", types[node.input.pop()]))


def _put_in(graph: "GraphProto", level: "GraphProto") -> None:
    """Replace each stand-in node by a copy of `level`. The copies share their weights with the survey."""
    from onnx import compose, helper

    def joined(sources: Any, targets: Any) -> list[Any]:
        return [helper.make_node("Identity", [a], [b]) for a, b in zip(sources, targets, strict=True)]

    known = {tensor.name: tensor for tensor in graph.initializer}
    own = [tensor.name for tensor in level.initializer]
    shared = [
        tensor.name if known.get(tensor.name) == tensor else f"level/{tensor.name}" for tensor in level.initializer
    ]
    for tensor, name in zip(level.initializer, shared, strict=True):
        if name not in known:
            graph.initializer.append(tensor)
            graph.initializer[-1].name = name

    nodes = []
    for node in graph.node:
        if node.domain != _DOMAIN:
            nodes.append(node)
            continue
        prefix = f"{node.name}/"
        copy = compose.add_prefix_graph(level, prefix)
        nodes += joined([*node.input, *shared], [*(value.name for value in copy.input), *(prefix + n for n in own)])
        nodes += [*copy.node, *joined((value.name for value in copy.output), node.output)]
    del graph.node[:]
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    weights = [tensor for tensor in graph.initializer if tensor.name in used]
    del graph.initializer[:]
    graph.initializer.extend(weights)
