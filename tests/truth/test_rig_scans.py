"""`scan` of what scan boxes, domes and flatbeds produce, compared with the truth."""

import json
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import svbrdf
from scripts.simulated_scans import stony
from svbrdf.capture.request import Request
from svbrdf.capture.steps import arrange
from svbrdf.color import srgb_to_linear
from svbrdf.evaluation.captures import relief_scores
from svbrdf.io.images import write_image
from svbrdf.io.lamp_positions import read_directions
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.material import Material, resize
from svbrdf.material.height import height_from_normals
from svbrdf.material.metalness import to_metalness
from svbrdf.material.resampling import blur
from svbrdf.metrics import shown
from svbrdf.render import Scene, render, surface_points
from tests.truth.rigs import lamp_directions, make_sample, write_series

WARM = torch.tensor([1.0, 0.72, 0.42])[:, None, None]


@pytest.fixture(scope="module")
def predictor():
    return svbrdf.Predictor.load()


@pytest.fixture
def scan(tmp_path, predictor):
    def run(folder="set", **options):
        result = svbrdf.scan(tmp_path / folder, tmp_path / "out", model=predictor, **options)
        assert not result.problems
        return result, svbrdf.read_material(result.folder)

    return run


def stone(size, seed=0, roughness=0.6):
    return stony(max(size), seed, roughness)[:, : size[0], : size[1]]


def lit(material, towards, distance=200):
    return render(material, Scene.point(distance * towards, (0, 0, 200), math.pi * distance**2))


def check_slopes(material, truth, where=1):
    scores = relief_scores(material.normal * where, truth.normal * where)
    assert scores["relief_correlation"] > 0.9 and 0.8 < scores["relief_strength"] < 1.25


def with_ball(photos, towards, ball, distance=1e6, chrome=False):
    """A black ball or a chrome one, which mirrors the table in its outer ring. Returns where it is, too."""
    size = photos.shape[-2:]
    rows, columns = ((torch.arange(4 * side) + 0.5) / 4 for side in size)
    x, y = (columns[None] - ball[0]) / ball[2], (ball[1] - rows[:, None]) / ball[2]
    normal = torch.stack(torch.broadcast_tensors(x, y, (1 - x * x - y * y).clamp_min(0).sqrt()))
    mirrored = 2 * normal[2] * normal - torch.tensor([0, 0, 1])[:, None, None]
    lamps = F.normalize(distance * towards - surface_points(size)[:, int(ball[1]), int(ball[0])])
    glints = 2.0 * (torch.tensordot(lamps, mirrored, dims=1) > 0.995)[:, None]
    body = 0.004 + chrome * 0.55 * photos.mean((2, 3), keepdim=True) * (mirrored[2] < 0)
    inside = (normal[2:] > 0).float()
    return photos * (1 - resize(inside, size)) + resize((glints + body) * inside, size), resize(inside, size)


def polarised(truth, towards):
    diffuse = lit(replace(truth, specular=0 * truth.specular), towards)
    return diffuse + 2 * lit(replace(truth, diffuse=0 * truth.diffuse), towards), diffuse


def degrees_off(result, towards):
    return (read_directions(result.lamps)[1] * towards).sum(1).clamp_max(1).acos().rad2deg().max().item()


@pytest.mark.parametrize(
    ("size", "ball", "distance", "chrome"),
    [((96, 160), (135.3, 24, 17), 200, False), ((144, 96), (24, 118, 19), 8, True), ((80, 96), (76, 20, 12), 8, True)],
)
def test_a_ball_in_the_frame_gives_low_lamps_and_is_left_out(scan, tmp_path, size, ball, distance, chrome):
    truth, towards = stone(size), lamp_directions(6, 25)
    photos, inside = with_ball(lit(truth, towards, distance), towards, ball, distance, chrome)
    write_series(tmp_path / "set", photos)
    result, material = scan()
    assert result.balls[0] == pytest.approx(ball, abs=0.5) and degrees_off(result, towards) < 3
    check_slopes(material, truth, F.max_pool2d(inside, 21, 1, 10) == 0)
    assert material.diffuse[:, inside[0] > 0].mean() / material.diffuse.mean() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(("place", "seeming_elevation"), [((44, 30), 20), ((16, 16), -15)])
