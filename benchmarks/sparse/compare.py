"""Time to equal quality for linear and factor models: asvrg beside the tuned peers.

asvrg's only setting is its pass budget: the fewest quarter passes whose median reaches the bar.
It is timed running free and with a seed, set-up included. The peers use sparse/peers/settings.json
and are not charged for reading, converting or centring. Each figure is a median of three fits, or
of five for the factor models. The contender `fastest` stands for each row's two fastest peers at
tuning, and a library's name for all of its tuned solvers. `python` is the installed package.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from benchmarks import report
from benchmarks.compare import FREE, OURS, PYTHON_FREE, PYTHON_SEEDED, SEEDED, speedup_verdicts
from benchmarks.measure import Fit, Summary, in_own_process, median_reaches, summarise
from benchmarks.package import sparse_rows
from benchmarks.sparse import ours, peers
from benchmarks.sparse.peers import settings
from benchmarks.sparse.peers.solvers import SOLVERS
from benchmarks.sparse.rows import ROWS, Row
from benchmarks.sparse.search import least
from benchmarks.sparse.tasks import Task

FASTEST = "fastest"
DEFAULT_CONTENDERS = (FREE, SEEDED, FASTEST)
CONTENDERS = (*DEFAULT_CONTENDERS, PYTHON_FREE, PYTHON_SEEDED, *peers.LIBRARIES)
NOT_PEERS = {name for pair in OURS for name in pair}
# The search for asvrg's budget gives up at this multiple of its start.
PATIENCE = 4


def _time_peer(task: Task, seeds: range, tuned: settings.Tuned) -> Summary:
    fit = peers.load(tuned.library, task)
    fits = []
    for seed in seeds:
        watch = peers.Stopwatch()
        answer = fit(tuned.options, tuned.threads(), seed, watch)
        fits.append(Fit(watch.seconds, 0, answer))
    return summarise(task, fits)


def _fit_by_command(fit: Callable[..., Fit], passes: float, seed: int | None) -> Fit:
    return fit("--passes", passes, *([] if seed is None else ["--seed", seed]))


def _time_asvrg(fit: Callable[..., Fit], task: Task, row: Row, seeded: bool) -> Summary:
    @cache
    def fit_once(quarters: int, seed: int) -> Fit:
        return fit(quarters / 4, seed if seeded else None)

    def reaches(quarters: int) -> bool:
        return median_reaches(
            -row.bar, lambda seed: -task.score(fit_once(quarters, seed).predictions), row.seeds
        )

    budgets = range(1, 4 * PATIENCE * row.passes + 1)
    quarters = least(reaches, 4 * row.passes, budgets) or budgets[-1]
    return summarise(task, map(partial(fit_once, quarters), row.seeds))


def _time_row(root: Path, binary: Path, name: str, contenders: list[str]) -> dict[str, Summary]:
    row, results = ROWS[name], {}
    task = row.load(root)
    for contender in (FREE, SEEDED):
        if contender in contenders:
            report.progress(f"{name}: {contender}")
            with ours.fitter(binary, task) as fit:
                command = partial(_fit_by_command, fit)
                results[contender] = _time_asvrg(command, task, row, contender == SEEDED)
    for contender in (PYTHON_FREE, PYTHON_SEEDED):
        if contender in contenders:
            report.progress(f"{name}: {contender}")
            package = partial(sparse_rows.fit, task)
            results[contender] = _time_asvrg(package, task, row, contender == PYTHON_SEEDED)
    stored = settings.load().get(name, {})
    for solver, _ in SOLVERS[name]:
        if solver.library in contenders and solver.name not in stored:
            report.progress(f"{name}: {solver.name} skipped, as sparse-tune has stored nothing")
    for rank, (peer, tuned) in enumerate(stored.items()):
        if tuned.library in contenders or (FASTEST in contenders and rank < 2):
            report.progress(f"{name}: {peer}")
            results[peer] = in_own_process(_time_peer, task, row.seeds, tuned)
    return results


def _speedups(results: dict[str, Summary], bar: float) -> dict[str, float]:
    """As in `compare`, a peer that falls short still sets the pace."""
    pace = min((s.seconds for n, s in results.items() if n not in NOT_PEERS), default=None)
    return {n: pace / s.seconds for n, s in results.items() if pace and s.score <= bar}


def run(root: Path, binary: Path, rows: list[str], contenders: list[str]) -> None:
    results = {row: _time_row(root, binary, row, contenders) for row in rows}
    speedups = {row: _speedups(results[row], ROWS[row].bar) for row in rows}
    report.save("sparse", {"results": results, "speedups": speedups})
    lines = []
    for row in rows:
        for name, summary in results[row].items():
            short = "" if summary.score <= ROWS[row].bar else " (short)"
            digits = ".1e" if ROWS[row].measure == "gap" else ".4f"
            quality = f"{ROWS[row].measure} {summary.score:{digits}}{short}"
            passes = f"{summary.passes:.1f}" if summary.passes else ""
            speed = f"{speedups[row][name]:.2f}×" if name in speedups[row] else ""
            lines.append([row, name, passes, quality, f"{summary.seconds:.3f}", speed])
    report.table(
        ["Row", "Contender", "Passes", "Quality", "Seconds", "Speed against fastest peer"], lines
    )
    raced = [speedups[row] for row in rows if set(results[row]) - NOT_PEERS]
    for free, seeded in OURS if raced else ():
        if free in contenders:
            speedup_verdicts([ratios.get(free, 0) for ratios in raced], free)
        if seeded in contenders:
            ahead = all(ratios.get(seeded, 0) > 1 for ratios in raced)
            report.verdict(f"{seeded}: ahead of the fastest peer on every row", ahead)
