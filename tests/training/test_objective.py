from dataclasses import replace
from unittest import mock

import pytest
import torch

from svbrdf.config import load_config
from svbrdf.data.library import Library
from svbrdf.losses import detail_losses
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import Scene, surface_points
from svbrdf.render.sensor import Sensor
from svbrdf.training.distributed import World
from svbrdf.training.objective import Views, as_seen, flattened, relit_error
from svbrdf.training.trainer import Trainer, new_network

PLACES = [[(0, 0, 4), (1, 0.5, 4)]]
VIEWS = Views(Scene.point(PLACES, PLACES, 40), torch.ones(1, 1, 1, 1), None, None)


def grainy(seed, slope=0.1):
    tilt = slope * torch.randn(1, 2, 32, 32, generator=torch.Generator().manual_seed(seed))
    return replace(Material.uniform((32, 32), 0.2, 0.3)[None], normal=normal_from_tilt(tilt))


def test_relighting_scores_the_maps_under_the_exposure_that_they_assume():
    truth, points, one = grainy(0), surface_points((32, 32))[None], torch.ones(1, 1, 1, 1)
    darker = replace(truth, diffuse=truth.diffuse / 2, specular=truth.specular / 2)
    assert relit_error(truth, truth, points, one, VIEWS) < 0.002
    assert relit_error(darker, truth, points, 2 * one, VIEWS) < 0.01 < relit_error(darker, truth, points, one, VIEWS)


def test_the_target_keeps_the_cameras_white_balance():
    warm = Sensor(white_balance=torch.tensor([1.1, 1, 0.8])[:, None, None], bits=None)
    seen = as_seen(grainy(0), replace(VIEWS, look=warm))
    assert seen.diffuse[0, :, 0, 0].tolist() == pytest.approx([0.22, 0.2, 0.16], abs=1e-4)


def test_flattening_turns_slopes_into_roughness():
    flat = flattened(grainy(0), 2)
    assert not flat.normal[:, :2].any()
    assert flat.roughness.mean().item() == pytest.approx((0.3**4 + 2 * 0.1**2) ** 0.25, rel=0.02)


def test_a_blank_has_less_error_than_a_wrong_grain_but_not_its_steepness():
    blank, wrong = (detail_losses(guess, grainy(0)) for guess in (grainy(1, 0), grainy(1)))
    assert blank["relief"] < wrong["relief"] and wrong["steepness"] < 0.1 * blank["steepness"]


@pytest.mark.parametrize(("batch", "processes"), [(5, 2), (4, 3)])
def test_any_number_of_processes_has_the_loss_and_the_gradient_of_one(batch, processes):
    """With 4 samples on 3 processes, the third has no window."""
    config = load_config("smoke", {"train.batch": batch, "data.procedural_count": 2, "speed.precision": "float32"})

    def step(rank, size):
        trainer = Trainer(config, new_network(config), Library(config), World(torch.device("cpu"), rank, size))
        trainer._update = lambda: torch.zeros(())
        terms = trainer.train_step(0)
        return terms | {"gradient": torch.cat([parameter.grad.flatten() for parameter in trainer.network.parameters()])}

    with mock.patch("torch.nn.parallel.DistributedDataParallel", lambda network, **_: network):
        parts = [step(rank, processes) for rank in range(processes)]
    for name, whole in step(0, 1).items():
        assert (sum(part[name] for part in parts) / processes - whole).norm() <= 1e-3 * whole.norm(), name
