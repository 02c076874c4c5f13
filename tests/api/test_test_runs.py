"""What a test records of its models, and several runs of one method."""

import hashlib
import json
import shutil

import pytest

import svbrdf
from svbrdf.errors import UserError
from svbrdf.render import standard

QUICK = {"data.val_count": 0, "data.procedural": 0}


@pytest.fixture(scope="module")
def runs(tmp_path_factory, make_material):
    """Two seeds that learnt from `old`, beside `new`."""
    root = tmp_path_factory.mktemp("runs")
    for seed, name in enumerate(["old", "new"]):
        svbrdf.write_material(root / "data" / name, make_material(seed=seed))
    for seed in (0, 1):
        svbrdf.train(root / str(seed), "smoke", QUICK, data=root / "data/old", steps=1, seed=seed)
    return root


@pytest.fixture(autouse=True)
def small(monkeypatch, runs):
    monkeypatch.setattr(standard, "SIZE", 32)
    monkeypatch.chdir(runs)


def test_seeds_are_pooled_and_the_report_says_what_made_it(cli, runs, tmp_path):
    models = "--model", "ours=0", "--model", "ours=1", "--model", "first=0", "--model", "second=1"
    result = cli("test", "--data", "data", "--out", tmp_path, *models)
    assert result.exit_code == 0 and "relight_rmse of each run of ours" in result.stdout
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    ours, *each = (method["photos"]["1"] for method in metrics["methods"].values())
    means = [block["mean"]["relight_rmse"] for block in each]
    assert ours["runs"]["relight_rmse"] == pytest.approx(means) and means[0] != means[1]
    assert ours["mean"]["relight_rmse"] == pytest.approx(sum(means) / 2)

    hashes = [hashlib.sha256((runs / seed / "model.safetensors").read_bytes()).hexdigest() for seed in "01"]
    facts = metrics["methods"]["ours"]
    assert [run["sha256"] for run in facts["runs"]] == hashes and metrics["software"]["svbrdf"] == svbrdf.__version__
    table, page = ((tmp_path / name).read_text("utf-8") for name in ("table.tex", "index.html"))
    assert all(text in file for text in (*hashes, f"svbrdf {svbrdf.__version__}") for file in (table, page))
    rows = {line.split(" & ")[0]: line.removesuffix(r" \\").split(" & ")[-3:] for line in table.splitlines()}
    assert rows[""] == ["Parameters (M)", "Time (s)", "Runs"]
    assert list(map(float, rows["ours"])) == pytest.approx([facts["parameters"] / 1e6, facts["seconds"]["1"], 2], 0.01)

    theirs = {"theirs": [tmp_path / "methods" / name for name in ("first", "second")]}
    again = svbrdf.test("data", tmp_path / "again", model=[], predictions=theirs).metrics
    assert again["photos"]["1"]["runs"]["relight_rmse"] == pytest.approx(means, abs=0.002)


@pytest.mark.parametrize(("other", "message"), [("0", "the same run twice"), ("packaged", "two methods are called")])
def test_only_different_runs_of_one_network_are_pooled(tmp_path, other, message):
    with pytest.raises(UserError, match=message):
        svbrdf.test("data", tmp_path, model={"ours": ["0", other]})


def test_training_data_is_known_after_renaming_copying_and_training_on(write_capture, make_material, tmp_path, caplog):
    for seed, name in enumerate(["seen", "unseen"]):  # Their capture.json is the same.
        write_capture(tmp_path / "captures" / name, make_material(seed=seed))
    for steps in (1, 2):
        svbrdf.train(tmp_path / "run", "smoke", QUICK, data=tmp_path / "captures/seen", init="0", steps=steps)
    model = shutil.copy(tmp_path / "run/model.safetensors", tmp_path / "copy.safetensors")
    shutil.copytree("data/old", tmp_path / "moved/renamed")
    for data, name in (([tmp_path / "moved", "data/new"], "renamed"), (tmp_path / "captures", "seen")):
        outcome = svbrdf.test(data, tmp_path / f"report-{name}", model={"ours": model})
        assert outcome.metrics["methods"]["ours"]["trained_on"] == [name]
        texts = caplog.text, outcome.report.read_text("utf-8"), outcome.report.with_name("table.tex").read_text("utf-8")
        assert all("ours was trained on 1 of the 2" in text and f"({name})" in text for text in texts)
