"""What a step leaves current in CUDA, on a stand-in for its streams and devices."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch

from svbrdf.training import distributed, graphs


def test_a_failed_capture_leaves_the_stream_as_it_was(monkeypatch):
    streams = [SimpleNamespace(name="default")]

    @contextmanager
    def stream(chosen):
        before, streams[0] = streams[0], chosen
        try:
            yield
        finally:
            streams[0] = before

    @contextmanager
    def graph(graph, pool, stream, **_):
        """As PyTorch's, which ends the capture before it restores the stream."""
        streams[0] = stream
        yield
        raise RuntimeError("the capture was invalidated")

    for name, value in {"Stream": object, "CUDAGraph": object, "stream": stream, "graph": graph}.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(graphs, "STEPS_BEFORE_CAPTURE", 0)
    with pytest.raises(RuntimeError, match="invalidated"):
        graphs.Graphs().run(lambda photos: {}, 1)
    assert streams[0].name == "default"


@pytest.mark.parametrize(("name", "index"), [("cuda:1", 1), ("cuda", -1), ("cpu", -1)])
def test_a_run_makes_its_gpu_current(monkeypatch, name, index):
    """PyTorch takes -1 to mean that the current GPU stays."""
    asked = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "device", lambda chosen: nullcontext(asked.append(chosen)))
    with distributed.join_world(name) as world:
        assert asked == [index] and world.device == torch.device(name)
