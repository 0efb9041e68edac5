"""Dask collections as blocks of rows, with each block's own targets and weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof
from distributed import Client, Future
from scipy import sparse

from asvrg._data import Table

# Some rows of a block: the block or its future, the first row and the end.
Piece = list[Any]


def delayed_blocks(collection: Any) -> list[Any]:
    """Its blocks of whole rows, in order."""
    if isinstance(collection, da.Array):
        whole_rows = {
            axis: -1 for axis, count in enumerate(collection.numblocks) if axis and count > 1
        }
        collection = collection.rechunk(whole_rows) if whole_rows else collection
    return list(np.ravel(collection.to_delayed()))


def in_memory(value: Any) -> Any:
    return value.compute() if dask.is_dask_collection(value) else value


def readable(block: Any) -> Table:
    """The block in a type that scikit-learn knows, and whose rows can be taken."""
    return block.tocsr() if hasattr(block, "tocsr") else block


def take(block: Table, rows: Any) -> Table:
    return block.iloc[rows] if hasattr(block, "iloc") else block[rows]


def joined(pieces: list[Piece] | None) -> Any:
    """One block's targets or weights."""
    if pieces is None:
        return None
    parts = (take(readable(block), slice(first, end)) for block, first, end in pieces)
    return np.concatenate(
        [part.toarray() if sparse.issparse(part) else np.asarray(part) for part in parts]
    )


class _Outline(NamedTuple):
    rows: int
    size: int
    first_row: Table


def _outline(block: Any) -> _Outline:
    block = readable(block)
    return _Outline(block.shape[0], sizeof(block), take(block, slice(1)).copy())


@dataclass(frozen=True)
class Block:
    rows: Future
    length: int
    size: int
    targets: list[Piece]
    weights: list[Piece] | None


def _cut(blocks: list[Any], lengths: list[int], wanted: list[int], name: str) -> list[list[Piece]]:
    """For each of the `wanted` lengths in turn, the pieces of `blocks` that make it up."""
    if sum(lengths) != sum(wanted):
        raise ValueError(f"X has {sum(wanted)} rows, but {name} has {sum(lengths)}.")
    starts, cuts, first = np.cumsum([0, *lengths]).tolist(), [], 0
    for end in np.cumsum(wanted).tolist():
        near = range(int(np.searchsorted(starts, first, "right")) - 1, np.searchsorted(starts, end))
        spans = ((k, max(first, starts[k]), min(end, starts[k + 1])) for k in near)
        cuts.append([[blocks[k], a - starts[k], b - starts[k]] for k, a, b in spans if a < b])
        first = end
    return cuts


def distribute(client: Client, X: Any, y: Any, weights: Any) -> tuple[list[Block], Table, Any]:
    """Computes the blocks that have any rows. Also returns the first row of X and of y.

    Targets and weights go with the rows by position, however they are partitioned themselves.
    """
    given = {"X": X, "y": y, "sample_weight": weights}
    lazy = {name: value for name, value in given.items() if dask.is_dask_collection(value)}
    persisted: dict[str, Any] = {}
    # Together, so that what they share is computed once. Dask cannot do so for arrays with frames.
    for is_array in (True, False):
        names = [name for name in lazy if isinstance(lazy[name], da.Array) == is_array]
        if names:
            persisted.update(zip(names, client.persist([lazy[n] for n in names]), strict=True))
    futures = {name: client.compute(delayed_blocks(value)) for name, value in persisted.items()}
    outlines = client.gather(
        {name: client.map(_outline, blocks, pure=False) for name, blocks in futures.items()}
    )
    filled = [(block, o) for block, o in zip(futures["X"], outlines["X"], strict=True) if o.rows]
    if not filled:
        raise ValueError("X has no rows.")
    lengths = [outline.rows for _, outline in filled]

    def beside_rows(name: str) -> tuple[list[Any], Any]:
        value = given[name]
        if name in lazy:
            cuts = _cut(futures[name], [o.rows for o in outlines[name]], lengths, name)
            return cuts, next(o.first_row for o in outlines[name] if o.rows)
        if value is None:
            return [None] * len(lengths), None
        if np.isscalar(value):
            value = np.full(sum(lengths), value)
        value = readable(value if hasattr(value, "shape") else np.asarray(value))
        # Each block is sent its own rows alone.
        cuts = _cut([value], [value.shape[0]], lengths, name)
        return [[[joined(cut), 0, None]] for cut in cuts], take(value, slice(1))

    (targets, first_target), (weights, _) = beside_rows("y"), beside_rows("sample_weight")
    blocks = [
        Block(block, outline.rows, outline.size, *beside)
        for (block, outline), *beside in zip(filled, targets, weights, strict=True)
    ]
    return blocks, filled[0][1].first_row, first_target
