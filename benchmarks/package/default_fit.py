"""`MLPClassifier().fit` on MNIST beside scikit-learn's, median of three."""

import time
from pathlib import Path

from benchmarks import datasets, report, versus_defaults
from benchmarks.datasets import Dataset
from benchmarks.default_fit import judge
from benchmarks.measure import Fit, summarise
from benchmarks.package.common import namesakes


def _fit(data: Dataset) -> Fit:
    model, start = namesakes("MLPClassifier")[0], time.perf_counter()
    model.fit(data.train_x, data.train_y)
    return Fit(time.perf_counter() - start, model.report_["passes"], model.predict(data.test_x))


def run(root: Path, cached: bool) -> None:
    data = datasets.load(root, "mnist")
    ours = summarise(data, (_fit(data) for _ in range(versus_defaults.REPEATS)))
    theirs = versus_defaults.time_sklearn("mnist", data, standardise=False, cached=cached)
    outcome = versus_defaults.Outcome(ours, theirs)
    report.save("package-default-fit", outcome)
    judge(outcome)
