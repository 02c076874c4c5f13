"""Lights, cameras, and where the surface's pixels lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from jaxtyping import Float
from torch import Tensor

Points = Tensor | Sequence[float | Tensor] | Sequence[Sequence[float | Tensor]]


@dataclass(frozen=True, kw_only=True)
class Scene:
    """A camera and its light for each entry of a batch. Batch axes broadcast against a material's."""

    light: Float[Tensor, "*#batch 3"]
    camera: Float[Tensor, "*#batch 3"]
    intensity: Float[Tensor, "*#batch #3"]
    directional: bool = False
    """`light` is a direction, and the light does not fall off."""
    orthographic: bool = False
    """`camera` is a direction."""
    cone_target: Float[Tensor, "*#batch 3"] | None = None
    """The point that a flash is aimed at. It dims as the cosine of the angle from that axis..."""
    cone_power: Float[Tensor, "*#batch 1"] | None = None
    """...to this power."""
    ambient: Float[Tensor, "*#batch #3"] | None = None
    """Radiance of an even light from all directions."""
    spread: Float[Tensor, "*#batch 1"] | None = None
    """The size of the light, as the root mean square angle of its rays in radians. It widens highlights."""
    together: bool = False
    """Each photo has any number of lights: all but `camera` and `ambient` have one more batch axis, the last."""

    def __getitem__(self, index: Any) -> "Scene":
        """Index the batch axes of a scene in which every tensor has them all, or add one with None."""
        return self._map(lambda part: part[index])

    def _map(self, function: Callable[..., Tensor], of_photo: Callable[..., Tensor] | None = None) -> "Scene":
        """`of_photo` stands in for `function` on what the lights of a photo share."""
        parts: dict[str, Any] = {
            name: (of_photo if of_photo and name in ("camera", "ambient") else function)(part)
            for name, part in vars(self).items()
            if isinstance(part, Tensor)
        }
        return replace(self, **parts)

    def to(self, device: torch.device) -> "Scene":
        return self._map(lambda part: part.to(device))

    def for_each_light(self) -> "Scene":
        """With all of the lights' batch axes in every tensor, where a scene may leave one to broadcasting."""
        lights, photos = self.light.shape[:-1], self.main_light.shape[:-1]
        return self._map(lambda part: part.expand(*lights, -1), lambda part: part.expand(*photos, -1))

    def apart(self, most: int) -> list["Scene"]:
        """The lights that shine `together`, as batches of at most so many photos of one each, without the ambient."""
        whole = replace(self.for_each_light(), together=False, ambient=None)
        groups = [(..., slice(start, start + most), slice(None)) for start in range(0, self.light.shape[-2], most)]
        return [whole._map(lambda part, group=group: part[group], lambda part: part[..., None, :]) for group in groups]

    @property
    def main_light(self) -> Float[Tensor, "*#batch 3"]:
        """Of those that shine together, the first."""
        return self.light[..., 0, :] if self.together else self.light

    def brighter(self, gain: Float[Tensor, "*#batch #3"]) -> "Scene":
        intensity = self.intensity * (gain[..., None, :] if self.together else gain)
        return replace(self, intensity=intensity, ambient=None if self.ambient is None else self.ambient * gain)

    @staticmethod
    def point(
        light: Points, camera: Points, intensity: float | Points, device: torch.device | str | None = None
    ) -> "Scene":
        """Point lights from numbers or tensors: one position each, or lists of them. Gradients reach the tensors.

        Without a `device`, the scene is where the first tensor is, or else on the CPU.
        """
        given = [values for values in (light, camera, intensity) if isinstance(values, Tensor)]
        device = device or (given[0].device if given else "cpu")

        def tensor(values: float | Points) -> Tensor:
            if isinstance(values, Sequence) and not all(isinstance(value, int | float) for value in values):
                return torch.stack([tensor(value) for value in values])
            precise = isinstance(values, Tensor) and values.dtype == torch.float64 and values.requires_grad
            return torch.as_tensor(values, dtype=torch.float64 if precise else torch.float32, device=device)

        return Scene(light=tensor(light), camera=tensor(camera), intensity=torch.atleast_1d(tensor(intensity)))


def surface_points(
    size: Sequence[int],
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float32,
    *,
    rows: Tensor | None = None,
    columns: Tensor | None = None,
) -> Float[Tensor, "3 h w"]:
    """Centres of the pixels of a (height, width) surface, or of the given rows and columns of it.

    The surface lies in z = 0, and its longer side spans -1 to 1.
    """
    height, width = size
    rows = torch.arange(height, device=device) if rows is None else rows
    columns = torch.arange(width, device=device) if columns is None else columns
    longer = cast(int, torch.sym_max(height, width))  # Symbolic in an exported graph.
    x = (2 * columns.to(device, dtype) + 1 - width) / longer
    y = (height - 1 - 2 * rows.to(device, dtype)) / longer
    y, x = torch.meshgrid(y, x, indexing="ij")
    return torch.stack([x, y, torch.zeros_like(x)])
