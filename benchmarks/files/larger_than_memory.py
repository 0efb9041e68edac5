"""Training on a converted file of over four times the memory that the process may use.

The rows are generated: a log of clicks for linear and fm, and dense rows of ten classes for mlp.
Each model is fitted in memory, mapped with a warm page cache, and mapped under the cap, shuffled
and sorted by label. It needs Linux, and 2 GB in the temporary folder.

--cgroup names an empty memory cgroup for the fits, whose cap then covers the page cache too, so
that they read from the disk. Without it the cap is `ulimit -d`, on the process's own memory.
"""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import asvrg_cli, report
from benchmarks.datasets import Array

CAP = 128 << 20
ROWS, TEST_ROWS = 2_200_000, 100_000
FIELDS, VALUES_PER_FIELD, COLUMNS = 30, 1000, 64
SLOWDOWN = 1.3
LOSS_MARGIN = 1.005
FITS = {
    "linear": ["--model", "linear", "--passes", "10"],
    "fm": ["--model", "fm", "--rank", "8", "--passes", "4"],
    "mlp": ["--model", "mlp", "--hidden", "64", "--passes", "6"],
}


def clicks(rows: int) -> tuple[Any, Array]:
    """One value in each field, some far commoner than others, with weights and interactions."""
    random = np.random.default_rng(0)
    features = FIELDS * VALUES_PER_FIELD
    codes = (random.random((rows, FIELDS), np.float32) ** 3 * VALUES_PER_FIELD).astype(np.int32)
    codes += np.arange(FIELDS, dtype=np.int32) * VALUES_PER_FIELD
    offsets = np.arange(rows + 1, dtype=np.int32) * FIELDS
    x = sparse.csr_array(
        (np.ones(codes.size, np.float32), codes.ravel(), offsets), (rows, features)
    )
    weights, left, right = (x @ random.standard_normal((features, 3), np.float32)).T / FIELDS**0.5
    return x, (random.logistic(size=rows) < 1.5 * weights + left * right).astype(np.uint8)


def dense(rows: int) -> tuple[Array, Array]:
    """The classes of a random network, with noise."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, COLUMNS), np.float32)
    hidden = np.tanh(x @ random.standard_normal((COLUMNS, 16), np.float32) / COLUMNS**0.5)
    scores = hidden @ random.standard_normal((16, 10), np.float32) + random.gumbel(size=(rows, 10))
    return x, scores.argmax(axis=1).astype(np.uint8)


def save(folder: Path, name: str, x: Any, y: Array) -> list[str]:
    """As an archive, which asvrg loads and does not map. Returns the names of the two files."""
    if sparse.issparse(x):
        sparse.save_npz(folder / f"{name}.npz", x, compressed=False)
    else:
        np.savez(folder / f"{name}.npz", x)
    np.save(folder / f"{name}-y.npy", y)
    return [f"{name}.npz", f"{name}-y.npy"]


def capping(cgroup: Path | None) -> list[object]:
    """The start of a command that runs the rest under the cap."""
    if cgroup is None:
        return ["sh", "-c", f'ulimit -d {CAP >> 10} && exec "$@"', "sh"]
    version_1 = cgroup / "memory.limit_in_bytes"
    (version_1 if version_1.exists() else cgroup / "memory.max").write_text(str(CAP))
    return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs"]


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def watched(asvrg: asvrg_cli.Asvrg, *command: object) -> tuple[str, float]:
    """A command's output, and the most anonymous memory that it was seen to hold, in MB."""
    out, errors, peak = asvrg.folder / "out.txt", asvrg.folder / "errors.txt", 0.0
    with out.open("w") as stdout, errors.open("w") as stderr:
        child = subprocess.Popen(
            list(map(str, command)), cwd=asvrg.folder, stdout=stdout, stderr=stderr
        )
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().partition("RssAnon:")[2].split()
            peak = max(peak, int(status[0]) * 1024 / 1e6 if status else 0)
            time.sleep(0.01)
    if child.returncode != 0:
        raise asvrg_cli.AsvrgError(f"status {child.returncode}: {errors.read_text()}")
    return out.read_text(), peak


def measure(asvrg: asvrg_cli.Asvrg, model: str, cgroup: Path | None) -> dict[str, dict[str, float]]:
    cap, is_cold = capping(cgroup), cgroup is not None
    x, y = (dense if model == "mlp" else clicks)(ROWS + TEST_ROWS)
    test, test_labels = save(asvrg.folder, "test", x[ROWS:], y[ROWS:])
    results = {}

    def fit(name: str, *data: str, wrapper: list[object]) -> None:
        scoring = ["--test", test, "--test-labels", test_labels, "-o", "model", "--json"]
        output, peak = watched(
            asvrg, *wrapper, asvrg.binary, "train", *data, *FITS[model], *scoring
        )
        result = json.loads(output)
        results[name] = {
            "seconds": result["fit_seconds"],
            "anonymous_mb": peak,
            "log_loss": result["scores"]["test"]["log_loss"],
        }

    for order, rows in [("shuffled", np.arange(ROWS)), ("sorted", np.argsort(y[:ROWS]))]:
        train, labels = save(asvrg.folder, "train", x[rows], y[rows])
        asvrg.run(*cap, asvrg.binary, "convert", train, "--labels", labels, "-o", "rows")
        assert (asvrg.folder / "rows").stat().st_size >= 4 * CAP
        if is_cold:
            evict(asvrg.folder / "rows")
        fit(f"capped, {order}", "rows", wrapper=cap)
        if order == "shuffled":
            fit("mapped, warm", "rows", wrapper=[])
            fit("in memory", train, "--labels", labels, wrapper=[])
    return {name: results[name] for name in sorted(results, key=lambda name: "capped" in name)}


def run(root: Path, binary: Path, models: list[str], cgroup: Path | None) -> None:
    with asvrg_cli.in_empty_folder(binary) as asvrg:
        results = {model: measure(asvrg, model, cgroup) for model in models}
    report.save("larger-than-memory", results)
    report.table(
        ["Model", "Rows", "Fit, s", "Anonymous memory, MB", "Test log loss"],
        [
            [model, name, f"{f['seconds']:.2f}", f"{f['anonymous_mb']:.0f}", f"{f['log_loss']:.4f}"]
            for model, fits in results.items()
            for name, f in fits.items()
        ],
    )
    for model, fits in results.items():
        warm, usual = fits["mapped, warm"], fits["in memory"]
        is_fast = warm["seconds"] <= SLOWDOWN * usual["seconds"]
        is_good = all(f["log_loss"] <= LOSS_MARGIN * usual["log_loss"] for f in fits.values())
        report.verdict(f"{model}: warm within {SLOWDOWN}× of the time in memory", is_fast)
        report.verdict(f"{model}: every log loss within 0.5% of that in memory", is_good)
