"""Logistic regression against dask-ml's, to equal objective on the same two workers.

C is 1, and there is no intercept, which dask-ml would penalise. Each of its solvers gets the fewest
iterations that reach the bar and no standardising, and dense rows in both precisions. Its default
solver, ADMM, is left out.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import asvrg.dask
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks import report
from benchmarks.cluster import common
from benchmarks.datasets import Array
from benchmarks.sparse.tasks import read_libsvm

BLOCKS = 2


def _table(_: Path, block: int) -> common.Block:
    return common.table(2_000_000 // BLOCKS, block)


def _flights(root: Path, block: int) -> common.Block:
    x, y = read_libsvm(root / "flights/train.svm")
    return x[block::BLOCKS], y[block::BLOCKS]


# The peer's solvers, with the most iterations that are worth their time. Its Newton method has no
# penalty, and so reaches the bar only where that hardly matters.
ROWS = {
    "table": (_table, {"lbfgs": 128, "newton": 8}),
    "flights": (_flights, {"lbfgs": 512}),
}


def _for_peer(make: Callable[[int], common.Block], dtype: str, block: int) -> common.Block:
    import sparse

    x, y = make(block)
    x = x if isinstance(x, np.ndarray) else sparse.COO.from_scipy_sparse(x)
    return x.astype(dtype), y.astype(dtype)


def _peer(solver: str, iterations: int) -> Any:
    from dask_ml.linear_model import LogisticRegression

    settings = dict(fit_intercept=False, tol=0, solver_kwargs={"normalize": False})
    return LogisticRegression(solver=solver, max_iter=iterations, **settings)


def _ours(passes: int | None) -> Any:
    tol = None if passes is None else 0
    return asvrg.dask.LogisticRegression(
        fit_intercept=False, max_iter=passes, tol=tol, random_state=0
    )


def _lbfgs_iterations(blocks: list[common.Block], bar: float) -> int:
    """The peer calls SciPy's L-BFGS, whose iterations are much quicker to count without Dask."""
    reached: list[float] = []

    def objective(weights: Array) -> tuple[float, Array]:
        value, gradient = weights @ weights / 2, weights.copy()
        for x, y in blocks:
            scores = x @ weights
            value += np.sum(np.logaddexp(0, scores) - y * scores)
            gradient += (expit(scores) - y) @ x
        return value, gradient

    def note(intermediate_result: Any) -> None:
        reached.append(intermediate_result.fun)
        if reached[-1] <= bar:
            raise StopIteration

    start = np.zeros(blocks[0][0].shape[1])
    minimize(objective, start, jac=True, method="L-BFGS-B", callback=note, tol=0)
    return len(reached)


def _compare(client: Any, name: str, root: Path) -> None:
    make, solvers = partial(ROWS[name][0], root), ROWS[name][1]
    data, lines = common.spread(client, make, BLOCKS), []

    def reached(model: Any, given: tuple[Any, Any]) -> float:
        return common.objective(client, data, common.fit_quietly(model, given))

    optimum: float = common.remembered(f"{name}: optimum", lambda: reached(_ours(None), data))

    def measure(label: str, build: Callable[[int], Any], given: tuple[Any, Any], most: int) -> None:
        def is_enough(budget: int) -> bool:
            return reached(build(budget), given) <= (1 + common.GAP) * optimum

        def search() -> int | None:
            if "lbfgs" in label:
                return _lbfgs_iterations([*map(make, range(BLOCKS))], (1 + common.GAP) * optimum)
            return common.least_budget(is_enough, most)

        budget = common.remembered(f"{name}: {label}", search)
        if budget is None:
            return report.progress(f"{label} is short of the bar after {most} iterations")
        model = build(budget)
        seconds = common.timed(model, given)
        gap = common.objective(client, data, model) / optimum - 1
        lines.append((label, budget, gap, seconds))
        return None

    measure("asvrg", _ours, data, 1000)
    for dtype in ("float32", "float64") if name == "table" else ("float64",):
        given = common.spread(client, partial(_for_peer, make, dtype), BLOCKS)
        for solver, most in solvers.items():
            measure(f"dask-ml {solver}, {dtype}", partial(_peer, solver), given, most)
    report.table(
        ["Row", "Contender", "Passes or iterations", "Gap", "Seconds"],
        [[name, who, str(budget), f"{gap:.1e}", f"{time:.2f}"] for who, budget, gap, time in lines],
    )
    ratio = min(line[3] for line in lines[1:]) / lines[0][3]
    report.verdict(f"2× dask-ml on {name} ({ratio:.2f}×)", ratio >= 2)


def run(root: Path, rows: list[str]) -> None:
    with common.cluster(2) as client:
        for name in rows:
            _compare(client, name, root)
