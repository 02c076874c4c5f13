import json

import pytest
import torch

import svbrdf
from svbrdf.color import linear_to_srgb
from svbrdf.io.images import write_image
from svbrdf.material import Material
from svbrdf.render import Scene, render

PLACES = [(0, 0), (-1, 1), (1, -1), (1, 1), (-1, -1), (0, 1), (1, 0), (-1, 0), (0, -1)]


@pytest.fixture
def capture(tmp_path, make_material):
    lights = [[x, y, 3.0] for x, y in PLACES]
    for index, photo in enumerate(render(make_material((24, 32)), Scene.point(lights, lights, 24))):
        write_image(tmp_path / f"{index}.png", linear_to_srgb(photo.clamp(0, 1)))
    photos = [{"file": f"{index}.png", "light": light, "camera": light} for index, light in enumerate(lights)]
    (tmp_path / "capture.json").write_text(json.dumps({"photos": photos}))
    return tmp_path / "capture.json"


def test_the_command_writes_a_material_that_relights_better(capture, tmp_path, tiny_model, cli):
    out = tmp_path / "out"
    result = cli("refine", capture, "--out", out, "--model", tiny_model, "--hold-out", "7,8", "--steps", 50)
    assert result.exit_code == 0
    network, refined = map(float, result.stdout.splitlines()[2].split()[-2:])
    assert refined < 0.85 * network
    names = {"normal.png", "diffuse.png", "roughness.png", "specular.png", "height.png"}
    assert {file.name for file in out.iterdir()} == names | {"material.json", "preview.jpg", ".svbrdf.json"}
    assert svbrdf.read_material(out).size == (24, 32)
    assert json.loads((out / "material.json").read_text())["source"]["kept"] == 1
    assert "Kept 100%" in result.stdout


def test_the_user_may_say_how_much_of_the_fit_to_keep(capture, tmp_path, tiny_model):
    def run(keep):
        return svbrdf.refine(capture, tmp_path / "out", model=tiny_model, steps=10, keep=keep).fitted

    none, half, whole = run(0), run(0.5), run(1)
    assert none.network == none.refined > half.refined > whole.refined
    for wrong in (-0.1, 2, float("nan")):
        with pytest.raises(svbrdf.UserError, match=r"--keep .* from 0 to 1"):
            run(wrong)


def test_held_out_photos_have_no_influence(capture, tmp_path, tiny_model):
    def run():
        return svbrdf.refine(str(capture), str(tmp_path / "out"), model=tiny_model, hold_out=[0], steps=3, device="cpu")

    first = run()
    write_image(tmp_path / "0.png", torch.rand(3, 24, 32, generator=torch.Generator().manual_seed(0)))
    second = run()
    assert all(torch.equal(a, b) for a, b in zip(first.material.maps, second.material.maps, strict=True))
    assert second.held_out.refined > first.held_out.refined + 0.1


def test_size_and_a_given_intensity_are_kept(capture, tmp_path, tiny_model):
    capture.write_text(json.dumps({**json.loads(capture.read_text()), "intensity": [26, 24, 20]}))
    result = svbrdf.refine(capture, tmp_path / "out", model=tiny_model, size=16, steps=3)
    assert result.material.size == (12, 16)
    assert result.intensity == pytest.approx((26, 24, 20))
    assert result.held_out is None


@pytest.mark.parametrize(
    ("held", "message"),
    [("9", "0 to 8"), ("-1", "0 to 8"), ("a", "I,J,"), ("0,1,2,3,4,5,6,7,8", "fewer")],
)
def test_bad_indices(capture, tmp_path, cli, held, message):
    result = cli("refine", capture, "--out", tmp_path / "out", "--hold-out", held)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_photos_of_different_sizes(capture, tmp_path, tiny_model):
    write_image(tmp_path / "4.png", torch.zeros(3, 32, 24))
    with pytest.raises(svbrdf.UserError, match=r"4\.png is 24 × 32"):
        svbrdf.refine(capture, tmp_path / "out", model=tiny_model)


def test_bad_destinations(capture, tmp_path, tiny_model):
    with pytest.raises(svbrdf.UserError, match="cannot write"):
        svbrdf.refine(capture, tmp_path / "0.png/out", model=tiny_model)
    (tmp_path / "0.png").rename(tmp_path / "diffuse.png")
    capture.write_text(capture.read_text().replace("0.png", "diffuse.png"))
    with pytest.raises(svbrdf.UserError, match="overwrite"):
        svbrdf.refine(capture, tmp_path, model=tiny_model)


@pytest.mark.parametrize("given", ["photos", "folder", "file"])
def test_positions_are_estimated_where_none_are_given(tmp_path, write_capture, caplog, given):
    truth = Material.uniform((48, 48), (0.3, 0.15, 0.1), 0.3)
    file = write_capture(tmp_path / "shots", truth)
    photos = json.loads(file.read_text())["photos"]
    file.write_text(json.dumps({"photos": [{"file": photo["file"]} for photo in photos]}))
    if given == "folder":
        file.unlink()
    inputs = {"photos": sorted(file.parent.glob("*.png")), "folder": file.parent, "file": file}
    result = svbrdf.refine(inputs[given], tmp_path / "out", hold_out=[4], steps=15)
    gaps = torch.tensor(result.lights) - torch.tensor([photo["light"] for photo in photos])
    assert gaps[:, :2].abs().max() < 0.12 and result.held_out.refined < 0.04
    assert len(json.loads((tmp_path / "out/material.json").read_text())["source"]["estimated_lights"]) == 5
    assert "distance is a guess" in caplog.text


def test_a_capture_places_all_its_photos_or_none(capture, tmp_path):
    document = json.loads(capture.read_text())
    document["photos"][2] = {"file": "2.png"}
    capture.write_text(json.dumps(document))
    with pytest.raises(svbrdf.UserError, match="photo 3: 'light' is missing"):
        svbrdf.refine(capture, tmp_path / "out")


def test_only_a_result_of_the_same_capture_is_replaced(tmp_path, write_capture, make_material, tiny_model, cli):
    one, two = (write_capture(tmp_path / name, make_material(seed=len(name))) for name in ("one", "second"))
    out = tmp_path / "o"

    def run(capture, *options):
        return cli("refine", capture, "--out", out, "--model", tiny_model, "--steps", 1, "--size", 16, *options)

    svbrdf.write_material(out, make_material())
    before = (out / "diffuse.png").read_bytes()
    assert f"{out / 'normal.png'} is not on record" in run(one).stderr
    assert (out / "diffuse.png").read_bytes() == before
    assert run(one, "--overwrite").exit_code == run(one.parent).exit_code == 0
    before = (out / "diffuse.png").read_bytes()
    assert "made from another input" in run(two).stderr
    assert (out / "diffuse.png").read_bytes() == before


@pytest.mark.parametrize(
    ("option", "value", "limit"),
    [("--size", 1, "from 16 to"), ("--size", 10**30, "to 16384"), ("--steps", 10**30, "from 1 to")],
)
def test_numbers_beyond_the_limits_are_refused(capture, tmp_path, cli, option, value, limit):
    message = cli("refine", capture, "--out", tmp_path / "o", option, value).stderr
    assert option in message and limit in message


def test_a_size_beyond_the_memory_is_refused(capture, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 2**16, raising=False)
    with pytest.raises(svbrdf.UserError, match="needs at least 25 GiB, and this machine has 4; lower --size"):
        svbrdf.refine(capture, tmp_path / "o", size=16384)
