"""Default fits on small tables, raw and standardised: time and objective beside scikit-learn's."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.datasets import Array
from benchmarks.package.common import median_seconds, namesakes

CLASSIFIERS = ("LogisticRegression", "LinearSVC", "MLPClassifier")
MODELS = {
    "iris": CLASSIFIERS,
    "wine": CLASSIFIERS,
    "breast_cancer": CLASSIFIERS,
    "diabetes": ("Ridge", "Lasso", "ElasticNet", "MLPRegressor"),
}
NAMES = list(MODELS)
# Objectives this close count as equal.
EQUAL = 1e-6


def _objective(name: str, model: Any, x: Array, y: Array) -> float:
    """For the default penalty, from the model's weights and predictions."""
    n = len(y)
    weights = np.concatenate([np.ravel(w) for w in getattr(model, "coefs_", None) or [model.coef_]])
    squares, sizes = weights @ weights / 2, np.abs(weights).sum()
    if name == "LinearSVC":
        signs = np.where(y[:, None] == model.classes_, 1, -1)[:, -len(model.coef_) :]
        margins = signs * model.decision_function(x).reshape(n, -1)
        squares += model.intercept_ @ model.intercept_ / 2
        loss = (np.maximum(1 - margins, 0) ** 2).sum() / n
    elif name in CLASSIFIERS:
        loss = -np.log(model.predict_proba(x)[np.arange(n), y]).mean()
    else:
        loss = ((model.predict(x) - y) ** 2).mean() / 2
    penalties = {"Lasso": sizes, "ElasticNet": (sizes + squares) / 2}
    l2 = 1e-4 / min(200, n) if name.startswith("MLP") else 1 / n
    return float(loss + penalties.get(name, l2 * squares))


def run(root: Path, tables: list[str]) -> None:
    from sklearn import datasets, preprocessing

    results = []
    for table in tables:
        options = {"scaled": False} if table == "diabetes" else {}
        raw, y = getattr(datasets, f"load_{table}")(return_X_y=True, **options)
        for form, x in (("raw", raw), ("standardised", preprocessing.scale(raw))):
            for name in MODELS[table]:
                pair = namesakes(name)
                ours, theirs = (median_seconds(partial(model.fit, x, y)) for model in pair)
                reached, peers = (_objective(name, model, x, y) for model in pair)
                results.append((f"{table}, {form}", name, ours, theirs, reached / peers - 1))
    report.save("package-small-tables", results)
    report.table(
        ["Table", "Model", "ms", "sklearn's", "Speed", "Objective above sklearn's"],
        [
            [
                table,
                name,
                f"{1e3 * ours:.2f}",
                f"{1e3 * theirs:.2f}",
                f"{theirs / ours:.2f}×",
                f"{gap:+.1e}",
            ]
            for table, name, ours, theirs, gap in results
        ],
    )
    report.verdict("no slower on any row", all(ours <= theirs for *_, ours, theirs, _ in results))
    report.verdict("an equal or better objective", all(gap <= EQUAL for *_, gap in results))
