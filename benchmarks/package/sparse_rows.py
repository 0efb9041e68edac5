"""The package on the rows of `python -m benchmarks sparse`."""

import time
from typing import Any

import numpy as np

from benchmarks.measure import Fit
from benchmarks.sparse.tasks import Clicks, Convex, Task


def _linear(task: Convex) -> Any:
    import asvrg

    match task.problem.loss, task.norm:
        case "squared", "l2":
            return asvrg.Ridge(1 / task.c)
        case "squared", _:
            return asvrg.Lasso(task.problem.penalty.l1)
        case "squared-hinge", _:
            return asvrg.LinearSVC(task.norm, C=task.c)
    return asvrg.LogisticRegression(task.norm, C=task.c)


def fit(task: Task, passes: float, seed: int | None, tol: float = 0) -> Fit:
    import asvrg

    model: Any
    if isinstance(task, Convex):
        x, y, intercept = task.problem.x, task.problem.y, task.problem.penalty.intercept
        model = _linear(task).set_params(fit_intercept=intercept)
    elif isinstance(task, Clicks):
        model, (x, y) = asvrg.FMClassifier(task.rank or 16), task.read("train")
    else:
        table = task.read("train")
        model, x, y = asvrg.MatrixFactorization(task.rank or 16), table[:, :2], table[:, 2]
    model.set_params(max_iter=passes, tol=tol, random_state=seed)

    start = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - start

    if isinstance(task, Convex):
        answer = np.vstack([np.atleast_2d(model.coef_).T, model.intercept_])
    elif isinstance(task, Clicks):
        answer = model.predict_proba(task.read("test")[0])[:, 1].astype(np.float64)
    else:
        answer = model.predict(task.read("test")[:, :2])
    return Fit(seconds, model.report_["passes"], answer)
