"""Benchmarks of the Python package. From the repository's root:

  pip install . -r benchmarks/requirements.txt
  python -m benchmarks.package COMMAND [--only NAME ...]

The large rows are the contenders `python` and `python-seeded` of `python -m benchmarks compare`
and `python -m benchmarks sparse`.
"""

import argparse

from benchmarks.package import default_mlp, prediction, small_tables

COMMANDS = {"small-tables": small_tables, "prediction": prediction, "default-mlp": default_mlp}


def main() -> None:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "python -m benchmarks.package", None, __doc__, formatter_class=raw
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        text = module.__doc__ or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        command.add_argument("--only", nargs="+", choices=module.NAMES, default=module.NAMES)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    arguments.run(arguments.only)


if __name__ == "__main__":
    main()
