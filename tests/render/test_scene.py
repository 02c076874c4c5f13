import torch

from svbrdf.render import Scene, render


def test_gradients_reach_the_light_the_camera_and_the_intensity(make_material):
    material = make_material((4, 4)).to(torch.float64)

    def radiance(light, height, intensity):
        return render(material, Scene.point(light, [0.1, 0, height], intensity))

    values = [torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in ([0.3, 0.2, 2.0], 2.5, 24.0)]
    assert torch.autograd.gradcheck(radiance, values, eps=1e-3, atol=1e-3, rtol=1e-2)
