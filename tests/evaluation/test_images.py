"""AlexNet's trained weights are a download, so LPIPS runs here on an untrained one. That tests all but its values."""

import sys
from types import SimpleNamespace
from urllib.error import URLError

import pytest
import torch
import torchvision

import svbrdf
from svbrdf.errors import UserError
from svbrdf.evaluation.images import ImageFigures
from svbrdf.io.materials.strips import write_strip
from svbrdf.ssim import ssim


@pytest.fixture
def pictures(make_material):
    clean = torch.stack([make_material((40, 48), seed).diffuse for seed in range(2)])
    noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    return [(clean + deviation * noise).clamp(0, 1) for deviation in (0, 0.02, 0.2)]


def test_ssim_is_the_librarys_where_the_window_lies_inside_the_picture(pictures):
    library = pytest.importorskip("torchmetrics.functional.image")
    for other in pictures:
        _, full = library.structural_similarity_index_measure(other, pictures[0], data_range=1, return_full_image=True)
        assert ssim(other, pictures[0]) == pytest.approx(full[..., 5:-5, 5:-5].mean().item(), abs=1e-4)


def test_lpips_grows_with_the_difference_and_keeps_nothing_between_calls(
    pictures, make_material, monkeypatch, tmp_path
):
    pytest.importorskip("torchmetrics")
    with torch.device("meta"):
        features = torchvision.models.AlexNet().features
    for layer in features.to_empty(device="cpu"):
        if isinstance(layer, torch.nn.Conv2d):
            layer.reset_parameters()
    monkeypatch.setattr(torchvision.models, "alexnet", lambda weights: SimpleNamespace(features=features))
    figures = ImageFigures(lpips=True)
    far, near, same = (figures("relight", other, pictures[0])["relight_lpips"] for other in reversed(pictures))
    assert far > near > same == 0
    with pytest.raises(UserError, match="at least 31 pixels"):
        figures("relight", pictures[0][..., :30], pictures[1][..., :30])

    write_strip(tmp_path / "data/oak.png", make_material(), make_material().diffuse[None])
    outcome = svbrdf.test(tmp_path / "data", tmp_path, model=[], predictions={"true": tmp_path / "data"}, lpips=True)
    assert (
        outcome.metrics["baseline"]["mean"]["relight_lpips"] > outcome.metrics["photos"]["1"]["mean"]["relight_lpips"]
    )
    assert all("Relit LPIPS" in (tmp_path / name).read_text("utf-8") for name in ("index.html", "table.tex"))


def test_lpips_says_what_it_lacks(monkeypatch):
    pytest.importorskip("torchmetrics")

    def offline(weights):
        raise URLError("no network")

    monkeypatch.setattr(torchvision.models, "alexnet", offline)
    with pytest.raises(UserError, match=r"no network.*alexnet.*checkpoints"):
        ImageFigures(lpips=True)
    monkeypatch.setitem(sys.modules, "torchmetrics.image.lpip", None)
    with pytest.raises(UserError, match="'lpips' extra"):
        ImageFigures(lpips=True)
