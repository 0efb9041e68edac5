"""The solvers that are tuned for each row."""

from dataclasses import dataclass
from itertools import product

from benchmarks.sparse.peers import Options

# Both run from the least work to the most.
TOLERANCES = tuple(float(f"{10 ** (1 - rung / 5):.2g}") for rung in range(36))
ITERATIONS = tuple(sorted({round(1.1**rung) for rung in range(66)}))


@dataclass(frozen=True)
class Solver:
    """`knob` is the option that sets the amount of work, and `grid` the choices of the others."""

    library: str
    method: str
    knob: str
    grid: tuple[Options, ...]
    parallel: bool = True
    ladder: tuple[float, ...] = ITERATIONS

    @property
    def name(self) -> str:
        return f"{self.library} {self.method}".strip()


def _grid(**choices: tuple[object, ...]) -> tuple[Options, ...]:
    return tuple(dict(zip(choices, point, strict=True)) for point in product(*choices.values()))


def liblinear(number: int, parallel: bool = True) -> Solver:
    return Solver("liblinear", f"-s {number}", "e", ({"s": number},), parallel, TOLERANCES)


def _cyanure(method: str) -> Solver:
    """Its incremental solvers are serial, but for the full gradients."""
    return Solver("cyanure", method, "max_iter", ({"solver": method},), parallel=False)


def sklearn(method: str, parallel: bool = True) -> Solver:
    return Solver("sklearn", method, "max_iter", ({"solver": method},), parallel)


SNAP_DUAL = Solver("snapml", "dual", "max_iter", ({"dual": True},))
SNAP_DUAL_SERIAL = Solver("snapml", "dual, serial", "max_iter", ({"dual": True},), parallel=False)
SNAP_PRIMAL = Solver("snapml", "primal", "max_iter", ({"dual": False},))
SAGA = sklearn("saga", parallel=False)
XLEARN = Solver("xlearn", "", "epoch", _grid(lr=(0.1, 0.2), init=(0.66, 0.2), l2=(0.002, 0.0005)))
LIBMF_GRID = _grid(l2=(0.1, 0.07, 0.04), eta=(0.1, 0.2), nr_bins=(8,))
LIBMF = Solver("libmf", "", "nr_iters", LIBMF_GRID)
LIBMF_SERIAL = Solver("libmf", "serial", "nr_iters", LIBMF_GRID, parallel=False)
CMFREC = Solver("cmfrec", "", "niter", _grid(lambda_=(10.0, 15.0, 20.0), max_cg_steps=(2, 3)))

# Each solver with the value of its knob where a first search starts.
SOLVERS: dict[str, list[tuple[Solver, float]]] = {
    "mnist-softmax": [(sklearn("newton-cg", parallel=True), 8)],
    "reviews-l2": [
        (liblinear(7, parallel=False), 1),
        (liblinear(0), 0.001),
        (SNAP_DUAL, 6),
        (SNAP_DUAL_SERIAL, 5),
        (_cyanure("miso"), 6),
    ],
    "flights-l2": [
        (liblinear(0), 0.001),
        (liblinear(7, parallel=False), 1),
        (SNAP_DUAL, 10),
        (SNAP_DUAL_SERIAL, 8),
        (_cyanure("miso"), 8),
        (SAGA, 10),
    ],
    "reviews-l1": [(liblinear(6), 0.001), (SNAP_PRIMAL, 60), (_cyanure("qning-miso"), 30)],
    "flights-l1": [(liblinear(6), 0.001), (_cyanure("qning-miso"), 20)],
    "flights-fm": [(XLEARN, 2)],
    "movielens-mf": [(LIBMF, 12), (LIBMF_SERIAL, 12), (CMFREC, 3)],
}