def test_a_glossy_black_button_is_no_mirror_ball(scan, tmp_path, caplog, place, seeming_elevation):
    truth = stone((64, 80))
    photos, inside = with_ball(lit(truth, lamp_directions(4)), lamp_directions(4, seeming_elevation), (*place, 12))
    write_series(tmp_path / "set", photos)
    result, material = scan(light_from=0)
    assert not result.balls and "if it is a mirror ball" in caplog.text
    check_slopes(material, truth, F.max_pool2d(inside, 11, 1, 5) == 0)


def test_a_coin_is_not_suspected_of_being_a_ball(shared, caplog):
    arranged = arrange(find_photo_set([shared / "data/lamps/coin"]), Request(size=32))
    assert not arranged.balls and "ball" not in caplog.text


def test_a_rig_is_calibrated_once_by_a_balls_own_shots(scan, tmp_path):
    truth, towards = stone((48, 80)), lamp_directions(5, 28)
    shots, inside = with_ball(torch.zeros(5, 3, 96, 128), towards, (60, 50, 40))
    write_series(tmp_path / "chrome", torch.cat([shots, inside.expand(1, 3, -1, -1)]), names=[*"12345", "mask"])
    write_series(tmp_path / "set", lit(truth, towards))
    result, material = scan(ball=tmp_path / "chrome")
    assert degrees_off(result, towards) < 2 and list(result.roles.values()) == ["lamp"] * 5 + ["ball"] * 6
    check_slopes(material, truth)

    other = stone((64, 40), 1)
    write_series(tmp_path / "next", lit(other, towards), names=[*"abcde"])
    check_slopes(scan("next", lamps=result.lamps)[1], other)
    (tmp_path / "next/e.png").unlink()
    with pytest.raises(svbrdf.UserError, match="5 directions, for 4 photos"):
        scan("next", lamps=result.lamps)


def test_a_stated_elevation_sets_the_slopes(scan, tmp_path):
    truth = stone((48, 64))
    write_series(tmp_path / "set", lit(truth, lamp_directions(4, 25)))
    result, material = scan(lamp_elevation=25, light_from=0)
    check_slopes(material, truth)
    assert not any("height" in doubt for doubt in result.trust.doubts)


