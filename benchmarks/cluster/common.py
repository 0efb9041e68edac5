"""A local cluster, data that lies on it, and the least budget that reaches an objective."""

import json
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from scipy import sparse
from scipy.special import expit

from benchmarks import report
from benchmarks.datasets import Array

# The relative distance from the optimum that counts as equal objective.
GAP = 1e-4
Block = tuple[Any, Array]


@contextmanager
def cluster(workers: int) -> Iterator[Client]:
    """Worker processes with one thread each."""
    local = dict(processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as it, Client(it) as client:
        yield client


def table(rows: int, seed: int) -> Block:
    """50 columns of unit variance that share 5 factors."""
    model, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    loadings, weights = model.normal(size=(5, 50)) / 10**0.5, model.normal(size=50) / 4
    shared = rng.standard_normal((rows, 5), np.float32) @ loadings.astype(np.float32)
    x = shared + np.float32(0.5**0.5) * rng.standard_normal((rows, 50), np.float32)
    scores = x @ weights + x[:, 0] * x[:, 1]
    return x, (rng.random(rows) < expit(scores)).astype(np.int64)


def clicks(rows: int, seed: int) -> Block:
    """20 one-hot fields of 2,000 values each, a few of them far more common than the rest."""
    fields, values = 20, 2000
    weights = np.random.default_rng(0).normal(size=fields * values) / 3
    rng = np.random.default_rng([1, seed])
    indices = (values * rng.random((rows, fields), np.float32) ** 3).astype(np.int32)
    indices += values * np.arange(fields, dtype=np.int32)
    parts = np.ones(indices.size, np.float32), indices.ravel(), fields * np.arange(rows + 1)
    x = sparse.csr_matrix(parts, (rows, fields * values))
    return x, (rng.random(rows) < expit(x @ weights - 1)).astype(np.int64)


def _part(block: Block, which: int) -> Any:
    return block[which]


def _outline(part: Any) -> tuple[tuple[int, ...], Any]:
    return part.shape, part[:0].copy()


def spread(client: Client, make: Callable[[int], Block], blocks: int) -> tuple[Any, Any]:
    """Rows and labels in the memory of the workers, which take turns to make a block."""
    workers = sorted(client.nthreads())
    made = [
        client.submit(make, k, workers=workers[k % len(workers)], pure=False) for k in range(blocks)
    ]

    def collect(which: int) -> Any:
        parts = client.map(_part, made, which=which)
        outlines = zip(parts, client.gather(client.map(_outline, parts)), strict=True)
        return da.concatenate(
            [da.from_delayed(p, shape, meta=meta) for p, (shape, meta) in outlines]
        )

    x, y = client.persist([collect(0), collect(1)])
    wait([x, y])
    return x, y


def _loss(x: Any, y: Array, weights: Array, bias: float) -> float:
    scores = x @ weights + bias
    return float(np.sum(np.logaddexp(0, scores) - y * scores))


def objective(client: Client, data: tuple[Any, Any], model: Any) -> float:
    """Σ log loss + ‖weights‖²/2, in double precision."""
    weights, bias = np.ravel(model.coef_).astype(np.float64), float(np.ravel(model.intercept_)[0])
    blocks = (client.compute(list(part.to_delayed().ravel())) for part in data)
    losses = client.gather(client.map(partial(_loss, weights=weights, bias=bias), *blocks))
    return float(sum(losses) + weights @ weights / 2)


def least_budget(is_enough: Callable[[int], bool], most: int) -> int | None:
    low, high = 0, 4
    while not is_enough(high):
        if high >= most:
            return None
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def remembered(name: str, find: Callable[[], Any]) -> Any:
    """What `find` gave when it was first asked. Delete the file in benchmarks/out to ask again."""
    path: Path = report.path("cluster-budgets")
    known = json.loads(path.read_text()) if path.exists() else {}
    if name not in known:
        report.progress(f"searching for {name}")
        known[name] = find()
        report.save("cluster-budgets", known)
    return known[name]


def fit_quietly(model: Any, data: tuple[Any, Any]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(*data)


def timed(model: Any, data: tuple[Any, Any], runs: int = 3) -> float:
    """The median seconds of a fit. A very long one is run once."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        fit_quietly(model, data)
        seconds.append(time.perf_counter() - start)
        if seconds[0] > 20:
            break
    return median(seconds)
