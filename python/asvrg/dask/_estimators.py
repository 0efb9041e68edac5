"""The local estimators, with a fit that runs on a cluster and predictions that are lazy."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask
import numpy as np
from distributed import Client
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from asvrg import _asvrg, _fm, _linear_classifiers, _linear_regressors, _mlp, _progress, _schema
from asvrg._base import Estimator, Job, Outcome
from asvrg._data import Table
from asvrg._parameters import thread_count
from asvrg.dask import _lazy, _shards
from asvrg.dask._blocks import distribute, in_memory, take
from asvrg.dask._transport import Transport


def _lazily(method: str) -> Callable[..., Any]:
    def predict(self: "OnCluster", X: Table) -> Any:
        if dask.is_dask_collection(X):
            return _lazy.predict(self.to_local(), method, X)
        return getattr(super(OnCluster, self), method)(X)

    predict.__name__ = method
    predict.__doc__ = "As in the local estimator. For a Dask collection it is a lazy Dask array."
    return predict


class OnCluster(Estimator):
    """Comes before a local estimator among the bases. Rows that are in memory are left to that."""

    predict = _lazily("predict")

    def to_local(self) -> Any:
        """A copy of the same class in `asvrg`, which needs no Dask to be unpickled."""
        classes = type(self).__mro__
        local: Any = object.__new__(
            next(c for c in classes if not issubclass(c, OnCluster) and issubclass(c, Estimator))
        )
        vars(local).update(copy.deepcopy(vars(self)))
        return local

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or R². Only the predictions and the targets come to this process."""
        predicted, y, sample_weight = map(in_memory, (self.predict(X), y, sample_weight))
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, predicted, sample_weight=sample_weight))

    def _prepare(
        self,
        given: tuple[Any, Any, Any],
        validation: tuple[Any, Any, Any] | None,
        partial: bool,
        classes: Any,
    ) -> Job:
        X, y, weights = given
        if not dask.is_dask_collection(X):
            return super()._prepare(
                (X, in_memory(y), in_memory(weights)), validation, partial, classes
            )
        self._refuse(
            ("partial_fit", partial),
            ("warm_start", self.warm_start and self.__sklearn_is_fitted__()),
            ("X_val", validation is not None),
        )
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but y is None.")
        client = Client.current()
        blocks, first_row, first_target = distribute(client, X, y, weights)
        reader = type(self.to_local())(**self.get_params(deep=False))
        reader._rows(first_row, reset=True)
        tallies = _shards.tally(client, reader, blocks)

        # One row for each class, with all its weight, settles the classes and their weights.
        targets, totals = _shards.summarise(tallies)
        summary = take(first_row, [0] * len(targets)), targets, totals
        job = super()._prepare(summary, None, False, None)
        plain = self._data(*summary, reset=False, classes=None)
        weighed, class_weights = self._weigh(plain, None)[0], None
        if weighed is not plain:
            class_weights = weighed.all_weights() / np.where(totals > 0, totals, 1)
        self._target_names = _schema.target_names(first_target, plain.targets)
        lengths = [block.length for block in blocks]
        if hasattr(self, "_column_means"):
            self._column_means = np.average(np.array([t.column_means for t in tallies]), 0, lengths)

        blocks = [
            block for block, tally in zip(blocks, tallies, strict=True) if tally.weights.any()
        ]
        threads = thread_count(self.n_jobs)
        shards = _shards.build(client, self.to_local(), blocks, class_weights, threads)
        train = _shards.ShardedData(**vars(weighed), shards=shards, length=sum(lengths))
        return replace(job, train=train, options=self._shard_options(train))

    def _shard_options(self, train: _shards.ShardedData) -> dict[str, Any]:
        return self._options(len(train), validated=False)

    @staticmethod
    def _refuse(*features: tuple[str, Any]) -> None:
        for name, is_wanted in features:
            if is_wanted:
                raise ValueError(f"{name} needs rows that are in memory, not a Dask collection.")

    def _solve(self, job: Job, config: dict[str, Any]) -> Outcome:
        if not isinstance(job.train, _shards.ShardedData):
            return super()._solve(job, config)
        progress = _progress.Progress() if self.verbose else None
        transport = Transport(Client.current(), job.train.shards)
        model, report, interruption = _asvrg.fit_shards(config, job.options, transport, progress)
        report.update(shards=len(job.train.shards), rounds=transport.rounds)
        if progress:
            progress.finish(report)
        return model, report, interruption


class LogisticRegression(OnCluster, _linear_classifiers.LogisticRegression):
    """`asvrg.LogisticRegression` for Dask collections."""

    decision_function = _lazily("decision_function")
    predict_proba = _lazily("predict_proba")
    predict_log_proba = _lazily("predict_log_proba")


class LinearSVC(OnCluster, _linear_classifiers.LinearSVC):
    """`asvrg.LinearSVC` for Dask collections."""

    decision_function = _lazily("decision_function")

    def _train(self, job: Job) -> Outcome:
        apart = isinstance(job.train, _shards.ShardedData) and self._weighs_apart()
        self._refuse(("LinearSVC's class_weight for more than two classes", apart))
        return super()._train(job)


class Ridge(OnCluster, _linear_regressors.Ridge):
    """`asvrg.Ridge` for Dask collections."""

    def _train(self, job: Job) -> Outcome:
        apart = isinstance(job.train, _shards.ShardedData) and np.size(self.alpha) > 1
        self._refuse(("An alpha for each target", apart))
        return super()._train(job)


class Lasso(OnCluster, _linear_regressors.Lasso):
    """`asvrg.Lasso` for Dask collections."""


class ElasticNet(OnCluster, _linear_regressors.ElasticNet):
    """`asvrg.ElasticNet` for Dask collections."""


class FMClassifier(OnCluster, _fm.FMClassifier):
    """`asvrg.FMClassifier` for Dask collections."""

    predict_proba = _lazily("predict_proba")
    predict_log_proba = _lazily("predict_log_proba")


class FMRegressor(OnCluster, _fm.FMRegressor):
    """`asvrg.FMRegressor` for Dask collections."""


class _Network(OnCluster):
    def _shard_options(self, train: _shards.ShardedData) -> dict[str, Any]:
        options = super()._shard_options(train)
        # Averaged steps go less far, and on shards that differ each row takes two visits.
        if self.max_iter is None and options["passes"] and len(train.shards) > 1:
            options["passes"] *= 2
        return options


class MLPClassifier(_Network, _mlp.MLPClassifier):
    """`asvrg.MLPClassifier` for Dask collections."""

    predict_proba = _lazily("predict_proba")
    predict_log_proba = _lazily("predict_log_proba")


class MLPRegressor(_Network, _mlp.MLPRegressor):
    """`asvrg.MLPRegressor` for Dask collections."""
