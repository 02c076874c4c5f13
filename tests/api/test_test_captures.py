import json
import re
from urllib.parse import unquote

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import svbrdf
from svbrdf.evaluation.captures import RealCase
from svbrdf.io.captures import read_capture
from svbrdf.io.weights import read_weights
from svbrdf.render import standard
from svbrdf.report.figures import cautions

NAME = "<b>oak & ash"


@pytest.fixture
def data(tmp_path, write_capture, monkeypatch):
    monkeypatch.setattr(standard, "SIZE", 64)
    write_capture(tmp_path / "data" / NAME)
    return tmp_path / "data"


def test_captures_get_figures_maps_and_a_report_and_a_bad_one_is_listed(cli, data, tiny_model, tmp_path):
    (data / "bad").mkdir()
    (data / "bad/capture.json").write_text("{")
    out = tmp_path / "out"
    result = cli("test", "--data", data, "--out", out, "--model", tiny_model, "--photos", "1,5")
    assert result.exit_code == 1 and "1 capture " in result.stdout and "unseen_rmse" in result.stdout
    metrics = json.loads((out / "metrics.json").read_text())
    one, every = metrics["photos"]["1"], metrics["photos"]["5"]
    assert len(metrics["problems"]) == 1 and metrics["baseline"] == one["baseline"]
    assert one["mean"]["unseen_rmse"] > 0 and "unseen_rmse" not in every["mean"]
    (name,) = one["materials"]
    assert svbrdf.read_material(out / "predictions/1" / name).size == (64, 64)
    page = (out / "index.html").read_text()
    pictures = re.findall(r'<img[^>]* src="([^"]+)"', page)
    assert len(pictures) == 12 and all((out / unquote(picture)).is_file() for picture in pictures)
    assert "<b>oak" not in page and "oak &amp; ash" in page


def test_methods_are_compared_on_captures_and_get_the_photos_that_a_model_saw(
    data, make_material, tiny_model, tmp_path
):
    svbrdf.write_material(tmp_path / "true" / "_b_oak & ash", make_material())
    settings = {"predictions": {"true": tmp_path / "true"}, "photos": 2, "save_photos": tmp_path / "shown"}
    true = svbrdf.test(data, tmp_path / "out", model={"tiny": tiny_model}, **settings).metrics["methods"]["true"]
    mean = true["photos"]["2"]["mean"]
    assert mean["unseen_rmse"] < 0.01 and mean["unseen_psnr"] > 40 and mean["unseen_ssim"] > 0.98
    paired = true["differences"]["2"]["tiny"]
    assert paired["unseen_psnr"]["wins"] == 1 and "relief_strength" not in paired
    assert len((tmp_path / "out/results.csv").read_text().splitlines()) == 3
    assert read_capture(tmp_path / "shown/_b_oak & ash").lights[:, 0].tolist() == pytest.approx([0.1, -0.7])


def test_a_result_of_ours_that_saw_too_much_gets_a_warning(data, tiny_model, tmp_path):
    files = RealCase.load(data / NAME / "capture.json").files
    seen = {"fair": files[:2], "more": files[:3], "others": files[:1] + files[3:4]}
    for method, photos in seen.items():
        svbrdf.predict(photos, tmp_path / method, model=tiny_model, together=True, name="_b_oak & ash")
    methods = {method: tmp_path / method for method in seen}
    said = cautions(
        svbrdf.test(data, tmp_path / "out", model=[], predictions=methods, photos=2, figure=["_b_oak & ash"]).metrics
    )
    assert [text.partition(", in")[0] for text in said] == [
        "more was made from more photos than the 2 that it is listed under",
        "more was made from photos that it is scored on as unseen",
        "others was made from photos that it is scored on as unseen",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "procedural:1"], "test them apart"),
        (["--intensity", 24], "--intensity is for materials"),
        (["--scene", "phone"], "--scene is for materials"),
        (["--light", "daylight"], "--light daylight is for materials"),
        (["--photos", 6], "has only 5"),
    ],
)
def test_what_does_not_suit_captures_is_refused(cli, data, tiny_model, tmp_path, arguments, message):
    result = cli("test", "--data", data, "--out", tmp_path / "out", "--model", tiny_model, *arguments)
    assert result.exit_code == 1 and message in result.stderr


def test_a_folder_that_also_holds_a_material_stands_for_that(data, make_material, tiny_model, tmp_path, caplog):
    svbrdf.write_material(data / "maps", make_material())
    assert list(svbrdf.test(data, tmp_path / "out", model=tiny_model).metrics["materials"]) == ["maps"]
    assert "name each capture.json" in caplog.text


def test_training_validates_on_captures_beside_its_materials(data, tmp_path):
    result = svbrdf.train(tmp_path / "run", "smoke", ["scene.photos=1", "data.val_count=1"], val=data, steps=1)
    assert {"unseen_rmse", "relight_rmse"} <= set(result.validation)
    assert read_weights(result.folder / "best.safetensors").score == result.validation["matched_rmse"]
    tags = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Tags()
    assert {"captures/matched_rmse", "captures_flat_baseline/matched_rmse"} <= set(tags["scalars"])
    assert "capture_pictures/0" in tags["images"]
