"""Two one-thread workers against one, on generated rows that are already in their memory.

Logistic regression runs to within 1e-4 of its optimum, and the network for two passes.
"""

from functools import partial
from pathlib import Path
from typing import Any

import asvrg.dask
from sklearn.metrics import log_loss

from benchmarks import report
from benchmarks.cluster import common

BLOCKS = 8
ROWS = {"clicks-logistic": (common.clicks, 6_000_000), "table-mlp": (common.table, 4_000_000)}


def _logistic(client: Any, data: tuple[Any, Any], name: str) -> Any:
    def fit(**settings: Any) -> float:
        model = asvrg.dask.LogisticRegression(random_state=0, **settings)
        return common.objective(client, data, common.fit_quietly(model, data))

    bar = (1 + common.GAP) * common.remembered(f"{name}: optimum", fit)
    search = partial(common.least_budget, lambda passes: fit(max_iter=passes, tol=0) <= bar, 100)
    passes = common.remembered(f"{name}: {len(client.nthreads())} workers", search)
    return asvrg.dask.LogisticRegression(max_iter=passes, tol=0, random_state=0)


def run(_: Path, rows: list[str]) -> None:
    for name in rows:
        (generate, size), lines, seconds = ROWS[name], [], []
        test_x, test_y = generate(200_000, BLOCKS)
        for workers in (1, 2):
            with common.cluster(workers) as client:
                data = common.spread(client, partial(generate, size // BLOCKS), BLOCKS)
                network = asvrg.dask.MLPClassifier(max_iter=2, tol=0)
                model = network if name.endswith("mlp") else _logistic(client, data, name)
                seconds.append(common.timed(model, data))
            loss, fit = log_loss(test_y, model.predict_proba(test_x)), model.report_
            figures = (
                f"{loss:.4f}",
                f"{fit['passes']:.1f}",
                str(fit["rounds"]),
                f"{seconds[-1]:.2f}",
            )
            lines.append([name, str(workers), *figures])
        report.table(["Row", "Workers", "Test log loss", "Passes", "Rounds", "Seconds"], lines)
        ratio = seconds[0] / seconds[1]
        report.verdict(f"1.6× as fast on two workers ({ratio:.2f}×)", ratio >= 1.6)
