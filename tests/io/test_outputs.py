import errno
import json
import os
import resource
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import svbrdf
from svbrdf.errors import UserError
from svbrdf.io import staging
from svbrdf.io.outputs import RECORD, Output, OutputFile, WouldReplace, written_by

NAMES = ["normal.png", "diffuse.png", "height.png"]


def announce(folder, subject="a.jpg", command="predict", whole=True, **settings):
    return Output(folder, NAMES, command=command, subject=subject, whole=whole, **settings)


def write(output, text, names=NAMES):
    with output.writing() as folder:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def contents(folder):
    names = staging.names_in(folder) if folder.exists() else []
    return {name: (folder / name).read_text() for name in names if not name.startswith(".")}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "o" / "a"


@pytest.mark.parametrize("whole", [True, False])
def test_a_command_replaces_its_own_output_also_after_a_move(out, tmp_path, whole):
    write(announce(out, tmp_path / "a.jpg", whole=whole), "one")
    assert tmp_path.name not in (out / RECORD).read_text()
    moved = out.rename(tmp_path / "moved")
    write(announce(moved, tmp_path / "x" / ".." / "a.jpg", whole=whole), "two", NAMES[:2])
    assert contents(moved) == {"normal.png": "two", "diffuse.png": "two"}
    assert not list(tmp_path.rglob(f"{staging.PREFIX}*"))
    assert written_by(moved / "normal.png") == "predict"


@pytest.mark.parametrize(
    ("change", "settings", "reason"),
    [
        (lambda out: None, {"subject": "x/a.jpg"}, "another input"),
        (lambda out: None, {"command": "refine"}, "svbrdf predict"),
        (lambda out: (out / "diffuse.png").write_text("two"), {}, "diffuse.png has been changed"),
        (lambda out: (out / "height.png").write_text("mine"), {}, "height.png is not on record"),
        (lambda out: (out / "height.png").symlink_to("nowhere"), {}, "height.png is not on record"),
        (lambda out: (out / RECORD).unlink(), {}, "not on record"),
        (lambda out: (out / RECORD).write_text('{"version": 1, "files": [3]}'), {}, "not on record"),
    ],
)
def test_anything_else_is_replaced_only_with_overwrite(out, change, settings, reason):
    write(announce(out), "one", NAMES[:2])
    change(out)
    with pytest.raises(UserError, match=f"{reason}.*--overwrite"):
        announce(out, **settings)
    write(announce(out, overwrite=True, **settings), "new")
    write(announce(out, **settings), "newer")
    assert contents(out) == dict.fromkeys(NAMES, "newer")


def test_an_input_is_never_replaced(out, tmp_path):
    write(announce(out), "one")
    (tmp_path / "link.png").symlink_to(out / "diffuse.png")
    for settings in ({"inputs": [tmp_path / "link.png"]}, {"subject": out / "normal.png"}):
        with pytest.raises(UserError, match="overwrite the input"):
            announce(out, overwrite=True, **settings)


def test_other_files_stay_even_with_overwrite(out):
    write(announce(out, subfolders=["blender"]), "one", [*NAMES, "blender/a.py", "blender/b.py"])
    (out / "notes.txt").write_text("mine")
    write(announce(out, subfolders=["blender"]), "two", [*NAMES, "blender/a.py"])
    (out / "blender/scene.blend").write_text("mine")
    with pytest.raises(UserError, match=r"scene\.blend"):
        announce(out, subfolders=["blender"])
    write(announce(out, subfolders=["blender"], overwrite=True), "three")
    assert contents(out) == dict.fromkeys(NAMES, "three") | {"notes.txt": "mine", "blender/scene.blend": "mine"}
    assert written_by(out / "notes.txt") is None


def test_a_failure_leaves_nothing_and_names_the_real_place(out):
    with pytest.raises(UserError) as caught, announce(out).writing() as folder:
        (folder / "normal.png").write_text("one")
        raise UserError(f"cannot write {folder / 'diffuse.png'}")
    assert str(caught.value) == f"cannot write {out / 'diffuse.png'}"
    assert not list(out.parent.iterdir())


def test_of_several_at_once_one_wins_whole(out):
    outputs = {str(number): announce(out, f"{number}/a.jpg") for number in range(4)}
    with ThreadPoolExecutor(4) as pool:
        jobs = {text: pool.submit(write, output, text) for text, output in outputs.items()}
    (winner,) = [text for text, job in jobs.items() if job.exception() is None]
    assert contents(out) == dict.fromkeys(NAMES, winner)
    assert all("another input" in str(job.exception()) for text, job in jobs.items() if text != winner)


