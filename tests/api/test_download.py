import csv
import json
import socket
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock

from svbrdf.api.download import WORK, download
from svbrdf.downloading import sets
from svbrdf.errors import UserError
from svbrdf.io.materials import find_materials, read_material
from tests.downloading.libraries import COLOR, NORMAL, ROUGHNESS, Libraries, image, zipped


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every service is this server, no other address can be looked up, and waits are noted in place of taken."""
    libraries, look_up = Libraries(), socket.getaddrinfo

    def only_loopback(host, *arguments, **settings):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **settings)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for variable in ("SVBRDF_AMBIENTCG_URL", "SVBRDF_POLYHAVEN_URL", "HF_ENDPOINT"):
        monkeypatch.setenv(variable, libraries.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    libraries.waits = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=libraries.waits.append))
    for name in ("Wood001", "Wood002", "Wood003"):
        libraries.add_ambientcg(name)
    libraries.add_ambientcg("PavingStones001", "Paving Stones")
    libraries.add_ambientcg("Metal033", "Metal", Metalness=image(255))
    libraries.add_polyhaven("rock_01")
    yield libraries
    libraries.shutdown()
    libraries.server_close()


@pytest.fixture
def hub(server, monkeypatch):
    pytest.importorskip("pyarrow")
    constants = pytest.importorskip("huggingface_hub.constants")
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    server.add_shard("train-00000-of-00002", {"acg_wood_001": "Wood", "acg_metal_001": "Metal", "ms_normal_2": "Wood"})
    server.add_shard("train-00001-of-00002", {"st_wood_9": "Wood"})
    server.add_shard("test-00000-of-00001", {"tc_stone_1": "Stone"})


def names(folder):
    found = find_materials(folder)
    assert not found.problems
    return sorted(source.name for source in found.sources)


def assert_maps(folder, size=(32, 32), metal=False):
    material, color = read_material(folder), torch.tensor([0.578, 0.188, 0.045])
    diffuse, specular = (0 * color, color) if metal else (color, torch.full((3,), 0.04))
    expected = torch.tensor([0, 0.255, 0.967]), diffuse, torch.tensor([0.3]), specular
    assert material.size == size
    for found, value in zip(material.maps, expected, strict=True):
        torch.testing.assert_close(found.mean((1, 2)), value, atol=0.015, rtol=0)


def fetches(server, part):
    return [request for request in server.requests if part in request["path"]]


def test_all_of_ambientcg_page_by_page_and_only_once(server, tmp_path, cli):
    result = cli("download", "ambientcg", "--out", tmp_path)
    assert result.exit_code == 0 and len(result.stdout.splitlines()) == 5
    assert names(tmp_path) == ["Metal033", "PavingStones001", "Wood001", "Wood002", "Wood003"]
    assert_maps(tmp_path / "Wood003")
    assert_maps(tmp_path / "Metal033", metal=True)
    assert len(fetches(server, "full_json")) == 3 and not (tmp_path / WORK).exists()
    assert all(request["headers"]["User-Agent"].startswith("svbrdf/") for request in server.requests)

    (tmp_path / "Wood002/Wood002_Color.jpg").unlink()
    assert len(download("ambientcg", tmp_path).folders) == 5
    assert [request["path"] for request in fetches(server, "/cdn/")[5:]] == ["/cdn/Wood002_1K-JPG.zip"]


def test_by_list_and_a_failure_stops_no_other(server, tmp_path, cli):
    server.add_ambientcg("Sign001", Roughness=None)
    server.faults = {"/cdn/Wood003": [404]}
    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbf# mine\r\nwood002 \r\n\r\nNothing001\r\n")
    arguments = ["--asset", "Sign001,Wood003", "--asset", "Metal033", "--list", tmp_path / "list.txt"]
    result = cli("download", "ambientCG", "--out", tmp_path / "o", *arguments)
    assert result.exit_code == 1 and names(tmp_path / "o") == ["Metal033", "Wood002"]
    for message in ("3 left out", "Nothing001: ambientcg has no", "Sign001: it has no Roughness", "HTTP 404"):
        assert message in result.stderr


@pytest.mark.parametrize("size", [None, 16])
def test_opacity_is_kept(server, tmp_path, size):
    server.add_ambientcg("Fence001", Opacity=image(102))
    server.add_polyhaven("net", Alpha=image(102))
    for source, name in [("ambientcg", "Fence001"), ("polyhaven", "net")]:
        (folder,) = download(source, tmp_path, assets=name, size=size).folders
        assert read_material(folder).extras["opacity"].mean().item() == pytest.approx(0.4, abs=0.01)


def test_by_category_with_a_limit_or_a_dry_run(server, tmp_path):
    result = download("ambientcg", tmp_path / "o", categories=["pavingstones", "metal"], dry_run=True)
    assert [folder.name for folder in result.folders] == ["PavingStones001", "Metal033"]
    assert not (tmp_path / "o").exists()
    download("ambientcg", tmp_path / "o", categories="wood", limit=2)
    assert names(tmp_path / "o") == ["Wood001", "Wood002"]
    with pytest.raises(UserError, match="no category 'wod': use one of Metal, Paving Stones, Wood"):
        download("ambientcg", tmp_path / "o", categories="wod")


def test_poly_haven_with_its_other_names_for_maps(server, tmp_path, cli):
    server.add_polyhaven("cloth", "Fabric", Diffuse=None, col_1=image(COLOR), col_2=image((0, 0, 0)))
    server.add_polyhaven("steel", "Metal/Sheet", Rough=None, arm=image((255, ROUGHNESS, 255)))
    result = cli("download", "polyhaven", "--out", tmp_path, "--category", "fabric,sheet")
    assert "Powered by Poly Haven" in result.stderr and names(tmp_path) == ["cloth", "steel"]
    assert_maps(tmp_path / "cloth")
    assert_maps(tmp_path / "steel", metal=True)
    assert json.loads((tmp_path / "cloth/source.json").read_text())["author"] == "maker"
    assert "only at 1k" in download("polyhaven", tmp_path, assets="rock_01", resolution="2K").problems[0]


@pytest.mark.parametrize(
    ("faults", "waits", "resumed"),
    [([429, 503], [7, 4], False), (["cut"], [], True), (["cut", "no ranges"], [], True), (["garbled"], [], False)],
)
def test_it_waits_and_tries_again(server, tmp_path, faults, waits, resumed):
    server.faults = {"Diffuse": faults}
    assert not download("polyhaven", tmp_path).problems
    assert (tmp_path / "rock_01/rock_01_Color.jpg").read_bytes() == image(COLOR)
    assert server.waits == waits and ("Range" in fetches(server, "Diffuse")[-1]["headers"]) == resumed


def test_the_next_run_goes_on_from_part_of_a_file(server, tmp_path):
    server.faults = {"/cdn/": ["cut", *[503] * 99]}
    with pytest.raises(UserError, match=r"HTTP 503.*goes on from here"):
        download("ambientcg", tmp_path)
    assert not list(tmp_path.glob("[!.]*"))
    server.faults, server.requests = {}, []
    assert len(download("ambientcg", tmp_path).folders) == 5
    size = len(server.files["/cdn/Wood001_1K-JPG.zip"])
    assert fetches(server, "/cdn/Wood001")[0]["bytes"] == size - size // 2
    assert_maps(tmp_path / "Wood001")


def test_bad_answers_are_named_and_write_nothing_outside(server, tmp_path):
    server.faults = {"/assets": ["garbled"], "/cdn/Wood001": ["garbled"]}
    with pytest.raises(UserError, match="does not answer as its API is documented"):
        download("polyhaven", tmp_path / "o")
    assert "damaged zip" in download("ambientcg", tmp_path / "o", assets="Wood001").problems[0]
    server.ambientcg[0]["assetId"] = "../up"
    assert download("ambientcg", tmp_path / "o", limit=1).folders == [tmp_path / "o/_up"]
    (tmp_path / "mine.jpg").write_bytes(image(COLOR))
    server.trees["rock_01"]["Diffuse"]["1k"]["jpg"]["url"] = (tmp_path / "mine.jpg").as_uri()
    assert "not a web address" in download("polyhaven", tmp_path / "o").problems[0]


def test_the_users_files_are_kept_and_one_download_runs_at_a_time(server, tmp_path):
    (mine := tmp_path / "Wood003/Wood003_Color.jpg").parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        download("ambientcg", tmp_path)
    assert mine.read_text() == "mine" and not fetches(server, "/cdn/")
    with FileLock(tmp_path / WORK / "lock"), pytest.raises(UserError, match="another download"):
        download("ambientcg", tmp_path, overwrite=True)
    download("ambientcg", tmp_path, assets="Wood003", overwrite=True)
    download("ambientcg", tmp_path, assets="Wood003", size=16)
    assert_maps(mine.parent, (16, 16))


@pytest.mark.parametrize(("kept_bytes", "overwrite"), [(0, False), (0, True), (200, True)])
def test_a_damaged_map_is_fetched_again_and_no_other_material(server, tmp_path, kept_bytes, overwrite):
    download("ambientcg", tmp_path, assets="Wood001,Wood002")
    (tmp_path / "Wood002/Wood002_Color.jpg").write_bytes(image(COLOR)[:kept_bytes])
    download("ambientcg", tmp_path, assets="Wood001,Wood002", overwrite=overwrite)
    assert (tmp_path / "Wood002/Wood002_Color.jpg").read_bytes() == image(COLOR)
    assert len(fetches(server, "/cdn/")) == 3


def test_a_set_is_prepared_as_for_the_model_card(server, tmp_path, caplog):
    halves = np.zeros((16, 32, 3), np.uint8)
    halves[:8] = 200
    server.add_ambientcg("Wood049", Color=image(halves), NormalGL=image(NORMAL, (16, 32)), Roughness=image(9, (16, 32)))
    out, assets = tmp_path / "o", ["Metal033", "Wood049", "rock_01", "Mossy_bark_01", "Stone_Tiles_004"]
    result = download("test-set", out, assets=assets)
    assert result.by_hand == {"3dtextures.me": ["Stone_Tiles_004"], "cgbookcase": ["Mossy_bark_01"]}
    assert not result.problems and "lacks Mossy_bark_01, because cgbookcase has no API" in caplog.text
    assert_maps(out / "Metal033", (512, 512), metal=True)
    assert len(list((out / "rock_01").glob("*.jpg"))) == 3
    assert (read_material(out / "Wood049").diffuse[0, 64::128, 9] > 0.3).tolist() == [True, False, True, False]

    maps = {"BaseColor": COLOR, "NormalGL": NORMAL, "Roughness": ROUGHNESS}
    (tmp_path / "mine").mkdir()
    for name in ("MossyBark01_1K", "Mossy_bark_010"):
        members = {f"{name}_{kind}.jpg": image(value) for kind, value in maps.items()}
        (tmp_path / f"mine/{name}.zip").write_bytes(zipped(members))
    result = download("test-set", out, assets=assets, fetched=tmp_path / "mine")
    assert list(result.by_hand) == ["3dtextures.me"] and len(result.folders) == 4
    assert_maps(out / "Mossy_bark_01", (512, 512))


def test_the_lists_are_those_of_the_real_sets(shared):
    with (shared / "data/materials/credits.csv").open() as file:
        real = {(f"{row['split']}-set", row["provider"], row["asset"]) for row in csv.DictReader(file)}
    lists = {name: sets.names_by_provider(name) for name in sets.SETS}
    assert {(name, by, asset) for name in lists for by, assets in lists[name].items() for asset in assets} == real


def test_matsynth_by_split_category_and_name(server, hub, tmp_path, cli):
    assert cli("download", "matsynth", "--out", tmp_path / "a", "--category", "wood").exit_code == 0
    assert names(tmp_path / "a") == ["acg_wood_001", "ms_normal_2", "st_wood_9"]
    assert_maps(tmp_path / "a/ms_normal_2")
    assert json.loads((tmp_path / "a/st_wood_9/source.json").read_text())["licence"] == "CC-BY"
    # Each material has 400 kB in a column that is not needed.
    assert sum(request["bytes"] for request in fetches(server, "/resolve/")) < 400_000
    download("matsynth", tmp_path / "b", split="test", size=16)
    assert_maps(tmp_path / "b/tc_stone_1", (16, 16))
    server.requests.clear()
    assert len(download("matsynth", tmp_path / "a", assets="acg_metal_001").folders) == 1
    assert not fetches(server, "train-00001")
    server.faults = {"/resolve/": [403]}
    with pytest.raises(UserError, match=r"cannot fetch .* from the Hugging Face Hub"):
        download("matsynth", tmp_path / "a")


def test_listing_matsynth_takes_one_request_a_shard_and_one_a_row_group(server, hub, tmp_path):
    assert len(download("matsynth", tmp_path, dry_run=True).folders) == 4
    assert len(fetches(server, ".parquet")) == 2 + 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("textures.com", "use one of ambientcg, polyhaven"),
        ("test-set --size 64", "--size has no effect with test-set"),
        ("matsynth --resolution 1k", "--resolution has no effect"),
        ("polyhaven --resolution 3k", "use one of 1k"),
        ("polyhaven --size 99999", "--size 99999"),
        ("polyhaven --limit 0", "--limit 0"),
        ("polyhaven --asset a --category b", "not both"),
        ("polyhaven --asset ,", "names nothing"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, tmp_path, cli, arguments, message):
    result = cli("download", *arguments.split(), "--out", tmp_path)
    assert result.exit_code == 1 and message in result.stderr and not server.requests