@pytest.mark.parametrize(
    ("size", "names"),
    [
        ((64, 96), [f"{kind}/{index}" for index in range(4) for kind in ("parallel", "cross polarised")]),
        ((96, 56), [f"IMG_{index}" for index in range(16)]),
    ],
)
def test_polarised_pairs_give_the_colour_and_the_gloss(scan, tmp_path, size, names):
    truth, towards = stone(size), lamp_directions(len(names) // 2)
    left = surface_points(size)[:1] < 0
    truth = replace(truth, roughness=torch.where(left, 0.3, 0.5))
    write_series(tmp_path / "set", torch.stack(polarised(truth, towards), 1).flatten(0, 1), names=names)
    result, material = scan(light_from=(torch.arange(len(towards)) * 360 / len(towards)).tolist())
    assert sorted(result.roles.values()) == ["crossed"] * len(towards) + ["lamp"] * len(towards)
    check_slopes(material, truth)
    assert [material.roughness[side].median() for side in (left, ~left)] == pytest.approx([0.3, 0.5], abs=0.05)
    assert (material.diffuse / truth.diffuse - 1).abs().mean() < 0.04


@pytest.mark.parametrize(("seed", "roughness", "lamps"), [(0, 0.4, (6, 60)), (1, 0.3, (8, 45))])
def test_neither_gloss_nor_noise_between_polarisers_steepens_faint_slopes(scan, tmp_path, seed, roughness, lamps):
    truth, towards = stone((48, 64), seed, roughness), lamp_directions(*lamps)
    truth = replace(truth, normal=F.normalize(truth.normal * torch.tensor([0.1, 0.1, 1])[:, None, None], dim=0))
    parallel, crossed = polarised(replace(truth, diffuse=0.5 * truth.diffuse), towards)
    write_series(tmp_path / "set", parallel, towards)
    write_series(tmp_path / "set", crossed, names=[f"xpol_{index}" for index in range(len(towards))])
    check_slopes(scan()[1], truth)


def test_pairs_of_unequal_exposure_are_put_to_the_user(scan, tmp_path, caplog):
    parallel, crossed = polarised(stone((40, 48), roughness=0.4), lamp_directions(4))
    write_series(tmp_path / "set", torch.stack([0.6 * parallel, crossed], 1).flatten(0, 1))
    scan()
    assert "--crossed" in caplog.text


def test_a_metal_is_black_through_crossed_polarisers_and_stays_a_metal(scan, tmp_path):
    sample, towards = make_sample((64, 88), 1), lamp_directions(12)
    matte = replace(sample.material, specular=0 * sample.material.specular)
    photos = torch.cat([lit(sample.material, towards), lit(matte, towards)])
    write_series(tmp_path / "set", photos[:12], towards)
    write_series(tmp_path / "set", photos[12:], names=[f"x{index}" for index in range(12)])
    material = scan(crossed="x*")[1]
    check_slopes(material, sample.material)
    metalness = to_metalness(material)[1][0]
    assert metalness[sample.inside("metal")].mean() > 0.85 and metalness[sample.inside("paint")].mean() < 0.01


@pytest.mark.parametrize(
    ("size", "name", "backdrop", "through"), [((80, 120), "backlit", 0.8, 0.3), ((120, 72), "IMG_9", 0.02, 0)]
)
def test_a_backlit_photo_gives_a_cut_out_with_no_fringe(scan, tmp_path, size, name, backdrop, through):
    truth, towards = stone(size, roughness=0.45), lamp_directions(6)
    x, y, _ = surface_points((4 * size[0], 4 * size[1]))
    leaf = (torch.hypot(x, y) < 0.48 + 0.08 * (5 * torch.atan2(y, x)).sin()) & (torch.hypot(x - 0.2, y) > 0.08)
    opacity = resize(leaf[None].float(), size)
    table = 0.8 * torch.exp(-0.9 * (surface_points(size)[:2] - 0.2).square().sum(0))
    write_series(tmp_path / "set", lit(truth, towards) * opacity + backdrop * 0.7 * (1 - opacity))
    write_series(tmp_path / "set", (table * (1 - opacity * (1 - through * WARM)))[None], names=[name])
    result, material = scan(light_from=0)
    assert result.roles[f"{name}.png"] == "backlit"
    error = (material.extras["opacity"] - opacity).abs()
    assert error.max() < 0.35 and error[(opacity == 0) | (opacity == 1)].mean() < 0.001
    check_slopes(material, truth, F.max_pool2d(1 - opacity, 5, 1, 2) == 0)
    around = (F.max_pool2d(opacity, 5, 1, 2) > 0) & (opacity < 1)
    inner, outer = (material.diffuse[:, where[0]].mean(1) for where in (opacity == 1, around))
    assert outer.tolist() == pytest.approx(inner.tolist(), rel=0.15)


def test_the_holes_of_a_mesh_leave_no_pattern_in_its_gloss(scan, tmp_path):
    truth, (rows, columns) = (
        stone((60, 84), roughness=0.7),
        torch.meshgrid(torch.arange(60), torch.arange(84), indexing="ij"),
    )
    opacity = ((rows % 12 < 7) | (columns % 12 < 7))[None].float()
    photos = torch.cat([lit(truth, lamp_directions(4)) * opacity, (0.9 - 0.9 * opacity).expand(1, 3, -1, -1)])
    write_series(tmp_path / "set", photos, names=["right", "top", "left", "bottom", "backlit"])
    material = scan()[1]
    check_slopes(material, truth, opacity)
    assert (material.roughness - truth.roughness).abs().mean() < 0.1


@pytest.mark.parametrize(
    ("size", "turns", "plain"), [((150, 110), (0, 93, 178, 266), False), ((128, 128), (0, -88, -183, 91), True)]
)
def test_a_sample_turned_by_hand_on_a_flatbed(scan, tmp_path, size, turns, plain):
    truth = stony(224)
    height = height_from_normals(truth.normal)
    bumps = height - blur(height, 4)
    with_dark_hollows = (truth.diffuse * (0.1 * bumps / bumps.std()).exp()).clamp_max(0.9)
    truth = replace(truth, diffuse=torch.full_like(truth.diffuse, 0.4) if plain else with_dark_hollows)
    scans = []
    for index, turn in enumerate(turns):
        around, up = math.radians(90 - turn), math.radians(55)
        towards = torch.tensor([[math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up)]])
        placing = cv2.getRotationMatrix2D((111.5, 111.5), turn, 1)
        placing[:, 2] += (np.array(size[::-1]) - 224) / 2 + np.array([2.3, -1.6]) * index
        photo = cv2.warpAffine(
            lit(truth, towards)[0].permute(1, 2, 0).numpy(), placing, size[::-1], flags=cv2.INTER_CUBIC
        )
        scans.append(torch.from_numpy(photo).permute(2, 0, 1))
    write_series(tmp_path / "set", torch.stack(scans))
    result, material = scan()
    left, top, _, _, right, bottom, *_ = json.loads((result.folder / "material.json").read_text())["source"]["corners"]
    assert result.setup == "flatbed" and min(material.size) > 0.8 * min(size)
    step = (right - left) / material.size[1], (bottom - top) / material.size[0]
    window = np.array([[step[0], 0, left + (224 - size[1]) / 2], [0, step[1], top + (224 - size[0]) / 2]])
    normal = cv2.warpAffine(
        truth.normal.permute(1, 2, 0).numpy(), window, material.size[::-1], flags=cv2.WARP_INVERSE_MAP | 2
    )
    check_slopes(material, replace(material, normal=torch.from_numpy(normal).permute(2, 0, 1)))


