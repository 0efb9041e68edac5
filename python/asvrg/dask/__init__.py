"""The estimators, for Dask arrays and data frames. They train on the current `Client`'s workers.

`pip install 'asvrg[dask]'` brings what this module needs.
"""

from asvrg.dask._estimators import (
    ElasticNet,
    FMClassifier,
    FMRegressor,
    Lasso,
    LinearSVC,
    LogisticRegression,
    MLPClassifier,
    MLPRegressor,
    Ridge,
)

__all__ = [
    "ElasticNet",
    "FMClassifier",
    "FMRegressor",
    "Lasso",
    "LinearSVC",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "Ridge",
]