@pytest.mark.parametrize(("whole", "shared"), [(True, False), (True, True), (False, True)])
def test_killed_at_any_moment(tmp_path, monkeypatch, whole, shared):
    """A copy of the disk before each rename or removal is what a kill would leave."""
    out = tmp_path / "live" / "a"
    write(announce(out, whole=whole), "old")
    if shared:
        (out / ".DS_Store").write_text("mine")
    moments = []

    def watched(action):
        def act(*arguments, **settings):
            moments.append(shutil.copytree(out.parent, tmp_path / str(len(moments))) / "a")
            return action(*arguments, **settings)

        return act

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        write(announce(out, whole=whole), "new")
    assert len(moments) > 3
    for left in moments:
        found = contents(left)
        if whole:
            assert len(set(found.values())) <= 1
            assert len(found) in (0, 3) or (shared and "normal.png" not in found)
        else:
            assert len(found) == 3
        write(announce(left, whole=whole), "again")
        assert contents(left) == dict.fromkeys(NAMES, "again")
        assert not list(left.parent.rglob(f"{staging.PREFIX}*"))


def test_the_current_folder_and_a_link_stay_what_they_are(out, tmp_path, monkeypatch):
    out.mkdir(parents=True)
    (tmp_path / "link").symlink_to(out)
    write(announce(tmp_path / "link"), "one")
    monkeypatch.chdir(out)
    write(announce(Path(), overwrite=True), "two")
    assert (tmp_path / "link").is_symlink() and Path("normal.png").read_text() == "two"


def test_single_files_share_a_folder(tmp_path):
    (tmp_path / "b.png").touch()
    for name, text in (("a.png", "one"), ("b.png", "two"), ("a.png", "three")):
        with OutputFile(tmp_path / name, command="render", subject=name).writing() as path:
            path.write_text(text)
    assert contents(tmp_path) == {"a.png": "three", "b.png": "two"}
    (tmp_path / "c.png").mkdir()
    with pytest.raises(UserError, match="it is a folder"):
        OutputFile(tmp_path / "c.png", command="render", overwrite=True)
    with pytest.raises(UserError, match="is a file"):
        OutputFile(tmp_path / "a.png" / "x" / "d.png", command="render")


def test_a_newer_record_is_left_alone(tmp_path):
    (tmp_path / RECORD).write_text(json.dumps({"version": 2}))
    with pytest.raises(UserError, match="upgrade svbrdf"):
        announce(tmp_path)


def test_writing_needs_no_temporary_folder_and_a_failure_names_its_cause(cli, make_material, tmp_path, monkeypatch):
    def unusable():
        raise FileNotFoundError(errno.ENOENT, "No usable temporary directory found")

    monkeypatch.setattr(tempfile, "gettempdir", unusable)
    svbrdf.write_material(tmp_path / "m", make_material())
    assert cli("edit", tmp_path / "m", "--out", tmp_path / "o", "--export", "gltf").exit_code == 0
    assert cli("render", tmp_path / "m", "--out", tmp_path / "a.tif").exit_code == 0
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "m")
    assert "set TMPDIR" in cli("render", zipped, "--out", tmp_path / "b.png").stderr

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(UserError, match=r"cannot write .*full/m/.*\.png: File too large"):
            svbrdf.edit(tmp_path / "m", tmp_path / "full")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "full").iterdir())


def test_every_file_at_risk_is_named(out):
    def output(**options):
        names = [*NAMES, "usd/a.usda", "usd/a_normal.png", "usd/a_color.png"]
        return Output(out, names, command="predict", subject="a.jpg", whole=True, **options)

    write(output(), "one", [*NAMES, "usd/a.usda", "usd/a_normal.png", "usd/a_color.png", "gltf/a.glb"])
    for name in ("normal.png", "diffuse.png", "usd/a_color.png", "gltf/a.glb", "usd/notes.txt"):
        (out / name).write_text("repainted")
    with pytest.raises(UserError, match=r"normal\.png has been changed .* as would diffuse\.png, usd/a_color\.png:"):
        output()
    at_risk = [out / name for name in ("normal.png", "diffuse.png", "usd/a_color.png")]
    with pytest.raises(WouldReplace) as refusal:
        output(overwrite=at_risk[:2])
    assert refusal.value.files == at_risk
    write(output(overwrite=at_risk), "two", NAMES)
    assert (out / "usd/notes.txt").read_text() == (out / "gltf/a.glb").read_text() == "repainted"
