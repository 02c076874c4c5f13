"""The figures that compare two sets of pictures: PSNR, SSIM and, with the extra, LPIPS."""

import contextlib
import pickle
import sys
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.devices import choose_device
from svbrdf.errors import UserError, import_extra
from svbrdf.metrics import psnr
from svbrdf.ssim import ssim

_SMALLEST_LPIPS_SIDE = 31
"""AlexNet's strides leave nothing of a smaller picture."""


class ImageFigures:
    def __init__(self, lpips: bool = False, device: str = "cpu") -> None:
        self.lpips = _load_lpips().to(choose_device(device)) if lpips else None

    @torch.no_grad()
    def __call__(self, prefix: str, a: Float[Tensor, "n 3 h w"], b: Float[Tensor, "n 3 h w"]) -> dict[str, float]:
        """Means over the pairs of sRGB pictures, under the keys `PREFIX_psnr` and so on."""
        figures = {f"{prefix}_psnr": psnr(a, b), f"{prefix}_ssim": ssim(a, b)}
        if self.lpips is not None:
            if min(a.shape[-2:]) < _SMALLEST_LPIPS_SIDE:
                raise UserError(f"--lpips needs pictures of at least {_SMALLEST_LPIPS_SIDE} pixels a side")
            figures[f"{prefix}_lpips"] = self.lpips(*(x.clamp(0, 1).to(self.lpips.device) for x in (a, b))).item()
            self.lpips.reset()
        return figures


def _load_lpips() -> Any:
    """Zhang et al. 2018, on AlexNet. torchvision downloads that network's weights on first use."""
    library = import_extra("torchmetrics.image.lpip", "lpips", "--lpips")
    try:
        # torch.hub announces a download on standard output, which is for results.
        with contextlib.redirect_stdout(sys.stderr):
            return library.LearnedPerceptualImagePatchSimilarity("alex", normalize=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        from torchvision.models import AlexNet_Weights

        raise UserError(
            f"--lpips cannot load AlexNet's weights ({str(error).partition(chr(10))[0]}):"
            f" put {AlexNet_Weights.DEFAULT.url} into {torch.hub.get_dir()}/checkpoints, or leave --lpips out"
        ) from error