def with_card(size):
    truth = stone(size)
    truth.diffuse[:, :16, :16], truth.normal[:, :16, :16] = 0.18, torch.tensor([0.0, 0, 1])[:, None, None]
    return truth


@pytest.mark.parametrize("corners", [None, (24, 0, 80, 0, 80, 56, 24, 56)])
def test_a_grey_patch_sets_the_white_balance_and_the_brightness(scan, tmp_path, corners):
    truth, towards = with_card((56, 80)), lamp_directions(4)
    write_series(tmp_path / "set", 0.5 * WARM * lit(truth, towards, 6), towards)
    color = scan(grey=(8, 8), corners=corners)[1].diffuse[..., -56:]
    assert color.mean((1, 2)).tolist() == pytest.approx(truth.diffuse[..., -56:].mean((1, 2)).tolist(), rel=0.06)


@pytest.mark.parametrize(("light", "corners"), [("flash", None), ("daylight", (24, 0, 128, 0, 128, 96, 24, 96))])
def test_a_grey_patch_serves_predict_too(tmp_path, predictor, light, corners):
    truth = with_card((96, 128))
    photo = (
        render(truth, Scene.point((0, 0, 3), (0, 0, 3), 20)) if light == "flash" else lit(truth, lamp_directions(1))[0]
    )
    write_image(tmp_path / "a.png", shown(0.5 * WARM * photo))
    options = {"model": predictor, "light": light, "corners": corners}
    color = svbrdf.read_material(
        svbrdf.predict(tmp_path / "a.png", tmp_path, grey=(8, 8), **options).folders[0]
    ).diffuse
    assert color[..., -96:].mean((1, 2)).tolist() == pytest.approx(truth.diffuse.mean((1, 2)).tolist(), rel=0.15)


