"""What a run may replace, and when it resumes."""

import json
import shutil

import pytest
import safetensors.torch

import svbrdf
from examples.own_network import TinyNetwork
from svbrdf.errors import UserError
from svbrdf.io.weights import read_tensors, read_weights

QUICK = {"data.val_count": 0, "data.procedural": 0, "scene.photos": 1, "train.batch": 1, "loss.kind": "maps"}


@pytest.fixture
def train(tmp_path, make_material):
    for seed in range(3):
        svbrdf.write_material(tmp_path / "library" / f"m{seed}", make_material(seed=seed))

    def run(steps, data="library", config="smoke", **settings):
        return svbrdf.train(
            tmp_path / "run", config, QUICK, data=tmp_path / data, network=TinyNetwork, steps=steps, **settings
        )

    return run


@pytest.mark.parametrize("name", ["config.yaml", "model.safetensors", "best.safetensors", "state.safetensors"])
def test_another_projects_file_is_replaced_only_with_overwrite(train, tmp_path, name):
    (tmp_path / "run/tensorboard").mkdir(parents=True)
    (tmp_path / "run" / name).write_text("train: {steps: 1}")
    with pytest.raises(UserError, match=name):
        train(1)
    assert (tmp_path / "run" / name).read_text() == "train: {steps: 1}"
    assert train(1, overwrite=True).steps == 1


def test_inputs_are_never_replaced(train, tmp_path):
    train(1)
    with pytest.raises(UserError, match=r"overwrite the input .*model\.safetensors"):
        train(1, init=tmp_path / "run", overwrite=True)
    (tmp_path / "run/state.safetensors").unlink()
    (tmp_path / "run/config.yaml").write_text("base: smoke")
    with pytest.raises(UserError, match=r"overwrite the input .*config\.yaml"):
        train(1, config=tmp_path / "run/config.yaml", overwrite=True)


def test_what_the_user_added_to_a_run_stays(train, tmp_path):
    train(1)
    config = tmp_path / "run/config.yaml"
    config.write_text(notes := config.read_text() + "# my notes\n")
    assert train(1).steps == 1
    with pytest.raises(UserError, match=r"config\.yaml has been changed"):
        train(2)
    shutil.copy(tmp_path / "run/model.safetensors", tmp_path / "run/best.safetensors")
    with pytest.raises(UserError, match=r"best\.safetensors is not on record"):
        train(1)
    assert config.read_text() == notes


def test_overwrite_resumes_the_same_run_and_replaces_another(train, tmp_path, caplog):
    caplog.set_level("INFO", "svbrdf")
    train(2)
    assert train(3, overwrite=True).steps == 3 and "at step 2" in caplog.text
    assert train(1, seed=1, overwrite=True).steps == read_weights(tmp_path / "run").steps == 1


def test_a_moved_library_resumes_in_silence_and_a_changed_one_is_named(train, tmp_path, make_material, caplog):
    train(1)
    shutil.move(shutil.copytree(tmp_path / "library", tmp_path / "moved") / "m0", tmp_path / "moved/m0-renamed")
    assert train(2, "moved").steps == 2 and not [r for r in caplog.records if r.levelname == "WARNING"]
    svbrdf.write_material(tmp_path / "moved/m1", make_material(seed=8))
    svbrdf.write_material(tmp_path / "moved/new", make_material(seed=9))
    shutil.rmtree(tmp_path / "moved/m2")
    assert train(3, "moved").steps == 3
    assert "training data has changed since step 2: new added; m1 changed; m2 removed" in caplog.text
    with pytest.raises(UserError, match=r"other settings: data\.paths .*m1 changed"):
        train(4)


DAMAGE = [None, "text", -1, {"kind": 7}, float("nan")]


@pytest.mark.parametrize(("name", "kind"), [("model.safetensors", "weights"), ("state.safetensors", "state")])
def test_a_damaged_header_is_named(train, tmp_path, name, kind):
    train(1)
    path = tmp_path / "run" / name
    tensors, header = read_tensors(path, kind)
    headers = [header | {key: value} for key in header for value in DAMAGE]
    harmless = {"scene": "text"}, {"score": None}
    valid = [header | change for change in harmless]
    for text in [*(json.dumps(one) for one in headers if one not in valid), "[]", "[" * 10**5, "{"]:
        safetensors.torch.save_file(dict(list(tensors.items())[:1]), path, {"svbrdf": text})
        with pytest.raises(UserError, match=name):
            read_weights(path) if kind == "weights" else train(2)
    if kind == "state":
        safetensors.torch.save_file(dict(list(tensors.items())[:1]), path, {"svbrdf": json.dumps(header)})
        with pytest.raises(UserError, match="does not fit the network"):
            train(2)
