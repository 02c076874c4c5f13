"""`scan` of whole captures under lamps, with every map compared with the truth."""

import json

import pytest
import torch

import svbrdf
from scripts.simulated_scans import stony
from svbrdf.evaluation.captures import relief_scores
from svbrdf.io.photos import read_photo
from svbrdf.material import tilt_from_normal
from svbrdf.material.height import fit_relief, height_from_normals
from svbrdf.material.metalness import to_metalness
from svbrdf.metrics import angle_between
from svbrdf.refinement import measuring
from svbrdf.render import Scene, render
from tests.truth.rigs import lamp_directions, make_sample, path_traced, rendered, write_series

SIDES = ["right", "top", "left", "bottom"]
FAR = 200


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    predictor = svbrdf.Predictor.load()

    def run(photos, towards=None, names=None, **options):
        folder = tmp_path_factory.mktemp("scan")
        write_series(folder / "set", photos, towards, names)
        return svbrdf.scan(folder / "set", folder / "out", model=predictor, **options)

    return run


def degrees(material, sample, region=...):
    return angle_between(material.normal, sample.material.normal)[region].mean().rad2deg().item()


def correlation(a, b):
    return torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].item()


def check_every_map(result, sample, *, lamps, exposure_known=True):
    assert result.setup == "lamp" and not result.problems and not result.left_out
    material, inside = svbrdf.read_material(result.folder), sample.inside
    assert material.size == sample.height.shape
    assert degrees(material, sample) < 3 and degrees(material, sample, inside("boss")) < 4

    color, metalness = to_metalness(material)
    card, paint = (color[:, inside(name)].mean(1) for name in ("card", "paint"))
    assert card.max() / card.min() < 1.04
    assert not exposure_known or card.mean().item() == pytest.approx(0.18, rel=0.12)
    true_paint = sample.color[:, inside("paint")].mean(1)
    assert (paint / card.mean()).tolist() == pytest.approx((true_paint / 0.18).tolist(), rel=0.12, abs=0.05)
    assert metalness[0, inside("metal")].mean() > 0.85 and color[:, inside("metal")].mean() > 0.3
    assert metalness[0, inside("paint") | inside("boss") | inside("gloss") | inside("card")].mean() < 0.01

    matte, gloss = (material.roughness[0, inside(name)].mean().item() for name in ("paint", "gloss"))
    assert matte > gloss + 0.1
    assert lamps < 12 or (matte, gloss) == pytest.approx((0.75, 0.3), abs=0.08)

    levels = read_photo(result.folder / "height.png", "linear").pixels[:1]
    assert correlation(levels, sample.height) > 0.93
    assert correlation(levels, height_from_normals(material.normal)) > 0.995
    assert (fit_relief(levels, material.normal) * levels).std().item() == pytest.approx(
        sample.height.std().item(), rel=0.2
    )


@pytest.mark.parametrize(
    ("seed", "size", "lamps", "distance", "camera"),
    [
        (0, (80, 120), 3, FAR, 6),
        (1, (128, 72), 4, 3.5, 4),
        (2, (88, 88), 6, 6, FAR),
        (3, (72, 144), 12, 4, 3),
        (4, (96, 72), 24, FAR, FAR),
    ],
)
def test_any_rig_with_an_lp_file(scan, seed, size, lamps, distance, camera):
    sample, towards = make_sample(size, seed, boss=1.2), lamp_directions(lamps)
    check_every_map(scan(rendered(sample, towards, distance, camera), towards), sample, lamps=lamps)


@pytest.mark.parametrize(("seed", "lamps", "distance"), [(5, 4, FAR), (6, 12, 5)])
def test_path_traced(scan, seed, lamps, distance):
    pytest.importorskip("mitsuba")
    sample, towards = make_sample((80, 120), seed, boss=1.2), lamp_directions(lamps)
    check_every_map(scan(path_traced(sample, towards, distance), towards), sample, lamps=lamps)


def test_a_near_lamp_by_hand_with_the_exposure_left_to_the_camera(scan):
    sample = make_sample((84, 112), 7, boss=1.2)
    photos = rendered(sample, lamp_directions(4), 4, 5) * torch.tensor([1.2, 0.6, 0.9, 0.5])[:, None, None, None]
    check_every_map(scan(photos, names=SIDES), sample, lamps=4, exposure_known=False)


