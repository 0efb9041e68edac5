"""Predictions that are computed block by block, when they are asked for."""

import copy
import pickle
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from asvrg._base import Estimator
from asvrg._data import Array
from asvrg.dask._blocks import delayed_blocks, readable


def _predict(method: str, empty: Array, estimator: Estimator, block: Any) -> Array:
    predictions: Array = getattr(estimator, method)(readable(block)) if block.shape[0] else empty
    return predictions


def predict(estimator: Estimator, method: str, X: Any) -> da.Array:
    """A Dask array with a chunk for each block of `X`. It may change `estimator`."""
    estimator._require_fitted()
    if X.ndim != 2 or X.shape[1] != estimator.n_features_in_:
        found = X.shape[1] if X.ndim == 2 else "one dimension and no"
        raise ValueError(f"X has {found} features, but the model has {estimator.n_features_in_}.")
    # Dask itself keeps the cores busy, with several blocks at a time.
    estimator.n_jobs = estimator.n_jobs or 1
    nameless = copy.copy(estimator)
    nameless.__dict__.pop("feature_names_in_", None)
    empty = getattr(nameless, method)(np.zeros((1, estimator.n_features_in_)))[:0]

    blocks, task = delayed_blocks(X), dask.delayed(partial(_predict, method, empty), name=None)
    # As plain bytes, which Dask neither takes apart nor delivers out of alignment.
    model = dask.delayed(pickle.loads, pure=False)(pickle.dumps(estimator))
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    chunks = [
        da.from_delayed(task(model, block), (length, *empty.shape[1:]), meta=empty)
        for block, length in zip(blocks, lengths, strict=True)
    ]
    return da.concatenate(chunks)
