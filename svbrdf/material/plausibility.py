"""Whether a base colour lies in the range that engines expect of a nonmetal: from charcoal to fresh snow."""

import logging

import torch

from svbrdf.color import luminance, srgb_to_linear
from svbrdf.errors import Message, Option
from svbrdf.material.edits import LIFTED
from svbrdf.material.maps import Material
from svbrdf.material.metalness import to_metalness

logger = logging.getLogger(__name__)

LEVELS = 30, 240
"""Of the luminance, in 8-bit sRGB."""
_WORTH_A_WARNING = 0.2


def check_base_color(material: Material, name: object, *, authored: bool = False) -> dict[str, float]:
    """The shares of the material that are too dark and too bright. A large one is logged, with the remedy."""
    step = max(1, max(material.size) // 512)
    color, metalness = to_metalness(material[:, ::step, ::step], authored=authored)
    lightness, nonmetal = luminance(color), metalness < 0.5
    low, high = srgb_to_linear(torch.tensor(LEVELS) / 255).tolist()
    shares = {}
    for fault, outside, limit in (
        ("dark", nonmetal & (lightness < low), low),
        ("bright", nonmetal & (lightness > high), high),
    ):
        shares[f"too_{fault}"] = share = round(outside.float().mean().item(), 4)
        if share > _WORTH_A_WARNING:
            middle = lightness[outside].median().item()
            factor = 1 + (1.2 * limit - middle) / max(middle, LIFTED) if fault == "dark" else 0.95 * limit / middle
            problem = f"{name}: {share:.0%} of the base colour is too {fault} for engines, which expect sRGB "
            remedy = Message(
                "a ", Option("brightness"), f" of {factor:.2g} times the present one would mend most of it"
            )
            logger.warning(Message(problem, f"{LEVELS[0]} to {LEVELS[1]}: ", remedy))
    return shares
