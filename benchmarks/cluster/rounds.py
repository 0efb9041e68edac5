"""Rounds and bytes for 2 to 64 shards, simulated in one process.

A convex row runs until it is within 1e-4 of the local optimum, and the others for their passes.
Each is run on shuffled rows, and on rows that are sorted by their label.
"""

import time
from bisect import bisect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from asvrg import _asvrg
from asvrg._data import Data, lend

from benchmarks import datasets, report
from benchmarks.cluster.common import GAP
from benchmarks.files.common import log_loss
from benchmarks.sparse.tasks import Clicks

SHARDS = (2, 4, 16, 64)


@dataclass(frozen=True)
class Row:
    source: str
    config: dict[str, Any]
    passes: float | None = None


def _logistic(source: str, l2: float, l1: float) -> Row:
    """The penalties are on the sum of the losses."""
    plain = dict(kind="linear", loss="logistic", non_negative=False, intercept=True)
    return Row(source, {**plain, "l2": l2, "l1": l1})


NETWORK = dict(kind="mlp", hidden=[100], activation="relu", l2=5e-7, dropout=0.0, holdout=0.0)
ROWS = {
    "flights-l2": _logistic("flights", 1, 0),
    "flights-l1": _logistic("flights", 0, 1),
    "reviews-l2": _logistic("reviews", 0.1, 0),
    "mnist-softmax": _logistic("mnist", 10, 0),
    "flights-fm": Row("flights", dict(kind="fm", rank=8), passes=6.0),
    "mnist-mlp": Row("mnist", NETWORK, passes=20.0),
}


class Simulation:
    """A transport that asks its shards one after another."""

    def __init__(self, shards: list[_asvrg.Shard]) -> None:
        self._shards, self._brief, self._reply = shards, b"", b""
        # For each round: when it began, and the bytes that a shard got and gave.
        self.times: list[float] = []
        self.sizes: list[float] = []

    def brief(self, brief: bytes) -> None:
        self._brief = brief

    def ask(self, request: bytes) -> None:
        self.times.append(time.perf_counter())
        replies = [shard.answer(self._brief, request) for shard in self._shards]
        self.sizes.append(len(request) + sum(map(len, replies)) / len(replies))
        self._reply = _asvrg.merge_replies(replies)

    def reply(self, _: float) -> bytes:
        return self._reply


class _ReachedError(Exception):
    """Ends a fit at its target."""


def _load(root: Path, source: str) -> datasets.Dataset:
    if source == "mnist":
        return datasets.load(root, source)
    clicks = Clicks(root / source, None)
    return datasets.Dataset(*clicks.read("train"), *clicks.read("test"))


def _score(model: _asvrg.Model, data: datasets.Dataset) -> str:
    chances = model.predict(lend(data.test_x), None)
    if chances.shape[1] == 1:
        return f"{log_loss(data.test_y == 1, chances[:, 0]):.4f}"
    return f"{data.score(chances.argmax(axis=1)):.2%}"


def _rounds_to(bar: float, config: dict[str, Any], simulation: Simulation) -> int:
    def watch(record: dict[str, Any]) -> None:
        if record["objective"] <= bar:
            raise _ReachedError

    trace = _asvrg.fit_shards(config, {"seed": 0}, simulation, watch)[1]["trace"]
    # The observer hears of a record a little late, so the trace's own clock tells the round.
    seconds = next(record["seconds"] for record in trace if record["objective"] <= bar)
    return bisect(simulation.times, simulation.times[0] + seconds - 1e-3)


def _measure(name: str, row: Row, data: datasets.Dataset) -> list[list[str]]:
    x, y, config, classes = data.train_x, data.train_y, row.config, int(data.train_y.max()) + 1
    options: dict[str, Any] = {"seed": 0}
    if row.passes:
        options.update(passes=row.passes, tol=0.0)
    else:
        config = {**config, "l2": config["l2"] / len(y), "l1": config["l1"] / len(y)}
    local, best, _ = _asvrg.fit(config, options, Data(x, y, classes).lend(), None, None, None)
    shuffled, lines = np.random.default_rng(0).permutation(len(y)), []
    for label, order in (("shuffled", shuffled), ("sorted", np.argsort(y, kind="stable"))):
        cells, sizes = [], []
        for count in SHARDS:
            report.progress(f"{name}, {count} {label} shards")
            parts = (
                Data(x[part], y[part], classes).lend() for part in np.array_split(order, count)
            )
            simulation = Simulation([_asvrg.Shard([p], k, 1) for k, p in enumerate(parts)])
            if row.passes:
                model = _asvrg.fit_shards(config, options, simulation, None)[0]
                cells.append(f"{len(simulation.times)} ({_score(model, data)})")
            else:
                cells.append(str(_rounds_to((1 + GAP) * best["objective"], config, simulation)))
            sizes += simulation.sizes
        alone = _score(local, data) if row.passes else ""
        lines.append([name, label, *cells, f"{np.mean(sizes) / 1e6:.2f}", alone])
    return lines


def run(root: Path, rows: list[str]) -> None:
    header = ["Row", "Rows", *(f"{count} shards" for count in SHARDS), "MB", "One machine"]
    measured = (_measure(name, ROWS[name], _load(root, ROWS[name].source)) for name in rows)
    report.table(header, [line for lines in measured for line in lines])
