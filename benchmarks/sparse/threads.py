"""Two threads against one on sparse rows: `asvrg-wild`'s time to equal objective.

The problems are the L2 rows of `sparse`, and the method is that of `threads`.
"""

from functools import partial
from pathlib import Path

from benchmarks import asvrg_cli, threads
from benchmarks.files.common import train
from benchmarks.sparse.rows import ROWS

SPEEDUP = 1.6
# Short enough that the objective is still falling clearly when the runs end.
SOLVER = ("--solver", "asvrg-wild", "--passes", 12, "--tol", 0)


def run(root: Path, binary: Path) -> None:
    for row in ("flights-l2", "reviews-l2"):
        print(f"\n{row}\n")
        with asvrg_cli.in_empty_folder(binary) as asvrg:
            arguments = ROWS[row].load(root).stage(asvrg.folder)
            fit = partial(train, asvrg, *arguments, *SOLVER, "--threads")
            threads.two_against_one(f"sparse-threads-{row}", fit, SPEEDUP)
