"""Each fast path against the plain one, on values and gradients."""

import functools
import os
import shutil
import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from svbrdf import compiling
from svbrdf.adam import AdamW
from svbrdf.config import OptimizerConfig, load_config
from svbrdf.data import feeds
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import feed
from svbrdf.data.library import Library
from svbrdf.data.pool import Pool
from svbrdf.losses import draw_probes, material_loss
from svbrdf.material import Material
from svbrdf.render import surface_points
from svbrdf.training import trainer as trainer_module
from svbrdf.training.distributed import World
from svbrdf.training.optimizer import Muon, orthogonalise, rate_factor
from svbrdf.training.trainer import Trainer, new_network

CPU = torch.device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def compiler():
    if not shutil.which(os.environ.get("CXX", "c++")):
        pytest.skip("torch.compile needs a C++ compiler")


def steps(count=1, device=CPU, fused=False, **settings):
    return last_step(new_trainer(device, **{"speed.compile": fused}, **settings), count)


def last_step(trainer, count):
    """Its loss, and all its gradients."""
    losses = [trainer.train_step(0)["total"].item() for _ in range(count)]
    return losses[-1], torch.cat([p.grad.flatten() for p in trainer.network.parameters()]).cpu()


def assert_alike(fast, plain, tolerance):
    assert fast[0] == pytest.approx(plain[0], rel=tolerance / 10)
    assert (fast[1] - plain[1]).norm() < tolerance * plain[1].norm()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"network.kind": "compact"}], ids=["default", "compact"])
def test_a_compiled_step_is_the_plain_step(compiler, settings):
    assert_alike(steps(fused=True, **settings), steps(**settings), 0.01)


def test_traced_steps_are_the_plain_ones_in_a_bounded_number_of_graphs(monkeypatch):
    graphs = []
    traced = functools.cache(lambda f: torch.compile(f, dynamic=False, backend=lambda g, _: graphs.append(g) or g))
    monkeypatch.setattr(compiling, "compiled", traced)
    torch.compiler.reset()
    config = load_config("smoke", {"scene.photos": [1, 2], "scene.fewest_share": 0, "speed.precision": "float32"})
    fast, plain = (Trainer(config, new_network(config), Library(config), World(CPU)) for _ in range(2))
    fast.compiled = True
    assert_alike(last_step(fast, 1), last_step(plain, 1), 0.01)
    last_step(fast, 11)
    # The photos and their cues compile once for each number. Nine functions or block sizes serve all numbers, and
    # the four of them that take cues may compile again for a single photo's.
    assert 2 * 2 + 9 <= len(graphs) <= 2 * 2 + 9 + 4
    compiled = len(graphs)
    last_step(fast, 6)
    assert len(graphs) == compiled


@pytest.mark.parametrize("settings", [{}, {"network.kind": "compact"}], ids=["default", "compact"])
def test_bfloat16_is_close_to_float32(settings):
    assert_alike(steps(**{"speed.precision": "bfloat16"}, **settings), steps(**settings), 0.05)


def test_the_fused_loss_is_the_plain_one_and_stores_no_image_for_each_light(compiler, make_material):
    config = load_config("paper-2018").loss
    probes, points = draw_probes(Draws(draw_table(0, 0, 1)), config, 32), surface_points((32, 32))[None]

    def run(loss):
        maps, stored = [image[None].requires_grad_() for image in make_material(seed=1).maps], []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: stored.append(x.numel()) or x, lambda x: x):
            total = loss(Material(*maps), make_material()[None], points, probes, config)["total"]
        return total.item(), torch.cat([g.flatten() for g in torch.autograd.grad(total, maps)]), max(stored)

    fused, plain = run(compiling.compiling(CPU)(material_loss)), run(material_loss)
    assert_alike(fused, plain, 1e-3)
    assert fused[2] <= 3 * 32 * 32 and plain[2] == 9 * 3 * 32 * 32


