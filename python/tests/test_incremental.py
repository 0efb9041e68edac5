"""partial_fit and warm_start."""

import asvrg
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

CLASSIFIERS = [
    asvrg.MLPClassifier(32),
    asvrg.LogisticRegression(),
    asvrg.LinearSVC(),
    asvrg.FMClassifier(2),
]


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize(("batch", "seen"), [(600, 1200), (100, 1200), (1, 200)])
def test_batches_add_up_to_a_good_classifier(estimator, batch, seen, digits, rng):
    if batch == 1 and isinstance(estimator, asvrg.LinearSVC):
        pytest.xfail("the dual solver overshoots from a warm start")
    X, y = digits
    train, test = np.split(rng.permutation(len(y)), [1200])
    model = clone(estimator).set_params(random_state=0)
    for rows in np.tile(train[:seen], 3 if batch > 1 else 1).reshape(-1, batch):
        model.partial_fit(X[rows], y[rows], classes=range(10))
    assert model.score(X[test], y[test]) > (0.9 if batch > 1 else 0.8)


@pytest.mark.parametrize(
    "estimator",
    [asvrg.MLPRegressor(16), asvrg.Ridge(), asvrg.Lasso(), asvrg.FMRegressor(2)],
    ids=repr,
)
def test_batches_add_up_to_a_good_regressor(estimator, rng):
    X = rng.normal(size=(3000, 5)) * [1, 10, 100, 1, 1] + 20
    y = X @ [30, -3, 0.3, 30, 0] + rng.normal(0, 10, 3000)
    model = clone(estimator).set_params(random_state=0)
    for rows in np.arange(2500).reshape(-1, 50):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X[2500:], y[2500:]) > 0.93


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
def test_one_more_row_does_not_undo_a_fit(estimator, digits):
    X, y = digits[0][:600], digits[1][:600]
    model = clone(estimator).set_params(random_state=0, max_iter=30, tol=0).fit(X, y)
    before = model.score(X, y)
    assert model.partial_fit(X[:1], y[:1]).score(X, y) > before - 0.02


def test_a_warm_start_carries_on(digits):
    model = asvrg.MLPClassifier(16, max_iter=4, tol=0, warm_start=True, random_state=0)
    first = model.fit(*digits).loss_
    assert model.fit(*digits).loss_ < 0.8 * first
    assert len(model.loss_curve_) == 8


def test_a_refused_fit_leaves_the_model_as_it_was(iris):
    X, y = iris
    model = asvrg.LogisticRegression(random_state=0).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((4, 2), np.nan), ["a", "b", "a", "b"])
    with pytest.raises(ValueError, match="classes"):
        model.partial_fit(X, y + 1)
    assert_array_equal(model.predict(X), before)
