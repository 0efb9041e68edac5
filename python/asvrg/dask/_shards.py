"""From blocks to shards: what the whole holds, and which blocks lie together."""

import copyreg
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Client, Future

from asvrg import _asvrg, _schema
from asvrg._base import Estimator
from asvrg._data import Array, Data, check_weights, contiguous
from asvrg._tasks import Classifier
from asvrg.dask._blocks import Block, Piece, joined, readable

# A worker's blocks are copied into shards of up to this size, which bounds the room that takes.
SHARD_BYTES = 2**30


class Tally(NamedTuple):
    """One block in brief: each of its classes, or else its first target, with their weights."""

    targets: Array
    weights: Array
    column_means: Array | None


def _tally(estimator: Estimator, X: Any, y: list[Piece], weights: list[Piece] | None) -> Tally:
    targets, given = joined(y), joined(weights)
    # Only the whole needs to have some weight.
    has_weight = given is None or given.any()
    checked = check_weights(given, len(targets)) if has_weight else np.zeros(len(targets))
    has_names = hasattr(estimator, "feature_names_in_")
    means = _schema.column_means(estimator._rows(X)) if has_names else None
    if isinstance(estimator, Classifier) and (labels := estimator._check_labels(targets)).ndim == 1:
        classes, positions = np.unique(labels, return_inverse=True)
        return Tally(classes, np.bincount(positions, checked), means)
    return Tally(targets[:1], np.array([len(targets) if checked is None else checked.sum()]), means)


def tally(client: Client, estimator: Estimator, blocks: list[Block]) -> list[Tally]:
    parts = zip(*((block.rows, block.targets, block.weights) for block in blocks), strict=True)
    tasks = client.map(partial(_tally, estimator), *map(list, parts), key="tally", pure=False)
    tallies: list[Tally] = client.gather(tasks)
    return tallies


def summarise(tallies: list[Tally]) -> tuple[Array, Array]:
    """The distinct targets of all `tallies`, and their weights."""
    targets = np.concatenate([tally.targets for tally in tallies])
    weights = np.concatenate([tally.weights for tally in tallies])
    if targets.ndim > 1:
        return targets[:1], weights.sum(keepdims=True)
    distinct, positions = np.unique(targets, return_inverse=True)
    return distinct, np.bincount(positions, weights)


@dataclass(frozen=True, kw_only=True)
class ShardedData(Data):
    """Its own few rows only sum up the classes and weights of those in the `shards`."""

    shards: list[Future]
    length: int

    def __len__(self) -> int:
        return self.length


def _shard(
    estimator: Estimator, class_weights: Array | None, index: int, threads: int, blocks: list[Any]
) -> _asvrg.Shard:
    parts = [
        estimator._data(readable(X), joined(y), joined(weights), reset=False, classes=None)
        for X, y, weights in blocks
    ]
    if class_weights is not None:
        parts = [part.weighted(class_weights[part.targets]) for part in parts]
    dtype = np.result_type(*{part.rows.dtype for part in parts})
    alike = (replace(part, rows=part.rows.astype(dtype, copy=False)) for part in parts)
    return _asvrg.Shard([part.lend() for part in alike], index, threads)


def _aligned(parts: Any) -> Any:
    if isinstance(parts, tuple):
        return tuple(map(_aligned, parts))
    return contiguous(parts) if isinstance(parts, np.ndarray) else parts


def _unpickle(block: Any, index: int, threads: int) -> _asvrg.Shard:
    # Arrays that came over the network lie anywhere in their message.
    return _asvrg.Shard([_aligned(block)], index, threads)


copyreg.pickle(_asvrg.Shard, lambda shard: (_unpickle, shard.parts()))


def _group(client: Client, blocks: list[Block]) -> dict[str | None, list[list[Block]]]:
    """The blocks of each shard, by the worker that holds them."""
    holders = client.who_has([block.rows for block in blocks])
    groups: dict[str | None, list[list[Block]]] = defaultdict(lambda: [[]])
    loads: dict[str | None, int] = defaultdict(int)
    for block in blocks:
        # A block has no holder if that has just died.
        worker = min(sorted(holders.get(block.rows.key, ())), key=loads.__getitem__, default=None)
        if groups[worker][-1] and loads[worker] >= SHARD_BYTES * len(groups[worker]):
            groups[worker].append([])
        groups[worker][-1].append(block)
        loads[worker] += block.size
    return groups


def build(
    client: Client,
    estimator: Estimator,
    blocks: list[Block],
    class_weights: Array | None,
    threads: int | None,
) -> list[Future]:
    """By default the shards of a worker share its threads."""
    shards: list[Future] = []
    worker_threads = client.nthreads()
    for worker, groups in _group(client, blocks).items():
        share = threads or max(1, worker_threads.get(worker, 1) // len(groups))
        place = {"workers": worker, "allow_other_workers": True} if worker else {}
        for group in groups:
            task = partial(_shard, estimator, class_weights, len(shards), share)
            parts = [[block.rows, block.targets, block.weights] for block in group]
            shards.append(client.submit(task, parts, pure=False, **place))
    return shards
