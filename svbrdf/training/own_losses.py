"""The terms of `loss.extra`: functions, or modules with weights and perhaps an optimiser of their own."""

import inspect
import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from svbrdf import own_code
from svbrdf.config import LossConfig
from svbrdf.errors import UserError
from svbrdf.material import Material
from svbrdf.models import TrainingBatch
from svbrdf.training.distributed import World
from svbrdf.training.own_optimizers import held_by

log = logging.getLogger(__name__)

_SIGNATURE = "(predicted, target), and may also name photos, lights, points and step"
_CALLS_TO_STEP = 10


def named_losses(returned: Any, source: str, device: torch.device) -> dict[str, Tensor]:
    """What own code returned, with "total": the value named `loss` or `total`, or the sum of those with a gradient."""
    named = dict(returned) if isinstance(returned, Mapping) else {"total": returned}
    numbers = (isinstance(v, int | float) or (isinstance(v, Tensor) and v.dim() == 0) for v in named.values())
    if not (named and all(numbers)):
        raise UserError(f"{source} must return a tensor of one number, such as a mean over the batch, or such by name")
    values = {str(name): torch.as_tensor(value, device=device).float() for name, value in named.items()}
    learning = [value for value in values.values() if value.requires_grad] or list(values.values())
    return {"total": values.pop("loss") if "loss" in values else torch.stack(learning).sum()} | values


class OwnTerm(nn.Module):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.reference, weight = text.split("=")
        self.function, self.weight = own_code.find(self.reference), float(weight)
        if isinstance(self.function, type) and issubclass(self.function, nn.Module):
            self.function = own_code.call(self.reference, self.function, "no arguments, or be given as an instance")
        try:
            signature = inspect.signature(getattr(self.function, "forward", self.function))
        except TypeError:
            raise UserError(f"{self.reference} must be a function of {_SIGNATURE}: see docs/extending.md") from None
        parameters = list(signature.parameters.values())
        # A parameter with a default of its own, as in `step=2`, means something else.
        unset = {each.name for each in parameters[2:] if each.default is None or each.default is each.empty}
        self.wants = unset & {"photos", "lights", "points", "step"}
        self.needs_target = len(parameters) < 2 or parameters[1].default is not None
        self._calls = 0

    @property
    def optimizers(self) -> list[torch.optim.Optimizer]:
        """Those that it holds as attributes, and steps by itself."""
        return held_by(self, torch.optim.Optimizer)

    def forward(self, predicted: Material, batch: TrainingBatch) -> dict[str, Tensor]:
        asked = {name: getattr(batch, name) for name in self.wants}
        returned = own_code.call(self.reference, self.function, _SIGNATURE, predicted, batch.material, **asked)
        values = named_losses(returned, self.reference, predicted.device)
        self._calls += 1
        if self._calls == 1 and self.weight and values["total"].grad_fn is None:
            log.warning(
                "%s returned a value without a gradient, which teaches the network nothing: compute it from "
                "`predicted` with torch, without detach, item or numpy",
                self.reference,
            )
        if self._calls == _CALLS_TO_STEP and not all(getattr(each, "stepped", True) for each in self.optimizers):
            log.warning("%s holds an optimiser, and has never called its `step`", self.reference)
        return values


class OwnTerms(nn.Module):
    """`share` is this process's weight in a mean over all processes."""

    def __init__(self, config: LossConfig, world: World, share: float) -> None:
        super().__init__()
        self.terms = [OwnTerm(text) for text in config.extra]
        self.held = nn.ModuleList(self.terms).to(world.device)
        self.optimizers = [optimizer for term in self.terms for optimizer in term.optimizers]
        world.broadcast(list(self.state_dict().values()))

        def average(optimizer: Any, *_: object) -> None:
            for gradient in world.average_gradients(_parameters_of(optimizer), share):
                gradient.nan_to_num_(0, 0, 0)  # One bad batch must not ruin the weights.
            optimizer.stepped = True

        for optimizer in self.optimizers:
            vars(optimizer)["stepped"] = False
            optimizer.register_step_pre_hook(average)

    def learning_with_network(self) -> list[Tensor]:
        """The parameters that no term's own optimiser holds."""
        taken = {parameter for optimizer in self.optimizers for parameter in _parameters_of(optimizer)}
        return [parameter for parameter in self.parameters() if parameter.requires_grad and parameter not in taken]

    def forward(
        self, terms: dict[str, Tensor], predicted: Material, batch: TrainingBatch, factor: float = 1
    ) -> dict[str, Tensor]:
        """`terms` with each own term times `factor`, and with their weighted sum in the total."""
        terms = dict(terms)
        for term in self.terms:
            if batch.material is not None or not term.needs_target:
                label, values = term.reference.replace(":", "."), term(predicted, batch)
                terms[label] = factor * values.pop("total")
                terms["total"] = terms["total"] + term.weight * terms[label]
                terms |= {f"{label}/{name}": factor * value for name, value in values.items()}
        return terms


def _parameters_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]
