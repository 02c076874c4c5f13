"""One training step, and the state that it changes."""

import copy
from collections import Counter

import torch
from torch import Tensor, nn

from svbrdf.compiling import compiling
from svbrdf.config import Config
from svbrdf.data.cache import Cached
from svbrdf.data.draws import Draws, draw_table, noise_bank, seed_for
from svbrdf.data.feeds import make_feed, photo_count
from svbrdf.data.pool import Pool
from svbrdf.data.windows import draw_windows
from svbrdf.errors import UserError
from svbrdf.models import Network, build_network
from svbrdf.models.compact import CompactNetwork
from svbrdf.training.distributed import World
from svbrdf.training.objective import objective
from svbrdf.training.optimizer import Optimizers, rate_factor
from svbrdf.training.speed import compiler_works, uses_bfloat16

_STEPS_BEFORE_CAPTURE = 3


def new_network(config: Config) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed_for(config.train.seed))
        return build_network(config.network)


def _seed(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` would seed every GPU, and only this one's state is put back."""
    (torch.default_generator.manual_seed if device.type == "cpu" else torch.get_device_module(device).manual_seed)(seed)


class Trainer:
    def __init__(
        self, config: Config, network: Network, library: list[Cached], world: World, compiled: bool = False
    ) -> None:
        device = world.device
        if config.train.batch < world.size:
            raise UserError(
                f"train.batch={config.train.batch} is the global batch: too small for {world.size} processes"
            )
        if config.speed.cuda_graph and (device.type != "cuda" or world.size > 1):
            raise UserError("speed.cuda_graph needs one process on a CUDA GPU")
        self.config, self.world, self.step = config, world, 0
        self.network: Network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        if config.train.part == "normals":
            assert isinstance(network, CompactNetwork)
            network.train_only_normals()
        self.optimizers = Optimizers(self.network, config.optimizer, device)
        self.pool = Pool(library, config, device)
        self.bfloat16 = uses_bfloat16(config, device)
        self.failures = torch.zeros((), device=device)
        """How many steps in a row have had a loss or gradient that is not finite."""

        self.compiled = compiled and compiler_works(device)
        self.feed = make_feed(self.pool, config)
        self._model: nn.Module = self.network
        if world.size > 1:
            self._model = nn.parallel.DistributedDataParallel(self.network, gradient_as_bucket_view=True)

        self._rows = world.rows(config.train.batch)
        self._table = draw_table(0, 0, config.train.batch)[self._rows].to(device)
        self._bank = noise_bank(config.train.seed, config.data.size).to(device)
        self._averaging = torch.zeros((), device=device)
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, dict[str, Tensor]]] = {}
        self._warm_ups: Counter[int] = Counter()

    def train_step(self, progress: float) -> dict[str, Tensor]:
        """Take step `self.step`, `progress` of the way through the run. Returns the loss terms, on the device."""
        config, seed = self.config, self.config.train.seed
        self.pool.advance(self.step)
        table = draw_table(seed, self.step, config.train.batch)[self._rows]
        self._table.copy_(table.pin_memory() if self._table.is_cuda else table, non_blocking=True)
        self.optimizers.set_rate(rate_factor(config.optimizer, self.step, progress))
        # Early on the average follows closely, or it would remember the random start.
        self._averaging.fill_(1 - min(config.optimizer.average, self.step / (self.step + 20)))
        photos = photo_count(config.scene, seed, self.step)
        device = self.world.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []), compiling(device, self.compiled):
            _seed(seed_for(seed, self.step, self.world.rank), device)  # For dropout.
            terms = self._replay(photos) if config.speed.cuda_graph else self._learn(photos)
        self.step += 1
        return terms

    def draws(self) -> Draws:
        return Draws(self._table, self._bank)

    def _learn(self, photos: int) -> dict[str, Tensor]:
        """All on the device: nothing here waits for a value, so a graph can capture it."""
        config, draws = self.config, self.draws()
        with torch.no_grad():
            batch = self.feed(draws, photos)
        windows = draw_windows(draws, config.data)
        with torch.autocast(self.world.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False):
            prediction = self._model(batch.photos, batch.points, batch.lighting, *([windows] if windows else []))
        terms = objective(config.loss, prediction, batch, windows, draws)

        # Processes may hold unequal shares of the batch. A loss that is not finite makes its gradient NaN, which
        # every process then sees.
        share = draws.batch * self.world.size / config.train.batch
        self.network.zero_grad()
        (terms["total"] * (share + 0 * terms["total"].detach())).backward()
        with torch.no_grad():
            terms["gradient_norm"] = self._tame_gradients()
            self.optimizers.step()
            for mean, current in zip(self.average.parameters(), self.network.parameters(), strict=True):
                mean.lerp_(current, self._averaging)
        return {name: value.detach() for name, value in terms.items()}

    def _tame_gradients(self) -> Tensor:
        """Clip the gradient, or zero it when it is not finite. Returns its norm."""
        gradients = [parameter.grad for parameter in self.network.parameters() if parameter.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        finite, clip = norm.isfinite(), self.config.optimizer.clip
        scale = torch.where(finite, (clip / (norm + 1e-12)).clamp_max(1) if clip else 1.0, 0.0)
        for gradient in gradients:
            gradient.mul_(scale).nan_to_num_(0, 0, 0)
        self.failures.add_(1).mul_(~finite)
        return norm

    def _replay(self, photos: int) -> dict[str, Tensor]:
        """One CUDA graph for each number of photos, captured once its kernels have run on a side stream."""
        if self._warm_ups[photos] < _STEPS_BEFORE_CAPTURE:
            self._warm_ups[photos] += 1
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                terms = self._learn(photos)
            torch.cuda.current_stream().wait_stream(side)
            return terms
        if photos not in self._graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self._graphs[photos] = graph, self._learn(photos)
        graph, terms = self._graphs[photos]
        graph.replay()
        return {name: value.clone() for name, value in terms.items()}

    def state_dict(self) -> dict[str, Tensor]:
        """A copy on the CPU, which later steps leave alone.

        It is contiguous, so that the thread that saves it runs no torch kernel. A second thread that did would
        get its own OpenMP team, and with more threads than cores every team sleeps between kernels.
        """
        parts: dict[str, nn.Module | Optimizers] = {
            "network": self.network,
            "average": self.average,
            "optimizer": self.optimizers,
        }
        return {
            f"{part}.{name}": value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for part, owner in parts.items()
            for name, value in owner.state_dict().items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor], step: int) -> None:
        self.network.load_state_dict(section(tensors, "network"))
        self.average.load_state_dict(section(tensors, "average"))
        self.optimizers.load_state_dict(section(tensors, "optimizer"))
        self.step = step


def section(tensors: dict[str, Tensor], part: str) -> dict[str, Tensor]:
    return {name.partition(".")[2]: value for name, value in tensors.items() if name.startswith(f"{part}.")}
