import pytest
import torch

from svbrdf.errors import UserError
from svbrdf.io import weights
from svbrdf.material import Material
from svbrdf.models import Hints, build_network
from svbrdf.models.paper import network as paper
from svbrdf.prediction import tiles as tiling
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard
from tests.settings import network_config


@pytest.fixture(params=["tiny_model", "tiny_compact"])
def predictor(request):
    return Predictor.load(request.getfixturevalue(request.param), "cpu")


@pytest.mark.parametrize("size", [(1, 1), (32, 32), (33, 47), (300, 37), (20, 1100)])
def test_any_size_and_aspect(predictor, make_material, size):
    material = predictor(standard.capture_photos(make_material(size), 2))
    assert material.size == size
    assert all(image.min() >= 0 and image.max() <= 1 for image in material.maps[1:])
    torch.testing.assert_close(material.normal.norm(dim=0), torch.ones(size))


def test_tiles_give_what_one_pass_gives(predictor, make_material):
    photos = standard.capture_photos(make_material((410, 530)), 1) * (0.7 + 0.3 * torch.rand(410, 530))
    whole = predictor(photos)
    predictor.network.tile = 256
    for ours, theirs in zip(predictor(photos).maps, whole.maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=0)


def test_the_quick_way_for_large_photos_moves_the_maps_by_a_fraction_of_a_level(make_material, monkeypatch):
    predictor, photos = Predictor.load(device="cpu"), standard.capture_photos(make_material((128, 400)), 1)
    exact = predictor(photos, patch_highlight=False)
    monkeypatch.setattr(tiling, "_EXACT_PIXELS", 0)
    monkeypatch.setattr(tiling, "_QUICK_TILE", 256)
    for ours, theirs in zip(predictor(photos, patch_highlight=False).maps, exact.maps, strict=True):
        assert 0 < (ours - theirs).abs().mean((0, 1)).max() < 0.5 / 255


@pytest.mark.parametrize("size", [(70, 100), (200, 430)])
def test_the_daylight_network_shares_the_frames_texture_between_tiles(make_material, monkeypatch, size):
    predictor, photos = Predictor.load(device="cpu"), standard.capture_photos(make_material(size), 1)
    photos[..., size[1] // 2 :] *= 0.6 + 0.4 * torch.rand(size[0], size[1] // 2)
    network = predictor.daylight.network
    context = tiling.survey_frame(network, 128, photos, Hints())
    monkeypatch.setattr(network, "tile", 256)
    with torch.no_grad():
        whole = tiling.map_whole(network, photos, context)
        tiled = tiling.map_tiled(network, photos, context, lambda _: None, wraps=False, quick=False)
    for ours, theirs in zip(tiled.maps, whole.maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0)


@pytest.mark.parametrize("length", [1, 255, 768, 769, 1500, 4032])
def test_tile_weights_sum_to_one(predictor, length):
    with torch.device("meta"):
        large = build_network(network_config(kind="paper-2020"))
    for network, tile in ((predictor.network, 1024), (predictor.network, 512), (large, 768), (large, 512)):
        total = torch.zeros(length)
        for (start, end), weight in tiling._spans(network, length, tile, network.margin):
            assert (end - start) % network.stride == 0 and end - start <= tile
            total[max(start, 0) : max(start, 0) + len(weight)] += weight
        torch.testing.assert_close(total, torch.ones(length))


def test_a_papers_network_predicts_any_size_the_same_twice(make_material, monkeypatch):
    monkeypatch.setattr(paper, "WIDTHS", (8,) * 8)
    predictor = Predictor(build_network(network_config(kind="paper-2020", pooling="none")).train(), 256)
    photos = standard.capture_photos(make_material((70, 800)), 2)
    assert torch.equal(predictor(photos[:1]).diffuse, predictor(photos[:1]).diffuse)
    with pytest.raises(UserError, match="one photo at a time"):
        predictor(photos)


def test_merging_keeps_fine_detail_and_takes_the_broad_values():
    stripes = 0.1 * (torch.arange(64) % 2)
    fine = Material.uniform((64, 64), 0.4, 0.3).map(lambda image: image.clone())
    fine.roughness.add_(stripes)
    merged = tiling.merge(Material.uniform((16, 16), 0.2, 0.7), fine)
    torch.testing.assert_close(merged.roughness[0, 0], 0.65 + stripes)
    torch.testing.assert_close(merged.diffuse, torch.full((3, 64, 64), 0.2))


def test_merging_keeps_a_joint_as_deep_wherever_it_lies():
    depths = []
    for row in range(28, 32):
        coarse, fine = (Material.uniform((side, side)).map(torch.clone) for side in (64, 256))
        coarse.normal[1, row], coarse.normal[1, row + 1] = -0.2, 0.2
        depths.append(-tiling.merge(coarse, fine).normal[1, :, 0].cumsum(0).min().item())
    assert min(depths) > 0.1 and min(depths) == pytest.approx(max(depths), rel=0.01)


def test_a_known_intensity_fixes_the_albedo_scale(predictor):
    photo = standard.capture_photos(Material.uniform((64, 64), 0.2), 1)
    means = [predictor(photo * i / 24, intensity=i).diffuse.mean().item() for i in (12, 24, 48)]
    assert means == pytest.approx([means[1]] * 3, rel=0.05)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:-100], "cut short"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (lambda content: b"PK\x03\x04" + content, "not a safetensors file"),
        (lambda content: content.replace(b'version\\": 1', b'version\\": 7'), "format version 7"),
        (lambda content: content.replace(b"[8, 16, 16]", b"[8, 16, 17]"), "does not match the network"),
        (lambda content: content[:-4] + b"\xff" * 4, "not finite"),
    ],
)
def test_bad_weights_are_named_with_their_cause(damage, message, tiny_model, tmp_path):
    (tmp_path / "bad.safetensors").write_bytes(damage(tiny_model.read_bytes()))
    with pytest.raises(UserError, match=f"bad.safetensors.*{message}"):
        Predictor.load(tmp_path / "bad.safetensors", "cpu")


def test_predicting_leaves_the_process_as_it_was(predictor):
    convolutions, state = torch.backends.cudnn.conv, torch.get_rng_state()
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        Predictor.load(predictor.name, "cpu")(torch.full((1, 3, 16, 16), 0.3))
        assert convolutions.fp32_precision == "ieee" and torch.equal(state, torch.get_rng_state())
    finally:
        convolutions.fp32_precision = before


def test_a_folder_without_weights_is_named(tmp_path):
    with pytest.raises(UserError, match=f"has no {weights.MODEL_FILE}"):
        Predictor.load(tmp_path, "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_predicts_what_the_cpu_does(predictor, make_material):
    photos = standard.capture_photos(make_material((300, 300)), 2)
    for ours, theirs in zip(Predictor.load(predictor.name, "cuda")(photos).maps, predictor(photos).maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_maps_that_are_not_finite_are_refused(predictor):
    predictor.network.head.bias.data.fill_(float("nan"))
    with pytest.raises(UserError, match="not finite"):
        predictor(torch.rand(1, 3, 32, 32))
