import dataclasses

import pytest
import torch

from svbrdf.config import load_config
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.material import Material, normal_from_tilt
from svbrdf.models.shared.cues import read_cues
from svbrdf.models.shared.layers import gradient
from svbrdf.models.shared.light import LightEstimate
from svbrdf.models.shared.normal_unet import NormalUNet
from svbrdf.models.shared.texture import block_statistics, summarise
from svbrdf.render import standard, surface_points
from svbrdf.training.distributed import World
from svbrdf.training.trainer import Trainer, new_network
from tests.settings import network_config

POINTS = surface_points((64, 64))[None]
MIRRORS = {
    "left-right": (lambda image: image.flip(-1), [[-1, 0, 0], [0, 1, 0], [0, 0, 1]]),
    "top-bottom": (lambda image: image.flip(-2), [[1, 0, 0], [0, -1, 0], [0, 0, 1]]),
    "transpose": (lambda image: image.mT, [[0, -1, 0], [-1, 0, 0], [0, 0, 1]]),
}


def cues_of(photos, flash):
    count = photos.shape[1]
    return read_cues(photos, POINTS, LightEstimate(flash, flash, torch.zeros(1, count), torch.zeros(1, count, 4)))


@pytest.mark.parametrize("mirror", MIRRORS)
def test_mirrored_photos_give_mirrored_normals_also_after_learning(mirror):
    torch.manual_seed(0)
    network = NormalUNet(network_config(relief_widths=(32, 12, 16)))
    photos, flash = torch.rand(1, 2, 3, 64, 64), torch.tensor([[[0.1, 0.2, 0.4], [-0.2, 0.05, 0.3]]])

    def normals(photos, flash):
        cues, each = cues_of(photos, flash)
        return network(cues, each, torch.cat([summarise(block_statistics(cues)), torch.ones(1, 2, 1, 1)], dim=1))

    optimizer, start = torch.optim.SGD(network.parameters(), 0.3), normals(photos, flash).detach()
    for _ in range(3):
        optimizer.zero_grad()
        (normals(photos, flash)[:, :2] - photos[:, 0, :2]).square().mean().backward()
        optimizer.step()
    learnt = normals(photos, flash)
    assert (learnt - start).abs().mean() > 0.005

    move, matrix = MIRRORS[mirror][0], torch.tensor(MIRRORS[mirror][1]).float()
    expected = torch.einsum("ij,bjhw->bihw", matrix, move(learnt))
    torch.testing.assert_close(normals(move(photos), flash @ matrix), expected, atol=2e-4, rtol=0)


def test_shading_is_aligned_with_the_light_and_a_pattern_is_not():
    noise = torch.nn.functional.avg_pool2d(torch.randn(1, 1, 66, 66, generator=torch.Generator().manual_seed(0)), 3, 1)
    plain = Material.uniform((64, 64), 0.3, 0.7)
    bumpy = dataclasses.replace(plain, normal=normal_from_tilt(0.3 * gradient(noise)[0]))
    printed = dataclasses.replace(plain, diffuse=plain.diffuse * (1 + 0.2 * noise[0]))
    flash = torch.tensor([[[0, 0, 1 / standard.DISTANCE]]])
    shaded, patterned = (
        summarise(block_statistics(cues_of(standard.capture_photos(material, 1)[None], flash)[0]))[0, 0].item()
        for material in (bumpy, printed)
    )
    assert shaded > 1 and abs(patterned) < 0.3


def test_training_only_the_normals_leaves_the_rest_as_it_was():
    config = load_config("compact-smoke", {"train.part": "normals", "loss.kind": "maps"})
    trainer = Trainer(config, new_network(config), Library(config), World(torch.device("cpu")))
    before = trainer.state_dict()
    for _ in range(2):
        trainer.train_step(0)
    after = trainer.state_dict()
    changed = {name for name, value in before.items() if not value.equal(after[name]) and "optimizer" not in name}
    assert changed == {name for name in before if ".relief." in name}


def test_only_a_paired_network_can_learn_the_normals_alone():
    with pytest.raises(UserError, match=r"network\.normals=paired"):
        new_network(load_config("cpu", {"train.part": "normals"}))
