import pytest
import torch

import svbrdf
from svbrdf.api.finetune import resolve_finetuning
from svbrdf.config import load_config
from svbrdf.io.images import write_image
from svbrdf.io.materials.strips import write_strip
from svbrdf.material import Material

SLATE = Material.uniform((32, 32), (0.05, 0.06, 0.08), 0.85)
GOLD = Material.uniform((32, 32), 0.0, 0.3, (0.8, 0.55, 0.15))


@pytest.fixture
def exemplars(tmp_path):
    svbrdf.write_material(tmp_path / "slate", SLATE)
    write_strip(tmp_path / "gold.png", GOLD)
    return tmp_path / "slate", tmp_path / "gold.png"


def test_a_wall_of_two_exemplars_gets_their_maps(cli, exemplars, tiny_model, tmp_path):
    wall = SLATE.resized((64, 96)).blended(GOLD.resized((64, 96)), (torch.arange(96) >= 48).float())
    write_image(tmp_path / "wall.png", (0.8 * (wall.diffuse + wall.specular)) ** (1 / 2.2))
    result = cli(
        "finetune", "--exemplar", *exemplars, "--model", tiny_model, "--photo", tmp_path / "wall.png",
        "--out", tmp_path / "run", "--steps", 150, "--set", "data.size=32", "--set", "optimizer.rate=0.01",
        "--set", "optimizer.muon_rate=0.02",
    )  # fmt: skip
    assert result.exit_code == 0 and "no flash" not in result.stderr
    maps = svbrdf.read_material(tmp_path / "run" / "wall")
    slate, gold = maps[..., :40], maps[..., 56:]
    assert slate.specular.mean() < 0.08 and gold.specular[0].mean() > 0.4
    assert slate.roughness.mean() > 0.7 and gold.roughness.mean() < 0.45
    assert load_config(tmp_path / "run" / "config.yaml").scene.name == "ambient"
    assert svbrdf.predict(tmp_path / "wall.png", tmp_path / "again", model=tmp_path / "run").folders


def test_the_network_is_the_models_and_flash_is_an_option(cli, exemplars, tiny_model, tmp_path):
    printed = cli(
        "finetune",
        "--exemplar",
        exemplars[0],
        "--model",
        tiny_model,
        "--out",
        tmp_path,
        "--flash",
        "--dry-run",
    ).stdout
    assert "context_widths: [8, 16, 16]" in printed and "name: flash" in printed and "size: 64" in printed


def test_a_config_gives_its_own_size_and_network_settings(exemplars, tiny_model, tmp_path):
    (tmp_path / "mine.yaml").write_text("base: finetune\ndata: {size: 256}\nnetwork: {pooling: mean}")
    config = resolve_finetuning(exemplars, model=tiny_model, config=tmp_path / "mine.yaml")
    assert (config.data.size, config.network.pooling, config.network.relief_widths) == (256, "mean", (12, 12, 12))
    config = resolve_finetuning(exemplars, model=tiny_model, config="paper-2020-finetune")
    assert (config.data.size, config.network.kind) == (512, "two-scale")


@pytest.mark.parametrize(("flags", "normals"), [((), "guided"), (("--flash",), "paired")])
def test_the_second_u_net_is_kept_only_for_flash_photos(cli, exemplars, tmp_path, flags, normals):
    small = "--set", "data.size=32", "--steps", 1
    result = cli("finetune", "--exemplar", *exemplars, "--out", tmp_path / "run", *small, *flags, "--model", "compact")
    assert load_config(tmp_path / "run" / "config.yaml").network.normals == normals
    unused = [line for line in result.stderr.splitlines() if "not used" in line or "not loaded" in line]
    assert unused == ([] if flags else ["Warning: not used: relief.* (not in this network)"])


def test_the_packaged_weights_load_whole(cli, exemplars, tmp_path):
    result = cli("finetune", "--exemplar", *exemplars, "--out", tmp_path / "run", "--set", "data.size=32", "--steps", 1)
    assert result.exit_code == 0 and "not " not in result.stderr
    assert svbrdf.Predictor.load(tmp_path / "run").network.config.kind == "two-scale"


@pytest.mark.parametrize("bad", ["gold.png", "wall.png"])
def test_a_bad_exemplar_or_photo_stops_it_before_training(cli, exemplars, tiny_model, tmp_path, bad):
    write_image(tmp_path / "wall.png", torch.rand(3, 32, 32))
    (tmp_path / bad).write_bytes((tmp_path / bad).read_bytes()[:80])
    result = cli(
        "finetune",
        "--exemplar",
        *exemplars,
        "--model",
        tiny_model,
        "--photo",
        tmp_path / "wall.png",
        "--out",
        tmp_path / "run",
    )
    assert result.exit_code == 1 and bad in result.stderr and not (tmp_path / "run" / "config.yaml").exists()


def test_the_photos_maps_replace_no_exemplar_and_a_users_files_only_with_overwrite(
    cli, exemplars, tiny_model, tmp_path
):
    write_image(tmp_path / "wall.png", torch.rand(3, 32, 32))
    svbrdf.write_material(tmp_path / "run/wall", GOLD)
    before = (tmp_path / "run/wall/specular.png").read_bytes()
    command = "finetune", "--model", tiny_model, "--photo", tmp_path / "wall.png", "--out", tmp_path / "run"
    command += "--steps", 1, "--set", "data.size=32", "--exemplar"
    assert "overwrite the input" in cli(*command, tmp_path / "run/wall", "--overwrite").stderr
    assert "give --overwrite" in cli(*command, exemplars[0]).stderr
    assert (tmp_path / "run/wall/specular.png").read_bytes() == before and not (tmp_path / "run/config.yaml").exists()
    assert cli(*command, exemplars[0], "--overwrite").exit_code == cli(*command, exemplars[0]).exit_code == 0
