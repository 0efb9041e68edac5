"""The sparse defaults under simulated delay: what each row ends at, and after how many passes.

Every fit runs until it stops by itself.
"""

from pathlib import Path

from benchmarks import report
from benchmarks.sparse import ours
from benchmarks.sparse.rows import ROWS

WORKERS = (2, 20, 64)


def run(root: Path, binary: Path, rows: list[str]) -> None:
    results = {}
    for name in rows:
        task = ROWS[name].load(root)
        with ours.fitter(binary, task, to_the_cap=False) as fit:
            report.progress(name)
            fits = [fit("--simulate-workers", count, "--seed", 0) for count in WORKERS]
        results[name] = [(task.score(fit.predictions), fit.passes) for fit in fits]
    report.save("sparse-delay", results)
    report.table(
        ["Row", "Measure", *(f"{count} workers" for count in WORKERS)],
        [
            [name, ROWS[name].measure, *(f"{score:.4g} in {passes:.0f}" for score, passes in found)]
            for name, found in results.items()
        ],
    )
    held = all(score <= ROWS[name].bar for name in rows for score, _ in results[name])
    report.verdict("every row reaches its bar at every delay", held)
