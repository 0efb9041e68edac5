"""Matrix factorization: a factorization machine on one-hot users and items."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from asvrg import _asvrg, _schema
from asvrg._base import Job
from asvrg._data import Array, Rows, Table, distinct, lend, whole_numbers
from asvrg._fm import FactorizationMachine
from asvrg._parameters import COUNT, thread_count
from asvrg._tasks import Regressor


def _ids(values: Any) -> Array:
    """Integers or text, so that 7 and 7.0 are one id."""
    ids = np.asarray(values)
    if ids.dtype == object:
        if any(value is None or value != value for value in ids):
            raise ValueError("An id is missing: X contains None or NaN.")
        ids = np.array(ids.tolist())
    if ids.dtype.kind not in "iuf":
        return ids.astype(str)
    if (whole := whole_numbers(ids)) is None:
        raise ValueError("Ids must be text or whole numbers, but X has NaN or a fraction.")
    return whole


@dataclass(repr=False, eq=False)
class MatrixFactorization(FactorizationMachine, Regressor):
    """Predicts a rating as the mean + a user's bias + an item's bias + their factors' product.

    `X` has two columns, the ids of users and of items, which may be integers or text. An id that
    training never saw adds nothing.

    Parameters
    ----------
    rank, alpha, validation_fraction
        As for `FMClassifier`.

    Attributes
    ----------
    users_, items_
        The ids. The features of `coef_` and `factors_` are the users, then the items.
    coef_, factors_, intercept_, offset_, loss_, loss_curve_, n_iter_, report_
    """

    def recommend(
        self, user: Any, n: int = 10, *, seen: Table = None, exclude: Any = ()
    ) -> tuple[Array, Array]:
        """Up to `n` items for `user`, the best first, and their predicted ratings.

        It leaves out the items in `exclude`, and those that the user has in `seen`: pairs such as
        the training rows, of which the model keeps no copy. A new user gets what all like best.
        """
        self._require_fitted()
        COUNT.check("n", n)
        if np.ndim(user) != 0:
            raise ValueError(f"recommend takes one user, but got {user!r}.")
        row = _schema.positions(self.users_, _ids([user]))[0]
        left_out = [_schema.positions(self.items_, _ids(list(exclude)))]
        if seen is not None:
            users, rated = self._pairs(seen, reset=False)
            is_own = _schema.positions(_ids([user]), users) == 0
            left_out.append(_schema.positions(self.items_, rated[is_own]))
        items = np.setdiff1d(np.arange(len(self.items_)), np.concatenate(left_out))
        rows = lend(self._one_hot(np.full(len(items), row), items))
        ratings = self._model.predict(rows, thread_count(self.n_jobs))[:, 0]
        best = np.argsort(-ratings, kind="stable")[:n]
        return self.items_[items[best]], ratings[best]

    def _pairs(self, X: Table, *, reset: bool) -> tuple[Array, Array]:
        if sparse.issparse(X):
            raise TypeError("X must be dense: a column of users' ids, and one of items' ids.")
        # A frame's columns keep their own types, where one array would round large ids.
        is_frame = hasattr(X, "columns")
        pairs = X if is_frame or isinstance(X, np.ndarray) else np.array(X, dtype=object)
        if len(pairs.shape) != 2 or pairs.shape[1] != 2 or pairs.shape[0] == 0:
            raise ValueError(
                f"X must have rows of a user and an item, but its shape is {pairs.shape}."
            )
        validate_data(self, pairs, reset=reset, skip_check_array=True)
        users, items = (X[name] for name in X.columns) if is_frame else np.asarray(pairs).T
        return _ids(users), _ids(items)

    def _rows(self, X: Table, *, reset: bool = False) -> Rows:
        users, items = self._pairs(X, reset=reset)
        if reset:
            self.users_, users = distinct(users)
            self.items_, items = distinct(items)
            return self._one_hot(users, items)
        return self._one_hot(
            _schema.positions(self.users_, users), _schema.positions(self.items_, items)
        )

    def _one_hot(self, users: Array, items: Array) -> Rows:
        """From positions in `users_` and `items_`, which are -1 for an unknown id."""
        indices = np.empty(2 * len(users), np.int32)
        indices[::2], indices[1::2] = users, len(self.users_) + items
        offsets = np.arange(0, len(indices) + 1, 2, dtype=np.int32 if len(users) < 2**30 else None)
        if min(users.min(initial=0), items.min(initial=0)) < 0:
            known = np.column_stack([users >= 0, items >= 0]).ravel()
            indices, offsets[1:] = indices[known], np.cumsum(known)[1::2]
        shape = len(users), len(self.users_) + len(self.items_)
        return sparse.csr_matrix((np.ones(len(indices), np.float32), indices, offsets), shape)

    def _keep(self, model: _asvrg.Model) -> None:
        super()._keep(model)
        # The type of the one-hot rows says nothing of what the user wants.
        self._dtype = "float64"

    def _prepare(
        self, given: tuple[Any, Any, Any], validation: Any, partial: bool, classes: Any
    ) -> Job:
        if self.__sklearn_is_fitted__() and (partial or self.warm_start):
            self._admit(*self._pairs(given[0], reset=False))
        return super()._prepare(given, validation, partial, classes)

    def _admit(self, users: Array, items: Array) -> None:
        """Makes room in the model for the ids that it lacks."""
        new_users = np.unique(users[_schema.positions(self.users_, users) < 0])
        new_items = np.unique(items[_schema.positions(self.items_, items) < 0])
        ends = np.cumsum([len(self.users_), len(self.items_)])
        places = np.repeat(ends, [len(new_users), len(new_items)])
        if len(places) == 0:
            return
        parts = self._model.parts()
        # The library draws factors for a feature that has none.
        for name in ("weights", "input_offset", "factors"):
            parts[name] = np.insert(parts[name], places, 0, axis=0)
        if isinstance(history := getattr(self, "_histories", {}).get(0), dict):
            grown = {
                "columns": np.insert(history["columns"], places, 0, axis=0),
                "gradients": np.insert(history["gradients"], np.repeat(2 * places, 2), 0),
            }
            self._histories = {0: history | grown}
        self._model = _asvrg.Model(parts)
        self.users_ = np.concatenate([self.users_, new_users]) if len(new_users) else self.users_
        self.items_ = np.concatenate([self.items_, new_items]) if len(new_items) else self.items_

    def _targets(self, y: Any, *, reset: bool, classes: Any) -> tuple[Array, int | str]:
        ratings, task = super()._targets(y, reset=reset, classes=classes)
        if ratings.shape[1] != 1:
            raise ValueError(f"y must hold one rating for each pair, but has {ratings.shape[1]}.")
        return ratings, task

    def _describe_input(self, parts: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return _schema.describe_pairs(self, parts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags
