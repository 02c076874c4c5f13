"""One training step, and the state that it changes."""

import copy
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from svbrdf.color import srgb_to_linear
from svbrdf.compiling import compiling
from svbrdf.config import Config
from svbrdf.config.networks import encoder_of
from svbrdf.data.cache import Cached
from svbrdf.data.draws import Draws, draw_table, noise_bank, seed_for
from svbrdf.data.feeds import Batch, make_feed, photo_count
from svbrdf.data.library import Unread
from svbrdf.data.pool import Pool
from svbrdf.data.windows import Windows, draw_windows, first_samples
from svbrdf.devices import made_current
from svbrdf.errors import UserError
from svbrdf.models import Network, TrainingBatch, build_network
from svbrdf.models.own import users_module
from svbrdf.models.trying_out import try_out
from svbrdf.training.distributed import World
from svbrdf.training.graphs import Graphs, Terms
from svbrdf.training.objective import objective
from svbrdf.training.optimizer import Optimizers, rate_factor
from svbrdf.training.own_losses import OwnTerms, named_losses
from svbrdf.training.own_optimizers import OwnOptimizers, held_by
from svbrdf.training.real.feed import RealBatch, RealFeed, RealSteps
from svbrdf.training.real.loss import match, photos_without_gaps, real_losses
from svbrdf.training.real.reading import RealPhotos
from svbrdf.training.speed import compiler_works, reason, tuned_convolutions, uses_bfloat16

log = logging.getLogger(__name__)

_PLAIN_STEPS = 10
_CPU = torch.device("cpu")
Module = TypeVar("Module", bound=nn.Module)


def new_network(config: Config, device: torch.device = _CPU) -> Network:
    """An own network is tried out on `device`, and stays there."""
    with seeded(seed_for(config.train.seed), _CPU):
        network = build_network(config.network)
    if config.network.is_own:
        with seeded(seed_for(config.train.seed, 0, 0), device):  # For lazy layers.
            try_out(network, config.data.size, device, config.scene.photos[1])
    return network


def _copied(network: Module) -> Module:
    """Weight norm keeps a computed tensor on its layer, which `deepcopy` alone would refuse."""
    kept = (value for module in network.modules() for value in vars(module).values() if isinstance(value, Tensor))
    return copy.deepcopy(network, {id(value): value.detach().clone() for value in kept if not value.is_leaf})


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """The block draws from `seed`. `torch.manual_seed` would seed every GPU, and only this one's state is put back."""
    with made_current(device), torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            torch.get_device_module(device).manual_seed(seed)
        yield


