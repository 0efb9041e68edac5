"""Factorization machines."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from asvrg._base import Job
from asvrg._data import Array
from asvrg._parameters import NON_NEGATIVE, NONE, RULES, SHARE, Rule
from asvrg._tasks import ProbabilisticClassifier, Regressor
from asvrg._validated import Validated


@dataclass(repr=False, eq=False)
class FactorizationMachine(Validated):
    """With a = row - `offset_`, a score is `intercept_` + Σ wⱼaⱼ + Σ_{j<k} (vⱼ·vₖ)aⱼaₖ."""

    rank: int = 16
    _: KW_ONLY
    alpha: float | None = None
    validation_fraction: float | None = None

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "alpha": NON_NEGATIVE | NONE,
        "validation_fraction": SHARE | NONE,
    }

    def _config(self, job: Job) -> dict[str, Any]:
        holdout = 0.0 if job.partial else self.validation_fraction
        return {
            "kind": "fm",
            "rank": int(self.rank),
            "l2": None if self.alpha is None else float(self.alpha),
            "holdout": None if holdout is None else float(holdout),
        }

    def _part(self, name: str) -> Array:
        self._require_fitted()
        part: Array = self._model.parts()[name]
        # It is a copy, so an edit would be lost without a word.
        part.flags.writeable = False
        return part

    @property
    def coef_(self) -> Array:
        """w, of shape (outputs, features)."""
        return self._part("weights").T

    @property
    def factors_(self) -> Array:
        """v, of shape (outputs, features, rank)."""
        return self._part("factors").swapaxes(0, 1)

    @property
    def intercept_(self) -> Array:
        """The score of a row that equals `offset_`, for each output."""
        return self._part("bias")

    @property
    def offset_(self) -> Array:
        """What is subtracted from each feature. It is 0 for one that is mostly 0."""
        return self._part("input_offset")


@dataclass(repr=False, eq=False)
class FMClassifier(FactorizationMachine, ProbabilisticClassifier):
    """A factorization machine for classes: a linear model plus all pairs of features, at low rank.

    It minimises the mean log loss + `alpha`·‖weights and factors‖²/2.

    Parameters
    ----------
    rank : int, default=16
        The factors of each feature.
    alpha : float or None, default=None
        By default the weights and the factors each get their own, chosen on validation rows.
    validation_fraction : float or None, default=None
        The share of rows on which penalties and the length of training are chosen, before a last
        fit on all rows. By default up to a tenth, unless `max_iter` or `tol` is set.
    class_weight : dict, "balanced" or None, default=None

    Attributes
    ----------
    coef_, factors_, intercept_, offset_, classes_, loss_, loss_curve_, n_iter_, report_
    """


@dataclass(repr=False, eq=False)
class FMRegressor(FactorizationMachine, Regressor):
    """A factorization machine for one or more real targets, with half the squared error.

    Parameters
    ----------
    rank, alpha, validation_fraction
        As for `FMClassifier`.

    Attributes
    ----------
    coef_, factors_, intercept_, offset_, loss_, loss_curve_, n_iter_, report_
    """
