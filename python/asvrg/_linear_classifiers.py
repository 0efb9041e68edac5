"""Logistic regression and the linear support vector machine."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from asvrg import _asvrg
from asvrg._base import Job, Outcome, Report
from asvrg._data import Array, Data, Table
from asvrg._linear import Linear, assemble
from asvrg._parameters import NON_NEGATIVE, NONE, RATIO, RULES, Rule, one_of
from asvrg._tasks import Classifier, ProbabilisticClassifier


@dataclass(repr=False, eq=False, kw_only=True)
class _LinearClassifier(Linear, Classifier):
    C: float = 1.0
    intercept_scaling: float = 1

    _ignored: ClassVar[tuple[str, ...]] = ("dual",)
    _takes_multilabel: ClassVar[bool] = False
    _rules: ClassVar[Mapping[str, Rule]] = {**RULES, "max_iter": NON_NEGATIVE | NONE}

    def _is_liblinear(self) -> bool:
        return self.solver == "liblinear"

    def _keep(self, model: _asvrg.Model) -> None:
        if self._is_liblinear():
            self._dtype = "float64"
        super()._keep(model)

    def _solve(self, job: Job, config: dict[str, Any]) -> Outcome:
        if self.max_iter != 0 or job.partial:
            return super()._solve(job, config)
        # With a budget too small for one update, the library only measures its start.
        shape = job.train.rows.shape[1], job.train.outputs()
        start = job.start or assemble(np.zeros(shape), np.zeros(shape[1]), self._loss())
        options = job.options | {"solver": "sgd", "passes": 1e-30, "theory_step": False}
        return start, *super()._solve(replace(job, start=start, options=options), config)[1:]

    def decision_function(self, X: Table) -> Array:
        """A score for each row and class. With two classes there is one, for the second."""
        scores = self._predict(X, raw=True).astype(self._dtype, copy=False)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Table) -> Array:
        """The class with the highest score in each row."""
        return self._decide(self._predict(X, raw=True), threshold=0.0)

    def _split_penalty(self, job: Job, strength: float, l1_ratio: float) -> dict[str, Any]:
        """For a penalty on the sum of the losses. LIBLINEAR's covers the intercept too."""
        strength /= job.total_weight
        is_penalised = self._is_liblinear() and self.fit_intercept
        scaling = float(self.intercept_scaling) if is_penalised else None
        return self._objective(
            strength * (1 - l1_ratio), strength * l1_ratio, penalised_intercept=scaling
        )


@dataclass(repr=False, eq=False)
class LogisticRegression(_LinearClassifier, ProbabilisticClassifier):
    """Logistic regression, multinomial for more than two classes, as in scikit-learn.

    It minimises Σ loss + (r‖w‖₁ + (1 - r)‖w‖²/2) / `C`, where r is the `l1_ratio`.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty's strength. Infinity means none.
    alpha : float or None, default=None
        1 / `C`, as scikit-learn has it from 1.10. Set either.
    l1_ratio : float, default=0.0
    penalty : {"l2", "l1", "elasticnet", None}, optional
        The older way to choose the penalty. If set, it overrides `l1_ratio`.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        With `solver="liblinear"` the intercept is penalised, as in `LinearSVC`.
    class_weight : dict, "balanced" or None, default=None

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, report_
    """

    penalty: str | None = "deprecated"
    _: KW_ONLY
    alpha: float | None = None
    l1_ratio: float | None = 0.0
    dual: bool = False
    multi_class: str = "auto"

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_LinearClassifier._rules,
        "penalty": one_of("l2", "l1", "elasticnet", "deprecated") | NONE,
        "alpha": NON_NEGATIVE | NONE,
        "l1_ratio": RATIO | NONE,
        "multi_class": one_of("auto", "multinomial", "ovr", "deprecated"),
    }

    def _loss(self) -> str:
        return "logistic" if len(self.classes_) == 2 else "softmax"

    def _config(self, job: Job) -> dict[str, Any]:
        if self.alpha is not None and self.C != 1:
            raise ValueError("Set either C or alpha, which is 1 / C, but not both.")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        is_binary = len(self.classes_) == 2
        if not is_binary and (self._is_liblinear() or self.multi_class == "ovr"):
            raise ValueError(
                "solver='liblinear' and multi_class='ovr' ask for one model per class, but here "
                "multiclass classification is multinomial. Use OneVsRestClassifier."
            )
        if is_binary and self.multi_class == "multinomial":
            raise ValueError("Two classes have one weight vector. Leave multi_class unset.")
        strength = 1 / self.C if self.alpha is None else self.alpha
        if self.l1_ratio not in (None, 0, self._ratio()):
            warnings.warn(f"penalty={self.penalty!r} overrides l1_ratio.", stacklevel=5)
        if self.penalty is None and strength not in (0, 1):
            warnings.warn("With penalty=None, C and alpha have no effect.", stacklevel=5)
        return self._split_penalty(job, strength if self.penalty else 0.0, self._ratio())

    def _ratio(self) -> float:
        return {"l2": 0.0, "l1": 1.0}.get(self.penalty or "l2", self.l1_ratio or 0.0)

    def _record(self, job: Job, report: Report) -> None:
        super()._record(job, report)
        self.n_iter_ = np.array([self.n_iter_], dtype=np.int32)
        if len(self.classes_) > 2:
            # A shift of all scores changes no probability. As in scikit-learn, they sum to zero.
            self.intercept_ -= self.intercept_.mean()
            if self._ratio() == 0:
                self.coef_ -= self.coef_.mean(axis=0)


@dataclass(repr=False, eq=False)
class LinearSVC(_LinearClassifier):
    """A linear support vector machine, each class against the rest, as in scikit-learn.

    It minimises Σ max(0, 1 - y·score)² + penalty / `C`. The intercept is penalised too.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        ‖w‖²/2 or ‖w‖₁.
    loss : "squared_hinge"
    C : float, default=1.0
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        The intercept is the weight of a column of this value, so a larger one penalises it less.
    class_weight : dict, "balanced" or None, default=None

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, report_
    """

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    dual: bool | str = "auto"
    multi_class: str = "ovr"

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_LinearClassifier._rules,
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge"),
        "multi_class": one_of("ovr"),
    }

    def _loss(self) -> str:
        return "squared-hinge"

    def _is_liblinear(self) -> bool:
        return True

    def _config(self, job: Job) -> dict[str, Any]:
        return self._split_penalty(job, 1 / self.C, float(self.penalty == "l1"))

    def _weighs_apart(self) -> bool:
        """In LIBLINEAR a class's weight counts only where that class stands against the rest."""
        return self.class_weight is not None and len(self.classes_) > 2

    def _weigh(self, train: Data, validation: Data | None) -> tuple[Data, Data | None]:
        return (train, validation) if self._weighs_apart() else super()._weigh(train, validation)

    def _train(self, job: Job) -> Outcome:
        if not self._weighs_apart():
            return super()._train(job)
        jobs = []
        for k, weight in enumerate(self._class_weights(job.train)):
            is_own = job.train.targets == k
            # As a label of its own, the class may be absent or weightless.
            train = replace(job.train, targets=is_own[:, None], kind="multilabel")
            train = train.weighted(np.where(is_own, weight, 1.0))
            growth = train.total_weight() / job.train.total_weight()
            own = replace(job, train=train, total_weight=growth * job.total_weight)
            jobs.append((own, self._config(own)))
        return self._train_apart(jobs)
