"""Classifiers and regressors: from the user's targets to the library's, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from asvrg import _schema
from asvrg._base import Estimator
from asvrg._data import Array, Data, Table, distinct, whole_numbers


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):
    """Takes one label for each row or, if `_takes_multilabel`, a matrix of 0s and 1s."""

    class_weight: Mapping[Any, float] | str | None = None

    _takes_multilabel: ClassVar[bool] = True
    _least_classes: ClassVar[int] = 2
    _is_multilabel = False

    def partial_fit(self, X: Table, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one pass over a batch of any size. The first call needs all the `classes`."""
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all rows; give partial_fit a dict.")
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._fit((X, y, sample_weight), partial=True, classes=classes)

    def predict(self, X: Table) -> Array:
        """The most likely class of each row."""
        return self._decide(self._predict(X), threshold=0.5)

    def _decide(self, scores: Array, threshold: float) -> Array:
        if self._is_multilabel:
            return (scores > threshold).astype(int)
        best = scores[:, 0] > threshold if scores.shape[1] == 1 else scores.argmax(axis=1)
        labels: Array = self.classes_.take(best, mode="clip")
        return labels

    def _check_labels(self, y: Any) -> Array:
        if self._takes_multilabel and sparse.issparse(y):
            y = y.toarray()
        labels: Array = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        is_matrix = labels.ndim == 2 and labels.shape[1] > 1
        if (
            is_matrix
            and self._takes_multilabel
            and type_of_target(labels) == "multilabel-indicator"
        ):
            return labels
        labels = column_or_1d(labels, warn=True)
        check_classification_targets(labels)
        return labels

    def _targets(self, y: Any, *, reset: bool, classes: Any) -> tuple[Array, int | str]:
        # Finding out the type of a target costs a sort, and whole numbers need none.
        is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"
        y = y if is_plain else self._check_labels(y)
        found, positions = (np.arange(y.shape[1]), y) if y.ndim == 2 else distinct(y)
        if is_plain and whole_numbers(found) is None:
            self._check_labels(y)
        if reset:
            self._is_multilabel = y.ndim == 2
            self.classes_: Array = found if y.ndim == 2 or classes is None else np.unique(classes)
            if len(self.classes_) < self._least_classes:
                raise ValueError("A classifier needs at least 2 classes, but got only one class.")
        elif classes is not None and set(np.ravel(classes)) != set(self.classes_):
            raise ValueError(
                f"classes={classes!r} is not the same as in earlier calls: {self.classes_!r}."
            )
        expected = (len(self.classes_),) if self._is_multilabel else ()
        if y.shape[1:] != expected:
            raise ValueError(f"y has shape {y.shape}, but each row had {expected} in training.")
        if self._is_multilabel:
            return y, "multilabel"
        if found is not self.classes_:
            places = _schema.positions(self.classes_, found)
            if (places < 0).any():
                raise self._other_classes(found)
            positions = places.take(positions)
        if len(self.classes_) == 1:
            # The library wants two classes, but takes a label that no row has.
            return positions[:, None], "multilabel"
        return positions, len(self.classes_)

    def _other_classes(self, found: Array) -> ValueError:
        return ValueError(
            f"y has the classes {found}, but the model has {self.classes_}. With warm_start they "
            "must be the same, and elsewhere none may be new."
        )

    def _check_whole(self, train: Data, *, warm: bool) -> None:
        if warm and not self._is_multilabel:
            present = np.unique(train.targets)
            if len(present) < len(self.classes_):
                raise self._other_classes(self.classes_[present])

    def _class_weights(self, train: Data) -> Array:
        if self._is_multilabel:
            raise ValueError("class_weight needs one class for each row, but y is multilabel.")
        if not isinstance(self.class_weight, Mapping):
            totals = np.bincount(train.targets, train.weights, len(self.classes_))
            shares: Array = np.count_nonzero(totals) * totals / totals.sum()
            return 1 / np.where(shares > 0, shares, np.inf)
        labels = self.classes_.tolist()
        unnamed = [label for label in labels if label not in self.class_weight]
        # An extra key is harmless, as in a fold that lacks a class, unless it may be a misspelling.
        if unnamed and len(labels) - len(unnamed) < len(self.class_weight):
            raise ValueError(f"The classes, {unnamed}, are not in class_weight.")
        weights = np.array([self.class_weight.get(label, 1) for label in labels], dtype=np.float64)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
            raise ValueError(f"class_weight must be finite, 0 or more, and not all 0: {weights}.")
        return weights

    def _weigh(self, train: Data, validation: Data | None) -> tuple[Data, Data | None]:
        if self.class_weight is None or len(self.classes_) == 1:
            return train, validation
        weights = self._class_weights(train)
        if validation is not None:
            validation = validation.weighted(weights[validation.targets])
        return train.weighted(weights[train.targets]), validation

    def _describe_target(self) -> dict[str, Any]:
        if self._is_multilabel:
            return {"task": "multilabel", "names": self._target_names, "classes": []}
        if len(self.classes_) == 1:
            raise ValueError("A model file needs at least 2 classes, but this model has one.")
        classes = _schema.spell(self.classes_)
        return {"task": "classification", "names": self._target_names, "classes": classes}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_multilabel
        return tags


class ProbabilisticClassifier(Classifier):
    """A classifier whose model predicts probabilities."""

    def predict_proba(self, X: Table) -> Array:
        """For each row, the probability of each of `classes_`."""
        probabilities = self._predict(X)
        if len(self.classes_) == 1:
            probabilities = np.ones_like(probabilities)
        elif probabilities.shape[1] == 1 and not self._is_multilabel:
            second, probabilities = (
                probabilities[:, 0],
                np.empty((len(probabilities), 2), self._dtype),
            )
            probabilities[:, 0], probabilities[:, 1] = 1 - second, second
        return probabilities.astype(self._dtype, copy=False)

    def predict_log_proba(self, X: Table) -> Array:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            logarithms: Array = np.log(self.predict_proba(X))
        return logarithms


class Regressor(RegressorMixin, Estimator):
    """Takes one target for each row, or a column for each of several."""

    def partial_fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Train for one pass over a batch."""
        return self._fit((X, y, sample_weight), partial=True)

    def predict(self, X: Table) -> Array:
        """A value for each row or, with several targets, a row of values."""
        values = self._predict(X)
        # Float32 rows give float32 values, as in scikit-learn.
        values = values.astype(self._dtype, copy=False)
        return values[:, 0] if values.shape[1] == 1 else values

    def _task(self) -> str:
        return "regression"

    def _targets(self, y: Any, *, reset: bool, classes: Any) -> tuple[Array, int | str]:
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"):
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        values = np.asarray(y[:, None] if y.ndim == 1 else y, np.float64)
        if not reset and values.shape[1] != len(self._target_names):
            expected = len(self._target_names)
            raise ValueError(f"y has {values.shape[1]} columns, but the model has {expected}.")
        return values, self._task()

    def _describe_target(self) -> dict[str, Any]:
        is_poisson = self._current_model().loss() == "poisson"
        task = "poisson" if is_poisson else "regression"
        return {"task": task, "names": self._target_names, "classes": []}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
