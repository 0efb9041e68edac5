"""Generated data of any shape, with a planted model."""

from pathlib import Path

import numpy as np

from benchmarks.convex.problem import Matrix
from benchmarks.datasets import Array, Dataset

TEST_ROWS = 10_000


def _normal(*shape: int, seed: int) -> Array:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def dense(rows: int, columns: int) -> Array:
    """Half of each column's variance comes from a few shared causes, and their scales differ."""
    causes = max(1, columns // 10)
    x = _normal(rows, columns, seed=0)
    x += _normal(rows, causes, seed=1) @ (
        _normal(causes, columns, seed=2) / np.float32(causes**0.5)
    )
    x *= np.exp(_normal(columns, seed=3) / 2)
    return x


def sparse(rows: int, columns: int, per_row: int) -> Matrix:
    """Rows of unit length, whose columns follow Zipf's law in a random order."""
    from scipy.sparse import csr_matrix
    from sklearn.preprocessing import normalize

    rng = np.random.default_rng(0)
    ranks = ((columns / 10 + 1) ** rng.random(rows * per_row) * 10 - 10).astype(np.int32)
    indices = rng.permutation(columns).astype(np.int32)[ranks]
    values = np.log(ranks + 2, dtype=np.float32)
    x = csr_matrix((values, indices, per_row * np.arange(rows + 1)), (rows, columns))
    x.sum_duplicates()
    return normalize(x)


def _scores(x: Matrix, outputs: int, used: float = 1.0) -> Array:
    weights = _normal(x.shape[1], outputs, seed=4)
    weights[np.random.default_rng(5).random(len(weights)) > used] = 0
    scores = x @ weights
    return np.asarray((scores - scores.mean(axis=0)) / scores.std())


def _draw_classes(scores: Array) -> Array:
    labels: Array = (scores + np.random.default_rng(6).gumbel(size=scores.shape)).argmax(axis=1)
    return np.asarray(np.unique(labels, return_inverse=True)[1])


def classes(x: Matrix, count: int) -> tuple[Matrix, Array]:
    return x, _draw_classes(2 * _scores(x, count))


def values(x: Matrix, used: float = 1.0) -> tuple[Matrix, Array]:
    """Targets that depend on the share `used` of the columns."""
    return x, _scores(x, 1, used)[:, 0] + _normal(x.shape[0], seed=7) / 2


def taught(rows: int, columns: int, count: int) -> Dataset:
    """Classes from a network with one hidden layer."""
    x = dense(rows + TEST_ROWS, columns)
    y = _draw_classes(12 * _scores(np.maximum(_scores(x, 24), 0), count))
    return Dataset(x[:rows], y[:rows], x[rows:], y[rows:])


def _interactions(rows: int, sizes: list[int], rank: int) -> tuple[Array, Array]:
    """An id from each field, some more popular than others, and a factorization machine's score."""
    rng = np.random.default_rng(8)
    ids = (rng.random((rows, len(sizes))) ** 2 * sizes).astype(np.int32)
    features = ids + np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    factors = _normal(sum(sizes), rank, seed=9)[features]
    pairs = (factors.sum(axis=1) ** 2 - (factors**2).sum(axis=1)).sum(axis=1)
    biases = _normal(sum(sizes), seed=10)[features].sum(axis=1)
    return features, pairs / pairs.std() + biases / biases.std()


def write_clicks(folder: Path, rows: int, sizes: list[int]) -> None:
    features, scores = _interactions(rows + TEST_ROWS, sizes, rank=3)
    clicked = scores * 1.5 + np.random.default_rng(11).logistic(size=len(scores)) > 1
    table, form = np.c_[clicked, features + 1], "%d" + " %d:1" * len(sizes)
    np.savetxt(folder / "train.svm", table[:rows], form)
    np.savetxt(folder / "test.svm", table[rows:], form)


def write_ratings(folder: Path, rows: int, users: int, items: int) -> None:
    features, scores = _interactions(rows + TEST_ROWS, [users, items], rank=6)
    ratings = 3 + (scores + _normal(len(scores), seed=12)) * 0.6
    table = np.c_[features - [0, users], ratings]
    for name, part in (("train", table[:rows]), ("test", table[rows:])):
        np.savetxt(
            folder / f"{name}.csv", part, "%d,%d,%.1f", header="user,item,rating", comments=""
        )
