import dataclasses

import pytest
import torch

from svbrdf.material import Material, normal_from_tilt
from svbrdf.material.height import height_from_normals
from svbrdf.models.compact.guesses import height_guesses, height_tilt
from svbrdf.models.shared.cues import read_cues
from svbrdf.models.shared.light import LightEstimate
from svbrdf.render import standard, surface_points

POINTS = surface_points((96, 96))
HILLS = torch.sin(40 * POINTS[0]) * torch.sin(35 * POINTS[1])
TILT = -0.2 * torch.stack(
    [torch.cos(40 * POINTS[0]) * torch.sin(35 * POINTS[1]), torch.sin(40 * POINTS[0]) * torch.cos(35 * POINTS[1])]
)


@pytest.mark.parametrize("cue", ["dark hollows", "shading"])
def test_each_kind_of_guess_has_the_sign_and_shape_of_the_height(cue):
    material = Material.uniform((96, 96), 0.3, 0.7)
    if cue == "shading":
        material = dataclasses.replace(material, normal=normal_from_tilt(TILT))
        assert torch.cosine_similarity(height_from_normals(material.normal).flatten(), HILLS.flatten(), dim=0) > 0.9
    else:
        material = dataclasses.replace(material, diffuse=material.diffuse * (1 + 0.2 * HILLS))
    flash = torch.tensor([[[0, 0, 1 / standard.DISTANCE]]])
    light = LightEstimate(flash, flash, torch.zeros(1, 1), torch.zeros(1, 1, 4))
    guesses = height_guesses(read_cues(standard.capture_photos(material, 1)[None], POINTS[None], light)[0])
    gains = (torch.arange(8) % 2 == (cue == "shading")).float()[None, :, None, None]
    assert torch.cosine_similarity(height_tilt(guesses, gains).flatten(), TILT.flatten(), dim=0) > 0.55
