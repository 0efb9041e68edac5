"""Prediction for a batch and for one row, beside scikit-learn's, on float32 rows.

A case that names a data set takes its rows. The others' are uniformly random.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets, report
from benchmarks.datasets import Array
from benchmarks.package.common import median_seconds, namesakes
from benchmarks.sparse.tasks import read_libsvm

# The estimator, and for random rows their columns, the entries of a sparse one, and the classes.
CASES = {
    "mlp-mnist": ("MLPClassifier", 0, None, 0),
    "mlp": ("MLPClassifier", 784, None, 10),
    "softmax": ("LogisticRegression", 784, None, 10),
    "ridge": ("Ridge", 100, None, 10),
    "logistic-reviews": ("LogisticRegression", 0, None, 0),
    "sparse-logistic": ("LogisticRegression", 2**18, 200, 2),
}
NAMES = list(CASES)
ROWS, TRAINING_ROWS = 20_000, 500
BATCH_SPEEDUP = 2


def _rows(columns: int, entries: int | None, classes: int) -> tuple[Any, Array]:
    from scipy.sparse import csr_matrix

    rng = np.random.default_rng(0)
    x: Any = rng.random((ROWS, entries or columns), np.float32)
    if entries:
        indices = np.sort(rng.integers(columns, size=x.shape)).ravel()
        x = csr_matrix((x.ravel(), indices, np.arange(ROWS + 1) * entries), (ROWS, columns))
    return x, rng.integers(classes, size=ROWS)


def run(root: Path, cases: list[str]) -> None:
    results = []
    for case in cases:
        name, columns, entries, classes = CASES[case]
        if case.endswith("mnist"):
            data = datasets.load(root, "mnist")
            x, y = data.train_x[:ROWS], data.train_y[:ROWS]
        elif case.endswith("reviews"):
            x, y = read_libsvm(root / "reviews/train.svm")
            taken = np.random.default_rng(0).permutation(len(y))[:ROWS]
            x, y = x[taken].astype(np.float32), y[taken]
        else:
            x, y = _rows(columns, entries, classes)
        models = [
            m.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS]) for m in namesakes(name, max_iter=5, tol=0)
        ]
        for rows in (x, x[:1]):
            ours, theirs = (median_seconds(partial(model.predict, rows), 0.5) for model in models)
            results.append((case, rows.shape[0], ours, theirs))
    report.save("package-prediction", results)
    report.table(
        ["Model", "Rows", "ms", "sklearn's", "Speed"],
        [
            [case, str(rows), f"{1e3 * ours:.3f}", f"{1e3 * theirs:.3f}", f"{theirs / ours:.2f}×"]
            for case, rows, ours, theirs in results
        ],
    )
    for size, least in ((ROWS, BATCH_SPEEDUP), (1, 1)):
        met = all(theirs >= least * ours for _, rows, ours, theirs in results if rows == size)
        report.verdict(f"{least}× on batches of {size}", met)
