"""The terms of `loss.extra`, added to the objective."""

from torch import Tensor

from svbrdf import own_code
from svbrdf.config import LossConfig
from svbrdf.config.references import split_term
from svbrdf.errors import UserError
from svbrdf.material import Material


def with_own_terms(
    terms: dict[str, Tensor], config: LossConfig, predicted: Material, target: Material
) -> dict[str, Tensor]:
    terms = dict(terms)
    for reference, weight in map(split_term, config.extra):
        value = own_code.call(reference, "(predicted, target)", predicted, target)
        if not isinstance(value, Tensor) or value.dim():
            raise UserError(f"{reference} must return a tensor of one number, such as a mean over the batch")
        terms[reference.replace(":", ".")] = value.float()
        terms["total"] = terms["total"] + weight * value.float()
    return terms
