"""From a model file to a fitted estimator."""

import json
from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np

from asvrg import _asvrg, _schema
from asvrg._base import Estimator
from asvrg._data import Array
from asvrg._fm import FMClassifier, FMRegressor
from asvrg._linear_classifiers import LinearSVC, LogisticRegression
from asvrg._linear_regressors import ElasticNet, Lasso, Ridge
from asvrg._mlp import MLPClassifier, MLPRegressor
from asvrg._recommender import MatrixFactorization
from asvrg._schema import Description, Parts

# What `partial_fit` takes to be behind a model whose file does not say.
ASSUMED_ROWS = 1000
LABEL_TYPES: dict[str, Callable[[str], object]] = {
    "i": int,
    "u": int,
    "f": float,
    "b": lambda text: text == "true",
}


def load(path: str | PathLike[str]) -> Any:
    """Read a model that an estimator's `save` or the `asvrg` command has written.

    Returns a fitted estimator. One that the command trained on a table with text, dates or gaps
    takes such a table, as a data frame or an array of objects.
    """
    model, schema, training = _asvrg.load_model(path)
    parts, description, target = model.parts(), schema["input"], schema["target"]
    saved = training.get("python", {}) if isinstance(training, dict) else {}
    columns = [c for c in description["columns"] if c["role"] in ("number", "category", "date")]
    is_recommender = description["pair"] is not None and len(columns) == 2
    is_recommender &= target["task"] == "regression" and model.outputs() == 1

    estimator = _unfitted(parts, target["task"], is_recommender, saved)
    kinds = saved.get("labels", {})
    if is_recommender:
        adopted, columns = _adopt_ids(estimator, parts, description, kinds)
    else:
        adopted = _adopt_features(estimator, parts, description, columns)
    estimator.n_features_in_ = len(columns) or description["features"]
    if description["header"] and columns:
        estimator.feature_names_in_ = np.array([c["name"] for c in columns], dtype=object)
    if target["task"] == "multilabel":
        estimator._is_multilabel, estimator.classes_ = True, np.arange(model.outputs())
    elif target["task"] == "classification":
        estimator.classes_ = _labels(target["classes"], kinds.get("classes_"))
    estimator._dtype = "float32" if saved.get("float32") else "float64"
    estimator._is_sparse, estimator._index_base = description["sparse"], description["index_base"]
    estimator._rows_seen = saved.get("rows_seen", ASSUMED_ROWS)
    estimator._weight_seen = saved.get("weight_seen", ASSUMED_ROWS)
    estimator._target_names = target["names"]
    estimator._keep(model if adopted is parts else _asvrg.Model(adopted))
    return estimator


def _unfitted(parts: Parts, task: str, is_recommender: bool, saved: Description) -> Estimator:
    """The class and parameters that were saved, or else the nearest that the model shows."""
    classifies = task in ("classification", "multilabel")
    kind: type[Estimator]
    shape: dict[str, Any] = {}
    if parts["kind"] == "mlp":
        kind = MLPClassifier if classifies else MLPRegressor
        hidden = tuple(len(bias) for _, bias in parts["layers"][:-1])
        shape = {"hidden_layer_sizes": hidden, "activation": parts["activation"]}
        shape |= {"loss": "poisson"} if task == "poisson" else {}
    elif parts["kind"] == "fm":
        kind = (
            MatrixFactorization if is_recommender else FMClassifier if classifies else FMRegressor
        )
        shape = {"rank": parts["factors"].shape[2]}
    elif classifies:
        kind = LinearSVC if parts["loss"] == "squared-hinge" else LogisticRegression
    else:
        kind = {"Lasso": Lasso, "ElasticNet": ElasticNet}.get(saved.get("class", ""), Ridge)
    estimator = kind()
    parameters = json.loads(saved.get("parameters", "{}"))
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    known = {name: parameters[name] for name in parameters.keys() & estimator.get_params()}
    estimator.set_params(**known | shape)
    return estimator


def _labels(texts: list[str], kind: str | None) -> Array:
    """Of the `kind` that was saved or, failing that, numbers if all are."""
    if kind is not None:
        return np.array([LABEL_TYPES.get(kind, str)(text) for text in texts])
    try:
        numbers = np.array(texts, dtype=np.float64)
    except ValueError:
        return np.array(texts)
    if not np.isfinite(numbers).all() or len(set(numbers)) < len(texts):
        return np.array(texts)
    return numbers if (numbers % 1).any() else numbers.astype(np.int64)


def _ids(texts: list[str], kind: str | None) -> Array:
    """Unlike a label, the id 007 is not 7, and a long one must not be rounded."""
    is_plain = all(t.isdecimal() and len(t) < 19 and str(int(t)) == t for t in texts)
    return _labels(texts, kind or ("i" if is_plain else "U"))


def _adopt_ids(
    estimator: Estimator, parts: Parts, description: Description, kinds: Description
) -> tuple[Parts, list[Description]]:
    pair = description["pair"]
    users, items = (description["columns"][pair[role]] for role in ("user", "item"))
    estimator.users_ = _ids(users["values"], kinds.get("users_"))
    estimator.items_ = _ids(items["values"], kinds.get("items_"))
    if pair["item"] < pair["user"]:
        order = np.roll(np.arange(description["features"]), -len(items["values"]))
        parts = _schema.select_features(parts, order)
    return parts, [users, items]


def _adopt_features(
    estimator: Estimator, parts: Parts, description: Description, columns: list[Description]
) -> Parts:
    """Where the encoding is only a change of units, the weights take it over."""
    if any(column["role"] != "number" or column["flag"] for column in columns):
        estimator._encoder = description
        return parts
    if not columns and description["scale"] == 1:
        return parts
    if not columns:
        features = description["features"]
        return _schema.absorb(parts, np.zeros(features), np.full(features, description["scale"]))
    means, offsets, scales = np.array([[c["mean"], c["offset"], c["scale"]] for c in columns]).T
    estimator._column_means = means
    return _schema.absorb(parts, offsets, scales)
