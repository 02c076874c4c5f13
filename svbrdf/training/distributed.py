"""This process's place among those that torchrun started. Alone, it is rank 0 of 1."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from svbrdf.devices import choose_device, made_current
from svbrdf.progress import only_errors

_PATIENCE = timedelta(hours=6)
"""The others wait this long while one process decodes a large library."""


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    control: Any = None
    """A process group for decisions on the host, which would stall a GPU if they went through it."""

    @property
    def leads(self) -> bool:
        """Only the leader writes files and talks to the user."""
        return self.rank == 0

    def largest(self, *values: float) -> list[float]:
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(shared, dist.ReduceOp.MAX, self.control)
        return shared.tolist()

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values)
        return values / self.size

    def broadcast(self, tensors: Iterable[Tensor]) -> None:
        """Give each the leader's values."""
        for tensor in tensors if self.size > 1 else ():
            dist.broadcast(tensor, 0)

    def average_gradients(self, parameters: Iterable[Tensor], share: float = 1) -> list[Tensor]:
        """In place, for weights that DistributedDataParallel does not hold. `share` weighs this process's."""
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if self.size > 1 and gradients:
            means = self.mean(share * torch.cat([gradient.flatten() for gradient in gradients]))
            for gradient, mean in zip(gradients, means.split([each.numel() for each in gradients]), strict=True):
                gradient.copy_(mean.view(gradient.shape))
        return gradients

    @contextmanager
    def one_first(self) -> Iterator[None]:
        """One process on each machine runs the block before the others do, to fill a cache for them."""
        if self.local_rank:
            self.largest(0)
        yield
        if not self.local_rank:
            self.largest(0)


@contextmanager
def join_world(device_name: str) -> Iterator[World]:
    device, size = choose_device(device_name), int(os.environ.get("WORLD_SIZE", "1"))
    local_rank = int(os.environ.get("LOCAL_RANK", "0"))
    if size > 1 and device.type == "cuda":
        device = choose_device(f"cuda:{local_rank}")
    with made_current(device):
        if size == 1:
            yield World(device)
            return
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
        try:
            yield World(device, dist.get_rank(), size, local_rank, dist.new_group(backend="gloo", timeout=_PATIENCE))
        finally:
            dist.destroy_process_group()


@contextmanager
def quiet_unless_leading() -> Iterator[None]:
    """Under torchrun, all processes but the first log only errors. It works before they have joined, too."""
    follows = int(os.environ.get("WORLD_SIZE", "1")) > 1 and int(os.environ.get("RANK", "0")) > 0
    with only_errors() if follows else nullcontext():
        yield
