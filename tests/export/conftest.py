import shutil
from pathlib import Path

import pytest
import torch

from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import surface_points


@pytest.fixture(scope="session")
def node_modules():
    folder = Path(__file__).resolve().parents[1] / "node_modules"
    if not (shutil.which("node") and (folder / "gltf-validator").is_dir() and (folder / "three").is_dir()):
        pytest.skip("needs Node.js and `npm ci --prefix tests`")
    return folder


@pytest.fixture(scope="session")
def dome():
    """64 × 96: a grey dome in the middle, a red top left corner and a golden bottom right one."""
    size = (64, 96)
    xy = surface_points(size)[:2]
    color, metalness = torch.full((3, *size), 0.5), torch.zeros(1, *size)
    color[:, :12, :12] = torch.tensor([0.8, 0.02, 0.02])[:, None, None]
    color[:, -12:, -12:] = torch.tensor([0.9, 0.6, 0.2])[:, None, None]
    metalness[:, -12:, -12:] = 1
    normal = normal_from_tilt(1.5 * xy * (xy.norm(dim=0) < 0.5))
    return Material.from_metalness(normal, color, 0.8 - 0.4 * metalness, metalness)


@pytest.fixture(scope="session")
def leaf(dome):
    """The dome, with a hole of 16 × 16 pixels at the bottom left."""
    opacity = torch.ones(1, *dome.size)
    opacity[:, -20:-4, 4:20] = 0
    return dome.with_extras(opacity=opacity)


@pytest.fixture(scope="session")
def veil(dome):
    return dome.with_extras(opacity=torch.full((1, *dome.size), 0.4))


@pytest.fixture(scope="session")
def awkward_name():
    return "3 chênes; <a> & \"b\" 'c' @d@ \\ {{e}} 木"
