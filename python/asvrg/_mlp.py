"""Multilayer perceptrons."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from asvrg import _asvrg
from asvrg._base import Job, Report
from asvrg._data import Array, contiguous
from asvrg._parameters import RULES, Rule, one_of
from asvrg._tasks import ProbabilisticClassifier, Regressor
from asvrg._validated import Validated

# scikit-learn divides `alpha` by the rows of a batch, which has at most this many by default.
SKLEARN_BATCH = 200
# Trained until its loss is flat, a network overfits a small, noisy table. So a fit with nothing
# to say when it should stop anneals its step to zero over this many passes, or rows if more.
PLANNED_PASSES, PLANNED_ROWS = 20, 6400
# With a limit or validation rows, it also stops once a cycle gains little.
DEFAULT_TOL = 1e-2
TEXTBOOK_TOL = 1e-4
OUTPUT_ACTIVATIONS = {"squared": "identity", "poisson": "exp"}


@dataclass(repr=False, eq=False)
class _MLP(Validated):
    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str = "relu"
    _: KW_ONLY
    alpha: float = 1e-4
    dropout: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    shuffle: bool = True
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000

    _ignored: ClassVar[tuple[str, ...]] = (
        *("learning_rate", "learning_rate_init", "power_t", "shuffle", "momentum"),
        *("nesterovs_momentum", "beta_1", "beta_2", "epsilon", "n_iter_no_change", "max_fun"),
    )
    _private_state: ClassVar[tuple[str, ...]] = (*Validated._private_state, "_layers")

    def _ignored_settings(self) -> list[str]:
        unused_batch = self.batch_size != "auto" and self._is_auto()
        return super()._ignored_settings() + ["batch_size"] * unused_batch

    def _options(self, rows: int, *, validated: bool) -> dict[str, Any]:
        options = super()._options(rows, validated=validated)
        if not self._is_auto():
            # Left to themselves, solvers with no full gradient would run to the limit.
            return options | {"tol": TEXTBOOK_TOL if self.tol is None else options["tol"]}
        options["batch"] = None
        is_limited = self.max_iter or self.max_time or self.early_stopping or validated
        if self.tol is None and is_limited:
            options["tol"] = DEFAULT_TOL
        elif self.tol is None:
            options.update(tol=0.0, passes=float(max(PLANNED_PASSES, PLANNED_ROWS // rows)))
        return options

    def _config(self, job: Job) -> dict[str, Any]:
        if job.partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        rows = len(job.train)
        holds_out = self.early_stopping and job.validation is None
        if holds_out and rows * self.validation_fraction < 1:
            raise ValueError(
                "The validation set is too small. Give more samples, or raise validation_fraction."
            )
        batch_weight = job.train.total_weight() * min(SKLEARN_BATCH, rows) / rows
        return {
            "kind": "mlp",
            "hidden": [int(width) for width in np.ravel(self.hidden_layer_sizes)],
            "activation": self.activation,
            "l2": float(self.alpha) / batch_weight,
            "dropout": float(self.dropout),
            "holdout": float(self.validation_fraction) if holds_out else 0.0,
        }

    def _keep(self, model: _asvrg.Model) -> None:
        super()._keep(model)
        for name in ("_layers", "coefs_", "intercepts_"):
            self.__dict__.pop(name, None)
        self.n_layers_, self.n_outputs_ = np.size(self.hidden_layer_sizes) + 2, model.outputs()
        self.out_activation_ = OUTPUT_ACTIVATIONS.get(model.loss(), model.loss())

    def _record(self, job: Job, report: Report) -> None:
        super()._record(job, report)
        losses = self.validation_loss_curve_
        self.best_loss_ = None if losses else min(self.loss_curve_)
        self.validation_scores_ = self._extended_scores(report.get("validation_scores", [])) or None
        self.best_validation_score_ = max(self.validation_scores_ or [], default=None)

    def _extended_scores(self, scores: list[tuple[float, float]]) -> list[float]:
        """The scores so far, then for each pass the first that was taken at its end or later."""
        earlier = getattr(self, "validation_scores_", None) or []
        if not scores:
            return earlier
        passes, values = np.transpose(scores)
        taken = np.searchsorted(passes, np.arange(self.n_iter_) + 1 - 1e-6)
        return [*earlier, *values.take(taken, mode="clip").tolist()]

    @cached_property
    def _layers(self) -> tuple[list[Array], list[Array]]:
        """The weights and biases for inputs and outputs that are not centred."""
        self._require_fitted()
        parts = self._model.parts()
        weights = [layer[0] for layer in parts["layers"]]
        biases = [layer[1] for layer in parts["layers"]]
        biases[0] = biases[0] - parts["input_offset"] @ weights[0]
        biases[-1] = biases[-1] + parts["output_offset"]
        return [w.astype(self._dtype) for w in weights], [b.astype(self._dtype) for b in biases]

    @cached_property
    def coefs_(self) -> list[Array]:
        """For each layer, a matrix of weights with a row for each input."""
        return [weights.copy() for weights in self._layers[0]]

    @cached_property
    def intercepts_(self) -> list[Array]:
        """For each layer, its biases."""
        return [biases.copy() for biases in self._layers[1]]

    def _current_model(self) -> _asvrg.Model:
        # The extension's model is centred, and so more exact. It serves until the user edits ours.
        shown = [
            (vars(self)[name], i)
            for i, name in enumerate(("coefs_", "intercepts_"))
            if name in vars(self)
        ]
        if all(_equal(arrays, self._layers[i]) for arrays, i in shown):
            return self._model
        pairs = zip(self.coefs_, self.intercepts_, strict=True)
        layers = [(contiguous(w, np.float32), contiguous(b, np.float32)) for w, b in pairs]
        parts = self._model.parts()
        parts["input_offset"][:] = parts["output_offset"][:] = 0
        return _asvrg.Model({**parts, "layers": layers})


def _equal(these: list[Array], those: list[Array]) -> bool:
    return len(these) == len(those) and all(map(np.array_equal, these, those))


@dataclass(repr=False, eq=False)
class MLPClassifier(_MLP, ProbabilisticClassifier):
    """A neural network for classes or for several labels at once, as in scikit-learn.

    It minimises the mean log loss + `alpha` / min(200, n) · ‖weights‖² / 2.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
    alpha : float, default=1e-4
    dropout : float, default=0.0
        The chance that a hidden unit is left out of a row's gradient.
    class_weight : dict, "balanced" or None, default=None
    early_stopping : bool, default=False
        Whether to hold out `validation_fraction` of the rows, and keep the weights that suit them.
    validation_fraction : float, default=0.1
    batch_size : int or "auto", default="auto"
        The rows in an update of a textbook solver.

    Attributes
    ----------
    coefs_, intercepts_, classes_, loss_, loss_curve_, validation_loss_curve_, n_iter_, report_
    validation_scores_, best_validation_score_
        The accuracy on the validation rows after each pass, and the highest.
    """

    _least_classes: ClassVar[int] = 1


@dataclass(repr=False, eq=False)
class MLPRegressor(_MLP, Regressor):
    """A neural network for one or more real targets, as in scikit-learn.

    It minimises the mean loss + `alpha` / min(200, n) · ‖weights‖² / 2.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
        Half the squared error, or half the Poisson deviance.
    hidden_layer_sizes, activation, alpha, dropout, early_stopping, validation_fraction, batch_size
        As for `MLPClassifier`.

    Attributes
    ----------
    coefs_, intercepts_, loss_, loss_curve_, validation_loss_curve_, n_iter_, report_
    """

    loss: str = field(default="squared_error", kw_only=True)

    _rules: ClassVar[Mapping[str, Rule]] = {**RULES, "loss": one_of("squared_error", "poisson")}

    def _task(self) -> str:
        return "poisson" if self.loss == "poisson" else "regression"