class _Caller(nn.Module):
    """DistributedDataParallel watches only `forward`, and real photos go through other methods of the network."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, use: Callable[[Network], Any]) -> Any:
        return use(self.network)


class Trainer:
    """With `gradual`, the pool fills during the first steps. After `compile_soon`, each step compiles one more
    function, so that Ctrl-C never waits long. Both depend only on the step, so resuming stays exact.

    With `captures`, some steps or all learn from those. The pool counts only the others."""

    def __init__(
        self,
        config: Config,
        network: Network,
        library: list[Cached] | Unread,
        world: World,
        compiled: bool = False,
        gradual: bool = False,
        captures: Sequence[RealPhotos] = (),
    ) -> None:
        device = world.device
        if config.train.batch < world.size:
            raise UserError(
                f"train.batch={config.train.batch} is the global batch: too small for {world.size} processes"
            )
        if config.speed.cuda_graph is True and (device.type != "cuda" or world.size > 1):
            raise UserError("speed.cuda_graph needs one process on a CUDA GPU")
        self.config, self.world, self.step = config, world, 0
        self._rows = world.rows(config.train.batch)
        self.pool = Pool(library, config, device, self._rows, gradual)
        self.feed = make_feed(self.pool, config)
        self.real_feed = RealFeed(list(captures), config, device) if captures else None
        self.real_steps = RealSteps((config.data.real_share or (0.5 if library else 1)) if captures else 0)
        self.settles_at = self.real_steps.steps_for(self.pool.settles_at)
        """The step from which the pool's tensors keep their shapes."""
        self._table = draw_table(0, 0, config.train.batch)[self._rows].contiguous().to(device)
        self._has_windows = "data.window" in config.network.also_reads
        self._bank = noise_bank(config.train.seed, config.data.size).to(device)
        self._rate, self._averaging = torch.zeros(2, device=device)
        self._share = len(self._table) * world.size / config.train.batch
        """Of this process in a mean over all: they may hold unequal parts of the batch."""
        with seeded(seed_for(config.train.seed, 0, 0, 0), _CPU):
            self.own_terms = OwnTerms(config.loss, world, self._share)
        for term in self.own_terms.terms:
            if self.real_steps.share == 1 and term.needs_target:
                log.warning("%s has no effect: real photos have no target. Give it `target=None`", term.reference)
        self._drawn_step = torch.zeros((), dtype=torch.long, device=device)

        self.bfloat16 = uses_bfloat16(config, device)
        self.compiled = compiled and compiler_works(device)
        self.graphed = config.speed.cuda_graph is True
        self._compiles_from: int | None = None

        if hasattr(users_module(network), "training_step") and held_by(network, torch.optim.Optimizer):
            raise UserError(
                f"{config.network.kind} holds an optimiser, but the run trains all of a network's weights. "
                "Put a discriminator and its optimiser in a loss, as examples/adversarial_loss.py does"
            )
        network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average: Network = _copied(network).eval().requires_grad_(False)
        if config.train.part == "normals":
            network.train_only_normals()
        # Real photos do not tell the true light, and without it a survey that has learnt to find it drifts.
        adapts = self.real_steps.share == 1 and config.train.init is not None
        if config.train.freeze_survey is True or (config.train.freeze_survey == "auto" and adapts):
            network.freeze_survey()
        self._adopt(network)

    def _adopt(self, network: Network) -> None:
        self.network, self._graphs = network, Graphs()
        self.optimizers = Optimizers(network, self.own_terms.learning_with_network(), self.config.optimizer)
        self.failures = torch.zeros((), device=self.world.device)
        """How many steps in a row have had a loss or gradient that is not finite."""
        self._stored_buffers = sorted(dict(network.named_buffers()).keys() & network.state_dict().keys())
        self._model: nn.Module = _Caller(network)
        if self.world.size > 1:
            # Some encoders keep stages beyond the last whose features are used.
            unused = self.config.network.is_own or bool(encoder_of(self.config.network)) or self.real_feed is not None
            self._model = nn.parallel.DistributedDataParallel(
                self._model, gradient_as_bucket_view=True, find_unused_parameters=unused
            )

    def steps_for(self, epochs: float) -> int:
        """Epochs go through the materials, or through the captures in a run on those alone."""
        if self.real_feed is not None and self.real_steps.share == 1:
            return math.ceil(epochs * self.real_feed.count / self.config.train.batch)
        return self.real_steps.steps_for(self.pool.steps_for(epochs))

    def twin(self) -> "Trainer":
        """On the same pool, with copies of the networks and losses, and a new optimiser."""
        twin = copy.copy(self)
        twin.average, twin.step = _copied(self.average), max(self.step, self.settles_at)
        twin.own_terms = _copied(self.own_terms)
        twin._adopt(_copied(self.network))
        return twin

    def compile_soon(self) -> None:
        """Start compiling once the pool's tensors have their final shapes."""
        self._compiles_from = max(_PLAIN_STEPS, self.settles_at)

    def train_step(self, progress: float) -> Terms:
        """Take step `self.step`, `progress` of the way through the run. Returns the loss terms, on the device."""
        config, step, real = self.config, self.step, self.step in self.real_steps
        if not real:
            self.pool.advance(self.real_steps.others_before(step))
        self._rate.fill_(rate_factor(config.optimizer, step, progress))
        # Early on the average follows closely, or it would remember the random start.
        self._averaging.fill_(1 - min(config.optimizer.average, step / (step + 20)))
        photos, most = photo_count(config.scene, config.train.seed, step), self._most_compiled()
        try:
            terms = self._run(step, photos, real, most)
        except RuntimeError as error:
            if not self.compiled or self.graphed or self.world.size > 1:
                raise
            # The optimiser has not run yet, so repeating the step is safe. Any other error is raised again.
            self.compiled, self._compiles_from = False, None
            terms = self._run(step, photos, real)
            log.warning("a compiled step failed, so training goes on without the compiler: %s", reason(error))
        self.step += 1
        return terms

    def rehearse(self, step: int) -> Tensor:
        """The loss of a step with the draws of `step`, the fewest photos and a rate of 0."""
        if not (real := self.real_steps.share == 1):
            self.pool.advance(self.real_steps.others_before(self.step))
        self._rate.fill_(0)
        return self._run(step, self.config.scene.photos[0], real)["total"]

    def draws(self) -> Draws:
        return Draws(self._table, self._bank)

    def last_samples(self, count: int) -> tuple[Batch, Draws]:
        """The first `count` of the last batch of materials, and the draws that its loss went on with."""
        last = max(0, self.real_steps.others_before(self.step) - 1)
        config, step = self.config, self.real_steps.steps_for(last + 1) - 1
        self.pool.advance(last)
        self._draw(step)
        draws = Draws(self._table[:count], self._bank)
        batch = self.feed(draws, photo_count(config.scene, config.train.seed, step))
        self._windows(draws)
        return batch, draws

    def real_samples(self, count: int) -> RealBatch:
        """Crops of the captures, with one photo to see. They are the same at every step, to show what changes."""
        assert self.real_feed is not None
        return self.real_feed(Draws(draw_table(self.config.train.seed, 0, count).to(self.world.device)), 1)

    def _windows(self, draws: Draws) -> Windows | None:
        """They are drawn for every kind, so that the draws after them do not depend on the network."""
        windows = draw_windows(draws, self.config.data, range(self._rows.start, self._rows.stop, self._rows.step))
        return windows if self._has_windows else None

    def _most_compiled(self) -> int | None:
        if self._compiles_from is None or self.step < self._compiles_from:
            return None
        if not self.compiled:
            log.info("Compiling: the next steps are slow, and those after them faster")
            if not compiler_works(self.world.device):
                self._compiles_from = None
                return None
            self.compiled = True
        return self.step - self._compiles_from + 1

    def _draw(self, step: int) -> None:
        table = draw_table(self.config.train.seed, step, self.config.train.batch)[self._rows].contiguous()
        self._table.copy_(table.pin_memory() if self._table.is_cuda else table, non_blocking=True)
        self._drawn_step.fill_(step)

    def _run(self, step: int, photos: int, real: bool, most_compiled: int | None = None) -> Terms:
        device = self.world.device
        self._draw(step)
        with (
            seeded(seed_for(self.config.train.seed, step, self.world.rank), device),  # For dropout.
            compiling(device, self.compiled, most_compiled),
            tuned_convolutions(),
        ):
            # In a mixed run, the trial of the fast paths rehearses only the steps on materials.
            untried = real and self.real_steps.share < 1 and self.config.speed.cuda_graph is not True
            if self.graphed and self.step >= self.settles_at and not untried:
                return self._graphs.run(self._learn, photos, real)
            return self._learn(photos, real)

    def _learn(self, photos: int, real: bool) -> Terms:
        """All on the device: nothing here waits for a value, so a graph can capture it."""
        self.network.zero_grad()
        self.own_terms.zero_grad()
        draws, share = self.draws(), self._share
        terms = self.real_loss(draws, photos) if real else self.loss(draws, photos)
        # A loss that is not finite makes its gradient NaN, which every process then sees.
        (terms["total"] * (share + 0 * terms["total"].detach())).backward()
        return {name: value.detach() * share for name, value in terms.items()} | {"gradient_norm": self._update()}

    def loss(self, draws: Draws, photos: int) -> Terms:
        with torch.no_grad():
            batch = self.feed(draws, photos)
        windows, own_terms = self._windows(draws), bool(self.own_terms.terms)
        inputs = batch.photos, batch.points, batch.lighting, *([windows] if windows else [])
        if own_step := getattr(users_module(self.network), "training_step", None):
            given = self._for_own_code(batch, windows)
            returned, prediction = self._forward(lambda network: (own_step(given), own_terms and network(*inputs)))
            terms = named_losses(returned, f"{self.config.network.kind}.training_step", self.world.device)
            if not terms["total"].requires_grad:
                raise UserError(f"{self.config.network.kind}.training_step returned no loss with a gradient")
        else:
            prediction = self._forward(lambda network: network(*inputs))
            terms = objective(self.config.loss, prediction, batch, windows, draws)
        if not own_terms:
            return terms
        given = self._for_own_code(batch, windows)
        return self.own_terms(terms, prediction.material, given, windows.weight if windows else 1)

    def real_loss(self, draws: Draws, photos: int) -> Terms:
        assert self.real_feed is not None
        batch = self.real_feed(draws, photos)
        material = self._forward(batch.predicted_by)
        matched = match(material, batch)
        terms = real_losses(self.config.loss, matched, batch)
        if not self.own_terms.terms:
            return terms
        targets = srgb_to_linear(photos_without_gaps(matched, batch))
        return self.own_terms(
            terms, material, TrainingBatch(targets, None, matched.scene, batch.points, self._drawn_step)
        )

    def _forward(self, use: Callable[[Network], Any]) -> Any:
        with torch.autocast(self.world.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False):
            return self._model(use)

    def _for_own_code(self, batch: Batch, windows: Windows | None) -> TrainingBatch:
        lights = None if batch.shoot is None else batch.shoot.scene.for_each_light()
        if windows is None:
            return TrainingBatch(batch.photos, batch.material, lights, batch.points, self._drawn_step)
        cut, lights = windows.cut, first_samples(lights, windows.count)
        return TrainingBatch(cut(batch.photos), batch.material.map(cut), lights, cut(batch.points), self._drawn_step)

    @torch.no_grad()
    def _update(self) -> Tensor:
        """Apply the gradient, and return its norm. One that is not finite changes nothing."""
        parameters: list[Tensor] = list(self.network.parameters())
        of_losses = self.own_terms.learning_with_network()
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        norm = nn.utils.get_total_norm(gradients + self.world.average_gradients(of_losses))
        self.world.broadcast(self.own_terms.buffers())
        failed = ~norm.isfinite()
        if self.config.optimizer.clip:
            nn.utils.clip_grads_with_norm_([*parameters, *of_losses], self.config.optimizer.clip, norm)
        self.optimizers.step(self._rate, failed.float())
        self.failures.add_(1).mul_(failed)

        means: list[Tensor] = list(self.average.parameters())
        gaps = torch._foreach_sub(parameters, means)
        torch._foreach_mul_(gaps, self._averaging * ~failed)
        torch._foreach_add_(means, gaps)
        # Buffers, such as a batch norm's statistics, are copied. After a failure they come back from the copy.
        for name in self._stored_buffers:
            current, kept = self.network.get_buffer(name), self.average.get_buffer(name)
            current.copy_(kept.copy_(torch.where(failed, kept, current)))
        return norm

    def state_dict(self) -> dict[str, Tensor]:
        """A copy on the CPU, which later steps leave alone.

        It is contiguous, so that the thread that saves it runs no torch kernel. A second thread that did would
        get its own OpenMP team, and with more threads than cores every team sleeps between kernels.
        """
        parts: dict[str, nn.Module | Optimizers | OwnOptimizers] = {
            "network": self.network,
            "average": self.average,
            "losses": self.own_terms,
            "optimizer": self.optimizers,
            "own": OwnOptimizers(self.own_terms),
        }
        return {
            f"{part}.{name}": value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for part, owner in parts.items()
            for name, value in owner.state_dict().items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor], step: int) -> None:
        self.network.load_state_dict(section(tensors, "network"))
        self.average.load_state_dict(section(tensors, "average"))
        if of_losses := section(tensors, "losses"):  # Runs from before 0.3.0 stored none.
            self.own_terms.load_state_dict(of_losses)
        self.optimizers.load_state_dict(section(tensors, "optimizer"))
        OwnOptimizers(self.own_terms).load_state_dict(section(tensors, "own"))
        self.step = step


def section(tensors: dict[str, Tensor], part: str) -> dict[str, Tensor]:
    return {name.partition(".")[2]: value for name, value in tensors.items() if name.startswith(f"{part}.")}
