"""The convex estimators against scikit-learn's, tightly converged."""

import warnings

import asvrg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning


def reference(name, settings, *data):
    kind = getattr(linear_model, name, None) or getattr(svm, name)
    if name == "LogisticRegression":
        solver = "saga" if "l1_ratio" in settings else "newton-cholesky"
        settings = {"solver": solver, **settings}
        if solver == "saga" and "penalty" in kind().get_params():
            settings["penalty"] = "elasticnet"
    with warnings.catch_warnings(action="ignore"):
        return kind(tol=1e-10, max_iter=20_000, random_state=0, **settings).fit(*data)


def assert_same_weights(ours, theirs, share):
    assert ours.coef_.shape == theirs.coef_.shape
    size = np.abs(theirs.coef_).max()
    assert_allclose(ours.coef_, theirs.coef_, rtol=0, atol=share * size)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=0, atol=3 * share * size)


CASES = [
    ("LogisticRegression", "cancer", {}),
    ("LogisticRegression", "iris", {"C": 10, "class_weight": {0: 3, 1: 0.5}}),
    ("LogisticRegression", "iris", {"fit_intercept": False}),
    ("LogisticRegression", "cancer", {"C": 0.03, "l1_ratio": 0.5}),
    ("LinearSVC", "cancer", {"C": 0.1}),
    ("LinearSVC", "cancer", {"C": 0.02, "penalty": "l1"}),
    ("LinearSVC", "iris", {"intercept_scaling": 0.3}),
    ("LinearSVC", "iris", {"class_weight": {0: 0.2, 2: 4}}),
    ("Ridge", "diabetes", {}),
    ("Ridge", "diabetes", {"alpha": 300, "positive": True}),
    ("Lasso", "diabetes", {}),
    ("ElasticNet", "diabetes", {"alpha": 2, "l1_ratio": 0.8, "fit_intercept": False}),
]


@pytest.mark.parametrize(("name", "table", "settings"), CASES)
@pytest.mark.parametrize("weighted", [False, True])
def test_weights_match(name, table, settings, weighted, rng, request):
    X, y = request.getfixturevalue(table)
    data = X, y, rng.exponential(3, len(y)) if weighted else None
    theirs = reference(name, settings, *data)
    ours = getattr(asvrg, name)(random_state=0, **settings)
    assert_same_weights(ours.fit(*data), theirs, 5e-3)
    assert_same_weights(ours.set_params(tol=1e-9).fit(*data), theirs, 1e-5)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_liblinear_penalises_the_intercept(cancer):
    settings = {"solver": "liblinear", "C": 0.01, "intercept_scaling": 0.5}
    with pytest.warns(asvrg.IgnoredParameterWarning):
        ours = asvrg.LogisticRegression(tol=1e-9, random_state=0, **settings).fit(*cancer)
    assert_same_weights(ours, reference("LogisticRegression", settings, *cancer), 1e-5)


def test_both_spellings_of_the_penalty_agree(cancer):
    old = asvrg.LogisticRegression("l1", C=0.25, random_state=0).fit(*cancer)
    new = asvrg.LogisticRegression(alpha=4, l1_ratio=1, random_state=0).fit(*cancer)
    assert_array_equal(old.coef_, new.coef_)
    assert 0 < np.count_nonzero(new.coef_) < 20


@pytest.mark.parametrize("alpha", [5.0, [1.0, 400.0]])
def test_several_targets(alpha, diabetes):
    X, y = diabetes
    targets = np.column_stack([y, 50 * X[:, 0] - y])
    ours = asvrg.Ridge(alpha, tol=1e-9, random_state=0).fit(X, targets)
    assert_same_weights(ours, linear_model.Ridge(np.array(alpha, ndmin=1)).fit(X, targets), 1e-6)


def test_predictions_follow_the_coefficients(rng):
    X = sparse.random(200, 500, density=0.02, format="csr", random_state=0, dtype=np.float32)
    model = asvrg.LogisticRegression(random_state=0).fit(X.astype(float), rng.integers(3, size=200))
    model.coef_[1] *= 5
    model.intercept_ = np.array([1.0, 0.0, -1.0])
    scores = X @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), scores)
    assert_allclose(model.decision_function(X[:2]), scores[:2])
    assert_allclose(model.predict_proba(X), np.exp(scores) / np.exp(scores).sum(1, keepdims=True))


def test_a_warm_start_has_less_to_do(cancer):
    model = asvrg.LogisticRegression(warm_start=True, random_state=0).fit(*cancer)
    passes, coef = model.n_iter_[0], model.coef_
    assert model.fit(*cancer).n_iter_[0] < passes
    assert_allclose(model.coef_, coef, atol=2e-3)


def test_a_fit_that_is_cut_short_says_how_far_off_it_is(cancer):
    with pytest.warns(ConvergenceWarning, match=r"max_iter after 5 passes.*gradient norm = \d"):
        assert asvrg.LogisticRegression(max_iter=5, random_state=0).fit(*cancer).n_iter_ == 5


@pytest.mark.parametrize("kind", [asvrg.LogisticRegression, asvrg.LinearSVC])
def test_no_passes_leave_the_start(kind, iris):
    with pytest.warns(ConvergenceWarning):
        model = kind(max_iter=0).fit(*iris)
    assert model.n_iter_ == 0
    assert_array_equal(model.decision_function(iris[0]), np.zeros((150, 3)))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("outputs", [1, 5])
def test_many_rows_are_predicted_as_numpy_would(dtype, outputs, rng):
    X = rng.integers(9, size=(9001, 101)).astype(dtype)
    model = asvrg.Ridge(n_jobs=2).fit(X[:300], rng.normal(size=(300, outputs)))
    expected = X.astype(float) @ model.coef_.T + model.intercept_
    for rows in (X, sparse.csr_array(X)):
        assert_allclose(model.predict(rows), expected, atol=50 * np.finfo(model.coef_.dtype).eps)
