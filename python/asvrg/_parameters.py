"""What each parameter may be, and the solver's options that follow from them.

A name means the same in every estimator and in `minimize`, so one table serves them all.
"""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from asvrg import _asvrg

VARIANCE_REDUCED = ("asvrg-wild", "asvrg-atom", "svrg")
SOLVERS = ("auto", *VARIANCE_REDUCED, "hogwild", "sgd")
SKLEARN_SOLVERS = (
    *("adam", "lbfgs", "liblinear", "newton-cg", "newton-cd", "newton-cd-gram", "newton-cholesky"),
    *("sag", "saga", "svd", "cholesky", "lsqr", "sparse_cg"),
)


class IgnoredParameterWarning(UserWarning):
    """A parameter was set that steers only scikit-learn's own optimisers."""


class Rule(NamedTuple):
    """A test of a value, and what it asks for in words."""

    holds: Callable[[Any], bool]
    expected: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.holds(value) or other.holds(value),
            f"{self.expected}, or {other.expected}",
        )

    def check(self, name: str, value: object) -> None:
        if not self.holds(value):
            raise ValueError(f"The {name!r} parameter must be {self.expected}. Got {value!r}.")


def one_of(*choices: str) -> Rule:
    return Rule(lambda v: isinstance(v, str) and v in choices, " or ".join(map(repr, choices)))


def _number(holds: Callable[[Any], bool], expected: str) -> Rule:
    return Rule(lambda value: isinstance(value, Real) and holds(value), expected)


def _whole(least: int, expected: str) -> Rule:
    return _number(
        lambda value: isinstance(value, Integral) and least <= int(value) < 2**63, expected
    )


def _each(rule: Rule) -> Rule:
    """A value, or a flat sequence of them."""
    return Rule(
        lambda values: all(map(rule.holds, np.atleast_1d(np.asarray(values, dtype=object)))),
        f"{rule.expected}, or a sequence of such",
    )


NONE = Rule(lambda value: value is None, "None")
FLAG = Rule(lambda value: isinstance(value, bool | np.bool_), "True or False")
COUNT = _whole(1, "a positive integer")
POSITIVE = _number(lambda value: 0 < value < math.inf, "a positive number")
NON_NEGATIVE = _number(lambda value: 0 <= value < math.inf, "a finite number, 0 or more")
SHARE = _number(lambda value: 0 <= value < 1, "at least 0 and below 1")
RATIO = _number(lambda value: 0 <= value <= 1, "from 0 to 1")
PER_TARGET = _each(NON_NEGATIVE)
_GENERATOR = Rule(
    lambda value: isinstance(value, np.random.RandomState | np.random.Generator),
    "a RandomState or Generator",
)

RULES: Mapping[str, Rule] = {
    "solver": one_of(*SOLVERS) | Rule(one_of(*SKLEARN_SOLVERS).holds, "one of scikit-learn's"),
    "step": POSITIVE | one_of("theory") | NONE,
    "max_iter": POSITIVE | NONE,
    "max_time": POSITIVE | NONE,
    "tol": NON_NEGATIVE | NONE,
    "n_jobs": Rule(
        lambda v: isinstance(v, Integral) and 0 < abs(int(v)) < 2**31, "an integer but 0"
    )
    | NONE,
    "random_state": _whole(0, "an integer from 0") | _GENERATOR | NONE,
    "verbose": FLAG | _whole(0, "an integer from 0"),
    "warm_start": FLAG,
    "batch_size": COUNT | one_of("auto"),
    "class_weight": Rule(lambda v: isinstance(v, Mapping), "a dict") | one_of("balanced") | NONE,
    "alpha": NON_NEGATIVE,
    "C": _number(lambda value: value > 0, "above 0"),
    "l1_ratio": RATIO,
    "fit_intercept": FLAG,
    "intercept_scaling": POSITIVE,
    "positive": FLAG,
    "hidden_layer_sizes": _each(COUNT),
    "activation": one_of("relu", "tanh", "logistic", "identity"),
    "dropout": SHARE,
    "early_stopping": FLAG,
    "validation_fraction": SHARE,
    "rank": COUNT,
    "n_terms": COUNT,
    "epoch_length": COUNT | NONE,
    "simulate_workers": COUNT | NONE,
    "warm_passes": NON_NEGATIVE | NONE,
    "lipschitz": POSITIVE | NONE,
    "smooth": FLAG,
}


def check(values: Mapping[str, object], rules: Mapping[str, Rule] = RULES) -> None:
    """Refuse the first of `values` that has a rule and breaks it."""
    for name, value in values.items():
        if name in rules:
            rules[name].check(name, value)


def thread_count(n_jobs: int | None) -> int | None:
    """None lets the library take all cores, or fewer when the work is small."""
    RULES["n_jobs"].check("n_jobs", n_jobs)
    if n_jobs is None or n_jobs == -1:
        return None
    return int(n_jobs if n_jobs > 0 else max(1, _asvrg.available_threads() + 1 + n_jobs))


def _seed(random_state: Any) -> int | None:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7))
    return None if random_state is None else int(random_state)


def solver_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The extension's options for these checked parameters."""

    def plain(kind: type, name: str) -> Any:
        value = given.get(name)
        return kind(value) if isinstance(value, Real) else None

    return {
        "solver": given["solver"] if given["solver"] in SOLVERS else "auto",
        "threads": thread_count(given["n_jobs"]),
        "seed": _seed(given["random_state"]),
        "step": plain(float, "step"),
        "theory_step": given["step"] == "theory",
        "lipschitz": plain(float, "lipschitz"),
        "batch": plain(int, "batch_size"),
        "passes": plain(float, "max_iter"),
        "seconds": plain(float, "max_time"),
        "tol": plain(float, "tol"),
        "epoch_length": plain(int, "epoch_length"),
        "warm_passes": plain(float, "warm_passes"),
        "simulate_workers": plain(int, "simulate_workers"),
    }
