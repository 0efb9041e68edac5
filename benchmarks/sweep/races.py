"""A case's contenders. Each makes a `Fit` from an amount of effort and a seed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import asvrg_cli
from benchmarks.convex.problem import BAR
from benchmarks.datasets import Array, Dataset
from benchmarks.measure import Fit
from benchmarks.package import sparse_rows
from benchmarks.package.common import fit_mlp
from benchmarks.peers.recipe import Recipe
from benchmarks.sparse import ours, peers
from benchmarks.sparse.peers.settings import cores
from benchmarks.sparse.peers.solvers import Solver
from benchmarks.sparse.tasks import Convex, Task

Fitter = Callable[[float, int | None], Fit]


@dataclass(frozen=True)
class Peer:
    """`ladder` holds its amounts of effort, from the least to the most."""

    ladder: Sequence[float]
    fit: Fitter


def _flags(passes: float, seed: int | None) -> list[object]:
    return ["--passes", passes, *([] if seed is None else ["--seed", seed])]


@dataclass(frozen=True)
class ModelRace:
    """A linear or factor model, against the `solvers` of other libraries."""

    task: Task
    solvers: Sequence[Solver]

    @property
    def is_convex(self) -> bool:
        return isinstance(self.task, Convex)

    def score(self, answer: Array) -> float:
        return self.task.score(answer)

    def bar(self, best: Callable[[], float]) -> float:
        """Near the optimum, or within 1% of the `best` loss that a peer reaches."""
        return BAR if self.is_convex else 1.01 * best()

    def peers(self) -> dict[str, Peer]:
        load = cache(partial(peers.load, task=self.task))

        def fit(solver: Solver, point: peers.Options, effort: float, seed: int | None) -> Fit:
            watch, threads = peers.Stopwatch(), cores() if solver.parallel else 1
            answer = load(solver.library)({**point, solver.knob: effort}, threads, seed or 0, watch)
            return Fit(watch.seconds, 0, answer)

        return {
            solver.name + (f", {point}" if len(solver.grid) > 1 else ""): Peer(
                solver.ladder, partial(fit, solver, point)
            )
            for solver in self.solvers
            for point in solver.grid
        }

    def python(self, passes: float, seed: int | None) -> Fit:
        return sparse_rows.fit(self.task, passes, seed)

    @contextmanager
    def command(self, binary: Path) -> Iterator[Fitter]:
        with ours.fitter(binary, self.task) as fit:
            yield lambda passes, seed: fit(*_flags(passes, seed))


@dataclass(frozen=True)
class NetworkRace:
    """A ReLU network, against JAX's Adam on standardised columns for up to `epochs`."""

    data: Dataset
    hidden: tuple[int, ...]
    epochs: int
    is_convex = False

    def score(self, answer: Array) -> float:
        return 1 - self.data.score(answer)

    def bar(self, best: Callable[[], float]) -> float:
        """Within one point of the `best` error that the peer reaches."""
        return best() + 0.01

    def peers(self) -> dict[str, Peer]:
        from benchmarks.peers.jax_mlp import Trainer

        data = self.data.centred()
        spread = np.maximum(data.train_x.std(axis=0), 1e-6)
        # Pixels are best left on their common scale.
        spread = np.float32(255) if self.data.train_x.dtype == np.uint8 else spread
        trainer = Trainer(replace(data, train_x=data.train_x / spread, test_x=data.test_x / spread))
        widths = [data.train_x.shape[1], *self.hidden, int(data.train_y.max()) + 1]

        def fit(batch: int, rate: float, epochs: float, seed: int | None) -> Fit:
            recipe = Recipe(epochs, batch, rate)
            trainer.prepare(recipe.plan(len(data.train_y), widths, seed or 0), recipe)
            start = time.perf_counter()
            trainer.train()
            return Fit(time.perf_counter() - start, epochs, trainer.predict())

        ladder = sorted({round(2 * self.epochs / 1.3**k) / 2 for k in range(20)} - {0})
        rates = (0.01, 0.0025) if max(widths) > 200 else (0.04, 0.01, 0.12)
        batches = (64, 256) if len(data.train_y) < 100_000 else (256, 1024)
        return {
            f"jax, batch {batch}, rate {rate}": Peer(ladder, partial(fit, batch, rate))
            for batch, rate in product(batches[::-1], rates)
        }

    def python(self, passes: float, seed: int | None) -> Fit:
        return fit_mlp(self.data, self.hidden, passes, seed)

    @contextmanager
    def command(self, binary: Path) -> Iterator[Fitter]:
        shape = ["--hidden", ",".join(map(str, self.hidden)), "--task", "classification"]
        with asvrg_cli.staged(binary, self.data) as asvrg:
            yield lambda passes, seed: asvrg.fit(*shape, *_flags(passes, seed))


Race = ModelRace | NetworkRace
