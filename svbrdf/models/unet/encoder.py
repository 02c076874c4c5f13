"""An image classifier from timm, whose features join those of the U-Net."""

from typing import Any

import torch
from torch import Tensor, nn

from svbrdf.errors import UserError, import_extra


class TimmEncoder(nn.Module):
    """Its stages down to 1 / `stride` of the size. Building it downloads nothing; `fetch` does."""

    def __init__(self, name: str, stride: int) -> None:
        super().__init__()
        self.name = name
        try:
            with torch.device("meta"):
                stages = self._create().feature_info
            kept = [index for index, step in zip(stages.out_indices, stages.reduction(), strict=True) if step <= stride]
            self._stages = kept or [stages.out_indices[-1]]
            self.model = self._create(out_indices=self._stages)
        except (TypeError, RuntimeError) as error:
            raise UserError(f"network.encoder={name} cannot serve as an encoder for any size: {error}") from error
        self.widths, self.strides = self.model.feature_info.channels(), self.model.feature_info.reduction()

    def fetch(self) -> None:
        try:
            pretrained = self._create(pretrained=True, out_indices=self._stages)
        except (RuntimeError, OSError) as error:
            raise UserError(
                f"network.encoder={self.name}: the download of its pretrained weights failed. To train offline,"
                " start the same run on a machine that is online, and copy its ~/.cache/huggingface (or $HF_HOME) here."
                f"\nThe cause: {error}"
            ) from error
        self.model.load_state_dict(pretrained.state_dict())

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.model(images))

    def _create(self, **options: Any) -> Any:
        timm = import_extra("timm", "timm", "network.encoder")
        if not timm.is_model(self.name):
            raise UserError(f"network.encoder={self.name}: timm has no such model; `timm.list_models()` names them")
        if timm.models.get_pretrained_cfg_value(self.name, "fixed_input_size"):
            options |= {"dynamic_img_size": True, "dynamic_img_pad": True}
        return timm.create_model(self.name, features_only=True, **options)
