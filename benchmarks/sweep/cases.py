"""The shapes of the sweep. Each case is built from the data folder and an empty one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.convex.problem import Matrix, Penalty, Problem
from benchmarks.datasets import Array
from benchmarks.held_out_sets import FASHION, TABLES
from benchmarks.package import sparse_rows
from benchmarks.sparse.peers import solvers
from benchmarks.sparse.peers.solvers import Solver, liblinear, sklearn
from benchmarks.sparse.tasks import Clicks, Convex, Ratings
from benchmarks.sweep import data
from benchmarks.sweep.data import classes, dense, sparse, taught, values
from benchmarks.sweep.races import ModelRace, NetworkRace, Race

# Newton's method is a contender up to this many weights.
FEW_WEIGHTS = 500
EPOCHS = tuple(range(1, 9))


def _solvers(problem: Problem) -> list[Solver]:
    is_dense, l1 = isinstance(problem.x, np.ndarray), problem.penalty.l1 > 0
    is_tall = problem.x.shape[0] > problem.x.shape[1]
    if problem.loss == "squared" and l1:
        return [sklearn("descent"), sklearn("descent on the Gram matrix")][
            : 1 + (is_dense and is_tall)
        ]
    if problem.loss == "squared":
        direct = [replace(sklearn("cholesky"), ladder=(1,))] if is_dense else []
        return [*direct, sklearn("sparse_cg"), sklearn("lsqr")]
    if problem.loss == "squared-hinge":
        return [liblinear(1), liblinear(2)]
    if not is_dense and problem.outputs == 1:
        return [liblinear(6)] if l1 else [liblinear(0), liblinear(7, parallel=False)]
    few = is_dense and problem.x.shape[1] * problem.outputs <= FEW_WEIGHTS
    # In single precision it stalls on raw tables.
    precisions = tuple({"solver": "newton-cholesky", "dtype": t} for t in ("float32", "float64"))
    newton = [replace(sklearn("newton-cholesky"), grid=precisions)] if few else []
    return [*newton, sklearn("lbfgs"), sklearn("newton-cg")]


def _linear(rows: tuple[Matrix, Array], loss: str, l2: float = 0, l1: float = 0) -> Race:
    """The penalties are on the summed loss. Sparse rows get no intercept, as in LIBLINEAR."""
    x, y = rows
    problem = Problem(x, y, loss, Penalty(l1 / len(y), l2 / len(y), isinstance(x, np.ndarray)))
    tight = sparse_rows.fit(Convex(problem, 1), passes=10_000, seed=0, tol=1e-6).predictions
    return ModelRace(Convex(problem, problem.objective(tight[:-1], tight[-1])), _solvers(problem))


def _table(name: str) -> tuple[Array, Array]:
    table = TABLES[name]()
    return table.train_x, table.train_y


def _fashion(root: Path, rows: int) -> datasets.Dataset:
    images = datasets.load_bytes(root, FASHION)
    return replace(images, train_x=images.train_x[:rows], train_y=images.train_y[:rows])


def _fashion_softmax(root: Path, _: Path) -> Race:
    images = _fashion(root, 10_000)
    return _linear((images.train_x, images.train_y), "softmax", l2=1e6)


def _clicks(folder: Path, rows: int, sizes: list[int], rank: int) -> Race:
    data.write_clicks(folder, rows, sizes)
    return ModelRace(Clicks(folder, rank), [replace(solvers.XLEARN, ladder=EPOCHS)])


def _ratings(folder: Path, rows: int, users: int, items: int, rank: int) -> Race:
    data.write_ratings(folder, rows, users, items)
    return ModelRace(Ratings(folder, rank), [replace(solvers.CMFREC, ladder=EPOCHS)])


M = 10**6
CASES: dict[str, Callable[[Path, Path], Race]] = {
    "logistic-100x4": lambda *_: _linear(classes(dense(100, 4), 2), "logistic", l2=1),
    "logistic-10Mx4": lambda *_: _linear(classes(dense(10 * M, 4), 2), "logistic", l2=1),
    "logistic-100kx100-weak": lambda *_: _linear(classes(dense(10**5, 100), 2), "logistic", 0.01),
    "logistic-20kx1000-strong": lambda *_: _linear(
        classes(dense(20_000, 1000), 2), "logistic", 1e3
    ),
    "logistic-cells": lambda *_: _linear(_table("cells"), "logistic", l2=1),
    "softmax-hpc-jobs": lambda *_: _linear(_table("hpc-jobs"), "softmax", l2=1),
    "softmax-50kx50x20": lambda *_: _linear(classes(dense(50_000, 50), 20), "softmax", l2=1),
    "softmax-20kx32x1000": lambda *_: _linear(classes(dense(20_000, 32), 1000), "softmax", l2=10),
    "softmax-fashion-bytes": _fashion_softmax,
    "ridge-diamonds": lambda *_: _linear(_table("diamonds"), "squared", l2=1),
    "ridge-ames": lambda *_: _linear(_table("ames"), "squared", l2=10),
    "ridge-200kx100": lambda *_: _linear(values(dense(200_000, 100)), "squared", l2=1),
    "ridge-5kx2000-strong": lambda *_: _linear(values(dense(5000, 2000)), "squared", l2=5e3),
    "lasso-ames": lambda *_: _linear(_table("ames"), "squared", l1=2e5),
    "lasso-200kx100": lambda *_: _linear(values(dense(200_000, 100), 0.2), "squared", l1=2e3),
    "lasso-1kx10k": lambda *_: _linear(values(dense(1000, 10_000), 0.003), "squared", l1=80),
    "sparse-logistic-200kx5M": lambda *_: _linear(
        classes(sparse(200_000, 5 * M, 30), 2), "logistic", l2=1
    ),
    "sparse-logistic-300kx1000-weak": lambda *_: _linear(
        classes(sparse(300_000, 1000, 10), 2), "logistic", l2=0.01
    ),
    "sparse-l1-50kx100k": lambda *_: _linear(
        classes(sparse(50_000, 10**5, 60), 2), "logistic", l1=1
    ),
    "sparse-hinge-100kx50k": lambda *_: _linear(
        classes(sparse(10**5, 50_000, 50), 2), "squared-hinge", l2=1
    ),
    "sparse-softmax-30kx30kx20": lambda *_: _linear(
        classes(sparse(30_000, 30_000, 50), 20), "softmax", l2=0.3
    ),
    "sparse-ridge-200kx50k": lambda *_: _linear(values(sparse(200_000, 50_000, 30)), "squared", 1),
    "fm-500k-rank-4": lambda _, folder: _clicks(folder, 500_000, [30, 100, 300, 1000, 3000], 4),
    "fm-100k-rank-128": lambda _, folder: _clicks(folder, 10**5, [20, 50, 100, 300], 128),
    "mf-1M-rank-8": lambda _, folder: _ratings(folder, M, 10_000, 3000, 8),
    "mf-200k-rank-128": lambda _, folder: _ratings(folder, 200_000, 2000, 1000, 128),
    "mlp-2kx8-width-8": lambda *_: NetworkRace(taught(2000, 8, 3), (8,), 60),
    "mlp-churn-width-100": lambda *_: NetworkRace(TABLES["churn"](), (100,), 40),
    "mlp-500kx16-32x2": lambda *_: NetworkRace(taught(500_000, 16, 2), (32, 32), 3),
    "mlp-10kx64-width-1024": lambda *_: NetworkRace(taught(10_000, 64, 10), (1024,), 6),
    "mlp-50kx32-64x6": lambda *_: NetworkRace(taught(50_000, 32, 5), (64,) * 6, 8),
    "mlp-50kx32x100-width-128": lambda *_: NetworkRace(taught(50_000, 32, 100), (128,), 8),
    "mlp-fashion-bytes-256": lambda root, _: NetworkRace(_fashion(root, 30_000), (256,), 3),
}
