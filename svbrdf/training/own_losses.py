"""The terms of `loss.extra`: functions, or modules with weights and perhaps an optimiser of their own."""

import inspect
import io
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler

from svbrdf import own_code
from svbrdf.config import LossConfig
from svbrdf.config.references import split_term
from svbrdf.errors import UserError
from svbrdf.material import Material
from svbrdf.models import TrainingBatch
from svbrdf.training.distributed import World

log = logging.getLogger(__name__)

_SIGNATURE = "(predicted, target), and may also name photos, lights, points and step"
_CALLS_TO_STEP = 10
_NUMPY_FLOATS: list[Any] = [np.float64().__reduce__()[0], np.dtype, np.dtypes.Float64DType]
"""What unpickles a rate that was computed with NumPy."""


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
        self.reference, self.weight = split_term(text)
        self.function = own_code.find(self.reference)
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
            for gradient in world.average_gradients(parameters_of(optimizer), share):
                gradient.nan_to_num_(0, 0, 0)  # One bad batch must not ruin the weights.
            optimizer.stepped = True

        for optimizer in self.optimizers:
            vars(optimizer)["stepped"] = False
            optimizer.register_step_pre_hook(average)

    def learning_with_network(self) -> list[nn.Parameter]:
        """The parameters that no term's own optimiser holds."""
        taken = {parameter for optimizer in self.optimizers for parameter in parameters_of(optimizer)}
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


class Schedules:
    """What the terms' optimisers keep beside tensors, such as rates and counts, and the state of their schedulers."""

    def __init__(self, losses: OwnTerms) -> None:
        self._optimizers, self._schedulers = losses.optimizers, held_by(losses, LRScheduler)

    def _records(self) -> list[dict[str, Any]]:
        groups = [group for each in self._optimizers for group in each.param_groups]
        return groups + [each.state[parameter] for each in self._optimizers for parameter in parameters_of(each)]

    def state_dict(self) -> dict[str, Tensor]:
        plain = [{k: v for k, v in each.items() if isinstance(v, int | float | tuple)} for each in self._records()]
        torch.save((plain, [each.state_dict() for each in self._schedulers]), stream := io.BytesIO())
        return {"bytes": torch.frombuffer(stream.getbuffer(), dtype=torch.uint8)} if plain else {}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        if tensors:
            with torch.serialization.safe_globals(_NUMPY_FLOATS):
                plain, states = torch.load(io.BytesIO(tensors["bytes"].numpy().tobytes()), weights_only=True)
            for record, values in zip(self._records(), plain, strict=False):
                record.update(values)
            for scheduler, state in zip(self._schedulers, states, strict=False):
                scheduler.load_state_dict(state)


def held_by(owner: nn.Module, kind: type) -> list[Any]:
    """The attributes of that kind, of `owner` and its modules, also those in a list, a tuple or a dict."""
    found = []
    for value in (value for module in owner.modules() for value in vars(module).values()):
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        found += [member for member in members if isinstance(member, kind) and member not in found]
    return found


def parameters_of(optimizer: torch.optim.Optimizer) -> list[nn.Parameter]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]
