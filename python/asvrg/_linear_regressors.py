"""Least squares with an L2 penalty, an L1 penalty, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from asvrg import _asvrg
from asvrg._base import Job, Outcome
from asvrg._data import Array
from asvrg._linear import Linear
from asvrg._parameters import PER_TARGET, RULES, Rule
from asvrg._tasks import Regressor


@dataclass(repr=False, eq=False, kw_only=True)
class _LinearRegressor(Linear, Regressor):
    positive: bool = False
    # The rows are never changed, so both of its values are honoured as they stand.
    copy_X: bool = True

    def _loss(self) -> str:
        return "squared"

    def _objective(self, l2: float, l1: float, **others: Any) -> dict[str, Any]:
        return super()._objective(l2, l1, non_negative=bool(self.positive))

    def _keep(self, model: _asvrg.Model) -> None:
        super()._keep(model)
        if model.outputs() == 1:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]


@dataclass(repr=False, eq=False)
class Ridge(_LinearRegressor):
    """Least squares with an L2 penalty, as in scikit-learn.

    It minimises ‖y - Xw‖² + `alpha`·‖w‖².

    Parameters
    ----------
    alpha : float, or one for each target, default=1.0
    fit_intercept : bool, default=True
    positive : bool, default=False
        Whether to keep every weight at 0 or above.

    Attributes
    ----------
    coef_, intercept_, n_iter_, report_
    """

    alpha: float | Sequence[float] | Array = 1.0

    _rules: ClassVar[Mapping[str, Rule]] = {**RULES, "alpha": PER_TARGET}

    def _config(self, job: Job, target: int = 0) -> dict[str, Any]:
        return self._objective(np.ravel(self.alpha)[target] / job.total_weight, 0.0)

    def _train(self, job: Job) -> Outcome:
        penalties, targets = np.size(self.alpha), job.train.targets
        if penalties == 1:
            return super()._train(job)
        if penalties != targets.shape[1]:
            raise ValueError(f"There are {targets.shape[1]} targets, but {penalties} in alpha.")
        columns = (replace(job.train, targets=targets[:, [k]]) for k in range(penalties))
        return self._train_apart(
            [(replace(job, train=train), self._config(job, k)) for k, train in enumerate(columns)]
        )


@dataclass(repr=False, eq=False)
class Lasso(_LinearRegressor):
    """Least squares with an L1 penalty, as in scikit-learn.

    It minimises ‖y - Xw‖²/(2n) + `alpha`·‖w‖₁. Its zeros are exact.

    Parameters
    ----------
    alpha : float, default=1.0
    fit_intercept, positive
        As for `Ridge`.

    Attributes
    ----------
    coef_, sparse_coef_, intercept_, n_iter_, report_
    """

    alpha: float = 1.0
    _: KW_ONLY
    precompute: Any = False
    selection: str = "cyclic"

    _ignored: ClassVar[tuple[str, ...]] = ("precompute", "selection")

    def _config(self, job: Job) -> dict[str, Any]:
        ratio = getattr(self, "l1_ratio", 1.0)
        return self._objective(self.alpha * (1 - ratio), self.alpha * ratio)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        return sparse.csr_matrix(self.coef_)


@dataclass(repr=False, eq=False)
class ElasticNet(Lasso):
    """Least squares with both penalties, as in scikit-learn.

    It minimises ‖y - Xw‖²/(2n) + `alpha`·(r‖w‖₁ + (1 - r)‖w‖²/2), where r is the `l1_ratio`.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    fit_intercept, positive
        As for `Ridge`.

    Attributes
    ----------
    coef_, sparse_coef_, intercept_, n_iter_, report_
    """

    l1_ratio: float = field(default=0.5, kw_only=True)
