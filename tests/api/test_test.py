import json

import pytest
import torch

import svbrdf
from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.io.materials import find_material, write_material
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.photos import read_photo
from svbrdf.metrics import compare, flat_baseline
from svbrdf.render import standard
from tests.settings import METRICS
from tests.stand_ins import StandIn

KEYS = {*METRICS, "relight_psnr", "relight_ssim"}


def Flat(pooling="max"):
    """A predictor whose figures are known: it is the flat baseline of the last photo."""
    return StandIn("flat", lambda photos: flat_baseline(photos[-1]), pooling)


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(standard, "SIZE", 48)
    return 48


@pytest.fixture
def strips(tmp_path, make_material):
    """A folder of two strips, each with three photos."""
    for seed, name in enumerate("ab"):
        material = make_material((32, 32), seed)
        write_strip(tmp_path / "strips" / f"{name}.png", material, standard.capture_photos(material, 3), "gamma22", 16)
    return tmp_path / "strips"


@pytest.fixture
def maps(tmp_path, make_material):
    write_material(tmp_path / "maps" / "oak", make_material((40, 48)))
    return tmp_path / "maps"


def test_the_command_writes_figures_that_its_maps_bear_out(cli, tiny_model, strips, tmp_path):
    out = tmp_path / "out"
    result = cli("test", "--data", strips, "--out", out, "--model", tiny_model, "--photos", "3,1")
    assert result.exit_code == 0
    metrics = json.loads((out / "metrics.json").read_text("utf-8"))
    assert list(metrics["photos"]) == ["1", "3"] and metrics["settings"]["intensity"] is None
    for count, block in metrics["photos"].items():
        assert list(block["materials"]) == ["a", "b"] and set(block["mean"]) == KEYS
        a, b = block["materials"].values()
        assert block["mean"] == pytest.approx({key: (a[key] + b[key]) / 2 for key in KEYS})
        predicted, truth = (
            find_material(p).read().material for p in (out / "predictions" / count / "b", strips / "b.png")
        )
        assert compare(predicted, truth) == pytest.approx({key: b[key] for key in METRICS}, abs=0.005)
        assert f"{block['mean']['relight_rmse']:.4f}" in result.stdout
    assert result.stdout.endswith(f"Report: {out / 'index.html'}\n")
    assert "intensity" not in result.stdout and "\r" not in result.stderr


def test_a_given_intensity_is_declared_everywhere(cli, tiny_model, strips, tmp_path):
    result = cli(
        "test",
        "--data",
        strips / "a.png",
        "--out",
        tmp_path / "out",
        "--model",
        tiny_model,
        "--intensity",
        65,
    )
    assert "given the light's intensity, 65" in result.stdout
    assert "given the intensity, 65" in (tmp_path / "out" / "index.html").read_text("utf-8")
    assert json.loads((tmp_path / "out" / "metrics.json").read_text("utf-8"))["settings"]["intensity"] == 65


def test_a_bad_file_is_listed_and_the_rest_are_tested(cli, tiny_model, strips, tmp_path):
    (strips / "a.png").write_bytes((strips / "a.png").read_bytes()[:300])
    result = cli("test", "--data", strips, "--out", tmp_path / "out", "--model", tiny_model)
    assert result.exit_code == 1 and "a.png" in result.stderr and "on 1 material " in result.stdout
    assert "a.png" in (tmp_path / "out" / "index.html").read_text("utf-8")


def test_saved_strips_give_the_figures_of_the_rendered_set(maps, tmp_path):
    first = svbrdf.test(str(maps), str(tmp_path / "one"), model=Flat(), photos=[1, 2], save_strips=tmp_path / "set")
    again = svbrdf.test(tmp_path / "set", tmp_path / "two", model=Flat(), photos=2)
    assert [o.metrics["materials"]["oak"]["feed"] for o in (first, again)] == ["render", "files"]
    assert first.metrics["materials"]["oak"]["size"] == [256, 256]
    assert first.metrics["photos"]["1"] == first.metrics["baseline"] != first.metrics["photos"]["2"]
    assert again.metrics["photos"]["2"]["mean"] == pytest.approx(first.metrics["photos"]["2"]["mean"], rel=1e-3)


def test_photo_encoding_and_feed_decide_what_the_model_sees(strips, tmp_path, small):
    model = Flat()
    for settings in ({}, {"photo_encoding": "linear"}, {"feed": "render"}):
        svbrdf.test(strips / "a.png", tmp_path / "out", model=model, **settings)
    torch.testing.assert_close(model.shown[0], model.shown[1] ** 2.2)
    assert model.shown[2].shape == (1, 3, small, small)


