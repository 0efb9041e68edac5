"""What every estimator shares: the solver's parameters and the course of a fit."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from asvrg import _asvrg, _parameters, _progress, _schema
from asvrg._data import Array, Data, Rows, Table, check_rows, check_weights, lend
from asvrg._parameters import IgnoredParameterWarning, Rule

Report: TypeAlias = dict[str, Any]
# The model, the report, and the exception that cut the fit short.
Outcome: TypeAlias = tuple[_asvrg.Model, Report, BaseException | None]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None
# What `partial_fit` carries over: the library's running statistics, or at first the number of rows
# that the model has been trained on.
History: TypeAlias = dict[str, Any] | int


@dataclass(frozen=True)
class Job:
    """One call of `fit` or `partial_fit`."""

    train: Data
    validation: Data | None
    options: dict[str, Any]
    start: _asvrg.Model | None
    partial: bool
    # What a penalty that is stated for the sum of the losses is to be divided by.
    total_weight: float
    # Which of the fits is meant, where an estimator trains its outputs apart.
    part: int = 0


@dataclass(repr=False, eq=False, kw_only=True)
class Estimator(BaseEstimator, ABC):
    """The parameters that every estimator takes.

    Parameters
    ----------
    solver : str, default="auto"
        "auto", or a textbook method: "asvrg-wild", "asvrg-atom", "svrg", "hogwild" or "sgd".
    step : float, "theory" or None, default=None
        The step; for "auto", the longest step. By default it follows from measured curvature.
    max_iter : float or None, default=None
        The most passes over the rows. By default enough to converge.
    tol : float or None, default=None
        The stopping tolerance. 0 runs to `max_iter`.
    max_time : float or None, default=None
        The most seconds that a fit may take.
    n_jobs : int or None, default=None
        Threads for one fit or prediction. By default all cores, or fewer when the work is small.
    random_state : int, RandomState, Generator or None, default=None
        With an integer, "auto" repeats bit for bit on the same machine and `n_jobs`.
    verbose : bool or int, default=False
        Whether to print progress.
    warm_start : bool, default=False
        Whether `fit` begins at the model that is already there.
    """

    solver: str = "auto"
    step: float | str | None = None
    max_iter: float | None = None
    tol: float | None = None
    max_time: float | None = None
    n_jobs: int | None = None
    random_state: RandomState = None
    verbose: bool | int = False
    warm_start: bool = False

    _rules: ClassVar[Mapping[str, Rule]] = _parameters.RULES
    # Parameters that steer only scikit-learn's optimisers.
    _ignored: ClassVar[tuple[str, ...]] = ()
    # Fitted attributes whose names do not end in an underscore.
    _private_state: ClassVar[tuple[str, ...]] = (
        "_encoder",
        "_index_base",
        "_column_means",
        "_weight_seen",
        "_rows_seen",
        "_histories",
    )
    # The type of predictions and weights: float32 after training on float32.
    _dtype = "float64"

    @abstractmethod
    def _targets(self, y: Any, *, reset: bool, classes: Any) -> tuple[Array, int | str]:
        """The `targets` and `kind` of `Data`. Learns their meaning if `reset`."""

    @abstractmethod
    def _config(self, job: Job) -> dict[str, Any]:
        """The model and its objective, in the library's terms."""

    @abstractmethod
    def _keep(self, model: _asvrg.Model) -> None:
        """Makes `model` the fitted one."""

    @abstractmethod
    def _current_model(self) -> _asvrg.Model:
        """The fitted model, with any changes that the user has made to its attributes."""

    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows `X` and their targets `y`. A weight of 3 counts like three copies."""
        return self._fit((X, y, sample_weight))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file that `asvrg.load` and the `asvrg` command read."""
        self._require_fitted()
        parts, description = self._describe_input(self._current_model().parts())
        schema = {"input": description, "target": self._describe_target()}
        _asvrg.save_model(path, parts, schema, _schema.describe_training(self))

    def _describe_input(self, parts: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return _schema.describe_input(self, parts)

    @abstractmethod
    def _describe_target(self) -> dict[str, Any]:
        """The model file's account of the target."""

    def _fit(
        self,
        train: tuple[Any, Any, Any],
        validation: tuple[Any, Any, Any] | None = None,
        *,
        partial: bool = False,
        classes: Any = None,
    ) -> Self:
        self._check_parameters()
        if not (partial and hasattr(self, "_histories")):
            self._warn_of_ignored(partial=partial)
        before = dict(vars(self))
        try:
            job = self._prepare(train, validation, partial, classes)
            model, report, interruption = self._train(job)
            self._keep(model)
            self._record(job, report)
        except BaseException:
            # Otherwise new classes or features would be left beside the old weights.
            self.__dict__ = before
            raise
        if interruption is not None:
            raise interruption
        if report["stop_reason"] in _progress.LIMITS and job.options["tol"] != 0:
            warnings.warn(_progress.shortfall(report), ConvergenceWarning, stacklevel=3)
        return self

    def _check_parameters(self) -> None:
        _parameters.check(vars(self), self._rules)

    def _is_auto(self) -> bool:
        return self.solver not in _parameters.SOLVERS[1:] and self.step != "theory"

    def _ignored_settings(self) -> list[str]:
        changed = [
            name
            for name in self._ignored
            if getattr(self, name) is not getattr(type(self), name)
            and not np.array_equal(getattr(self, name), getattr(type(self), name))
        ]
        return (
            changed if self.solver in _parameters.SOLVERS else [f"solver={self.solver!r}", *changed]
        )

    def _warn_of_ignored(self, *, partial: bool = False) -> None:
        ignored, place = self._ignored_settings(), f"asvrg.{type(self).__name__}"
        if partial and not self._is_auto():
            ignored.insert(0, f"solver={self.solver!r} and its step")
            place += ".partial_fit"
        if ignored:
            warnings.warn(
                f"These settings steer other optimisers and have no effect in {place}: "
                f"{', '.join(ignored)}.",
                IgnoredParameterWarning,
                stacklevel=4,
            )

    def _prepare(
        self,
        given: tuple[Any, Any, Any],
        validation: tuple[Any, Any, Any] | None,
        partial: bool,
        classes: Any,
    ) -> Job:
        warm = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        if not warm:
            for name in list(vars(self)):
                if name in self._private_state or (name.endswith("_") and name[0] != "_"):
                    delattr(self, name)
        train = self._data(*given, reset=not warm, classes=classes)
        if not warm and hasattr(self, "feature_names_in_"):
            self._column_means = _schema.column_means(train.rows)
        if not partial:
            self._check_whole(train, warm=warm)
        if self.random_state is not None and not partial:
            train = train.canonical()
        options = self._options(len(train), validated=validation is not None)
        if options["seed"] is not None:
            # Or every call would visit the rows in the same order.
            options["seed"] += getattr(self, "t_", 0)
        if partial:
            step = options["step"] if self._is_auto() else None
            options.update(solver="auto", step=step, theory_step=False, tol=0.0)
        held = None if validation is None else self._data(*validation, reset=False, classes=None)
        train, held = self._weigh(train, held)
        seen = getattr(self, "_weight_seen", 0.0) if partial else 0.0
        start = self._current_model() if warm else None
        return Job(train, held, options, start, partial, seen + train.total_weight())

    def _options(self, rows: int, *, validated: bool) -> dict[str, Any]:
        return _parameters.solver_options(vars(self))

    def _data(self, X: Table, y: Any, weights: Any, *, reset: bool, classes: Any) -> Data:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        rows = self._rows(X, reset=reset)
        targets, kind = self._targets(y, reset=reset, classes=classes)
        if rows.shape[0] != len(targets):
            counts = [rows.shape[0], len(targets)]
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: {counts}"
            )
        if reset:
            self._dtype = "float32" if rows.dtype == np.float32 else "float64"
            self._is_sparse = not isinstance(rows, np.ndarray)
            self._target_names = _schema.target_names(y, targets)
        return Data(rows, targets, kind, check_weights(weights, len(targets)))

    def _rows(self, X: Table, *, reset: bool = False) -> Rows:
        if hasattr(self, "_encoder"):
            return _schema.encode(X, self._encoder)
        return check_rows(self, X, reset=reset)

    def _check_whole(self, train: Data, *, warm: bool) -> None:
        """Checks what holds for a whole training set, but not for each of its batches."""

    def _weigh(self, train: Data, validation: Data | None) -> tuple[Data, Data | None]:
        return train, validation

    def _train(self, job: Job) -> Outcome:
        return self._solve(job, self._config(job))

    def _solve(self, job: Job, config: dict[str, Any]) -> Outcome:
        progress = _progress.Progress() if self.verbose else None
        given = config, job.options, job.train.lend()
        if job.partial:
            histories: dict[int, History] = getattr(self, "_histories", {})
            history = histories.get(job.part, getattr(self, "_rows_seen", 0))
            outcome, history = _asvrg.fit_batch(*given, history, job.start, progress)
            self._histories = {**histories, job.part: history}
        else:
            validation = None if job.validation is None else job.validation.lend()
            outcome = _asvrg.fit(*given, validation, job.start, progress)
        if progress:
            progress.finish(outcome[1])
        return outcome

    def _record(self, job: Job, report: Report) -> None:
        self.report_ = report
        self.n_iter_: Any = max(int(self.max_iter != 0), math.ceil(report["passes"] - 1e-6))
        self.t_: int = getattr(self, "t_", 0) + self.n_iter_ * len(job.train)
        self._weight_seen = job.total_weight
        self._rows_seen: int = len(job.train) + job.partial * getattr(self, "_rows_seen", 0)
        if not job.partial:
            self.__dict__.pop("_histories", None)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")

    def _predict(self, X: Table) -> Array:
        """A column of probabilities or values for each output."""
        self._require_fitted()
        threads = _parameters.thread_count(self.n_jobs)
        return self._current_model().predict(lend(self._rows(X)), threads)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
