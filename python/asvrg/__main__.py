"""The `asvrg` command."""

import signal
import sys

from asvrg._asvrg import run_command


def main() -> None:
    # The command handles Ctrl-C itself. Python's handler would add a traceback afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(sys.argv[1:]))


if __name__ == "__main__":
    main()