def test_without_a_compiler_training_goes_on_after_one_line(tmp_path):
    arguments = ["--config", "smoke", "--device", "cpu", "--steps", "1", "--set", "speed.compile=true"]
    arguments += ["--set", "data.val_count=0", "--set", "data.procedural_count=2", "--out", str(tmp_path / "run")]
    environment = {**os.environ, "CXX": str(tmp_path / "absent"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run(
        [sys.executable, "-m", "svbrdf", "train", *arguments], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0 and result.stderr.count("torch.compile does not work here") == 1
    assert "Traceback" not in result.stderr


def new_trainer(device=CPU, **settings):
    config = load_config(
        "smoke", {"speed.precision": "float32", "scene.photos": 2, "data.procedural_count": 2, **settings}
    )
    return Trainer(config, new_network(config), Library(config), World(device))


def test_a_long_run_compiles_one_more_function_at_each_step_after_the_first_ones(monkeypatch):
    called = set()
    monkeypatch.setattr(compiling, "compiled", lambda function: called.add(function) or function)
    monkeypatch.setattr(trainer_module, "_PLAIN_STEPS", 2)
    trainer, counts = new_trainer(**{"speed.compile": "auto", "train.steps": 4000}), []
    for step in (0, 1, 2, 3, 4, 100):
        trainer.step = step
        trainer.train_step(0)
        counts.append(len(called))
    called.clear()
    trainer = new_trainer()
    trainer.compiled = True
    trainer.train_step(0)
    assert counts == [0, 0, 1, 2, 3, len(called)]


def test_a_failure_of_the_compiler_is_told_and_any_other_is_raised(monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("no kernel for this")

    monkeypatch.setattr(compiling, "compiled", lambda function: fail)
    fast, plain = new_trainer(), new_trainer()
    fast.compiled = True
    assert last_step(fast, 2)[0] == last_step(plain, 2)[0] and caplog.text.count("no kernel for this") == 1
    fast.compiled, fast.feed = True, fail
    with pytest.raises(RuntimeError, match="no kernel"):
        fast.train_step(0)


def test_sixteen_numbers_of_photos_all_run_compiled(monkeypatch):
    monkeypatch.setattr(
        compiling, "compiled", functools.cache(lambda f: torch.compile(f, dynamic=False, backend="eager"))
    )
    marked = compiling.compilable()(lambda photos: photos + torch.compiler.is_compiling())
    with compiling.compiling(CPU):
        assert all(marked(torch.zeros(count)).all() for count in range(1, 17))


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.seen.append(operation)
        return operation(*arguments, **(options or {}))


def test_every_step_runs_the_same_operations_and_none_waits_for_a_value(monkeypatch):
    for module in (feeds, compiling):
        monkeypatch.setattr(module, "may_choose", lambda tensor: False)  # As on a GPU.
    trainer, traces = new_trainer(), []
    for _ in range(2):
        trainer.train_step(0)
        with Operations() as operations:
            trainer._learn(2, real=False)
        traces.append(operations.seen)
    assert traces[0] == traces[1]
    assert not [operation for operation in traces[0] if torch.Tag.data_dependent_output in operation.tags]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"network.kind": "compact"}], ids=["default", "compact"])
def test_from_the_feed_to_the_loss_is_one_graph(settings):
    trainer = new_trainer(**settings)
    trainer.train_step(0)
    torch.compiler.reset()
    whole = torch.compile(trainer.loss, fullgraph=True, dynamic=False, backend="eager")
    torch.testing.assert_close(whole(trainer.draws(), 2), trainer.loss(trainer.draws(), 2), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("scene", ["flash", "phone", "ambient", "paper-2019"])
def test_nothing_in_a_step_reads_a_value_from_the_device(scene):
    """Tensors on the meta device have no values, so reading one raises; so does mixing in one from the host."""
    config, meta = load_config("smoke", {"scene.name": scene, "data.procedural_count": 2}), torch.device("meta")
    draws = Draws(draw_table(0, 0, 2).to(meta), noise_bank(0, 32).to(meta))
    batch = feed(Pool(Library(config), config, meta).atlases(2), draws, config, 2)
    network = new_network(config).to(meta)
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
        material = network(batch.photos, batch.points, batch.lighting).material
    assert material_loss(material, batch.material, batch.points, draw_probes(draws, config.loss, 32), config.loss)[
        "total"
    ].is_meta


def test_orthogonalising_evens_out_singular_values():
    values = torch.linalg.svdvals(
        orthogonalise(torch.randn(3, 48, 16, generator=torch.Generator().manual_seed(0))).float()
    )
    assert values.min() > 0.6 and values.max() < 1.25


@torch.no_grad()
def step_of(optimizer):
    optimizer.step(torch.tensor(0.01), failed=torch.zeros(()))


def test_adamw_is_pytorchs():
    ours, theirs = (torch.nn.Parameter(torch.ones(8, 4)) for _ in range(2))
    unused = torch.nn.Parameter(torch.ones(3))
    our_adam, their_adam = (
        AdamW([unused, ours], (0.8, 0.9), 0.1),
        torch.optim.AdamW([theirs], 0.01, (0.8, 0.9), 1e-8, 0.1),
    )
    for gradient in torch.randn(3, 8, 4):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        step_of(our_adam), their_adam.step()
    assert torch.allclose(ours, theirs) and unused.eq(1).all()


def test_muon_agrees_with_pytorchs_on_a_matrix():
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.zeros(32, 16)) for _ in range(2))
    our_muon, their_muon = Muon([ours], 0.1), torch.optim.Muon([theirs], 0.01, 0.1)
    for gradient in torch.randn(3, 32, 16):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        step_of(our_muon), their_muon.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


def test_padding_matrices_into_fewer_batches_changes_no_update():
    shapes = [(16, 4, 3, 3), (24, 16), (32, 8, 2, 2), (20, 50), (64, 17, 1, 1)]
    results = []
    for padded in (False, True):
        torch.manual_seed(0)
        parameters = [torch.nn.Parameter(torch.zeros(shape)) for shape in shapes]
        optimizer = Muon(parameters, 0.1, padded)
        for _ in range(2):
            for parameter in parameters:
                parameter.grad = torch.randn_like(parameter)
            step_of(optimizer)
        results.append(parameters)
    assert all((a - b).norm() < 0.03 * b.norm() for a, b in zip(*results, strict=True))


def test_the_rate_warms_up_and_decays_to_nothing():
    for schedule, middle, end in (("linear", 0.625, 0), ("cosine", 0.5, 0), ("constant", 1, 1)):
        config = OptimizerConfig(schedule=schedule, warmup_steps=9)
        assert [rate_factor(config, step, step / 100) for step in (0, 50, 100)] == pytest.approx([0.1, middle, end])


@needs_gpu
def test_a_compiled_step_on_a_gpu_is_the_plain_step():
    gpu = torch.device("cuda")
    assert_alike(steps(device=gpu, fused=True), steps(device=gpu), 0.02)
