import dataclasses
import math

import cv2
import numpy as np
import pytest
import torch

import svbrdf
from svbrdf.data.draws import Draws, draw_table, generator_for, noise_bank
from svbrdf.data.environments import read_panoramas
from svbrdf.data.feeds import draw_shoot
from svbrdf.errors import UserError
from svbrdf.material import Material, normal_from_tilt
from svbrdf.metrics import rmse, shown
from svbrdf.render import Scene, irradiance, render, surface_points
from svbrdf.render.environment import far_lights, made_up_sky, texel_directions
from tests.settings import scene_config


def write_sun(path, row=20, column=48):
    """A black sky of 128 × 256 pixels with one bright one."""
    pixels = np.zeros((128, 256, 3), np.float32)
    pixels[row, column] = 5000
    cv2.imwrite(str(path), pixels)
    return path


@pytest.mark.parametrize("count", [1, 3, 19])
def test_lights_that_shine_together_add_up_with_one_ambient(make_material, count):
    materials = Material.stack([make_material(seed=seed) for seed in range(2)])[:, None]
    lights, intensity = torch.rand(2, 4, count, 3) + torch.tensor([0, 0, 2]), torch.rand(count, 3).requires_grad_()
    scene = Scene(light=lights, camera=torch.tensor([0, 0, 3.0]), intensity=intensity, ambient=torch.tensor([0.2]))
    singles = [
        dataclasses.replace(scene, light=lights[:, :, i], intensity=intensity[i], ambient=scene.ambient / count)
        for i in range(count)
    ]
    together, points = dataclasses.replace(scene, together=True), surface_points((32, 32))
    torch.testing.assert_close(render(materials, together), sum(render(materials, each) for each in singles))
    torch.testing.assert_close(irradiance(together, points), sum(irradiance(each, points) for each in singles))
    assert torch.autograd.grad(render(materials, together).sum(), intensity)[0].min() > 0


@pytest.mark.parametrize(("roughness", "most"), [(0.2, 0.025), (0.5, 0.006)])
def test_a_few_lights_stand_for_every_pixel_of_a_panorama(roughness, most):
    dome = normal_from_tilt(0.6 * surface_points((12, 12))[:2])
    material = dataclasses.replace(Material.uniform((12, 12), 0.1, roughness), normal=dome)
    for seed in range(3):
        sky, towards = made_up_sky(generator_for(seed)), texel_directions()[:32].flatten(0, 1)
        power = sky[:, :32].flatten(1).T * towards[:, :2].norm(dim=1, keepdim=True)
        few = dataclasses.replace(far_lights(sky, 32), camera=torch.tensor([0, 0, 4.0]))
        intensity = power * math.pi / (power * towards[:, 2:]).sum(0)
        every = Scene(light=towards, camera=few.camera, intensity=intensity, directional=True)
        assert rmse(shown(render(material, few)), shown(render(material, every).sum(0))) < most


def test_a_sun_in_a_file_lights_a_floor_and_a_wall_from_where_it_stands(tmp_path):
    (panorama,) = read_panoramas([write_sun(tmp_path / "sun.hdr", row=42, column=64)]).values()
    # It stands 30° high, a quarter turn to the left of the panorama's middle, which is +Y.
    floor, wall = far_lights(panorama, 8), far_lights(panorama, 8, wall=math.pi)
    torch.testing.assert_close(floor.main_light, torch.tensor([-0.866, 0, 0.5]), atol=0.03, rtol=0)
    torch.testing.assert_close(wall.main_light, torch.tensor([0, 0.5, 0.866]), atol=0.03, rtol=0)
    torch.testing.assert_close(irradiance(floor, surface_points((1, 1))).flatten(), torch.full((3,), math.pi))


def test_the_scene_tells_the_side_that_its_light_comes_from(tmp_path):
    config = scene_config(name="environment", environments=str(write_sun(tmp_path / "sun.hdr")), lights=4, phone=0)
    shoot = draw_shoot(Draws(draw_table(0, 0, 16), noise_bank(0, 16)), config, 2, 16)
    lit = shoot.scene.intensity[:, 0, 0, 0] > 3
    leaning = dataclasses.replace(
        Material.uniform((1, 1))[None], normal=normal_from_tilt(shoot.sun[..., None, None] / 4)
    )
    assert lit.sum() > 4 and (render(leaning, shoot.scene[:, 0])[lit] > 0.5).all()
    assert not torch.allclose(shoot.scene.light[:, 0], shoot.scene.light[:, 1])


def test_a_bad_panorama_is_named(tmp_path, caplog):
    with pytest.raises(UserError, match="no panorama in"):
        read_panoramas([tmp_path])
    cv2.imwrite(str(tmp_path / "ball.hdr"), np.ones((16, 16, 3), np.float32))
    (tmp_path / "cut.hdr").write_bytes(write_sun(tmp_path / "sun.hdr").read_bytes()[:90])
    assert list(read_panoramas([tmp_path])) == [tmp_path / "sun.hdr"]
    assert "ball.hdr is no panorama" in caplog.text and "cut.hdr" in caplog.text


def test_a_run_learns_from_panoramas_and_is_tested_under_them(cli, make_material, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hdr").mkdir()
    write_sun(tmp_path / "hdr/sun.hdr")
    settings = {"scene.name": "environment", "scene.environments": "hdr", "data.val_count": 0, "scene.lights": 4}
    run = svbrdf.train("run", "smoke", settings | {"data.procedural_count": 2}, steps=2).folder
    assert not svbrdf.Predictor.load(run).expects_flash and str(tmp_path / "hdr") in (run / "config.yaml").read_text()

    svbrdf.write_material("set/a", make_material())
    options = {"model": run, "predictions": {"truth": "set"}, "size": 32, "scene": "environment", "figure": "a"}
    for relight in ("hdr", "skies"):
        methods = svbrdf.test("set", "report", relight=relight, **options).metrics["methods"]
        ours, truth = (method["photos"]["1"]["mean"] for method in methods.values())
        assert truth["environment_rmse"] < 1e-3 < ours["environment_rmse"] != ours["relight_rmse"]
    assert "Environment 2" in (tmp_path / "report/index.html").read_text()