def test_materials_of_one_name_are_kept_apart(strips, make_material, tmp_path):
    material = make_material(seed=5)
    write_strip(tmp_path / "more" / "A.png", material, material.diffuse[None], "gamma22", 8)
    names = svbrdf.test([strips, tmp_path / "more"], tmp_path / "out", model=Flat()).metrics["materials"]
    assert len({name.lower() for name in names}) == 3
    assert sorted(folder.name for folder in (tmp_path / "out" / "predictions" / "1").iterdir()) == sorted(names)


def test_procedural_materials_are_the_same_every_time(tmp_path, small):
    one, two = (svbrdf.test("procedural:2", tmp_path / out, model=Flat()).metrics["baseline"] for out in "ab")
    assert one == two and list(one["materials"]) == ["procedural-000", "procedural-001"]


def test_inputs_are_never_overwritten(strips, tmp_path):
    svbrdf.test(strips, tmp_path / "out", model=Flat())
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.png")}
    with pytest.raises(UserError, match=r"overwrite.*--save-strips"):
        svbrdf.test(strips / "a.png", tmp_path / "out", model=Flat(), save_strips=strips, overwrite=True)
    with pytest.raises(UserError, match=r"overwrite.*--out"):
        svbrdf.test(tmp_path / "out" / "predictions" / "1", tmp_path / "out", model=Flat(), overwrite=True)
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*.png")}


@pytest.mark.parametrize("name", ["index.html", "metrics.json", "results.csv", "table.tex", "set/a.png"])
def test_a_file_of_the_users_is_kept(strips, tmp_path, name):
    own, model = tmp_path / "out" / name, Flat()
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    with pytest.raises(UserError, match=f"{own.name}.*--overwrite"):
        svbrdf.test(strips, tmp_path / "out", model=model, save_strips=tmp_path / "out/set")
    assert own.read_text() == "mine" and not model.shown


def test_a_test_replaces_its_own_results_whole_and_one_that_fails_leaves_them(strips, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "index.html").write_text("mine")
    svbrdf.test(strips / "a.png", out, model=Flat(), photos=2, save_strips=out / "set", overwrite=True)
    svbrdf.test(strips / "a.png", out, model=Flat(), save_strips=out / "set")
    assert not list(out.glob("predictions/2/*/*")) and (out / "predictions/1/a/normal.png").exists()

    def fail(photos):
        raise UserError("its maps are not finite")

    broken = StandIn("flat", fail)
    before = {file: file.is_file() and file.read_bytes() for file in out.rglob("*")}
    with pytest.raises(UserError, match=r"could be tested: a: flat: .* not finite"):
        svbrdf.test(strips / "a.png", out, model=broken)
    assert before == {file: file.is_file() and file.read_bytes() for file in out.rglob("*")}


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("strips", {"photos": [1, 4]}, "--photos 4: a has only 3"),
        ("maps", {"photos": 6}, "standard capture, which has 5"),
        ("maps", {"feed": "files"}, "oak has no photos"),
        ("strips", {"feed": "disk"}, "--feed disk"),
        ("strips", {"photos": 0}, "--photos"),
        ("strips", {"intensity": float("nan")}, "--intensity"),
        ("strips", {"out": "maps/oak/normal.png/out"}, "cannot write"),
        ("strips", {"out": "strips/out"}, "lies in --data"),
        ("strips", {"save_strips": "maps/oak/normal.png"}, "another --save-strips"),
        ("maps", {"light": "daylight", "photos": 2}, "daylight photo, of which there is 1"),
        ("maps", {"light": "daylight", "intensity": 3}, "--intensity is for"),
        ("maps", {"direction": "told"}, "give --light daylight"),
        ("maps", {"seed": 1}, "--seed is for a --scene"),
        ("maps", {"scene": "fone"}, "must be one of .*phone"),
        ("maps", {"scene": "no_such_module:scene"}, "cannot import no_such_module"),
        ("maps", {"scene": "phone", "overrides": ["train.batch=2"]}, "no effect"),
        ("maps", {"scene": "phone", "photos": 10**6}, "at most 200"),
        ("strips", {"scene": "phone", "feed": "files"}, "both choose the photos"),
        ("strips", {"predictions": {"x": "nowhere"}}, "nowhere does not exist"),
        ("strips", {"predictions": {"x": "maps"}}, "none of the tested materials: there is no maps.a"),
        ("strips", {"predictions": {"flat": "strips"}}, "two methods are called 'flat'"),
        ("strips", {"size": 8}, "--size 8"),
        ("strips", {"fit": True}, "--fit needs several"),
        ("strips", {"figure": "a,c"}, "--figure c: no material has that name"),
        ("strips", {"metrics": "psnr"}, "--metrics psnr: use one of"),
        ("strips", {"model": []}, "nothing to test"),
        ("missing", {}, "missing"),
        ("procedural:none", {}, "whole number"),
    ],
)
def test_mistakes_fail_before_any_work(strips, maps, tmp_path, monkeypatch, data, settings, message):
    monkeypatch.chdir(tmp_path)
    model = Flat()
    with pytest.raises(UserError, match=message):
        svbrdf.test(data, **{"out": "out", "model": model, **settings})
    assert not model.shown and not (tmp_path / "out").exists()


