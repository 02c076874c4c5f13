"""The network of the packaged weights."""

from svbrdf.models.two_scale.network import TwoScaleNetwork

__all__ = ["TwoScaleNetwork"]
