"""How near the main kernels come to the machine's limits, through the Python package.

The limits are measured with NumPy's BLAS on all cores: a large float32 matrix product for
arithmetic, and a matrix-vector product on 800 MB for memory. Whole calls are timed, so each share
includes the work around the kernel.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.package.common import median_seconds
from benchmarks.sparse import generated

ROWS, WIDTH, PASSES = 20_000, 512, 4
NON_ZEROS = 30 * 10**6


def _seconds_a_pass(model: Any, x: Any, y: Any) -> float:
    """From the difference between two budgets, which leaves out the set-up."""
    short = median_seconds(lambda: model.set_params(max_iter=1).fit(x, y))
    long = median_seconds(lambda: model.set_params(max_iter=1 + PASSES).fit(x, y))
    return (long - short) / PASSES


def run(root: Path) -> None:
    import asvrg

    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    square, tall = rng.random((3000, 3000), np.float32), rng.random((400_000, WIDTH), np.float32)
    limits = {
        "GFLOP/s": 2 * len(square) ** 3 / median_seconds(lambda: square @ square),
        "GB/s": tall.nbytes / median_seconds(lambda: tall @ tall[0]),
    }
    x, y = tall[:ROWS], tall[:ROWS, 0]
    network = asvrg.MLPRegressor((WIDTH, WIDTH), solver="hogwild", batch_size=256, tol=0)
    # Forward, the weights' gradient, and for all but the first layer the way back.
    training = ROWS * WIDTH**2 * (4 + 6) / _seconds_a_pass(network, x, y)
    forward = ROWS * WIDTH**2 * 4 / median_seconds(lambda: network.predict(x))
    linear = asvrg.Ridge().fit(x, y)
    rows, labels = generated.rows(NON_ZEROS)
    dual = _seconds_a_pass(asvrg.LogisticRegression(tol=0), rows, labels)
    rates = {
        f"Matrix product, a network of width {WIDTH} forward": (forward, "GFLOP/s"),
        "The same in training, in batches of 256": (training, "GFLOP/s"),
        "Dense linear prediction": (
            tall.nbytes / median_seconds(lambda: linear.predict(tall)),
            "GB/s",
        ),
        "Sparse dual pass, counting only the rows' bytes": (8 * NON_ZEROS / dual, "GB/s"),
    }
    report.save("kernels", {"limits": limits, "rates": rates})
    report.table(
        ["Kernel", "Rate", "Limit", "Share"],
        [
            [
                name,
                f"{rate / 1e9:.1f} {unit}",
                f"{limits[unit] / 1e9:.1f}",
                f"{rate / limits[unit]:.0%}",
            ]
            for name, (rate, unit) in rates.items()
        ],
    )
