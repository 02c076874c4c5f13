import pytest
import torch

from svbrdf.edits import Edits
from svbrdf.errors import UserError
from svbrdf.material import Material
from svbrdf.material.finishing import finish
from svbrdf.prediction.highlights import heal_highlight
from tests.material.test_finishing import SIZE, X, Y, bricks, grain, material_of

DISTANCE = torch.hypot(X - 0.1, Y + 0.2)
HOLE = (DISTANCE < 0.3)[None]


def spoilt(material, hole):
    return material.mixed(Material.uniform(material.size, (1, 0, 0), 0, 1), hole.float())


def correlation(one, other):
    return torch.corrcoef(torch.stack([one.flatten(), other.flatten()]))[0, 1].item()


@pytest.mark.parametrize("degrees", [0, 35])
def test_joints_carry_on_in_every_map_and_the_rest_stays(degrees):
    pattern = bricks(4.5, 3.4, bond=0.5, degrees=degrees)
    truth, height = material_of(pattern), pattern[None] / 48
    given = spoilt(truth, HOLE)
    finished = finish(given.with_extras(height=height.where(~HOLE, 1)), edits=Edits(heal=HOLE))
    for ours, theirs in zip((*finished.material.maps[:3], finished.height), (*truth.maps[:3], height), strict=True):
        assert correlation(ours[:1][HOLE], theirs[:1][HOLE]) > 0.9
    for ours, theirs in zip(finished.material.maps, given.maps, strict=True):
        assert torch.equal(ours[:, DISTANCE > 0.36], theirs[:, DISTANCE > 0.36])
    assert finished.material.specular.max() < 0.05
    assert finished.healed["boxes"] == [pytest.approx([0.4, 0.45, 0.7, 0.75], abs=0.015)]


def test_grain_keeps_its_strength_under_uneven_light_and_a_lone_mark_is_not_copied():
    truth = material_of(0.5 + 0.1 * grain() + 2 * (torch.hypot(X + 0.6, Y - 0.5) < 0.07), 1 + 0.5 * X)
    healed = finish(spoilt(truth, HOLE), edits=Edits(heal=HOLE)).material
    assert healed.roughness[HOLE].std() == pytest.approx(truth.roughness[HOLE].std().item(), rel=0.2)
    for half in (X < 0.1, X > 0.1):
        assert healed.diffuse[0][HOLE[0] & half].mean() == pytest.approx(
            truth.diffuse[0][HOLE[0] & half].mean().item(), rel=0.06
        )


def test_threads_finer_than_the_working_size_meet_and_a_hole_at_the_edge_is_filled():
    x, y = torch.meshgrid(torch.arange(600.0), torch.arange(500.0), indexing="xy")
    truth = material_of(0.5 + 0.25 * (torch.sin(x * 2 * torch.pi / 5) + torch.sin(y * 2 * torch.pi / 7)))
    hole = (torch.hypot(x - 20, y - 250) < 90)[None]
    healed = finish(spoilt(truth, hole), edits=Edits(heal=hole[:, ::2, ::2] | hole[:, 1::2, 1::2])).material
    assert correlation(healed.roughness[hole], truth.roughness[hole]) > 0.9 and healed.specular.max() < 0.05


def test_a_tile_goes_on_tiling_when_the_hole_is_on_its_border():
    truth = material_of(bricks(4, 4) - 0.04 * grain())
    hole = HOLE.roll(40, 2)
    healed = finish(spoilt(truth, hole), expect_tiling=True, edits=Edits(heal=hole)).material
    assert (healed.diffuse - truth.diffuse).abs().max() < 0.02


@pytest.mark.parametrize(
    ("size", "mask", "message"),
    [
        (SIZE, torch.ones(3, 3), "too little of the surface"),
        ((8, 40), torch.eye(8), "too small to heal"),
        (SIZE, torch.ones(3, 8, 8), "one channel"),
        (SIZE, torch.full((8, 8), torch.nan), "from 0 to 1"),
        (SIZE, "mask.png", "read_mask"),
    ],
)
def test_what_cannot_be_healed_is_refused(size, mask, message):
    with pytest.raises(UserError, match=message):
        finish(Material.uniform(size), edits=Edits(heal=mask))


def test_a_healed_height_has_no_cliff_and_stays_as_it_was_elsewhere():
    pattern = 0.5 + 0.1 * grain(cell=4)
    height = (pattern / 48 + 0.1 * X**2 + 0.05 * Y)[None]
    given = material_of(pattern).with_extras(height=height.where(~HOLE, -1))
    healed = finish(given, edits=Edits(heal=HOLE)).height
    assert torch.equal(healed[:, DISTANCE > 0.45], height[:, DISTANCE > 0.45])
    assert all(healed.diff(dim=axis).abs().max() < 1.3 * height.diff(dim=axis).abs().max() for axis in (1, 2))


def test_the_highlights_healing_copies_nothing_that_the_user_heals():
    stain = ((DISTANCE > 0.4) & (X > -0.4))[None].float()

    def stain_in_highlight(flaws):
        material = material_of(0.5 + 0.1 * grain() * (DISTANCE > 0.3))
        material.specular.add_(0.01 * stain * grain(seed=1))
        heal_highlight(material, HOLE.float(), HOLE.float(), flaws)
        return material.specular[0][DISTANCE < 0.25].std()

    assert stain_in_highlight(stain) < 0.1 * stain_in_highlight(None)
