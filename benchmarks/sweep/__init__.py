"""Time to equal quality over many shapes, each beside its fastest peer; medians of three.

A convex case runs to within 1e-4 of the optimum, a factor model to within 1% of the best test loss
that its peer reaches, and a network to within a point of its peer's best accuracy. Each contender
takes the least effort that does so. The peers' searches are stored in sweep/settings.json.
`python` is timed around `fit`, and `library` is the time that the command reports for its fit.
"""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from benchmarks import report
from benchmarks.measure import Fit, Summary, in_own_process, median_reaches, summarise
from benchmarks.sparse.search import least
from benchmarks.sweep.cases import CASES
from benchmarks.sweep.races import Fitter, Race

SETTINGS = Path(__file__).with_name("settings.json")
CONTENDERS = ("library", "python", "seeded")
SEEDS = range(3)
PASSES = tuple(sorted({round(4 * 1.2**rung) / 4 for rung in range(-7, 38)}))
# A search gives up on a contender that takes this long.
MOST_SECONDS = 20.0
# Peers within this factor of the fastest at tuning are all timed.
CLOSE = 1.5


@dataclass(frozen=True)
class Result:
    peer: str
    peer_seconds: float
    # None for a contender that does not reach the bar.
    ours: dict[str, Summary | None]

    def speed(self, contender: str) -> float:
        summary = self.ours[contender]
        return self.peer_seconds / summary.seconds if summary else 0


@contextmanager
def _built(name: str, root: Path) -> Iterator[Race]:
    with tempfile.TemporaryDirectory(prefix="asvrg-benchmark-") as folder:
        yield CASES[name](root, Path(folder))


def _least_effort(
    race: Race,
    bar: float,
    fit: Fitter,
    ladder: Sequence[float],
    start: int,
    seconds: float,
    seeds: range = SEEDS,
) -> tuple[float, Summary] | None:
    """The least effort on the `ladder` that reaches the bar within about so many `seconds`."""

    @cache
    def attempt(rung: int, seed: int) -> tuple[Fit, float]:
        done = fit(ladder[rung], seed)
        return done, race.score(done.predictions)

    def reaches(rung: int) -> bool:
        return median_reaches(-bar, lambda seed: -attempt(rung, seed)[1], seeds)

    # The first call may load and compile.
    fit(ladder[0], 0)
    allowed = range(len(ladder))
    rung = least(
        lambda rung: attempt(rung, 0)[0].seconds > seconds or reaches(rung), start, allowed
    )
    if rung is None or not reaches(rung):
        return None
    return ladder[rung], summarise(race, (attempt(rung, seed)[0] for seed in seeds))


def _tune(name: str, root: Path) -> dict[str, Any]:
    with _built(name, root) as race:
        peers = race.peers()
        utmost = (peer.fit(peer.ladder[-1], 0).predictions for peer in peers.values())
        bar = race.bar(lambda: min(map(race.score, utmost)))
        found: dict[str, tuple[float, Summary]] = {}
        # A convex peer's progress hardly depends on its seed.
        seconds, seeds = MOST_SECONDS, SEEDS[:1] if race.is_convex else SEEDS
        for label, peer in peers.items():
            start = min(4, len(peer.ladder) - 1)
            if outcome := _least_effort(race, bar, peer.fit, peer.ladder, start, seconds, seeds):
                found[label], seconds = outcome, min(seconds, CLOSE * outcome[1].seconds)
            report.progress(f"  {label}: {outcome}")
    close = {label: effort for label, (effort, fits) in found.items() if fits.seconds <= seconds}
    return {"bar": bar, "efforts": close}


def _fastest_peer(name: str, root: Path, efforts: dict[str, float]) -> tuple[float, str]:
    times = [(math.inf, "none reaches the bar")]
    with _built(name, root) as race:
        peers = race.peers()
        for label, effort in efforts.items():
            fits = [peers[label].fit(effort, seed) for seed in (0, *SEEDS)]
            times.append((median(fit.seconds for fit in fits[1:]), label))
    return min(times)


def _time_ours(
    name: str, root: Path, binary: Path, bar: float, contenders: list[str]
) -> dict[str, Summary | None]:
    results, start = {}, PASSES.index(4.25)
    with _built(name, root) as race, race.command(binary) as command:
        fitters: dict[str, Fitter] = {
            "python": lambda passes, _: race.python(passes, None),
            "seeded": race.python,
            "library": lambda passes, _: command(passes, None),
        }
        for contender in (contender for contender in fitters if contender in contenders):
            found = _least_effort(race, bar, fitters[contender], PASSES, start, MOST_SECONDS)
            results[contender] = found[1] if found else None
            start = PASSES.index(found[0]) if found else start
    return results


def _run_case(name: str, root: Path, binary: Path, contenders: list[str], tune: bool) -> Result:
    report.progress(name)
    stored = json.loads(SETTINGS.read_text()) if SETTINGS.exists() else {}
    if tune or name not in stored:
        stored[name] = in_own_process(_tune, name, root)
        SETTINGS.write_text(json.dumps(stored, indent=2) + "\n")
    tuned = stored[name]
    seconds, peer = in_own_process(_fastest_peer, name, root, tuned["efforts"])
    ours = in_own_process(_time_ours, name, root, binary, tuned["bar"], contenders)
    result = Result(peer, seconds, ours)
    report.progress(f"  {result}")
    return result


def run(root: Path, binary: Path, cases: list[str], contenders: list[str], tune: bool) -> None:
    results = {name: _run_case(name, root, binary, contenders, tune) for name in cases}
    report.save("sweep", results)
    raced = {name: r for name, r in results.items() if math.isfinite(r.peer_seconds)}
    report.table(
        ["Case", "Fastest peer", "Its seconds", *(f"Speed, {c}" for c in contenders)],
        [
            [name, r.peer.split(",")[0], f"{r.peer_seconds:.3g}"]
            + [f"{r.speed(c):.2f}×" if r.ours[c] else "short" for c in contenders]
            for name, r in results.items()
        ],
    )
    for contender in contenders if raced else ():
        speeds = [result.speed(contender) for result in raced.values()]
        mean = geometric_mean(speeds) if all(speeds) else 0
        target = f"{contender}: no case slower than its peer (geometric mean {mean:.2f}×)"
        report.verdict(target, min(speeds) >= 1)
