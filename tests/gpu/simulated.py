"""A stand-in for a CUDA GPU: `python -m tests.gpu.simulated MODULE` runs a module as if the machine had one.

Its tensors say that they are on `cuda:0` and hold their values on the CPU, and they refuse to mix with the host's
tensors and generators. A graph refuses to capture a wait, and replays its operations on the same memory.
It shows nothing of CUDA's kernels, autocast, compiler, streams, memory or speed.
"""

import contextlib
import runpy
import sys
import types
from typing import ClassVar

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten
GPU = torch.device("cuda", 0)
COPIES = {aten.copy_.default, aten._to_copy.default}
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default}
WAITS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class OnGpu(torch.Tensor):
    """Below Python it passes for a meta tensor, of which autograd asks no driver."""

    device, is_cuda, is_meta = GPU, True, False
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device="meta"
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return dispatch(operation, arguments, options or {})

    def new_tensor(self, data, dtype=None):
        return torch.tensor(data, dtype=dtype or self.dtype).to(GPU)

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnGpu({self.held})"


class Device(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        return dispatch(operation, arguments, options or {})


class Generator(torch.Generator):
    on_gpu: ClassVar = {}
    """By address, since an operation gets a new Python object for the same generator."""

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        cls.on_gpu[generator._cdata] = torch.device(device).type == "cuda"
        return generator

    def __init__(self, device="cpu"):
        pass

    @property
    def device(self):
        return GPU if self.on_gpu[self._cdata] else torch.device("cpu")


class Graph:
    recording = None

    def __init__(self):
        self.calls, self.before = [], []

    @contextlib.contextmanager
    def capture(self, pool=None, stream=None, **_):
        """Capturing computes nothing, so what it changed is put back."""
        Graph.recording, self.shared = self, pool
        try:
            yield
        finally:
            Graph.recording = None
        for tensor, value in reversed(self.before):
            tensor.copy_(value)

    def pool(self):
        return self.shared or id(self)

    def replay(self):
        for operation, arguments, options, outputs in self.calls:
            for old, new in zip(tree_leaves(outputs), tree_leaves(operation(*arguments, **options)), strict=True):
                if isinstance(old, torch.Tensor) and old is not new:
                    old.copy_(new)


def waits(operation, arguments):
    if operation in INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in arguments[1])
    return bool(WAITS & set(operation.tags))


def dispatch(operation, arguments, options):
    tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
    from_gpu = any(isinstance(x, OnGpu) for x in tensors)
    to_gpu = options["device"].type != "cpu" if options.get("device") else from_gpu
    if options.get("generator") and Generator.on_gpu[options["generator"]._cdata] != to_gpu:
        raise RuntimeError(f"{operation} has another device's generator")
    if not from_gpu and not to_gpu:
        return operation(*arguments, **options)

    host = [x for x in tensors if not isinstance(x, OnGpu) and (x.dim() or operation in COPIES)]
    if host and operation not in COPIES and not (operation in INDEXING and isinstance(arguments[0], OnGpu)):
        raise RuntimeError(f"{operation} mixes tensors of the host and of the GPU")
    held, settings = tree_map(lambda x: x.held if isinstance(x, OnGpu) else x, (arguments, options))
    if settings.get("device"):
        settings["device"] = torch.device("cpu")

    if graph := Graph.recording:
        if host or not to_gpu or waits(operation, arguments):
            raise RuntimeError(f"{operation} waits for the GPU or the host, which a graph cannot capture")
        for argument, value in zip(operation._schema.arguments, held, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                graph.before += [(x, x.clone()) for x in tree_leaves(value)]
    outputs = operation(*held, **settings)
    if graph and not operation.is_view:
        graph.calls.append((operation, held, settings, outputs))
    if not to_gpu or (operation is aten.copy_.default and not isinstance(arguments[0], OnGpu)):
        return outputs
    return return_and_correct_aliasing(operation, arguments, options, tree_map_only(torch.Tensor, OnGpu, outputs))


def install():
    stream = types.SimpleNamespace(wait_stream=lambda other: None)
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)
    torch.autograd.set_multithreading_enabled(False)
    torch.__future__.set_swap_module_params_on_conversion(True)
    torch.Generator = Generator
    torch.Tensor.pin_memory = lambda tensor: tensor
    vars(torch.cuda).update(
        get_device_name=lambda device=None: "Simulated GPU",
        _lazy_init=lambda: None,
        is_available=lambda: True,
        device_count=lambda: 1,
        _exchange_device=lambda index: 0,
        _maybe_exchange_device=lambda index: 0,
        is_bf16_supported=lambda **_: True,
        is_current_stream_capturing=lambda: Graph.recording is not None,
        manual_seed=torch.default_generator.manual_seed,
        get_rng_state=lambda _: torch.get_rng_state(),
        set_rng_state=lambda state, _: torch.set_rng_state(state),
        Stream=lambda: stream,
        current_stream=lambda: stream,
        stream=lambda _: contextlib.nullcontext(),
        CUDAGraph=Graph,
        graph=Graph.capture,
    )


if __name__ == "__main__":
    install()
    del sys.argv[0]
    with Device():
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
