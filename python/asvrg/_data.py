"""Rows, targets and weights in the forms that the extension borrows."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

Array: TypeAlias = NDArray[Any]
# Anything that scikit-learn takes for a matrix: array-likes, sparse matrices and data frames.
Table: TypeAlias = Any
# A C-ordered array of one of `BORROWED_TYPES`, or a CSR matrix.
Rows: TypeAlias = Any
SparseParts: TypeAlias = tuple[Array, Array, Array, int]

BORROWED_TYPES = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
# Up to this many rows, `Data.canonical` costs next to nothing.
FEW_ROWS = 128


def _is_ready(X: Table) -> bool:
    if type(X) is np.ndarray:
        return X.ndim == 2 and X.size > 0 and X.dtype in BORROWED_TYPES
    is_csr = sparse.issparse(X) and X.format == "csr"
    return bool(is_csr and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "biuf")


def check_rows(estimator: Any, X: Table, *, reset: bool) -> Rows:
    """Sets or checks the estimator's features. The library checks the values as it reads them."""
    # scikit-learn's validation takes longer than predicting one row does.
    if _is_ready(X) and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X if sparse.issparse(X) else contiguous(X)
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=list(BORROWED_TYPES),
        ensure_all_finite=False,
    )
    return X if sparse.issparse(X) else contiguous(X)


def contiguous(values: Any, dtype: Any = None) -> Array:
    """C-ordered and aligned, and copied only if it was not."""
    if dtype is not None and getattr(values, "dtype", None) != dtype:
        # What overflows becomes infinite, which the library refuses by name.
        with np.errstate(over="ignore"):
            return np.array(values, dtype, order="C")
    array: Array = np.asarray(values, order="C")
    return array if array.flags.aligned else array.copy()


def lend(rows: Rows) -> Array | SparseParts:
    if isinstance(rows, np.ndarray):
        return rows
    indices, columns = contiguous(rows.indices), rows.shape[1]
    if indices.dtype == np.int32:
        # A negative index becomes one that is too large, and is refused as such.
        indices = indices.view(np.uint32)
    elif indices.size and not 0 <= indices.min() <= indices.max() < columns:
        raise ValueError(f"X has a column index that is not from 0 to {columns - 1}.")
    offsets, values = contiguous(rows.indptr, np.uint64), contiguous(rows.data, np.float32)
    return offsets, contiguous(indices, np.uint32), values, columns


def from_parts(parts: SparseParts) -> Rows:
    """The reverse of `lend`, as a `csr_matrix`."""
    offsets, indices, values, columns = parts
    if max(columns, len(values)) < 2**31:
        offsets, indices = offsets.astype(np.int32), indices.view(np.int32)
    else:
        offsets, indices = offsets.view(np.int64), indices.astype(np.int64)
    return sparse.csr_matrix((values, indices, offsets), (len(offsets) - 1, columns))


def whole_numbers(values: Array) -> Array | None:
    """`values` as integers, if they are numbers and all whole."""
    if values.dtype.kind != "f":
        return values if values.dtype.kind in "biu" else None
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() else None


def distinct(values: Array) -> tuple[Array, Array]:
    """The distinct values of a vector in order, and where each value is among them."""
    if values.dtype.kind in "biuf" and values.size:
        ends = np.array([values.min(), values.max()], values.dtype)
        # The first few values usually show that there are more than two.
        if ends[0] < ends[1] and all(
            ((part == ends[0]) | (part == ends[1])).all() for part in (values[:64], values)
        ):
            return ends, (values == ends[1]).astype(np.int32)
    whole = whole_numbers(values)
    if whole is not None and whole.size:
        low, high = map(int, ends)
        # A table of a narrow range is many times faster than a sort.
        if high - low <= 4 * len(whole) and high < 2**53:
            steps, is_present = (
                np.subtract(whole, low, dtype=np.intp),
                np.zeros(high - low + 1, bool),
            )
            is_present[steps] = True
            places = np.cumsum(is_present, dtype=np.int32) - 1
            return (low + np.flatnonzero(is_present)).astype(values.dtype), places.take(steps)
    return np.unique(values, return_inverse=True)


def check_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = contiguous(
        check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}.")
    if weights.min() < 0:
        raise ValueError("Negative values in data passed to sample_weight.")
    if weights.max() == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


@dataclass(frozen=True)
class Data:
    """`targets` is a vector of class numbers if `kind` counts classes, and otherwise a matrix
    with a column for each output of the task that `kind` names."""

    rows: Rows
    targets: Array
    kind: int | str
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def outputs(self) -> int:
        """The scores of a row. Two classes need only one."""
        if isinstance(self.kind, int):
            return 1 if self.kind == 2 else self.kind
        return int(self.targets.shape[1])

    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    def weighted(self, factors: Array) -> Self:
        return replace(self, weights=factors if self.weights is None else factors * self.weights)

    def lend(self) -> tuple[Array | SparseParts, tuple[Array, int | str], Array | None]:
        dtype = np.uint32 if isinstance(self.kind, int) else np.float64
        return lend(self.rows), (contiguous(self.targets, dtype), self.kind), self.weights

    def canonical(self) -> Self:
        """A very small table with its whole weights written out as copies, in a fixed order.

        A stochastic fit depends on the order of the rows. With this, a seeded fit treats a weight
        of 3 exactly as it does three copies, and not only in expectation.
        """
        if self.total_weight() > FEW_ROWS or ((copies := self.all_weights()) % 1).any():
            return self
        lent = lend(self.rows)

        def content(row: int) -> list[bytes]:
            if isinstance(lent, np.ndarray):
                return [lent[row].tobytes(), self.targets[row].tobytes()]
            entries = slice(*lent[0][row : row + 2])
            return [
                part.tobytes() for part in (*(a[entries] for a in lent[1:3]), self.targets[row])
            ]

        order = sorted(np.flatnonzero(copies).tolist(), key=content)
        return self.unweighted(np.repeat(order, copies[order].astype(int)))

    def all_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def unweighted(self, taken: Array) -> Self:
        """A copy of these rows and their targets."""
        if sparse.issparse(self.rows):
            # SciPy trusts the offsets, and would write out of bounds.
            entries = min(len(self.rows.indices), len(self.rows.data))
            if (np.diff(self.rows.indptr, prepend=0, append=entries) < 0).any():
                raise ValueError("X is a damaged sparse matrix: its row offsets are out of order.")
        return replace(self, rows=self.rows[taken], targets=self.targets[taken], weights=None)
