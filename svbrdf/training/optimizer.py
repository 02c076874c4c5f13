"""The optimisers and their schedule.

Rates, and whether a step has failed, are tensors on the device, so that a CUDA graph follows them.
"""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from svbrdf.adam import AdamW
from svbrdf.config.settings import MuonConfig, OptimizerConfig
from svbrdf.devices import has_fast_bfloat16

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.95
_PRETRAINED_SHARE = 0.15
"""Of the rate, for a pretrained encoder: at the full rate it forgets what it knew."""


def rate_factor(config: OptimizerConfig, step: int, progress: float) -> float:
    """The share of the full rate at `step`, which is `progress` of the way through the run."""
    decay = {
        "constant": 1,
        "linear": min(1, (1 - progress) / 0.8),
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
    }
    return min(1, (step + 1) / (config.warmup_steps + 1)) * decay[config.schedule]


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring all singular values of each matrix near 1, by a quintic Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-12)
    x = x.bfloat16() if has_fast_bfloat16(x.device) else x
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon:
    """Momentum, orthogonalised for each weight matrix (Jordan et al. 2024).

    torch.optim.Muon takes no convolution kernels, and goes through matrices one at a time. Here like ones form a
    batch, each lying on its long side. `padded` makes fewer and larger batches, which suits a GPU: zeros fill the
    smaller matrices, and change no result.
    """

    def __init__(self, parameters: list[Tensor], decay: float, padded: bool = False) -> None:
        self.parameters, self.decay = parameters, decay
        alike = defaultdict(list)
        for parameter in parameters:
            short, long = _sides(parameter)
            alike[(short - 1).bit_length() if padded else (short, long)].append(parameter)
        self._batches, views = [], {}
        for group in alike.values():
            momentum, work = group[0].new_zeros(2, len(group), *map(max, zip(*map(_sides, group), strict=True)))
            gains = work.new_tensor([max(1, len(each) / each[0].numel()) ** 0.5 for each in group])
            self._batches.append((momentum, work, gains[:, None, None]))
            for index, each in enumerate(group):
                views[each] = _shaped_like(each, momentum[index]), _shaped_like(each, work[index])
        self.state = [{"momentum": views[parameter][0]} for parameter in parameters]
        self._views = [views[parameter][1] for parameter in parameters]

    def step(self, rate: Tensor, failed: Tensor) -> None:
        rate, fresh = rate * (1 - failed), (1 - _MOMENTUM) * (1 - failed)
        torch._foreach_copy_(self._views, [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters])
        for momentum, work, gains in self._batches:
            gradients = work.nan_to_num_(0, 0, 0)
            ahead = gradients.lerp_(momentum.lerp_(gradients, fresh), _MOMENTUM)
            torch.mul(orthogonalise(ahead), gains * rate, out=work)
        torch._foreach_mul_(self.parameters, 1 - rate * self.decay)
        torch._foreach_sub_(self.parameters, self._views)


def _sides(parameter: Tensor) -> list[int]:
    return sorted((len(parameter), parameter[0].numel()))


def _shaped_like(parameter: Tensor, matrix: Tensor) -> Tensor:
    """A view of the parameter's part of the matrix. The input channels come last, as in a channels-last kernel."""
    rows, columns = len(parameter), parameter[0].numel()
    part = matrix[:rows, :columns] if rows <= columns else matrix[:columns, :rows].T
    return part.unflatten(1, parameter.movedim(1, -1).shape[1:]).movedim(-1, 1)


class Optimizers:
    """Muon for the hidden weight matrices and AdamW for the rest, or AdamW for all."""

    def __init__(self, network: nn.Module, of_losses: list[Tensor], config: OptimizerConfig) -> None:
        groups: dict[str, list[Tensor]] = defaultdict(list)
        for name, parameter in network.named_parameters():
            hidden = parameter.dim() in (2, 4) and "head" not in name and len(parameter) >= 16
            group = "pretrained" if name.startswith("timm_encoder.") else config.kind if hidden else "adam"
            groups[group] += [parameter] if parameter.requires_grad else []
        # With their peak rates. Stored runs know them by their place.
        self._parts: list[tuple[AdamW | Muon, float]] = [
            (AdamW(groups["adam"], config.betas, config.weight_decay), config.rate)
        ]
        if (matrices := groups["muon"]) and isinstance(config, MuonConfig):
            self._parts.append((Muon(matrices, config.weight_decay, not matrices[0].is_cpu), config.muon_rate))
        if pretrained := groups["pretrained"]:
            self._parts.append((AdamW(pretrained, config.betas, config.weight_decay), config.rate * _PRETRAINED_SHARE))
        if of_losses:
            self._parts.append((AdamW(of_losses, config.betas, decay=0), config.rate))

    def step(self, factor: Tensor, failed: Tensor) -> None:
        """At `factor` of the peak rates. Where `failed` is 1, neither the weights nor the moments change."""
        for part, peak in self._parts:
            part.step(peak * factor, failed)

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{number}.{index}.{key}": value
            for number, (part, _) in enumerate(self._parts)
            for index, state in enumerate(part.state)
            for key, value in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        state = self.state_dict()
        for name, value in tensors.items():
            state[name].copy_(value)
