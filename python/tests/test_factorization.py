"""Factorization machines and matrix factorization."""

import asvrg
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score


def test_the_attributes_are_the_model_and_it_finds_an_interaction(rng):
    X = rng.normal(2, 1, size=(1000, 4))
    y = (X[:, 0] - 2) * (X[:, 1] - 2)
    model = asvrg.FMRegressor(rank=2, random_state=0).fit(X, y)
    centred, factors = X - model.offset_, model.factors_[0]
    pairs = np.einsum("nj,jk,nk->n", centred, np.triu(factors @ factors.T, 1), centred)
    assert_allclose(
        model.predict(X), model.intercept_ + centred @ model.coef_[0] + pairs, atol=1e-4
    )
    assert model.score(X, y) > 0.97


def test_missing_ratings_are_recovered(ratings):
    model = asvrg.MatrixFactorization(rank=4, random_state=0)
    assert cross_val_score(model, *ratings, cv=3).min() > 0.9


def test_an_unknown_id_leaves_the_mean_and_the_known_bias(ratings):
    model = asvrg.MatrixFactorization(rank=4, random_state=0).fit(*ratings)
    expected = model.intercept_ + np.array([model.coef_[0, 5], model.coef_[0, 60 + 7], 0])
    assert_allclose(model.predict([[5, 999], [999, 7], [-1, 999]]), expected, rtol=1e-6)


def test_recommend_ranks_what_the_user_has_not_rated(ratings):
    pairs, y = ratings[0][:1500], ratings[1][:1500]
    frame = pd.DataFrame({"user": pairs[:, 0], "film": [f"f{item}" for item in pairs[:, 1]]})
    model = asvrg.MatrixFactorization(rank=4, random_state=0).fit(frame, y)
    unseen = sorted(set(frame.film) - set(frame.film[frame.user == 3]))
    predicted = model.predict(pd.DataFrame({"user": 3, "film": unseen}))
    items, scores = model.recommend(3, n=5, seen=frame)
    assert_array_equal(items, np.array(unseen)[np.argsort(-predicted)[:5]])
    assert_allclose(scores, np.sort(predicted)[::-1][:5])
    assert_array_equal(model.recommend("3", n=4, seen=frame, exclude=items[:1])[0], items[1:])
    assert len(model.recommend(3, n=99)[0]) == 40


def test_partial_fit_admits_new_users(ratings):
    pairs, y = ratings
    is_new = pairs[:, 0] < 5
    model = asvrg.MatrixFactorization(rank=4, random_state=0).fit(pairs[~is_new], y[~is_new])
    for _ in range(60):
        model.partial_fit(pairs, y)
    assert len(model.users_) == 60
    assert model.score(pairs[is_new], y[is_new]) > 0.8
    assert len(model.recommend(0, seen=pairs)[0]) == 0


@pytest.mark.parametrize("pairs", [[[1, 2, 3]], [[1, np.nan]], [[1.5, 2]], [["a", None]], [1, 2]])
def test_bad_pairs_are_refused(pairs):
    with pytest.raises(ValueError, match=r"X|Ids"):
        asvrg.MatrixFactorization().fit(pairs, [1.0])
