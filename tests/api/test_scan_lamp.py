import json
from dataclasses import replace

import pytest
import torch
from PIL import Image

import svbrdf
from scripts.simulated_scans import lamp_photo, stony, write_video
from svbrdf.evaluation.captures import relief_scores
from svbrdf.io.images import write_image
from svbrdf.metrics import compare_maps, shown

SIDES = {"right": 0, "top": 90, "left": 180, "bottom": 270}


@pytest.fixture(scope="module")
def truth():
    return stony(96)


@pytest.fixture(scope="module")
def predictor(tiny_model):
    return svbrdf.Predictor.load(tiny_model)


def save(folder, photos, names=None):
    names = names or [f"IMG_{index + 8}" for index in range(len(photos))]
    for name, photo in zip(names, photos, strict=True):
        write_image(folder / f"{name}.png", shown(photo))
    return folder


def agrees(folder, truth, least=0.95):
    scores = relief_scores(svbrdf.read_material(folder).normal, truth.normal)
    return scores["relief_correlation"] > least and 0.8 < scores["relief_strength"] < 1.25


def test_the_command_measures_named_lamps_and_says_how_far_to_trust_it(truth, tmp_path, cli):
    save(tmp_path / "my stone", [lamp_photo(truth, azimuth) for azimuth in SIDES.values()], list(SIDES))
    result = cli("scan", tmp_path / "my stone", "--out", tmp_path, "--name", "m", "--export", "gltf", "--width", 0.3)
    assert result.exit_code == 0 and "Set-up: lamp" in result.stderr
    for said in ("left out of the fit", "gloss is a guess", "close beside the camera", "m.glb"):
        assert said in result.stdout
    assert agrees(tmp_path / "m", truth) and (tmp_path / "m/coverage.jpg").exists()
    material, source = (
        svbrdf.read_material(tmp_path / "m"),
        json.loads((tmp_path / "m/material.json").read_text())["source"],
    )
    assert material.roughness.mean().item() == pytest.approx(0.5, abs=0.12)
    assert (source["setup"], source["lights_from"], source["edits"]) == ("lamp", "the photos' names", {"width": 0.3})
    assert source["held_out_rmse"] < 0.06


@pytest.mark.parametrize(
    ("azimuths", "told"), [((200, 20, 110, 290), None), ((200, 320, 80), 200), ((45, 315, 225, 135), [45, 315])]
)
def test_directions_come_from_the_photos_in_their_order(truth, tmp_path, predictor, azimuths, told):
    save(tmp_path / "set", [lamp_photo(truth, azimuth, distance=5 if told is None else 500) for azimuth in azimuths])
    result = svbrdf.scan(tmp_path / "set", tmp_path / "out", light_from=told, model=predictor)
    assert result.setup == "lamp" and result.folder == tmp_path / "out/set" and agrees(result.folder, truth)
    assert (result.trust.error is None) == (len(azimuths) == 3)


def test_far_lamps_from_nowhere_told_are_said_to_be_in_doubt(truth, tmp_path, predictor):
    matte = replace(truth, specular=truth.specular * 0)
    save(tmp_path / "set", [lamp_photo(matte, azimuth, distance=500) for azimuth in SIDES.values()])
    assert any(
        "dents" in doubt for doubt in svbrdf.scan(tmp_path / "set", tmp_path / "out", model=predictor).trust.doubts
    )


@pytest.mark.parametrize("off", ["off", "IMG_99"])
def test_fall_off_exposure_a_shadow_a_slip_and_room_light_stay_out_of_the_maps(truth, tmp_path, predictor, off):
    room = 0.12 * truth.diffuse
    photos = [
        gain * lamp_photo(truth, azimuth, distance=3.5)
        for gain, azimuth in zip((0.8, 0.4, 0.7, 0.55), SIDES.values(), strict=True)
    ]
    photos[0][:, 30:50, 20:45] = 0
    photos = [photo + room for photo in photos]
    photos[2] = photos[2].roll((2, -3), (1, 2))
    save(tmp_path / "set", [*photos, room], [*SIDES, off])
    files = [tmp_path / f"set/{name}.png" for name in (*SIDES, off)]
    result = svbrdf.scan(files, tmp_path / "out", model=predictor)
    assert list(result.left_out) == [f"{off}.png"] and "lamp was off" in result.left_out[f"{off}.png"]
    inner = (..., slice(4, -4), slice(4, -4))
    material = svbrdf.read_material(result.folder)
    assert compare_maps(material[inner], truth[inner])["normal_degrees"] < 3.5
    ratio = (material.diffuse / truth.diffuse).mean(0)
    assert ratio[32:48, 22:43].mean() / ratio.mean() == pytest.approx(1, abs=0.08)
    assert ratio[inner].std() / ratio.mean() < 0.08


