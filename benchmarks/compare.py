"""Time to a test accuracy: asvrg beside the tuned peers, median of five seeds.

asvrg's only setting is its pass budget: the smallest, in half passes, whose median accuracy
reaches the bar. It is timed running free and with a seed, set-up included. The peers use
peers/settings.json and are not charged for centring, shuffling, initialising or compiling.
`python` is the installed package, timed around `fit`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks import asvrg_cli, datasets, peers, report
from benchmarks.asvrg_cli import Asvrg
from benchmarks.datasets import Dataset
from benchmarks.measure import SEEDS, Fit, Summary, in_own_process, median_reaches, summarise
from benchmarks.package.common import fit_mlp
from benchmarks.peers.recipe import Recipe, load_recipes
from benchmarks.workloads import WORKLOADS, Workload

FREE, SEEDED = "asvrg", "asvrg-seeded"
PYTHON_FREE, PYTHON_SEEDED = "python", "python-seeded"
OURS = (FREE, SEEDED), (PYTHON_FREE, PYTHON_SEEDED)
DEFAULT_CONTENDERS = (FREE, SEEDED, *peers.NAMES)
CONTENDERS = (*DEFAULT_CONTENDERS, PYTHON_FREE, PYTHON_SEEDED)
MAX_PASSES = 12
REQUIRED_SPEEDUP, GOAL_SPEEDUP, SEEDED_SLOWDOWN = 2, 4, 1.25


def _time_peer(name: str, workload: Workload, root: Path, recipe: Recipe) -> Summary:
    peer = peers.Peer(name, workload, root)
    return summarise(peer.data, (peer.fit(recipe, seed) for seed in SEEDS))


def _fits_if_reached(data: Dataset, bar: float, fit: Callable[[int], Fit]) -> Summary | None:
    """A summary of all seeds, or None as soon as their median is sure to miss the bar."""
    fits: list[Fit] = []

    def score(seed: int) -> float:
        fits.append(fit(seed))
        return data.score(fits[-1].predictions)

    if not median_reaches(bar, score):
        return None
    return summarise(data, [*fits, *map(fit, SEEDS[len(fits) :])])


def _fit_by_command(asvrg: Asvrg, hidden: tuple[int, ...], passes: float, seed: int | None) -> Fit:
    options = ["--hidden", ",".join(map(str, hidden)), "--passes", f"{passes:g}"]
    return asvrg.fit(*options, *([] if seed is None else ["--seed", seed]))


def _time_asvrg(
    train: Callable[..., Fit], data: Dataset, workload: Workload, seeded: bool
) -> Summary:
    def fit(passes: float, seed: int) -> Fit:
        return train(workload.hidden, passes, seed if seeded else None)

    for halves in range(1, 2 * MAX_PASSES):
        if summary := _fits_if_reached(data, workload.bar, partial(fit, halves / 2)):
            return summary
    return summarise(data, (fit(MAX_PASSES, seed) for seed in SEEDS))


def _time_row(root: Path, binary: Path, row: str, contenders: list[str]) -> dict[str, Summary]:
    workload, results = WORKLOADS[row], {}
    for name in contenders:
        report.progress(f"{row}: {name}")
        if name in peers.NAMES:
            recipe = load_recipes()[row][name]
            results[name] = in_own_process(_time_peer, name, workload, root, recipe)
            continue
        data, seeded = datasets.load(root, workload.dataset), name in (SEEDED, PYTHON_SEEDED)
        if name in (PYTHON_FREE, PYTHON_SEEDED):
            results[name] = _time_asvrg(partial(fit_mlp, data), data, workload, seeded)
        else:
            with asvrg_cli.staged(binary, data) as asvrg:
                results[name] = _time_asvrg(partial(_fit_by_command, asvrg), data, workload, seeded)
    return results


def _speedups(results: dict[str, Summary], bar: float) -> dict[str, float]:
    """The fastest peer's time over each contender's, for those that reached the bar.

    A peer that falls just short still sets the pace: its bad luck must not flatter asvrg.
    """
    times = [summary.seconds for name, summary in results.items() if name in peers.NAMES]
    return {n: min(times) / s.seconds for n, s in results.items() if times and s.score >= bar}


def speedup_verdicts(ours: list[float], name: str) -> None:
    """Judge asvrg's speed-up on each row, which is 0 where it fell short."""
    mean = geometric_mean(ours) if all(ours) else 0
    report.verdict(f"{name}: {REQUIRED_SPEEDUP}× on every row", min(ours) >= REQUIRED_SPEEDUP)
    report.verdict(
        f"{name}: {GOAL_SPEEDUP}× in the geometric mean ({mean:.2f}×)", mean >= GOAL_SPEEDUP
    )


def run(root: Path, binary: Path, rows: list[str], contenders: list[str]) -> None:
    results = {row: _time_row(root, binary, row, contenders) for row in rows}
    speedups = {row: _speedups(results[row], WORKLOADS[row].bar) for row in rows}
    report.save("compare", {"results": results, "speedups": speedups})
    report.table(
        ["Workload", "Contender", "Passes", "Accuracy", "Seconds", "Speed against fastest peer"],
        [
            [
                row,
                name,
                f"{summary.passes:.1f}",
                f"{summary.score:.2%}{'' if summary.score >= WORKLOADS[row].bar else ' (short)'}",
                f"{summary.seconds:.3f}",
                f"{speedups[row][name]:.2f}×" if name in speedups[row] else "",
            ]
            for row in rows
            for name, summary in results[row].items()
        ],
    )
    for free, seeded in OURS:
        if free in contenders and set(contenders) & set(peers.NAMES):
            speedup_verdicts([speedups[row].get(free, 0) for row in rows], free)
        for row in rows if free in contenders and seeded in contenders else ():
            slowdown = results[row][seeded].seconds / results[row][free].seconds
            report.verdict(
                f"{row}: {seeded} takes at most {SEEDED_SLOWDOWN}× as long ({slowdown:.2f}×)",
                slowdown <= SEEDED_SLOWDOWN and results[row][seeded].score >= WORKLOADS[row].bar,
            )
