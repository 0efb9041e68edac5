"""Between an estimator's features and labels and the model file's account of them.

`docs/model-format.md` specifies the dictionaries.
"""

import csv
import json
import tempfile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from asvrg import _asvrg
from asvrg._data import Array, Rows, Table, from_parts

Parts: TypeAlias = dict[str, Any]
Description: TypeAlias = dict[str, Any]


def spell(labels: Array) -> list[str]:
    """Labels or ids as the command line writes them."""

    def spelled(label: object) -> str:
        if isinstance(label, bool):
            return str(label).lower()
        return str(int(label) if isinstance(label, float) and label.is_integer() else label)

    return [spelled(label) for label in labels.tolist()]


def positions(known: Array, values: Array) -> Array:
    """Where each of `values` is in `known`, or -1. The number 7 and the text "7" match."""
    if (known.dtype.kind in "biuf") != (values.dtype.kind in "biuf"):
        known, values = np.array(spell(known)), np.array(spell(values), dtype=str)
    order = np.argsort(known)
    found = order.take(np.searchsorted(known[order], values), mode="clip")
    return np.where(known[found] == values, found, -1)


def target_names(y: Any, targets: Array) -> list[str]:
    names = getattr(y, "columns", [getattr(y, "name", None)])
    count = 1 if targets.ndim == 1 else targets.shape[1]
    is_named = len(names) == count and all(isinstance(name, str) for name in names)
    return list(names) if is_named else [str(k) for k in range(count)]


def column_means(rows: Rows) -> Array:
    """What the command line is to put in a missing cell. The fit refuses what is not finite."""
    with np.errstate(all="ignore"):
        return np.ravel(rows.mean(axis=0, dtype=np.float64))


def absorb(parts: Parts, offset: Array, scale: Array) -> Parts:
    """The model that does with x what `parts` does with (x - offset)·scale."""

    def scaled(weights: Array) -> Array:
        return np.ascontiguousarray((weights.T * scale).T, weights.dtype)

    if parts["kind"] == "linear":
        weights = scaled(parts["weights"])
        return {**parts, "weights": weights, "bias": parts["bias"] - offset @ weights}
    # A scale of 0 belongs to a constant column, which training gives no weight.
    unit = 1 / np.where(scale == 0, np.inf, scale)
    moved = {
        "input_offset": offset + parts["input_offset"] * unit,
        "input_bounds": [
            (j, offset[j] + low * unit[j], offset[j] + high * unit[j])
            for j, low, high in parts["input_bounds"]
        ],
    }
    if parts["kind"] == "fm":
        return {**parts, **moved, **{name: scaled(parts[name]) for name in ("weights", "factors")}}
    (weights, bias), *deeper = parts["layers"]
    return {**parts, **moved, "layers": [(scaled(weights), bias), *deeper]}


def select_features(parts: Parts, order: Array) -> Parts:
    """A factorization machine with its features in another order."""
    return {
        **parts,
        **{name: parts[name][order] for name in ("weights", "factors", "input_offset")},
    }


def _input(features: int, *, is_sparse: bool, **others: Any) -> Description:
    plain: Description = dict(scale=1.0, index_base=None, header=False, columns=[], pair=None)
    return {"features": features, "sparse": is_sparse, **plain, **others}


def describe_input(estimator: Any, parts: Parts) -> tuple[Parts, Description]:
    """The model to save, and how a file becomes its input."""
    if hasattr(estimator, "_encoder"):
        return parts, estimator._encoder
    plain = _input(
        estimator.n_features_in_,
        is_sparse=estimator._is_sparse,
        index_base=getattr(estimator, "_index_base", None),
    )
    if not hasattr(estimator, "_column_means"):
        return parts, plain
    # The command centres a column before it rounds to float32, so the model must expect that.
    means = estimator._column_means
    header = hasattr(estimator, "feature_names_in_")
    names = estimator.feature_names_in_ if header else range(1, len(means) + 1)
    columns = [
        dict(name=str(name), role="number", mean=mean, offset=mean, scale=1.0, flag=False)
        for name, mean in zip(names, means.tolist(), strict=True)
    ]
    description = {**plain, "sparse": False, "header": header, "columns": columns}
    return absorb(parts, -means, np.ones_like(means)), description


def describe_pairs(estimator: Any, parts: Parts) -> tuple[Parts, Description]:
    """`describe_input` for users and items, whose ids the file has in the order of their bytes."""
    header = hasattr(estimator, "feature_names_in_")
    names = estimator.feature_names_in_ if header else ("1", "2")
    columns, order = [], list[int]()
    for name, ids in zip(names, (estimator.users_, estimator.items_), strict=True):
        ranked = sorted((text, len(order) + k) for k, text in enumerate(spell(ids)))
        columns.append({"name": name, "role": "category", "values": [text for text, _ in ranked]})
        order += [feature for _, feature in ranked]
    pair = {"user": 0, "item": 1}
    description = _input(len(order), is_sparse=True, header=header, columns=columns, pair=pair)
    return select_features(parts, np.array(order)), description


def describe_training(estimator: Any) -> Description:
    """What brings back the same class, parameters and types of labels."""

    def plain(value: Any) -> Any:
        # Pairs keep the types of a dictionary's keys. A random generator is left out.
        if isinstance(value, dict):
            value = list(value.items())
        return json.loads(json.dumps(value, default=lambda v: getattr(v, "tolist", lambda: None)()))

    labelled = (name for name in ("classes_", "users_", "items_") if hasattr(estimator, name))
    report = getattr(estimator, "report_", {})
    return {
        "fit": {key: report.get(key) for key in ("stop_reason", "passes", "objective")},
        "python": {
            "class": next(
                c for c in type(estimator).__mro__ if c.__module__.startswith("asvrg.")
            ).__name__,
            # As text, because the file's JSON has no infinity.
            "parameters": json.dumps(
                {k: plain(v) for k, v in estimator.get_params(deep=False).items()}
            ),
            "labels": {
                name: np.array(getattr(estimator, name).tolist()).dtype.kind for name in labelled
            },
            "rows_seen": estimator._rows_seen,
            "weight_seen": estimator._weight_seen,
            "float32": estimator._dtype == "float32",
        },
    }


def encode(X: Table, description: Description) -> Rows:
    """A raw table as the command line's encoder sees it, text, dates and gaps included."""
    header = hasattr(X, "columns") and description["header"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            if hasattr(X, "to_csv"):
                X.to_csv(file, index=False, header=header)
            else:
                cells = np.asarray(X, dtype=object)
                if cells.ndim != 2:
                    raise ValueError(f"X must have 2 dimensions, but has {cells.ndim}.")
                csv.writer(file).writerows([*([X.columns] if header else []), *cells])
        batches = _asvrg.encode_table(path, description, header)
    blocks = [from_parts(rows) if isinstance(rows, tuple) else rows for rows in batches]
    rows = sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)
    if rows.shape[0] != len(X):
        raise ValueError("X has a row in which every cell is missing.")
    return rows
