"""The optimisers and their schedule."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from svbrdf.config.settings import MuonConfig, OptimizerConfig
from svbrdf.devices import has_fast_bfloat16
from svbrdf.training.own_losses import OwnTerms, parameters_of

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


class _Stack:
    """Weight matrices as one batch, each lying on its long side. Zeros pad the shorter, and change no result."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self.parameters = parameters
        short, long = (max(sides) for sides in zip(*map(_sides, parameters), strict=True))
        self.momentum, self.work = (parameters[0].new_zeros(len(parameters), short, long) for _ in range(2))
        self.momenta, self.views = self._views(self.momentum), self._views(self.work)
        gains = [max(1, len(p) / p[0].numel()) ** 0.5 for p in parameters]
        self.gains = torch.tensor(gains, device=self.work.device)[:, None, None]

    def _views(self, batch: Tensor) -> list[Tensor]:
        """In the parameters' shapes. The input channels come last, as in a channels-last kernel."""
        views = []
        for matrix, parameter in zip(batch, self.parameters, strict=True):
            rows, columns = len(parameter), parameter[0].numel()
            part = matrix[:rows, :columns] if rows <= columns else matrix[:columns, :rows].T
            views.append(part.unflatten(1, parameter.movedim(1, -1).shape[1:]).movedim(-1, 1))
        return views


def _sides(parameter: Tensor) -> tuple[int, ...]:
    return tuple(sorted((len(parameter), parameter[0].numel())))


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised for each weight matrix (Jordan et al. 2024).

    torch.optim.Muon takes no convolution kernels, and goes through matrices one at a time. `padded` makes fewer
    and larger batches of them, which suits a GPU.
    """

    found_inf: Tensor
    """As in PyTorch's fused optimisers: where it is 1, a step changes nothing."""

    def __init__(self, parameters: list[nn.Parameter], rate: Tensor, weight_decay: float, padded: bool = False) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": weight_decay})
        self.found_inf = torch.zeros_like(rate)
        alike = defaultdict(list)
        for parameter in parameters:
            short, long = _sides(parameter)
            alike[(short - 1).bit_length() if padded else (short, long)].append(parameter)
        with torch.no_grad():
            self._stacks = [_Stack(group) for group in alike.values()]
        self._parameters: list[Tensor] = [parameter for stack in self._stacks for parameter in stack.parameters]
        self._views = [view for stack in self._stacks for view in stack.views]
        for stack in self._stacks:
            for parameter, momentum in zip(stack.parameters, stack.momenta, strict=True):
                self.state[parameter]["momentum"] = momentum

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate, fresh = (value * (1 - self.found_inf) for value in (group["lr"], 1 - _MOMENTUM))
        torch._foreach_copy_(self._views, [torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters])
        for stack in self._stacks:
            gradients = stack.work.nan_to_num_(0, 0, 0)
            ahead = gradients.lerp_(stack.momentum.lerp_(gradients, fresh), _MOMENTUM)
            torch.mul(orthogonalise(ahead), stack.gains * rate, out=stack.work)
        torch._foreach_mul_(self._parameters, 1 - rate * group["weight_decay"])
        torch._foreach_sub_(self._parameters, self._views)


class Optimizers:
    """Muon for the hidden weight matrices and AdamW for the rest, or AdamW for all.

    The user's `losses` may have weights too. The state includes that of their own optimisers, which they step.
    """

    def __init__(self, network: nn.Module, losses: OwnTerms, config: OptimizerConfig, device: torch.device) -> None:
        matrices: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        pretrained: list[nn.Parameter] = []
        for name, parameter in network.named_parameters():
            if not parameter.requires_grad:
                continue
            hidden = parameter.dim() in (2, 4) and "head" not in name and len(parameter) >= 16
            own = matrices if hidden and config.kind == "muon" else others
            (pretrained if name.startswith("timm_encoder.") else own).append(parameter)
        # Rates are tensors on the device, so that a captured step follows the schedule.
        muon_rate = config.muon_rate if isinstance(config, MuonConfig) else 0.0
        self._peaks = [config.rate, muon_rate, config.rate * _PRETRAINED_SHARE]
        self._rates = [torch.tensor(peak, device=device) for peak in self._peaks]

        def adam(
            parameters: list[nn.Parameter], rate: Tensor, decay: float = config.weight_decay
        ) -> torch.optim.Optimizer:
            capturable = device.type == "cuda"
            return torch.optim.AdamW(
                [{"params": parameters}], rate, config.betas, weight_decay=decay, fused=True, capturable=capturable
            )

        self.parts = [adam(others, self._rates[0])]
        if matrices:
            self.parts.append(Muon(matrices, self._rates[1], config.weight_decay, padded=device.type != "cpu"))
        if pretrained:
            self.parts.append(adam(pretrained, self._rates[2]))
        if of_losses := losses.learning_with_network():
            self.parts.append(adam(of_losses, self._rates[0], decay=0))
        self._stored = [*self.parts, *losses.optimizers]

    def set_rate(self, factor: float) -> None:
        for rate, peak in zip(self._rates, self._peaks, strict=True):
            rate.fill_(peak * factor)

    def step(self, failed: Tensor) -> None:
        """Where `failed` is 1, neither the weights nor the moments change. The host does not wait to know."""
        for part in self.parts:
            part.found_inf = failed  # type: ignore[attr-defined]
            part.step()

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{number}.{index}.{key}": value
            for number, part in enumerate(self._stored)
            for index, state in part.state_dict()["state"].items()
            for key, value in state.items()
            if isinstance(value, Tensor)
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for number, part in enumerate(self._stored):
            parameters = parameters_of(part)
            for name, value in tensors.items():
                owner, index, key = name.split(".")
                if int(owner) == number:
                    parameter = parameters[int(index)]
                    # The fused kernels walk a parameter and its moments as flat memory, so layouts must agree.
                    blank = torch.empty_like(
                        parameter if value.shape == parameter.shape else value.to(parameter.device)
                    )
                    part.state[parameter].setdefault(key, blank).copy_(value)
