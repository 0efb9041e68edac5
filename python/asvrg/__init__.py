"""scikit-learn estimators and a finite-sum minimiser that train on all CPU cores."""

from importlib import import_module
from typing import TYPE_CHECKING

from asvrg import theory
from asvrg._asvrg import VERSION

__version__ = VERSION
__all__ = [
    "ElasticNet",
    "FMClassifier",
    "FMRegressor",
    "IgnoredParameterWarning",
    "Lasso",
    "LinearSVC",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "MatrixFactorization",
    "Ridge",
    "load",
    "load_svmlight_file",
    "minimize",
    "theory",
]

if TYPE_CHECKING:
    from asvrg._fm import FMClassifier, FMRegressor
    from asvrg._libsvm import load_svmlight_file
    from asvrg._linear_classifiers import LinearSVC, LogisticRegression
    from asvrg._linear_regressors import ElasticNet, Lasso, Ridge
    from asvrg._load import load
    from asvrg._minimize import minimize
    from asvrg._mlp import MLPClassifier, MLPRegressor
    from asvrg._parameters import IgnoredParameterWarning
    from asvrg._recommender import MatrixFactorization
else:
    # `_load` imports every estimator.
    _MODULES = ("parameters", "load", "libsvm", "minimize")

    # Importing scikit-learn takes a second, which the `asvrg` command should not have to wait for.
    def __getattr__(name):
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"asvrg._{module}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module 'asvrg' has no attribute {name!r}")

    def __dir__():
        return __all__
