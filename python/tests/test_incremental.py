"""partial_fit and warm_start."""

import pickle

import asvrg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone

CLASSIFIERS = [
    asvrg.MLPClassifier(32),
    asvrg.LogisticRegression(),
    asvrg.LinearSVC(),
    asvrg.FMClassifier(2),
]


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize(("batch", "seen"), [(600, 1200), (100, 1200), (1, 600)])
def test_batches_add_up_to_a_good_classifier(estimator, batch, seen, digits, rng):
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


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
def test_a_pickle_holds_no_rows_and_carries_on_exactly(estimator, rng):
    X, y = rng.normal(size=(40, 3)), np.arange(40) // 20
    model = clone(estimator).set_params(random_state=0)
    # The first batch is of one class.
    for rows in np.arange(40).reshape(-1, 10):
        model.partial_fit(X[rows], y[rows], classes=[0, 1])
    pickled = pickle.dumps(model)
    assert not any(value.tobytes() in pickled for value in X.ravel())
    assert_array_equal(
        pickle.loads(pickled).partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X)
    )
    assert (
        model.report_["objective"] == pickle.loads(pickled).partial_fit(X, y).report_["objective"]
    )


def test_a_recommender_does_not_grow_with_its_ratings(ratings):
    pairs, y = ratings
    few, many = (
        asvrg.MatrixFactorization(2, max_iter=1, tol=0).fit(pairs[:n], y[:n]) for n in (600, 2400)
    )
    assert len(pickle.dumps(many)) < len(pickle.dumps(few)) + 1000


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_stream_nears_the_penalised_and_weighted_optimum(form, rng):
    X = rng.normal(size=(8000, 4)) * [1, 3, 0.5, 1] * (rng.random((8000, 4)) < 0.5)
    y = X @ [1, -0.5, 2, 0] + rng.logistic(size=8000) > 0
    settings = {"class_weight": {False: 1, True: 3}}
    ours = asvrg.LogisticRegression(**settings, random_state=0)
    lasso = asvrg.Lasso(0.1, random_state=0)
    for rows in np.arange(8000).reshape(-1, 200):
        lasso.partial_fit(form(X[rows]), X[rows] @ [1, -0.5, 2, 0])
        ours.partial_fit(form(X[rows]), y[rows], classes=[False, True])
    theirs = linear_model.LogisticRegression(**settings).fit(X, y)
    # Unweighted, the probabilities would be 0.2 off.
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.04
    assert_allclose(
        lasso.coef_, linear_model.Lasso(0.1).fit(X, X @ [1, -0.5, 2, 0]).coef_, atol=0.1
    )


@pytest.mark.parametrize(
    "estimator", [asvrg.MLPRegressor(16), asvrg.Ridge(1e-6), asvrg.FMRegressor(2)], ids=repr
)
def test_misleading_first_rows_are_got_over(estimator, rng):
    X = rng.normal(size=(600, 3)) * [1e4, 1, 0] + [0, 2020, 7]
    X[:10, 0] *= 1e-6
    y = 1e6 + X @ [1e-4, 1, 0]
    model = clone(estimator).set_params(random_state=0)
    for row in range(400):
        model.partial_fit(X[[row]], y[[row]])
    assert model.score(X[400:], y[400:]) > 0.9


def test_a_row_is_weighed_against_those_of_other_batches():
    model = asvrg.LogisticRegression()
    for label in [0, 1] * 150:
        model.partial_fit([[0.0]], [label], classes=[0, 1], sample_weight=[1 + 2 * label])
    assert model.predict_proba([[0.0]])[0, 1] == pytest.approx(0.75, abs=0.02)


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


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
def test_a_pickle_may_arrive_in_unaligned_buffers(estimator, iris):
    model, buffers = clone(estimator).set_params(random_state=0), []
    model.partial_fit(*iris, classes=range(3))
    pickled = pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    shifted = [memoryview(b"\0" + bytes(buffer.raw()))[1:] for buffer in buffers]
    arrived = pickle.loads(pickled, buffers=shifted)
    assert_array_equal(
        arrived.partial_fit(*iris).predict(iris[0]), model.partial_fit(*iris).predict(iris[0])
    )
