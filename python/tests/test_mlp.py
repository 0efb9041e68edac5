"""The networks: their objective, their attributes and what they add to scikit-learn's."""

import asvrg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import log_loss, recall_score


def forward(model, X):
    for weights, bias in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        X = np.maximum(X @ weights + bias, 0)
    return X @ model.coefs_[-1] + model.intercepts_[-1]


def test_the_attributes_are_the_network(diabetes):
    X, y = 10 * diabetes[0] + 50, diabetes[1]
    model = asvrg.MLPRegressor((8, 5), max_iter=12, tol=0, random_state=0).fit(X, y)
    assert (model.n_layers_, model.n_outputs_, model.out_activation_) == (4, 1, "identity")
    assert len(model.loss_curve_) == model.n_iter_ == 12
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    before = model.predict(X)
    assert_allclose(before, forward(model, X)[:, 0], rtol=1e-4)
    model.coefs_[-1][:] *= 2
    assert_allclose(model.predict(X), forward(model, X)[:, 0], atol=0.01)
    assert not np.allclose(model.predict(X), before)


@pytest.mark.parametrize("rows", [150, 442])
def test_alpha_is_divided_by_scikit_learns_batch(rows, diabetes):
    X, y = diabetes[0][:rows], diabetes[1][:rows]
    model = asvrg.MLPRegressor((), "identity", alpha=40, tol=1e-6, random_state=0).fit(X, y)
    ridge = linear_model.Ridge(40 * rows / min(200, rows)).fit(X, y)
    assert_allclose(model.coefs_[0][:, 0], ridge.coef_, atol=0.02)


def test_a_validation_set_gives_both_curves_and_the_best_weights(digits):
    X, y = digits
    model = asvrg.MLPClassifier(32, dropout=0.2, random_state=0)
    model.fit(X[:1200], y[:1200], X_val=X[1200:], y_val=y[1200:])
    loss = log_loss(y[1200:], model.predict_proba(X[1200:]))
    assert model.report_["stop_reason"] == "early_stopping"
    assert model.report_["validation_loss"] == pytest.approx(loss, rel=1e-4)
    assert len(model.validation_loss_curve_) == len(model.loss_curve_)
    assert min(model.validation_loss_curve_) == pytest.approx(loss, rel=0.1)
    assert model.score(X[1200:], y[1200:]) > 0.9


def test_class_weight_finds_a_rare_class(rng):
    y = np.arange(2000) < 100
    X = rng.normal(size=(2000, 1)) + y[:, None]
    plain, balanced = (
        asvrg.MLPClassifier(8, class_weight=weight, random_state=0).fit(X, y).predict(X)
        for weight in (None, "balanced")
    )
    # The best balanced rule has a recall of Φ(1/2) = 0.69.
    assert recall_score(y, plain) < 0.1
    assert recall_score(y, balanced) == pytest.approx(0.69, abs=0.12)


def test_several_labels_at_once(rng):
    X = rng.normal(size=(400, 3))
    y = (X > 0).astype(int)
    model = asvrg.MLPClassifier(16, random_state=0).fit(X, y)
    assert model.predict_proba(X).shape == (400, 3)
    assert model.score(X, y) > 0.97


def test_the_poisson_loss_predicts_rates(rng):
    X = rng.uniform(size=(500, 1))
    y = rng.poisson(np.exp(1 + X[:, 0]))
    model = asvrg.MLPRegressor(1, "identity", loss="poisson", alpha=0, tol=1e-6, random_state=0)
    expected = linear_model.PoissonRegressor(alpha=0, tol=1e-8).fit(X, y).predict(X)
    assert_allclose(model.fit(X, y).predict(X), expected, rtol=1e-3)


def test_scikit_learns_optimiser_settings_warn_once_and_change_nothing(iris):
    with pytest.warns(
        asvrg.IgnoredParameterWarning, match="lbfgs.*learning_rate_init, beta_1"
    ) as w:
        model = asvrg.MLPClassifier(5, solver="lbfgs", learning_rate_init=1, beta_1=0.5)
        model.set_params(random_state=0).fit(*iris)
    assert len(w) == 1
    assert_array_equal(model.coefs_[0], asvrg.MLPClassifier(5, random_state=0).fit(*iris).coefs_[0])


def test_verbose_prints_progress(iris, capsys):
    asvrg.MLPClassifier(5, max_iter=20, tol=0, verbose=True, random_state=0).fit(*iris)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Iteration 0, loss = ")
    assert lines[-1].startswith("Stopped (pass limit) after ")


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("task", ["two classes", "three classes", "labels", "values"])
def test_validation_scores_are_accuracy_or_r_squared(task, form, rng):
    X, weights = rng.normal(size=(300, 3)), rng.exponential(size=100)
    noisy = X * [1, 2, 5] + rng.normal(size=X.shape)
    y = {"two classes": noisy[:, 0] > 0, "three classes": noisy.argmax(1), "labels": noisy > 0}
    X, y = form(X), y.get(task, noisy)
    kind = asvrg.MLPRegressor if task == "values" else asvrg.MLPClassifier
    # This solver ends on its last weights, which the last score is of.
    model = kind(4, solver="sgd", max_iter=6, tol=0, random_state=0)
    model.fit(X[100:], y[100:], X_val=X[:100], y_val=y[:100], sample_weight_val=weights)
    assert len(model.validation_scores_) == 6
    assert model.validation_scores_[-1] == pytest.approx(model.score(X[:100], y[:100], weights))
    assert model.best_validation_score_ == max(model.validation_scores_)


@pytest.mark.parametrize(("early", "reason"), [(False, "plateau"), (True, "early_stopping")])
def test_sgd_stops_on_tol(early, reason, cancer):
    model = asvrg.MLPClassifier(8, solver="sgd", tol=0.01, max_iter=3000, random_state=0)
    report = model.set_params(early_stopping=early).fit(*cancer).report_
    assert report["stop_reason"] == reason
    assert 10 < model.n_iter_ < 200
    assert model.score(*cancer) > 0.95
    if early:
        assert report["validation_loss"] == min(r["validation_loss"] for r in report["trace"])


def test_one_class_is_always_predicted(iris):
    model = asvrg.MLPClassifier(3, random_state=0).fit(iris[0], ["only"] * 150)
    assert set(model.predict(1e3 * iris[0])) == {"only"}
    assert_array_equal(model.predict_proba(iris[0]), np.ones((150, 1)))


def test_the_same_values_give_the_same_network_in_either_precision():
    X = np.random.default_rng(0).normal(3, 2, size=(300, 6)).astype(np.float32)
    y = X[:, 0] * X[:, 1]
    single, double = (
        asvrg.MLPRegressor(hidden_layer_sizes=8, max_iter=100, tol=0, random_state=0)
        .fit(rows, y)
        .predict(rows)
        for rows in (X, X.astype(np.float64))
    )
    np.testing.assert_allclose(single, double, atol=1e-4)
