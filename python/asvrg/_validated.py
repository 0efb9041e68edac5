"""Estimators that can overfit, and so take validation rows and keep learning curves."""

from typing import Any, ClassVar, Self

import numpy as np

from asvrg import _asvrg
from asvrg._base import Estimator, Job, Report
from asvrg._data import Table


class Validated(Estimator):
    """Keeps its model in the extension's own form."""

    _private_state: ClassVar[tuple[str, ...]] = (*Estimator._private_state, "_model")

    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Table = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train on the rows `X` and their targets `y`. A weight of 3 counts like three copies.

        With validation rows `X_val` and `y_val`, the fit stops when their loss no longer falls.
        The variance-reduced textbook solvers only record it.
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("A validation set needs both X_val and y_val.")
        validation = None if X_val is None else (X_val, y_val, sample_weight_val)
        return self._fit((X, y, sample_weight), validation)

    def _keep(self, model: _asvrg.Model) -> None:
        self._model = model

    def _current_model(self) -> _asvrg.Model:
        return self._model

    def _record(self, job: Job, report: Report) -> None:
        super()._record(job, report)
        self.loss_ = report["objective"]
        self.loss_curve_: list[float] = self._extended("loss_curve_", report, "objective")
        curve = self._extended("validation_loss_curve_", report, "validation_loss")
        self.validation_loss_curve_ = curve or None

    def _extended(self, name: str, report: Report, key: str) -> list[float]:
        """The curve so far, then an entry for each pass. The solver's epochs vary in length."""
        earlier = getattr(self, name, None) or []
        known = [(r["passes"], r[key]) for r in report["trace"] if r[key] is not None]
        if not known:
            return earlier
        passes, values = zip(*known, strict=True)
        return [*earlier, *np.interp(np.arange(self.n_iter_) + 1, passes, values).tolist()]
