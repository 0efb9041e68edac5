"""scikit-learn's estimator checks, with no failure declared, and its meta-estimators."""

import pickle

import asvrg
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

ESTIMATORS = [
    asvrg.MLPClassifier(),
    asvrg.MLPRegressor(),
    asvrg.LogisticRegression(),
    asvrg.LinearSVC(),
    asvrg.Ridge(),
    asvrg.Lasso(),
    asvrg.ElasticNet(),
    asvrg.FMClassifier(),
    asvrg.FMRegressor(),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings(
    "ignore:.*sparse matrix for nan", "ignore::scipy.sparse.SparseEfficiencyWarning"
)
@pytest.mark.filterwarnings("ignore::asvrg.IgnoredParameterWarning")
@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_seed_repeats_on_two_threads_and_survives_pickling(estimator, cancer):
    X, y = cancer
    first, second = (
        clone(estimator).set_params(random_state=3, n_jobs=2, max_iter=8, tol=0).fit(X, y)
        for _ in range(2)
    )
    assert first.report_["threads"] == 2
    assert first.report_["objective"] == second.report_["objective"]
    assert_array_equal(pickle.loads(pickle.dumps(first)).predict(X), second.predict(X))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_parallel_grid_search_agrees_with_scikit_learn(cancer):
    def scores(estimator, n_jobs):
        grid = {"logisticregression__C": [0.01, 1.0]}
        pipeline = make_pipeline(StandardScaler(), estimator)
        search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, n_jobs=n_jobs)
        return search.fit(*cancer).cv_results_["mean_test_score"]

    reference = linear_model.LogisticRegression(tol=1e-10, max_iter=10_000)
    expected = scores(reference, 1)
    assert_allclose(scores(asvrg.LogisticRegression(random_state=0), 2), expected, rtol=2e-3)
