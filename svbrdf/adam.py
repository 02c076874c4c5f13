"""AdamW, for training and for the fit. Making a `torch.optim.Optimizer` would import the compiler, which is slow."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, parameters: list[Tensor], betas: tuple[float, float], decay: float, eps: float = 1e-8) -> None:
        self.parameters, self.betas, self.decay, self.eps = parameters, betas, decay, eps
        self.state = [{name: torch.zeros_like(each) for name in ("exp_avg", "exp_avg_sq")} for each in parameters]
        for state, parameter in zip(self.state, parameters, strict=True):
            state["step"] = torch.zeros((), device=parameter.device)

    def step(self, rate: Tensor | float, failed: Tensor | None = None) -> None:
        """Where `failed` is 1, nothing changes."""
        rows = [
            (parameter, parameter.grad, *state.values())
            for parameter, state in zip(self.parameters, self.state, strict=True)
            if parameter.grad is not None
        ]
        parameters, gradients, means, squares, steps = ([row[column] for row in rows] for column in range(5))
        adamw(
            parameters, gradients, means, squares, [], steps, fused=True, found_inf=failed, lr=rate, eps=self.eps,
            beta1=self.betas[0], beta2=self.betas[1], weight_decay=self.decay, amsgrad=False, maximize=False,
        )  # fmt: skip
