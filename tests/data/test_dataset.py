import pickle

import pytest
import torch
from torch.utils.data import DataLoader

from examples.own_loop import fit
from svbrdf.data.dataset import MaterialDataset
from svbrdf.io.materials.strips import write_strip
from svbrdf.render import render


@pytest.fixture(scope="module")
def strips(tmp_path_factory, make_material):
    folder = tmp_path_factory.mktemp("strips")
    for seed in range(4):
        material = make_material((48, 48), seed)
        write_strip(folder / f"{seed}.png", material, torch.stack([material.diffuse, material.diffuse / 2]))
    return folder


def test_workers_give_batches_of_photos_and_materials_that_differ_each_epoch(strips):
    loader = DataLoader(MaterialDataset(strips, "smoke", photos=2), batch_size=2, num_workers=2)
    batches = [*loader, *loader]
    assert [(photos.shape, truth.roughness.shape) for photos, truth in batches] == [
        ((2, 2, 3, 32, 32), (2, 1, 32, 32))
    ] * 4
    assert len(torch.cat([photos for photos, _ in batches]).flatten(1).unique(dim=0)) == 8


def test_the_file_feed_gives_the_strips_photos(strips):
    dataset = MaterialDataset(strips, "smoke", ["data.feed=files"], photos=2)
    assert dataset.names == ["0", "1", "2", "3"]
    for photos, material in dataset:
        torch.testing.assert_close(photos[1], material.diffuse / 2, atol=0.015, rtol=0)


def test_a_seeded_item_is_always_the_same_and_needs_no_files():
    dataset = MaterialDataset(config="smoke", seed=1)
    assert len(dataset) == 16 and torch.equal(dataset[3][0], pickle.loads(pickle.dumps(dataset))[3][0])
    assert not torch.equal(dataset[3][1].diffuse, dataset[4][1].diffuse)


@pytest.mark.parametrize("scene", ["flash", "phone", "daylight", "ambient", "paper-2019", "paper-2020"])
def test_the_lights_of_every_scene_come_in_batches(strips, scene):
    settings = {"scene.name": scene, "scene.phone": 0, "scene.no_flash": 0, "scene.misalign": 0}
    dataset = MaterialDataset(strips, "smoke", settings, photos=2, seed=0, lights=True)
    photos, truth, lights, points = next(iter(DataLoader(dataset, batch_size=3)))
    renders = render(truth[:, None], lights, points[:, None]).clamp(0, 1)
    assert lights.light.shape == lights.camera.shape == (3, 2, 3) and renders.shape == photos.shape
    assert scene != "flash" or (renders - photos).abs().max() < 0.01


def test_running_workers_follow_the_step(strips):
    dataset = MaterialDataset(strips, "smoke", photos=1, seed=0)
    loader, epochs = DataLoader(dataset, batch_size=4, num_workers=1, persistent_workers=True), []
    for dataset.step in (0, 1, 0):
        epochs += [photos for photos, _ in loader]
    assert torch.equal(epochs[0], epochs[2]) and not torch.equal(epochs[0], epochs[1])


def test_the_examples_loop_learns(strips):
    torch.manual_seed(0)
    losses = fit(MaterialDataset(strips, "smoke", ["augment.enabled=false"], photos=1), epochs=6)
    assert min(losses[-3:]) < 0.9 * losses[0]
