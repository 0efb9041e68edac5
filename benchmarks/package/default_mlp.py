"""The default MLP's test accuracy or R² on real tables, beside scikit-learn's. Mean of three seeds.

Both get the same arrays, with the inputs and a regression's targets standardised, which
scikit-learn's needs.
"""

import time
from dataclasses import replace
from statistics import fmean

from benchmarks import held_out_sets, report
from benchmarks.datasets import Array, Dataset
from benchmarks.package.common import namesakes

NAMES = [name for name in held_out_sets.TABLES if name not in ("friedman1", "wide", "narrow")]
SEEDS = range(3)


def _standardised(data: Dataset) -> Dataset:
    def alike(train: Array, test: Array) -> tuple[Array, Array]:
        mean, spread = train.mean(axis=0), train.std(axis=0)
        spread = spread + (spread == 0)
        return (train - mean) / spread, (test - mean) / spread

    if data.task == "regression":
        train_y, test_y = alike(data.train_y, data.test_y)
        data = replace(data, train_y=train_y, test_y=test_y)
    train_x, test_x = alike(data.train_x, data.test_x)
    return replace(data, train_x=train_x, test_x=test_x)


def _measure(data: Dataset, contender: int) -> tuple[float, float]:
    """The mean score and seconds."""
    name = "MLPRegressor" if data.task == "regression" else "MLPClassifier"
    models = [namesakes(name, random_state=seed)[contender] for seed in SEEDS]
    start = time.perf_counter()
    for model in models:
        model.fit(data.train_x, data.train_y)
    seconds = (time.perf_counter() - start) / len(models)
    return fmean(data.score(model.predict(data.test_x)) for model in models), seconds


def run(tables: list[str]) -> None:
    results: dict[str, tuple[float, ...]] = {}
    for table in tables:
        report.progress(table)
        data = _standardised(held_out_sets.TABLES[table]())
        results[table] = (*_measure(data, 0), *_measure(data, 1))
    results["mean"] = tuple(map(fmean, zip(*results.values(), strict=True)))
    report.save("package-default-mlp", results)
    report.table(
        ["Table", "Score", "Seconds", "sklearn's score", "sklearn's seconds"],
        [[table, *(f"{figure:.4f}" for figure in figures)] for table, figures in results.items()],
    )
    report.verdict(
        "a mean score no worse than scikit-learn's", results["mean"][0] >= results["mean"][2]
    )
