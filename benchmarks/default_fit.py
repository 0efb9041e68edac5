"""MNIST with no settings at all: `asvrg train` against `MLPClassifier().fit`, median of three."""

from pathlib import Path

from benchmarks import datasets, report, versus_defaults

SPEEDUP, POINTS_BEHIND = 15, 0.2


def run(root: Path, binary: Path, cached: bool) -> None:
    data = datasets.load(root, "mnist")
    outcome = versus_defaults.measure(binary, "mnist", data, standardise=False, cached=cached)
    report.save("default-fit", outcome)
    judge(outcome)


def judge(outcome: versus_defaults.Outcome) -> None:
    versus_defaults.show({"mnist": outcome})
    report.verdict(f"{SPEEDUP}× as fast", outcome.speedup >= SPEEDUP)
    report.verdict(
        f"at most {POINTS_BEHIND} points less accurate", round(outcome.lead, 6) >= -POINTS_BEHIND
    )
