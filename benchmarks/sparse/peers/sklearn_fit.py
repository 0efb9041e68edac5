"""scikit-learn's linear models for a fixed number of iterations, on centred dense rows."""

import warnings
from typing import Any

import numpy as np
import sklearn
from sklearn.linear_model import Lasso, LogisticRegression, Ridge

from benchmarks.datasets import Array
from benchmarks.sparse.peers import Fitter, Options, Stopwatch
from benchmarks.sparse.tasks import Convex


def _model(task: Convex, solver: str) -> Any:
    if task.problem.loss != "squared":
        return LogisticRegression(C=task.c, l1_ratio=float(task.norm == "l1"), solver=solver)
    if task.norm == "l2":
        return Ridge(1 / task.c, solver=solver)
    return Lasso(task.problem.penalty.l1, precompute="Gram" in solver)


def prepare(task: Convex) -> Fitter:
    problem, intercept = task.problem, task.problem.penalty.intercept
    x, mean = problem.x, np.zeros(problem.x.shape[1], np.float32)
    if intercept and isinstance(x, np.ndarray):
        mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
        x = x - mean
    # Coordinate descent reads columns.
    if problem.loss == "squared" and task.norm == "l1":
        x = np.asfortranarray(x) if isinstance(x, np.ndarray) else x.tocsc()
    sklearn.set_config(assume_finite=True)
    warnings.simplefilter("ignore")

    def fit(options: Options, threads: int, seed: int, watch: Stopwatch) -> Array:
        model = _model(task, options["solver"]).set_params(
            fit_intercept=intercept, tol=0, random_state=seed, max_iter=options["max_iter"]
        )
        rows = x.astype(options.get("dtype", x.dtype), copy=False)
        with watch:
            model.fit(rows, problem.y)
        weights = np.atleast_2d(model.coef_)
        return np.vstack([weights.T, model.intercept_ - weights @ mean.astype(np.float64)])

    return fit
