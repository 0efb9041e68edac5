"""Benchmarks of asvrg.dask. From the repository's root:

  pip install . -r benchmarks/cluster/requirements.txt
  python -m benchmarks.cluster rounds --data DIR

DIR is laid out as `python -m benchmarks --help` says. Every cluster listens on 127.0.0.1 alone.
"""

import argparse
from pathlib import Path

from benchmarks.cluster import dask_ml, rounds, workers

COMMANDS = {"workers": workers, "dask-ml": dask_ml, "rounds": rounds}


def main() -> None:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "python -m benchmarks.cluster", None, __doc__, formatter_class=raw
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        text = module.__doc__ or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        command.add_argument("--data", type=Path, default=Path(__file__).parents[1] / "data")
        command.add_argument("--rows", nargs="+", choices=module.ROWS, default=list(module.ROWS))
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    arguments.run(arguments.data, arguments.rows)


if __name__ == "__main__":
    main()
