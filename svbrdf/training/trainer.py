"""One training step, and the state that it changes."""

import copy
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from svbrdf.color import srgb_to_linear
from svbrdf.compiling import compiling
from svbrdf.config import Config
from svbrdf.config.networks import encoder_of
from svbrdf.data.draws import Draws, Turns, draw_table, noise_bank, seed_for
from svbrdf.data.feeds import Batch, feed, photo_count
from svbrdf.data.library import Library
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
from svbrdf.training.real.feed import RealFeed
from svbrdf.training.real.loss import match, photos_without_gaps, real_losses
from svbrdf.training.real.reading import read_real_photos
from svbrdf.training.speed import is_worth_compiling, reason, tuned_convolutions, uses_bfloat16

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
    """Where the library has real captures, some steps or all learn from those. The pool counts only the others."""

    def __init__(self, config: Config, network: Network, library: Library, world: World) -> None:
        device, data, train = world.device, config.data, config.train
        if train.batch < world.size:
            raise UserError(f"train.batch={train.batch} is the global batch: too small for {world.size} processes")
        if config.speed.cuda_graph is True and (device.type != "cuda" or world.size > 1):
            raise UserError("speed.cuda_graph needs one process on a CUDA GPU")
        self.config, self.library, self.world, self.step = config, library, world, 0
        self._rows = slice(world.rank, train.batch, world.size)
        """This process's part of the batch. Interleaved, so that all get equally many of its windows."""
        self.pool, captures = Pool(library, config, device, self._rows), read_real_photos(library, data)
        self.real_feed = RealFeed(captures, config, device) if captures else None
        self.real_share = (data.real_share or (0.5 if library.training else 1)) if captures else 0
        self._pool_steps = Turns(1, self.real_share)
        self.settles_at = self._pool_steps.steps_for(self.pool.settles_at)
        """The step from which the pool's tensors keep their shapes."""
        self.last_step = train.steps if train.epochs is None else self._steps_for(train.epochs)

        self._table = draw_table(0, 0, train.batch)[self._rows].contiguous().to(device)
        self._bank = noise_bank(train.seed, data.size).to(device)
        self._drawn_step = torch.zeros((), dtype=torch.long, device=device)
        self._rate, self._averaging = torch.zeros(2, device=device)
        self._share = len(self._table) * world.size / train.batch
        """Of this process in a mean over all: they may hold unequal parts of the batch."""
        with seeded(seed_for(train.seed, 0, 0, 0), _CPU):
            self.own_terms = OwnTerms(config.loss, world, self._share)
        for term in self.own_terms.terms:
            if self.real_share == 1 and term.needs_target:
                log.warning("%s has no effect: real photos have no target. Give it `target=None`", term.reference)

        self.bfloat16, self.graphed = uses_bfloat16(config, device), config.speed.cuda_graph is True
        is_long = is_worth_compiling(config, self.last_step)
        by_itself = is_long and config.speed.compile == "auto" and device.type == "cpu"
        self.compiled = by_itself or config.speed.compile is True
        self._compiles_from = max(_PLAIN_STEPS, self.settles_at) if by_itself else -math.inf
        """From then on each step compiles one more function, so that Ctrl-C never waits long."""

        if hasattr(users_module(network), "training_step") and held_by(network, torch.optim.Optimizer):
            raise UserError(
                f"{config.network.kind} holds an optimiser, but the run trains all of a network's weights. "
                "Put a discriminator and its optimiser in a loss, as examples/adversarial_loss.py does"
            )
        network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average: Network = _copied(network).eval().requires_grad_(False)
        if train.part == "normals":
            network.train_only_normals()
        # Real photos do not tell the true light, and without it a survey that has learnt to find it drifts.
        if train.freeze_survey is True or (train.freeze_survey == "auto" and self.real_share == 1 and train.init):
            network.freeze_survey()
        if train.freeze_detail:
            network.freeze_detail()
        self._adopt(network)

    def _adopt(self, network: Network) -> None:
        self.network, self._graphs = network, Graphs()
        self.optimizers = Optimizers(network, self.own_terms.learning_with_network(), self.config.optimizer)
        self._stored_buffers = sorted(dict(network.named_buffers()).keys() & network.state_dict().keys())
        self._model: nn.Module = _Caller(network)
        if self.world.size > 1:
            # Some encoders keep stages beyond the last whose features are used.
            unused = self.config.network.is_own or bool(encoder_of(self.config.network)) or self.real_feed is not None
            self._model = nn.parallel.DistributedDataParallel(
                self._model, gradient_as_bucket_view=True, find_unused_parameters=unused
            )

    def _steps_for(self, epochs: float) -> int:
        """Epochs go through the materials, or through the captures in a run on those alone."""
        if self.real_feed is not None and self.real_share == 1:
            return math.ceil(epochs * self.real_feed.count / self.config.train.batch)
        return self._pool_steps.steps_for(self.pool.steps_for(epochs))

    def progress(self, seconds: float) -> float:
        """The part of the run that is done, after that long. A run takes at least one step."""
        if self.last_step is not None:
            return min(1, self.step / self.last_step)
        return min(1, seconds / (60 * (self.config.train.minutes or math.inf))) if self.step else 0

    def twin(self) -> "Trainer":
        """On the same pool, with copies of the networks and losses, and a new optimiser."""
        twin = copy.copy(self)
        twin.average, twin.step = _copied(self.average), max(self.step, self.settles_at)
        twin.own_terms = _copied(self.own_terms)
        twin._adopt(_copied(self.network))
        return twin

    def train_step(self, progress: float) -> Terms:
        """Take step `self.step`, `progress` of the way through the run. Returns the loss terms, on the device."""
        config, step, turns = self.config, self.step, self._pool_steps.at(self.step)
        for turn in turns:
            self.pool.advance(turn)
        self._rate.fill_(rate_factor(config.optimizer, step, progress))
        # Early on the average follows closely, or it would remember the random start.
        self._averaging.fill_(1 - min(config.optimizer.average, step / (step + 20)))
        photos = photo_count(config.scene, config.train.seed, step)
        try:
            terms = self._run(step, photos, real=not turns)
        except RuntimeError as error:
            if not self.compiled:
                raise
            # The optimiser has not run yet, so repeating the step is safe. Any other error is raised again.
            self.compiled = False
            terms = self._run(step, photos, real=not turns)
            log.warning("torch.compile does not work here, so training is slower: %s", reason(error))
        self.step += 1
        return terms

    def rehearse(self, step: int) -> Tensor:
        """The loss of a step with the draws of `step`, the fewest photos and a rate of 0."""
        if not (real := self.real_share == 1):
            self.pool.advance(self._pool_steps.at(self.step).start)
        self._rate.fill_(0)
        return self._run(step, self.config.scene.photos[0], real)["total"]

    def draws(self, samples: int | None = None) -> Draws:
        """Of the last step, for all of this process's samples or the first few."""
        return Draws(self._table[:samples], self._bank)

    def feed(self, draws: Draws, photos: int) -> Batch:
        return feed(self.pool.atlases(draws.batch), draws, self.config, photos)

    def samples(self, count: int) -> tuple[Batch, Draws]:
        """A few like those of the last step on materials, and the draws that a loss would go on with."""
        self.pool.advance(max(0, self._pool_steps.at(self.step).start - 1))
        photos = photo_count(self.config.scene, self.config.train.seed, self.step)
        return self.feed(draws := self.draws(count), photos), draws

    def _run(self, step: int, photos: int, real: bool) -> Terms:
        device, train = self.world.device, self.config.train
        table = draw_table(train.seed, step, train.batch)[self._rows].contiguous()
        self._table.copy_(table.pin_memory() if self._table.is_cuda else table, non_blocking=True)
        self._drawn_step.fill_(step)
        with (
            seeded(seed_for(train.seed, step, self.world.rank), device),  # For dropout.
            compiling(device, most=self.step - self._compiles_from + 1 if self.compiled else 0),
            tuned_convolutions(),
        ):
            # In a mixed run, the trial of the fast paths rehearses only the steps on materials.
            untried = real and self.real_share < 1 and self.config.speed.cuda_graph is not True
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
        config, batch, windows = self.config, self.feed(draws, photos), None
        if "data.window" in config.network.also_reads:
            windows = draw_windows(draws, config.data, range(self._rows.start, self._rows.stop, self._rows.step))
        inputs = batch.photos, batch.points, batch.lighting, *([windows] if windows else [])
        own_step, own_terms = getattr(users_module(self.network), "training_step", None), bool(config.loss.extra)
        given = self._for_own_code(batch, windows) if own_step or own_terms else None
        if own_step:
            returned, prediction = self._forward(lambda network: (own_step(given), own_terms and network(*inputs)))
            terms = named_losses(returned, f"{config.network.kind}.training_step", self.world.device)
            if not terms["total"].requires_grad:
                raise UserError(f"{config.network.kind}.training_step returned no loss with a gradient")
        else:
            prediction = self._forward(lambda network: network(*inputs))
            terms = objective(config.loss, prediction, batch, windows, draws)
        if not own_terms:
            return terms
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
        given = TrainingBatch(targets, None, matched.scene, batch.points, self._drawn_step)
        return self.own_terms(terms, material, given)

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
        """A copy on the CPU, which later steps leave alone."""
        return {
            f"{part}.{name}": value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for part, owner in self._stateful().items()
            for name, value in owner.state_dict().items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor], step: int) -> None:
        for part, owner in self._stateful().items():
            own = {name.partition(".")[2]: value for name, value in tensors.items() if name.startswith(f"{part}.")}
            if own or isinstance(owner, Network):  # Runs from before 0.3.0 stored nothing of their losses.
                owner.load_state_dict(own)
        self.step = step

    def _stateful(self) -> dict[str, nn.Module | Optimizers | OwnOptimizers]:
        modules = {"network": self.network, "average": self.average, "losses": self.own_terms}
        return {**modules, "optimizer": self.optimizers, "own": OwnOptimizers(self.own_terms)}
