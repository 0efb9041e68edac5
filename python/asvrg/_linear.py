"""What the linear models share. `coef_` and `intercept_` are their whole state."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from asvrg import _asvrg
from asvrg._base import Estimator, Job, Outcome
from asvrg._data import Array, Table, contiguous, lend
from asvrg._parameters import thread_count


@dataclass(repr=False, eq=False, kw_only=True)
class Linear(Estimator):
    """Scores a row by `row @ coef_.T + intercept_`."""

    fit_intercept: bool = True

    _private_state: ClassVar[tuple[str, ...]] = (*Estimator._private_state, "_trained_loss")

    @abstractmethod
    def _loss(self) -> str:
        """The library's name for the loss that this class minimises."""

    def _objective(self, l2: float, l1: float, **others: Any) -> dict[str, Any]:
        return {
            "kind": "linear",
            "loss": self._loss(),
            "l2": float(l2),
            "l1": float(l1),
            "intercept": bool(self.fit_intercept),
            "non_negative": False,
            **others,
        }

    def _train_apart(self, jobs: list[tuple[Job, dict[str, Any]]]) -> Outcome:
        """Trains each output with its own job and objective. The report is the longest fit's."""
        features = jobs[0][0].train.rows.shape[1]
        weights, bias = np.zeros((features, len(jobs))), np.zeros(len(jobs))
        reports = []
        for k, (job, config) in enumerate(jobs):
            if job.start is not None:
                parts = job.start.parts()
                start = assemble(parts["weights"][:, [k]], parts["bias"][[k]], self._loss())
                job = replace(job, start=start)
            if job.options["seconds"] is not None:
                share = job.options["seconds"] / len(jobs)
                job = replace(job, options={**job.options, "seconds": share})
            model, report, interruption = self._solve(replace(job, part=k), config)
            parts = model.parts()
            weights[:, k], bias[k] = parts["weights"][:, 0], parts["bias"][0]
            reports.append(report)
            if interruption is not None:
                break
        longest = max(reports, key=lambda report: report["passes"])
        return assemble(weights, bias, self._loss()), longest, interruption

    def _keep(self, model: _asvrg.Model) -> None:
        parts = model.parts()
        self.coef_: Any = parts["weights"].T.astype(self._dtype, copy=False)
        self.intercept_: Any = parts["bias"].astype(self._dtype, copy=False)
        # A model from a file may have a loss that no class has, such as Poisson's.
        self._trained_loss = model.loss()

    def _weights(self) -> tuple[Array, Array]:
        """A row of weights for each feature, and a bias for each output."""
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        weights = np.atleast_2d(coef).T
        return weights, np.zeros(weights.shape[1]) + self.intercept_

    def _link(self) -> str:
        return getattr(self, "_trained_loss", None) or self._loss()

    def _current_model(self) -> _asvrg.Model:
        return assemble(*self._weights(), self._link())

    def _predict(self, X: Table, *, raw: bool = False) -> Array:
        self._require_fitted()
        weights, bias = self._weights()
        # The coefficients may have been assigned to an estimator that was never fitted.
        rows = lend(self._rows(X, reset=not hasattr(self, "n_features_in_")))
        dtype = np.float32 if weights.dtype == np.float32 else np.float64
        model = contiguous(weights, dtype), bias, "squared" if raw else self._link()
        # A probability that is to be taken from 1 needs all its digits.
        rounded = self._dtype == "float32" and (len(bias) > 1 or model[2] != "logistic")
        return _asvrg.predict_linear(model, rows, thread_count(self.n_jobs), rounded)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix."""
        self._require_fitted()
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        self._require_fitted()
        self.coef_ = self._weights()[0].T if sparse.issparse(self.coef_) else self.coef_
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)


def assemble(weights: Array, bias: Array, loss: str) -> _asvrg.Model:
    weights, bias = contiguous(weights, np.float64), contiguous(bias, np.float64)
    return _asvrg.Model({"kind": "linear", "weights": weights, "bias": bias, "loss": loss})
