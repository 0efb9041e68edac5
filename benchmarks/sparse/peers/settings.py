"""The tuned options of each solver on each row."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from benchmarks.sparse.peers import Options

SETTINGS = Path(__file__).with_name("settings.json")


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(frozen=True)
class Tuned:
    """`cost` is the CPU seconds for each thread at tuning, and serves only to rank the solvers."""

    library: str
    options: Options
    parallel: bool
    cost: float = 0.0

    def threads(self) -> int:
        return cores() if self.parallel else 1

    def costing(self, cpu_seconds: float) -> "Tuned":
        return replace(self, cost=round(cpu_seconds / self.threads(), 3))


def load() -> dict[str, dict[str, Tuned]]:
    """By row and then by solver, the fastest first."""
    rows = json.loads(SETTINGS.read_text()) if SETTINGS.exists() else {}
    return {row: {name: Tuned(**rows[row][name]) for name in rows[row]} for row in rows}


def save(row: str, solver: str, tuned: Tuned | None) -> None:
    """None removes a solver that does not reach the bar."""
    rows = load()
    solvers = {**rows.get(row, {}), solver: tuned}
    kept = [(name, entry) for name, entry in solvers.items() if entry]
    rows[row] = dict(sorted(kept, key=lambda item: item[1].cost))
    SETTINGS.write_text(json.dumps(rows, default=asdict, indent=2) + "\n")
