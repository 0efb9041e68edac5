"""Tests of the installed package. From the repository's root:

pip install . -r python/tests/requirements.txt && pytest
"""

from typing import Any

import numpy as np
import pytest
from sklearn import datasets
from sklearn.preprocessing import scale


def _standardised(name: str) -> tuple[Any, Any]:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), y


@pytest.fixture
def iris() -> tuple[Any, Any]:
    return _standardised("iris")


@pytest.fixture
def cancer() -> tuple[Any, Any]:
    return _standardised("breast_cancer")


@pytest.fixture
def diabetes() -> tuple[Any, Any]:
    return _standardised("diabetes")


@pytest.fixture
def digits() -> tuple[Any, Any]:
    X, y = datasets.load_digits(return_X_y=True)
    return X / 16, y


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(0)


@pytest.fixture
def ratings(rng: np.random.Generator) -> tuple[Any, Any]:
    """All pairs of 60 users and 40 items in random order, rated at rank 2 without noise."""
    truth = 3 + rng.normal(size=(60, 2)) @ rng.normal(size=(2, 40))
    users, items = np.divmod(rng.permutation(truth.size), 40)
    return np.column_stack([users, items]), truth[users, items]