def write_set(folder, material, angles):
    lines = [str(len(angles))]
    for index, (azimuth, elevation) in enumerate(angles):
        write_image(folder / f"a {index}.png", shown(0.6 * lamp_photo(material, azimuth, elevation, 500)))
        around, up = torch.tensor([azimuth, elevation]).deg2rad()
        direction = 2 * torch.stack([up.cos() * around.cos(), up.cos() * around.sin(), up.sin()])
        lines.append(f"C:\\RTI\\a {index}.png " + " ".join(f"{value:.4f}" for value in direction))
    (folder / "dirs.lp").write_bytes("\r\n".join(lines).encode())
    write_image(folder / "reference_normal.png", (material.normal + 1) / 2, bits=16)
    return folder / "dirs.lp"


DOME = [(azimuth + elevation, elevation) for elevation in (30, 45, 65, 80) for azimuth in (45, 135, 225, 315)]


def test_an_lp_file_with_high_lamps_measures_the_gloss(tmp_path, predictor):
    truth = stony(64, roughness=0.3)
    result = svbrdf.scan(write_set(tmp_path / "dome", truth, [*DOME, (0, -1)]), tmp_path / "out", model=predictor)
    assert list(result.left_out) == ["a 16.png"] and result.folder.name == "dome" and not result.trust.doubts
    assert agrees(result.folder, truth) and result.trust.error < 0.5 * result.trust.error_before
    assert svbrdf.read_material(result.folder).roughness.mean().item() == pytest.approx(0.3, abs=0.06)


def test_lamp_sets_are_scored(tmp_path, predictor, write_capture):
    write_set(tmp_path / "sets/dome", stony(64), [(0, 10), *DOME[4:10]])
    outcome = svbrdf.test(tmp_path / "sets", tmp_path / "report", model=predictor, photos=[1, 4], direction="told")
    one, four = (outcome.metrics["photos"][count]["materials"]["dome"] for count in "14")
    assert outcome.metrics["materials"]["dome"]["photos"] == 6 and "1 lamp set" in outcome.report.read_text()
    assert four["relief_correlation"] > 0.95 and four["matched_rmse"] < 0.5 * one["matched_rmse"]
    baseline = outcome.metrics["methods"]["robust least squares"]["photos"]["4"]["materials"]["dome"]
    assert "normal_degrees" not in one and four["normal_degrees"] < baseline["normal_degrees"] < 6
    write_capture(tmp_path / "sets/flash")
    with pytest.raises(svbrdf.UserError, match="test them apart"):
        svbrdf.test(tmp_path / "sets", tmp_path / "other", model=predictor)


def test_a_crop_turns_the_lamps_with_it(truth, tmp_path, predictor):
    save(tmp_path / "set", [lamp_photo(truth, azimuth) for azimuth in SIDES.values()], list(SIDES))
    result = svbrdf.scan(tmp_path / "set", tmp_path / "out", corners=[80, 16, 80, 80, 16, 80, 16, 16], model=predictor)
    x, y, z = truth.normal[:, 16:80, 16:80].rot90(1, (1, 2))
    assert agrees(result.folder, replace(truth, normal=torch.stack([-y, x, z])))


def test_a_video_from_a_tripod_is_a_lamp_set(tmp_path, predictor):
    truth = stony(192)
    frames = (255 * shown(lamp_photo(truth, azimuth)).permute(1, 2, 0) for azimuth in range(0, 360, 20))
    video = write_video(tmp_path / "v.mp4", (frame.byte().numpy() for frame in frames), rate=8)
    result = svbrdf.scan(video, tmp_path / "out", model=predictor, size=96)
    assert result.setup == "lamp" and agrees(result.folder, truth.resized((96, 96)), 0.9)


def test_a_stray_and_a_damaged_photo_are_named_and_the_rest_go_on(truth, tmp_path, cli, tiny_model):
    photos = [lamp_photo(truth, azimuth) for azimuth in SIDES.values()]
    save(tmp_path / "set", [*photos, lamp_photo(stony(96, seed=1), 0)], [*SIDES, "z"])
    (tmp_path / "set/y.jpg").write_bytes(b"\xff\xd8\xff")
    result = cli("scan", tmp_path / "set", "--out", tmp_path / "out", "--model", tiny_model)
    assert result.exit_code == 1 and "y.jpg" in result.stderr and "left out z.png" in result.stderr
    assert agrees(tmp_path / "out/set", truth)


