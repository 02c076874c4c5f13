"""The optimisers and their schedule."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from svbrdf.config import OptimizerConfig
from svbrdf.devices import has_fast_bfloat16

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.95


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


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised for each weight matrix (Jordan et al. 2024).

    torch.optim.Muon takes no convolution kernels, and goes through matrices one at a time.
    """

    def __init__(self, parameters: list[nn.Parameter], rate: Tensor, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike = defaultdict(list)
        for parameter in group["params"]:
            state = self.state[parameter]
            if not state:
                state["momentum"] = torch.zeros_like(parameter)
            state["momentum"].lerp_(parameter.grad, 1 - _MOMENTUM)
            alike[parameter.shape].append(parameter)
        for parameters in alike.values():
            # Moving the input channels last is a free view of a channels-last kernel.
            ahead = torch.stack([p.grad.lerp(self.state[p]["momentum"], _MOMENTUM).movedim(1, -1) for p in parameters])
            updates = orthogonalise(ahead.flatten(2))
            size = group["lr"] * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
            for parameter, update in zip(parameters, updates.reshape(ahead.shape), strict=True):
                parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.movedim(-1, 1).float() * size)


class Optimizers:
    """Muon for the hidden weight matrices and AdamW for the rest, or AdamW for all."""

    def __init__(self, network: nn.Module, config: OptimizerConfig, device: torch.device) -> None:
        matrices: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for name, parameter in network.named_parameters():
            if not parameter.requires_grad:
                continue
            hidden = parameter.dim() in (2, 4) and "head" not in name and len(parameter) >= 16
            (matrices if hidden and config.kind == "muon" else others).append(parameter)
        # Rates are tensors on the device, so that a captured step follows the schedule.
        self._peaks = [config.rate, config.muon_rate]
        self._rates = [torch.tensor(peak, device=device) for peak in self._peaks]
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(
                others,
                self._rates[0],
                config.betas,
                weight_decay=config.weight_decay,
                fused=True,
                capturable=device.type == "cuda",
            )
        ]
        if matrices:
            self.parts.append(Muon(matrices, self._rates[1], config.weight_decay))

    def set_rate(self, factor: float) -> None:
        for rate, peak in zip(self._rates, self._peaks, strict=True):
            rate.fill_(peak * factor)

    def step(self) -> None:
        for part in self.parts:
            part.step()

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{number}.{index}.{key}": value
            for number, part in enumerate(self.parts)
            for index, state in part.state_dict()["state"].items()
            for key, value in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for number, part in enumerate(self.parts):
            (group,) = part.param_groups
            for name, value in tensors.items():
                owner, index, key = name.split(".")
                if int(owner) == number:
                    parameter = group["params"][int(index)]
                    # The fused kernels walk a parameter and its moments as flat memory, so layouts must agree.
                    stored = value.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(value)
                    part.state[parameter][key] = stored