def chart():
    """The colours of the classic chart, from its maker's L*a*b* values."""
    names = (
        "735143 c79381 5b7a9c 5a6c40 8280b0 5cbeac e07c2f 445baa c65261 5e3a6a 9fbd3f e6a227"
        " 233f93 43954a b43139 eec614 c15497 0088aa f5f5f3 c8caca a1a3a3 79797a 525456 313133"
    )
    patches = srgb_to_linear(torch.tensor(list(bytes.fromhex(names))) / 255).view(4, 6, 3).permute(2, 0, 1)
    cells = F.pad(patches[:, :, None, :, None].expand(-1, -1, 16, -1, 16), (2, 2, 0, 0, 2, 2), value=0.015)
    return F.pad(cells.reshape(3, 80, 120), (4,) * 4, value=0.015)


def delta_e(a, b):
    a, b = (cv2.cvtColor(shown(image).permute(1, 2, 0).contiguous().numpy(), cv2.COLOR_RGB2Lab) for image in (a, b))
    return np.linalg.norm(a - b, axis=-1).mean()


@pytest.mark.parametrize("apart", [False, True])
def test_a_chart_corrects_the_colour_under_a_warm_lamp(scan, tmp_path, apart):
    truth, towards = stone((144, 256), roughness=0.7), lamp_directions(4)
    truth.diffuse[:, 72:] *= torch.tensor([0.3, 0.9, 1.6])[:, None, None]
    charted = truth.map(torch.clone)
    charted.diffuse[:, 20:108, 10:138], charted.normal[:, 20:108, 10:138] = chart(), Material.uniform((1, 1)).normal
    camera = 0.7 * torch.tensor([[0.85, 0.13, 0.02], [0.08, 0.6, 0.05], [0.01, 0.08, 0.35]])
    photos = torch.cat([lit(truth, towards), lit(charted, towards[:1])]) if apart else lit(charted, towards)
    write_series(tmp_path / "set", torch.einsum("ij,njhw->nihw", camera, photos))
    result, material = scan(light_from=0)
    assert ("chart" in result.roles.values()) == apart and not result.left_out
    assert delta_e(material.diffuse, (truth if apart else charted).diffuse) < 3


@pytest.mark.parametrize("linear", [False, True])
def test_a_16_bit_tiff_is_linear_where_its_shading_says_so(scan, tmp_path, caplog, linear):
    truth, towards = stone((56, 64), roughness=0.5), lamp_directions(8)
    (tmp_path / "set").mkdir()
    for index, photo in enumerate(lit(truth, towards)):
        levels = 65535 * (photo.clamp(0, 1) if linear else shown(photo)).flip(0).permute(1, 2, 0).numpy()
        cv2.imwrite(str(tmp_path / f"set/{index}.tif"), levels.astype(np.uint16))
    check_slopes(scan(light_from=0)[1], truth)
    assert f"--photo-encoding {'srgb' if linear else 'linear'}" in caplog.text


def test_the_rock_keeps_its_form_under_the_directions_of_its_ball(shared, scan):
    result, material = scan(shared / "data/rigs/rock", ball=shared / "data/rigs/ball", size=96)
    across = material.normal[0] * material.extras["opacity"][0]
    assert result.lights_from == "the mirror ball" and across[:, :35].mean() < -0.1 < 0.1 < across[:, 60:].mean()


def test_the_leaves_are_cut_out_and_lit_from_where_their_shadows_say(shared, scan):
    result, material = scan(shared / "data/rigs/leaves", size=160, export="gltf")
    assert 0.25 < material.extras["opacity"].mean() < 0.4 and b'"MASK"' in result.exports[0].files[0].read_bytes()
    assert (read_directions(result.lamps)[1][0, :2] < -0.3).all()
