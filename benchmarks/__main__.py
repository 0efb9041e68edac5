"""Benchmarks of asvrg. From the repository's root:

  cargo build --release
  pip install -r benchmarks/requirements.txt
  python -m benchmarks compare --data DIR

DIR holds a folder for each image set:

  mnist/     the four IDX .gz files
  cifar10/   cifar-10-binary.tar.gz, or train-x.npy, train-y.npy, test-x.npy and test-y.npy
  fashion/   Fashion-MNIST's four IDX .gz files (optional, for held-out)

`python -m benchmarks prepare --data DIR` adds reviews/, flights/ and movielens/. The peers of
`sparse` are in benchmarks/sparse/requirements.txt. The commands and contenders named `python`
need the package: `pip install .`

Each measurement prints a Markdown table and writes benchmarks/out/COMMAND.json.
"""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks import (
    ablation,
    chart,
    compare,
    default_fit,
    files,
    held_out,
    held_out_sets,
    kernels,
    memory,
    paper,
    peers,
    prepare,
    reproduce,
    sweep,
    threads,
    tune,
)
from benchmarks.asvrg_cli import AsvrgError
from benchmarks.convex import cases, problem
from benchmarks.convex import defaults as convex_defaults
from benchmarks.files import larger_than_memory
from benchmarks.package import default_fit as package_default_fit
from benchmarks.package import default_mlp, prediction, small_tables
from benchmarks.sparse import compare as sparse
from benchmarks.sparse import delay, factor_defaults, scaling
from benchmarks.sparse import memory as sparse_memory
from benchmarks.sparse import peers as sparse_peers
from benchmarks.sparse import rows as sparse_rows
from benchmarks.sparse import threads as sparse_threads
from benchmarks.sparse import tune as sparse_tune
from benchmarks.sweep import serving
from benchmarks.sweep.cases import CASES as SWEEP_CASES
from benchmarks.workloads import WORKLOADS

HERE = Path(__file__).parent


def _subset(
    flag: str, names: Iterable[str], default: Iterable[str] = ()
) -> tuple[str, dict[str, Any]]:
    choices = list(names)
    text = f"any of {', '.join(choices)} (default: {' '.join(default) or 'all'})"
    chosen = list(default) or choices
    return flag, dict(nargs="+", choices=choices, default=chosen, metavar="NAME", help=text)


def _path(flag: str, dest: str, default: str, text: str) -> tuple[str, dict[str, Any]]:
    text = f"{text} (default: {default})"
    return flag, dict(
        dest=dest, type=Path, default=HERE.parent / default, metavar="PATH", help=text
    )


DATA = _path("--data", "root", "benchmarks/data", "the folder of data sets")
ASVRG = _path("--asvrg", "binary", "target/release/asvrg", "the binary")
ROWS = _subset("--rows", WORKLOADS)
CACHED = (
    "--cached",
    dict(
        action="store_true", help="reuse scikit-learn's fits and the simulations of an earlier run"
    ),
)
SPARSE_ROWS = _subset("--rows", sparse_rows.ROWS)
SPARSE_CONTENDERS = _subset("--contenders", sparse.CONTENDERS, sparse.DEFAULT_CONTENDERS)
MILLIONS = (
    "--millions",
    dict(nargs="+", type=int, default=scaling.MILLIONS, metavar="N", help="the non-zeros"),
)
CGROUP = ("--cgroup", dict(type=Path, metavar="DIR", help="an empty memory cgroup to run in"))
CONVEX_CASES = [
    _subset("--tables", cases.TABLES),
    _subset("--losses", problem.LOSSES),
    ("--passes", dict(type=int, metavar="N", help="a cap on passes (default: asvrg's own)")),
    _path("--keep", "keep", "benchmarks/out/convex-misses", "the folder for the misses"),
]

# Each module's docstring is its help, and its `run` takes its options by name.
COMMANDS = {
    "compare": (
        compare,
        [ASVRG, ROWS, _subset("--contenders", compare.CONTENDERS, compare.DEFAULT_CONTENDERS)],
    ),
    "default-fit": (default_fit, [ASVRG, CACHED]),
    "threads": (threads, [ASVRG]),
    "paper": (paper, [ASVRG]),
    "ablation": (ablation, [ASVRG]),
    "reproduce": (reproduce, [ASVRG, _subset("--stages", reproduce.STAGES), CACHED]),
    "memory": (memory, [ASVRG]),
    "held-out": (held_out, [ASVRG, _subset("--sets", held_out_sets.NAMES), CACHED]),
    "tune": (tune, [ROWS, _subset("--peers", peers.NAMES)]),
    "prepare": (prepare, [_subset("--sets", prepare.SETS)]),
    "sparse": (sparse, [ASVRG, SPARSE_ROWS, SPARSE_CONTENDERS]),
    "sparse-tune": (sparse_tune, [SPARSE_ROWS, _subset("--peers", sparse_peers.LIBRARIES)]),
    "sparse-threads": (sparse_threads, [ASVRG]),
    "sparse-memory": (sparse_memory, [ASVRG]),
    "sparse-scaling": (scaling, [ASVRG, MILLIONS]),
    "sweep": (
        sweep,
        [
            ASVRG,
            _subset("--cases", SWEEP_CASES),
            _subset("--contenders", sweep.CONTENDERS),
            ("--tune", dict(action="store_true", help="search the peers' settings afresh")),
        ],
    ),
    "sweep-serving": (serving, []),
    "kernels": (kernels, []),
    "chart": (chart, []),
    "sparse-delay": (delay, [ASVRG, SPARSE_ROWS]),
    "factor-defaults": (factor_defaults, [ASVRG]),
    "convex-defaults": (convex_defaults, [ASVRG, *CONVEX_CASES]),
    "python-small-tables": (small_tables, [_subset("--tables", small_tables.NAMES)]),
    "python-prediction": (prediction, [_subset("--cases", prediction.NAMES)]),
    "python-default-mlp": (default_mlp, [_subset("--tables", default_mlp.NAMES)]),
    "python-default-fit": (package_default_fit, [CACHED]),
    "larger-than-memory": (
        larger_than_memory,
        [ASVRG, _subset("--models", larger_than_memory.FITS), CGROUP],
    ),
    **{name: (module, [ASVRG]) for name, module in files.COMMANDS.items()},
}


def main() -> None:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python -m benchmarks", None, __doc__, formatter_class=raw)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, options) in COMMANDS.items():
        text = module.__doc__ or ""
        command = commands.add_parser(
            name, help=text.partition("\n")[0], description=text, formatter_class=raw
        )
        command.set_defaults(run=module.run)
        for flag, settings in [DATA, *options]:
            command.add_argument(flag, **settings)
    arguments = vars(parser.parse_args())
    try:
        arguments.pop("run")(**arguments)
    except (AsvrgError, FileNotFoundError, ModuleNotFoundError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
