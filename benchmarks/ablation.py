"""What each part of `auto` contributes, on Fashion-MNIST with one hidden layer of 100.

The parts are added to plain SGD one at a time, at an equal budget of passes. Each named solver gets
the best of several constant steps. A ReLU network is judged by its test accuracy after a short fit,
and a smooth one (tanh, L2 1e-3) by its objective and gradient after a longer one.
"""

from pathlib import Path
from typing import Any

from benchmarks import asvrg_cli, datasets, report
from benchmarks.held_out_sets import FASHION

SHORT = ("--passes", 4, "--tol", 0)
SMOOTH = ("--activation", "tanh", "--l2", 1e-3, "--passes", 24, "--tol", 0)
PLAIN, PRECONDITIONED = (0.03, 0.1, 0.3), (0.1, 0.3, 1.0)
# For each line: its options, and the steps to try.
LADDER: dict[str, tuple[str, tuple[float | None, ...]]] = {
    "SGD": ("--solver sgd", PLAIN),
    "+ asynchrony": ("--solver hogwild", PLAIN),
    "+ preconditioner": ("--solver hogwild --precondition", PRECONDITIONED),
    "+ variance reduction": ("--solver asvrg-wild --precondition --warm-passes 1", PRECONDITIONED),
    "`auto`, with its step control": ("", (None,)),
    "`auto` on one thread": ("--threads 1", (None,)),
}


def _fits(
    asvrg: asvrg_cli.Asvrg, data: datasets.Dataset, budget: tuple[object, ...], line: str
) -> list[dict[str, Any]]:
    options, steps = LADDER[line]
    results = []
    for step in steps:
        given = () if step is None else ("--step", step)
        try:
            result = asvrg.train(*budget, *options.split(), *given)
        except asvrg_cli.AsvrgError as error:
            report.progress(f"  step {step}: {error}")
        else:
            results.append({**result, "accuracy": data.score(asvrg.predict())})
    return results


def run(root: Path, binary: Path) -> None:
    data, results = datasets.load(root, FASHION), {}
    with asvrg_cli.staged(binary, data) as asvrg:
        for line in LADDER:
            report.progress(line)
            results[line] = (
                max(_fits(asvrg, data, SHORT, line), key=lambda result: result["accuracy"]),
                min(_fits(asvrg, data, SMOOTH, line), key=lambda result: result["objective"]),
            )
    report.save("ablation", results)
    report.table(
        ["Method", "ReLU accuracy", "Seconds", "Smooth objective", "Squared gradient", "Seconds"],
        [
            [
                line,
                f"{short['accuracy']:.2%}",
                f"{short['fit_seconds']:.2f}",
                f"{smooth['objective']:.5f}",
                f"{smooth['gradient_norm'] ** 2:.1e}",
                f"{smooth['fit_seconds']:.2f}",
            ]
            for line, (short, smooth) in results.items()
        ],
    )