@pytest.mark.parametrize("suffix", ["jpg", "heic"])
def test_a_camera_that_faces_down_may_tag_each_photo_with_another_turn(truth, tmp_path, predictor, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    (tmp_path / "set").mkdir()
    for (side, azimuth), orientation in zip(SIDES.items(), (6, 8, 3, 1), strict=True):
        exif = Image.Exif()
        exif[0x0112] = orientation
        levels = (255 * shown(lamp_photo(truth[:, :72], azimuth))).round().byte().permute(1, 2, 0).numpy()
        Image.fromarray(levels).save(tmp_path / f"set/{side}.{suffix}", exif=exif, quality=95)
    assert agrees(svbrdf.scan(tmp_path / "set", tmp_path / "out", model=predictor).folder, truth[:, :72])


def test_sides_that_are_given_are_used_however_near_each_other(truth, tmp_path, predictor):
    save(tmp_path / "set", [lamp_photo(truth[:, :48, :48], azimuth) for azimuth in (45, 90, 135)])
    result = svbrdf.scan(tmp_path / "set", tmp_path / "out", light_from=[45, 90, 135], model=predictor)
    x, y, _ = torch.tensor(json.loads((result.folder / "material.json").read_text())["source"]["lights"]).T
    assert torch.atan2(y, x).rad2deg().tolist() == pytest.approx([45, 90, 135], abs=10)


def test_several_folders_are_several_materials_and_one_may_fail(tmp_path, cli):
    stones = {"oak": stony(32, seed=1), "slate": stony(32, seed=2)}
    for name, stone in stones.items():
        save(tmp_path / "all" / name, [lamp_photo(stone, azimuth) for azimuth in SIDES.values()], list(SIDES))
    save(tmp_path / "all/oak/other", [lamp_photo(stones["slate"], azimuth) for azimuth in (0, 90)])
    save(tmp_path / "all/unlit", torch.zeros(4, 3, 32, 32), list(SIDES))
    result = cli("scan", tmp_path / "all", "--out", tmp_path / "out")
    assert result.exit_code == 1 and "too dark" in result.stderr and "left out other/" in result.stderr
    assert all(agrees(tmp_path / "out" / name, stone, 0.9) for name, stone in stones.items())
    with pytest.raises(svbrdf.UserError, match="--name names one material"):
        svbrdf.scan([tmp_path / "all/oak", tmp_path / "all/slate"], tmp_path / "out", name="both")


def test_other_commands_point_to_scan(truth, tmp_path, cli):
    save(tmp_path / "set", [lamp_photo(truth, azimuth) for azimuth in SIDES.values()], list(SIDES))
    for command in (("predict", "--together", "--light", "flash"), ("refine", "--steps", 1, "--keep", 0)):
        result = cli(*command, tmp_path / "set", "--out", tmp_path / command[0])
        assert result.exit_code == 0 and "from the side" in result.stderr and "svbrdf scan" in result.stderr


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (1, [], "use `svbrdf predict`"),
        (2, ["--setup", "lamp"], "takes 3 to 100 photos"),
        (101, [], "takes 2 to 100 photos"),
        (31, ["--setup", "phone"], "takes 2 to 30 photos"),
        (3, ["--lamp-elevation", "90"], "5 to 85"),
        (3, ["--role", "*8.png=sun"], "NAME=ROLE"),
        (3, ["--backlit", "*back*"], "no photo is named like"),
        (3, ["--grey", "1,1,18"], "0.01 to 1"),
        (3, ["--light-from", "0", "--setup", "phone"], "is for a moved lamp"),
        (3, ["--light-from", "0", "--corners", "0,0,99,0,99,9,0,9"], "within the photo"),
        (3, ["--light-from", "0"], "too dark"),
        (3, ["--fov", "nan"], "--fov"),
    ],
)
def test_bad_requests(tmp_path, cli, tiny_model, count, options, message):
    save(tmp_path / "set", torch.zeros(count, 3, 16, 16))
    result = cli("scan", tmp_path / "set", "--out", tmp_path / "out", "--model", tiny_model, *options)
    assert result.exit_code == 1 and message in result.stderr and not (tmp_path / "out").exists()


def test_a_sliver_is_refused(tmp_path, predictor):
    save(tmp_path / "set", torch.zeros(3, 3, 16, 4096))
    with pytest.raises(svbrdf.UserError, match="one side may be 16 times the other"):
        svbrdf.scan(tmp_path / "set", tmp_path / "out", model=predictor)


def test_copies_of_one_photo_are_no_scan(truth, tmp_path, predictor):
    save(tmp_path / "set", [gain * lamp_photo(truth, 0) for gain in (1, 0.9, 0.8, 0.7)])
    with pytest.raises(svbrdf.UserError, match="neither the camera nor the light"):
        svbrdf.scan(tmp_path / "set", tmp_path / "out", model=predictor)


def test_only_its_own_result_is_replaced_and_that_is_no_photo(tmp_path, predictor):
    folder = save(tmp_path / "set", [lamp_photo(stony(32), azimuth) for azimuth in SIDES.values()], list(SIDES))
    for _ in range(2):
        result = svbrdf.scan(folder, folder, model=predictor)
        assert len(result.used) == 4 and not result.left_out
    (result.folder / "coverage.jpg").write_text("mine")
    with pytest.raises(svbrdf.UserError, match=r"coverage\.jpg"):
        svbrdf.scan(folder, folder, model=predictor)


def test_a_batch_of_nothing_but_failures_names_each(tmp_path, predictor):
    folders = [save(tmp_path / name, torch.zeros(4, 3, 16, 16), list(SIDES)) for name in ("oak", "slate")]
    with pytest.raises(svbrdf.UserError, match=r"(?s)none of the materials.*oak.*slate"):
        svbrdf.scan(folders, tmp_path / "out", model=predictor)
