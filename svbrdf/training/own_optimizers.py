"""The optimisers and schedulers that the user's losses hold: finding them, and storing their state without pickle."""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

_ARRAYS = Tensor | np.ndarray | np.generic
_STORED = _ARRAYS | dict | list | tuple | str | int | float | None
"""Any other attribute, such as a function, stays as the user's code has made it."""


def held_by(owner: nn.Module, kind: type | tuple[type, ...]) -> list[Any]:
    """The attributes of that kind, of `owner` and its modules, also those in a list, a tuple or a dict."""
    found = []
    for value in (value for module in owner.modules() for value in vars(module).values()):
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        found += [member for member in members if isinstance(member, kind) and member not in found]
    return found


class OwnOptimizers:
    """Their nested states are stored as tensors named by their paths, and the bytes of a JSON outline of the rest."""

    def __init__(self, losses: nn.Module) -> None:
        self._held = held_by(losses, (Optimizer, LRScheduler))

    def state_dict(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}

        def outline(value: Any, path: str) -> Any:
            if isinstance(value, _ARRAYS):
                tensors[path] = torch.as_tensor(value)
                return {"tensor" if isinstance(value, Tensor) else "numpy": path}
            if isinstance(value, dict):  # As pairs, since JSON would turn a number that is a key into text.
                kept = {key: each for key, each in value.items() if isinstance(each, _STORED)}
                return {"dict": [[key, outline(each, f"{path}.{key}")] for key, each in kept.items()]}
            if isinstance(value, list | tuple):
                return [outline(each, f"{path}.{index}") for index, each in enumerate(value)]
            return value

        text = json.dumps(outline([each.state_dict() for each in self._held], "state"))
        return tensors | {"outline": torch.tensor(list(text.encode()), dtype=torch.uint8)} if self._held else {}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        def restored(record: dict[str, Any]) -> Any:
            ((kind, value),) = record.items()
            return dict(value) if kind == "dict" else tensors[value] if kind == "tensor" else tensors[value].numpy()[()]

        states = json.loads(bytes(tensors["outline"].tolist()), object_hook=restored)
        for each, state in zip(self._held, states, strict=True):
            each.load_state_dict(state)
