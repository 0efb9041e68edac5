"""The command line's LIBSVM reader."""

from os import PathLike
from typing import Any, Literal

import numpy as np

from asvrg import _asvrg
from asvrg._data import Array, from_parts
from asvrg._parameters import COUNT, FLAG, NONE, one_of, thread_count


def load_svmlight_file(
    f: str | PathLike[str],
    *,
    n_features: int | None = None,
    dtype: Any = np.float32,
    zero_based: bool | Literal["auto"] = "auto",
    n_jobs: int | None = None,
) -> tuple[Any, Array]:
    """Read a LIBSVM file on all cores, and return a CSR matrix and the labels.

    Parameters
    ----------
    f : path
        Plain, or compressed with gzip, bzip2, xz or zstd.
    n_features : int or None, default=None
        The columns of the matrix. By default as many as the file uses.
    dtype : numpy type, default=float32
        The values are read as float32, whatever they are then stored as.
    zero_based : bool or "auto", default="auto"
        Whether indices count from 0. "auto" says so only if the file has an index 0.
    n_jobs : int or None, default=None
    """
    (COUNT | NONE).check("n_features", n_features)
    (FLAG | one_of("auto")).check("zero_based", zero_based)
    base = None if zero_based == "auto" else int(not zero_based)
    (offsets, indices, values, columns), labels = _asvrg.load_libsvm(f, base, thread_count(n_jobs))
    if n_features is not None and n_features < columns:
        raise ValueError(f"n_features is {n_features}, but the file has {columns} features.")
    values = values.astype(dtype, copy=False)
    return from_parts((offsets, indices, values, n_features or columns)), labels
