"""Matrix factorization: a factorization machine on one-hot users and items."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from asvrg import _asvrg, _schema
from asvrg._base import Job, Report
from asvrg._data import Array, Rows, Table, lend
from asvrg._fm import FactorizationMachine
from asvrg._parameters import COUNT, thread_count
from asvrg._tasks import Regressor

# The size of a newcomer's factors. Zeros would never move if it met only other newcomers.
NEW_FACTOR_SPREAD = 0.01


def _ids(values: Any) -> Array:
    """Integers or text, so that 7 and 7.0 are one id."""
    ids = np.asarray(values)
    if ids.dtype == object:
        if any(value is None or value != value for value in ids):
            raise ValueError("An id is missing: X contains None or NaN.")
        ids = np.array(ids.tolist())
    if ids.dtype.kind == "f":
        if not (np.abs(ids) < 2**63).all() or (ids % 1).any():
            raise ValueError("Ids must be text or whole numbers, but X has NaN or a fraction.")
        return ids.astype(np.int64)
    return ids if ids.dtype.kind in "iu" else ids.astype(str)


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

    _private_state: ClassVar[tuple[str, ...]] = (*FactorizationMachine._private_state, "_rated")

    def recommend(
        self, user: Any, n: int = 10, *, exclude_seen: bool = True, exclude: Any = ()
    ) -> tuple[Array, Array]:
        """Up to `n` items for `user`, the best first, and their predicted ratings.

        It leaves out the items in `exclude` and, if `exclude_seen`, those that the user rated in
        training. A model file does not record those. A new user gets the items that all like best.
        """
        self._require_fitted()
        COUNT.check("n", n)
        if np.ndim(user) != 0:
            raise ValueError(f"recommend takes one user, but got {user!r}.")
        row = _schema.positions(self.users_, _ids([user]))[0]
        left_out = [_schema.positions(self.items_, _ids(list(exclude)))]
        if exclude_seen and row >= 0 and hasattr(self, "_rated"):
            left_out.append(self._rated[[row]].indices)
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
            self.users_, users = np.unique(users, return_inverse=True)
            self.items_, items = np.unique(items, return_inverse=True)
            return self._one_hot(users, items)
        return self._one_hot(
            _schema.positions(self.users_, users), _schema.positions(self.items_, items)
        )

    def _one_hot(self, users: Array, items: Array) -> Rows:
        """From positions in `users_` and `items_`, which are -1 for an unknown id."""
        known = np.column_stack([users >= 0, items >= 0]).ravel()
        indices = np.column_stack([users, len(self.users_) + items]).ravel()[known]
        offsets = np.concatenate([[0], np.cumsum(known)[1::2]])
        shape = len(users), len(self.users_) + len(self.items_)
        return sparse.csr_matrix((np.ones(len(indices)), indices, offsets), shape)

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
        shape = (len(places), *parts["factors"].shape[1:])
        factors = np.random.default_rng(ends[1]).normal(0, NEW_FACTOR_SPREAD, shape)
        for name, values in (("weights", 0), ("input_offset", 0), ("factors", factors)):
            parts[name] = np.insert(parts[name], places, values, axis=0)
        self._model = _asvrg.Model(parts)
        self.users_ = np.concatenate([self.users_, new_users]) if len(new_users) else self.users_
        self.items_ = np.concatenate([self.items_, new_items]) if len(new_items) else self.items_

    def _targets(self, y: Any, *, reset: bool, classes: Any) -> tuple[Array, int | str]:
        ratings, task = super()._targets(y, reset=reset, classes=classes)
        if ratings.shape[1] != 1:
            raise ValueError(f"y must hold one rating for each pair, but has {ratings.shape[1]}.")
        return ratings, task

    def _record(self, job: Job, report: Report) -> None:
        super()._record(job, report)
        users, items = job.train.rows.indices.reshape(-1, 2).T
        shape = len(self.users_), len(self.items_)
        rated = sparse.csr_array((np.ones(len(users), bool), (users, items - shape[0])), shape)
        if hasattr(self, "_rated"):
            earlier = self._rated.copy()
            earlier.resize(shape)
            rated += earlier
        self._rated: Any = rated

    def _describe_input(self, parts: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return _schema.describe_pairs(self, parts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags
