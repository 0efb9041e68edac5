"""Draw the README's chart from the latest results of `compare` and `sparse`."""

import json
from pathlib import Path

from benchmarks import report
from benchmarks.compare import FREE, REQUIRED_SPEEDUP

CHART = Path(__file__).parent.parent / "docs/plots/peers.svg"
LABELS = {
    "mnist": "Network, MNIST",
    "cifar10": "Network, CIFAR-10",
    "mnist-deep": "Deep network, MNIST",
    "mnist-softmax": "Softmax, MNIST",
    "reviews-l2": "Logistic L2, reviews",
    "flights-l2": "Logistic L2, flights",
    "reviews-l1": "Logistic L1, reviews",
    "flights-l1": "Logistic L1, flights",
    "flights-fm": "Factorization machine, flights",
    "movielens-mf": "Matrix factorization, MovieLens",
}


def run(root: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    speeds, peers = {}, {}
    for command in ("compare", "sparse"):
        saved = json.loads(report.path(command).read_text())
        for row, results in saved["results"].items():
            rivals = (name for name in results if not name.startswith(("asvrg", "python")))
            peers[row] = min((results[name]["seconds"], name.split()[0]) for name in rivals)[1]
            speeds[row] = saved["speedups"][row].get(FREE, 0)
    figure = Figure(figsize=(7.5, 3.2), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([LABELS[row] for row in speeds], list(speeds.values()), color="#2b6cb0")
    axes.bar_label(bars, [f"{speeds[row]:.1f}× {peers[row]}" for row in speeds], padding=3)
    axes.axvline(REQUIRED_SPEEDUP, color="#999999", linewidth=1, zorder=0)
    axes.set(xlim=(0, 1.25 * max(speeds.values())), xlabel="Speed against the fastest tuned peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "asvrg"}):
        figure.savefig(CHART, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