def test_a_sample_on_black_is_no_phones_and_its_backdrop_is_flat(scan):
    sample = make_sample((112, 144), 8, backdrop=True, boss=1.5)
    result = scan(rendered(sample, lamp_directions(8), 8, 6))
    check_every_map(result, sample, lamps=8, exposure_known=False)
    material, backdrop = svbrdf.read_material(result.folder), sample.inside("backdrop")
    assert degrees(material, sample, backdrop) < 1 and to_metalness(material)[1][0, backdrop].mean() < 0.002


def test_a_gentle_form_on_a_smooth_surface_is_kept(scan):
    sample, towards = make_sample((96, 128), 3, boss=0.2, grain=0.02), lamp_directions(4)
    material = svbrdf.read_material(scan(rendered(sample, towards, FAR, 6), towards).folder)
    ours, truth = (tilt_from_normal(each.normal)[:, sample.inside("boss")] for each in (material, sample.material))
    assert ((ours * truth).sum() / truth.square().sum()).item() == pytest.approx(1, abs=0.2)


def test_more_lamps_are_no_worse_than_four(scan):
    sample, errors = make_sample((64, 80), 9, boss=1.2), {}
    for count in (4, 8, 40):
        towards = lamp_directions(count)
        errors[count] = degrees(svbrdf.read_material(scan(rendered(sample, towards, 6, 6), towards).folder), sample)
    assert max(errors[8], errors[40]) < 1.05 * errors[4]


def test_lamps_beside_the_camera_do_not_flatten_the_relief(scan):
    truth, towards = stony(80), torch.cat([lamp_directions(4), lamp_directions(4, 82)])
    result = scan(render(truth, Scene.point(6 * towards, (0, 0, 6), 100)))
    scores = relief_scores(svbrdf.read_material(result.folder).normal, truth.normal)
    assert scores["relief_correlation"] > 0.95 and scores["relief_strength"] == pytest.approx(1, abs=0.2)


def test_large_photos_are_fitted_small_and_keep_their_detail(scan, monkeypatch):
    monkeypatch.setattr(measuring, "_MOST_PIXELS", 8 * 64 * 96)
    monkeypatch.setattr(measuring, "_FEWEST_PIXELS", 0)
    sample, towards = make_sample((160, 240), 2, boss=1.2), lamp_directions(8)
    material = svbrdf.read_material(scan(rendered(sample, towards, FAR, 6), towards).folder)
    blurred = sample.material.resized((64, 96)).resized((160, 240))
    paint = sample.inside("paint")
    assert degrees(material, sample, paint) < 0.7 * degrees(blurred, sample, paint)
    assert correlation(material.diffuse[1, paint], sample.color[1, paint]) > 0.9


@pytest.mark.parametrize(
    ("lamps", "spoil", "said"),
    [
        (8, lambda towards: towards * torch.tensor([1, -1, 1]), "mirrored"),
        (8, lambda towards: towards.roll(2, 0), "turned"),
        (8, lambda towards: towards[[3, 6, 0, 5, 1, 7, 4, 2]], "shuffled"),
        (8, lambda towards: towards[[0, 5, 2, 3, 4, 1, 6, 7]], "IMG_2.png"),
        (4, ["left", "top", "right", "bottom"], "opposite sides swapped"),
        (4, ["top", "right", "left", "bottom"], "swapped"),
    ],
)
def test_directions_that_the_photos_contradict_are_a_failure(tmp_path, cli, lamps, spoil, said):
    towards = lamp_directions(lamps)
    photos = rendered(make_sample((56, 64), 3), towards, 8, 6)
    write_series(tmp_path / "set", photos, *((None, spoil) if isinstance(spoil, list) else (spoil(towards),)))
    result = cli("scan", tmp_path / "set", "--out", tmp_path / "out", "--size", 32)
    assert result.exit_code == 1 and "contradict" in result.stderr and said in result.stderr
    assert "failed" in result.stdout and "shoot next" not in result.stdout
    assert "contradict" in json.loads((tmp_path / "out/set/material.json").read_text())["source"]["failure"]


def test_a_fit_that_is_worse_than_flat_maps_is_a_failure(scan):
    towards = lamp_directions(4)
    unrelated = torch.cat(
        [rendered(make_sample((48, 48), 4 * seed, grain=0.4), towards[:1], 8, 6) for seed in range(4)]
    )
    result = scan(unrelated, towards)
    assert "worse than flat maps" in result.trust.failure and result.problems and result.trust.advice is None


def test_a_flat_matte_sheet_is_no_failure(scan):
    towards = lamp_directions(4)
    print_ = make_sample((48, 64), 1).color
    result = scan(print_ * towards[:, 2, None, None, None], towards)
    assert not result.problems and svbrdf.read_material(result.folder).normal[2].min() > 0.999
