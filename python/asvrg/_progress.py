"""What a fit tells the user: progress while it runs, and how far off it is if it is cut short."""

import math
from typing import Any

SECONDS_BETWEEN_LINES = 0.2
LIMITS = {"pass_limit": "max_iter", "time_limit": "max_time"}


def _describe(state: dict[str, Any]) -> str:
    """A record of the trace, or the report."""
    names = {
        "objective": "loss",
        "validation_loss": "validation loss",
        "gradient_norm": "gradient norm",
    }
    known = (f"{name} = {state[key]:.6g}" for key, name in names.items() if state[key] is not None)
    return ", ".join(known)


class Progress:
    """Prints whole lines to `sys.stdout`, which suits terminals, notebooks and logs alike."""

    def __init__(self) -> None:
        self._printed_at = -math.inf

    def __call__(self, record: dict[str, Any]) -> None:
        if record["seconds"] - self._printed_at >= SECONDS_BETWEEN_LINES:
            self._printed_at = record["seconds"]
            print(f"Iteration {record['passes']:.4g}, {_describe(record)}", flush=True)

    @staticmethod
    def finish(report: dict[str, Any]) -> None:
        print(f"{summary(report)} and {report['seconds']:.3g} s: {_describe(report)}", flush=True)


def summary(report: dict[str, Any]) -> str:
    return (
        f"Stopped ({report['stop_reason'].replace('_', ' ')}) after {report['passes']:.4g} passes"
    )


def shortfall(report: dict[str, Any]) -> str:
    """For a fit that has met one of the `LIMITS`."""
    trace, passes = report["trace"], report["passes"]
    earlier = next(record for record in reversed(trace) if record["passes"] <= 0.75 * passes)
    gain = earlier["objective"] - report["objective"]
    limit = LIMITS[report["stop_reason"]]
    return (
        f"The fit reached {limit} after {passes:.4g} passes and has not converged: "
        f"{_describe(report)}, and the last {passes - earlier['passes']:.4g} passes lowered the "
        f"loss by {gain:.3g}. Raise {limit}, or set tol=0 to run to the limit without this warning."
    )
