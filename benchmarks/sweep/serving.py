"""Predicting, saving and loading over several shapes, as speed against scikit-learn's namesake.

scikit-learn's models are saved by joblib, which writes no checksum and does not wait for the disk.
"""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import report
from benchmarks.package.common import median_seconds, namesakes
from benchmarks.sweep.data import classes, dense, sparse

# The estimator, its settings, and its data.
SHAPES: dict[str, tuple[str, dict[str, Any], Callable[[], Any]]] = {
    "logistic-1Mx4": ("LogisticRegression", {}, lambda: classes(dense(10**6, 4), 2)),
    "softmax-10kx32x1000": ("LogisticRegression", {}, lambda: classes(dense(10_000, 32), 1000)),
    "sparse-logistic-50kx5M": (
        "LogisticRegression",
        {"solver": "saga"},
        lambda: classes(sparse(50_000, 5 * 10**6, 30), 2),
    ),
    "mlp-100kx8-width-8": (
        "MLPClassifier",
        {"hidden_layer_sizes": (8,)},
        lambda: classes(dense(10**5, 8), 3),
    ),
    "mlp-5kx64-1024x2": (
        "MLPClassifier",
        {"hidden_layer_sizes": (1024, 1024)},
        lambda: classes(dense(5000, 64), 10),
    ),
}


def _speeds(shape: str, folder: Path) -> list[float]:
    import asvrg
    import joblib

    name, settings, make = SHAPES[shape]
    x, y = make()
    ours, theirs = (model.fit(x, y) for model in namesakes(name, max_iter=1, **settings))
    pairs = [
        (lambda: ours.predict_proba(x), lambda: theirs.predict_proba(x)),
        (lambda: ours.save(folder / "ours"), lambda: joblib.dump(theirs, folder / "theirs")),
        (lambda: asvrg.load(folder / "ours"), lambda: joblib.load(folder / "theirs")),
    ]
    return [median_seconds(peer) / median_seconds(own) for own, peer in pairs]


def run(root: Path) -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(prefix="asvrg-benchmark-") as folder:
        results = {shape: _speeds(shape, Path(folder)) for shape in SHAPES}
    report.save("sweep-serving", results)
    report.table(
        ["Case", "Predict", "Save", "Load"],
        [[shape, *(f"{speed:.2f}×" for speed in speeds)] for shape, speeds in results.items()],
    )
