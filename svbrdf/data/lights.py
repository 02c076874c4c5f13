"""The lights of a batch's photos, in the one shape that users' losses and loops get."""

import dataclasses

from torch import Tensor

from svbrdf.render import Scene


def light_of_each_photo(scene: Scene) -> Scene:
    """With every tensor as [batch, photos, ...], where a scene may leave an axis to broadcasting."""
    axes = scene.light.shape[:2]
    tensors = {name: value for name, value in vars(scene).items() if isinstance(value, Tensor)}
    return dataclasses.replace(scene, **{name: value.expand(*axes, -1) for name, value in tensors.items()})  # type: ignore[arg-type]
