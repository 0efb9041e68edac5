"""Namesakes, and how their calls are timed."""

import time
import warnings
from collections.abc import Callable
from statistics import median
from typing import Any

from benchmarks.datasets import Dataset
from benchmarks.measure import Fit

# BLAS threads spin for a while after a call, and would take a core from whoever is timed next.
SETTLING_SECONDS = 0.15


def namesakes(name: str, **settings: Any) -> tuple[Any, Any]:
    """asvrg's estimator of this name, and scikit-learn's."""
    import asvrg
    from sklearn import exceptions, linear_model, neural_network, svm

    warnings.filterwarnings("ignore", category=exceptions.ConvergenceWarning, module="sklearn")
    home = next(module for module in (linear_model, neural_network, svm) if hasattr(module, name))
    return getattr(asvrg, name)(**settings), getattr(home, name)(**settings)


def median_seconds(call: Callable[[], object], budget: float = 0.15) -> float:
    """Over at least three calls, and as many more as fit in `budget` seconds."""
    time.sleep(SETTLING_SECONDS)
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def fit_mlp(data: Dataset, hidden: tuple[int, ...], passes: float, seed: int | None) -> Fit:
    import asvrg

    model = asvrg.MLPClassifier(hidden, max_iter=passes, tol=0, random_state=seed)
    start = time.perf_counter()
    model.fit(data.train_x, data.train_y)
    return Fit(time.perf_counter() - start, model.report_["passes"], model.predict(data.test_x))