def test_a_method_that_lacks_a_number_of_photos_gets_a_dash(strips, tmp_path):
    with pytest.raises(UserError, match="--photos 2: no method"):
        svbrdf.test(strips, tmp_path / "out", model=Flat("none"), photos=[1, 2])
    svbrdf.test(strips, tmp_path / "theirs", model=Flat(), photos=2)
    settings = {"predictions": {"theirs": tmp_path / "theirs/predictions"}, "metrics": "normal_degrees,relight_rmse"}
    outcome = svbrdf.test(strips, tmp_path / "out", model=Flat("none"), photos=[1, 2], **settings)
    assert {name: list(each["photos"]) for name, each in outcome.metrics["methods"].items()} == {
        "flat": ["1"],
        "theirs": ["2"],
    }
    table = [line.split(" & ") for line in (tmp_path / "out/table.tex").read_text().splitlines() if " & " in line]
    assert [title.split(" (")[0].split(" $")[0] for title in table[0][:4]] == [
        "",
        "Photos",
        "Normal angle",
        "Relit RMSE",
    ]
    dashes = {(row[0], row[1]): row[2:4] == ["--", "--"] for row in table[2:]}
    assert dashes == {("flat", "1"): False, ("theirs", "1"): True, ("flat", "2"): True, ("theirs", "2"): False}
    assert len((tmp_path / "out/results.csv").read_text().splitlines()) == 1 + 2 * 2


@pytest.mark.parametrize("light", ["flash", "daylight"])
def test_the_scored_maps_are_those_of_plain_predict(maps, tmp_path, light):
    svbrdf.test(maps, tmp_path / "out", size=64, light=light, save_photos=tmp_path / "photos")
    (folder,) = svbrdf.predict(tmp_path / "photos/oak/00.png", tmp_path / "plain").folders
    scored, plain = (svbrdf.read_material(each) for each in (tmp_path / "out/predictions/1/oak", folder))
    assert scored.size == (64, 64)
    torch.testing.assert_close(scored.images, plain.images, atol=0.01, rtol=0)


def test_the_fit_follows_its_model_and_the_figure_shows_both(maps, tmp_path):
    metrics = svbrdf.test(maps, tmp_path / "out", size=48, photos=[1, 5], fit=True, figure="oak").metrics
    model, fitted = (method["photos"] for method in metrics["methods"].values())
    assert list(metrics["methods"]) == ["packaged", "packaged, fitted"] and list(fitted) == ["5"]
    assert fitted["5"]["mean"]["relight_rmse"] < model["5"]["mean"]["relight_rmse"]
    figure = read_photo(tmp_path / "out/figure.png").pixels
    assert [side // 256 for side in figure.shape[1:]] == [4, 8]
    roughness = linear_to_srgb(figure[0, 54 : 54 + 256, 96 + 3 * 262 :][:, :256]).mean()
    assert roughness == pytest.approx(svbrdf.read_material(maps).centre_square(48).roughness.mean().item(), abs=0.005)


def test_the_inria_strips_are_read_as_they_are(shared, tmp_path):
    model = Flat()
    single = next((shared / "data/strips/2018").glob("0000029*"))
    svbrdf.test(single, tmp_path / "2018", model=model, photo_encoding="linear")
    svbrdf.test(shared / "data/strips/2019/10_1_parquet_floor_0.png", tmp_path / "2019", model=model, photos=10)
    assert [photos.shape for photos in model.shown] == [(1, 3, 256, 256), (10, 3, 256, 256)]
