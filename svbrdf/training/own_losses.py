"""The terms of `loss.extra`, added to the objective."""

import inspect
import logging
from dataclasses import dataclass

from jaxtyping import Float, Int
from torch import Tensor

from svbrdf import own_code
from svbrdf.config import LossConfig
from svbrdf.config.references import split_term
from svbrdf.data.feeds import Batch
from svbrdf.data.windows import Windows, first_samples
from svbrdf.errors import UserError
from svbrdf.material import Material
from svbrdf.render import Scene

log = logging.getLogger(__name__)

_SIGNATURE = "(predicted, target), and may also name photos, lights, points and step"


@dataclass(frozen=True)
class Sample:
    """What a term is given beside the prediction. It asks for all but `target` by name."""

    target: Material | None
    """None for real photos."""
    photos: Float[Tensor, "batch n 3 h w"]
    lights: Scene | None
    """None for photos from strips."""
    points: Float[Tensor, "batch 3 h w"]
    step: Int[Tensor, ""]
    """A tensor, since a CUDA graph would keep a number at its first value."""

    @staticmethod
    def of(batch: Batch, windows: Windows | None, step: Tensor) -> "Sample":
        lights = None if batch.shoot is None else batch.shoot.scene.for_each_light()
        if windows is None:
            return Sample(batch.material, batch.photos, lights, batch.points, step)
        cut = windows.cut
        return Sample(
            batch.material.map(cut), cut(batch.photos), first_samples(lights, windows.count), cut(batch.points), step
        )


class OwnTerm:
    def __init__(self, text: str) -> None:
        self.reference, self.weight = split_term(text)
        function = own_code.find(self.reference)
        try:
            signature = inspect.signature(function)
        except TypeError:
            raise UserError(f"{self.reference} must be a function of {_SIGNATURE}: see docs/extending.md") from None
        parameters = list(signature.parameters.values())
        # A parameter with a default of its own, as in `step=2`, means something else.
        unset = {each.name for each in parameters[2:] if each.default is None or each.default is each.empty}
        self.wants = unset & {"photos", "lights", "points", "step"}
        self.needs_target = len(parameters) < 2 or parameters[1].default is not None
        self._warned = False

    def __call__(self, predicted: Material, sample: Sample) -> Tensor:
        extras = {name: getattr(sample, name) for name in self.wants}
        value = own_code.call(self.reference, _SIGNATURE, predicted, sample.target, **extras)
        if not isinstance(value, Tensor) or value.dim():
            raise UserError(f"{self.reference} must return a tensor of one number, such as a mean over the batch")
        if value.grad_fn is None and self.weight and not self._warned:
            self._warned = True
            log.warning(
                "%s returned a value without a gradient, which teaches the network nothing: compute it from "
                "`predicted` with torch, without detach, item or numpy",
                self.reference,
            )
        return value.float()


class OwnTerms:
    def __init__(self, config: LossConfig, only_real: bool) -> None:
        self._terms = [OwnTerm(text) for text in config.extra]
        for term in self._terms:
            if only_real and term.needs_target:
                log.warning("%s has no effect: real photos have no target. Give it `target=None`", term.reference)

    def __len__(self) -> int:
        return len(self._terms)

    def added(
        self, terms: dict[str, Tensor], predicted: Material, sample: Sample, share: float = 1
    ) -> dict[str, Tensor]:
        """`terms` with each own term, and with their weighted sum in the total. `share` is a factor on them."""
        terms = dict(terms)
        for term in self._terms:
            if sample.target is not None or not term.needs_target:
                terms[term.reference.replace(":", ".")] = value = share * term(predicted, sample)
                terms["total"] = terms["total"] + term.weight * value
        return terms
