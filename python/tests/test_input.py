"""Every layout gives the same model, nothing is copied or changed, and bad input is refused."""

import tracemalloc

import asvrg
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model


def wide_indices(X):
    rows = sparse.csr_array(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


def repeated_entries(X):
    halves = sparse.csr_array(X / 2)
    parts = np.repeat(halves.data, 2), np.repeat(halves.indices, 2), 2 * halves.indptr
    return sparse.csr_array(parts, X.shape)


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    **{t: lambda X, t=t: X.astype(t) for t in (">f8", "f4", "f2", "i8", "i1", "u1", "O")},
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo of integers": lambda X: sparse.coo_array(X.astype(int)),
    "64-bit indices": wide_indices,
    "repeated entries": repeated_entries,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(form, rng):
    X = np.maximum(rng.integers(-5, 9, (300, 6)), 0).astype(float)
    y = X @ rng.normal(size=6) + rng.normal(size=300)
    given = FORMS[form](X)
    model = asvrg.Ridge(tol=1e-8, random_state=0).fit(given, y)
    assert_allclose(model.predict(given), linear_model.Ridge().fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "kind", [asvrg.MLPClassifier, asvrg.LogisticRegression, asvrg.FMClassifier]
)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_read_only_float32_is_not_copied(kind, is_sparse, rng, tmp_path):
    np.save(tmp_path / "X.npy", rng.random((1000, 500), dtype=np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    size, y = X.nbytes, X[:, 0] > 0.5
    if is_sparse:
        X = sparse.csr_array(X)
        X.data.flags.writeable = X.indices.flags.writeable = X.indptr.flags.writeable = False
    tracemalloc.start()
    try:
        kind(max_iter=1, tol=0, random_state=0).fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size / 4


def test_unsorted_sparse_rows_are_left_unsorted():
    X = sparse.csr_array((np.float32([1, 2, 3, 4]), [1, 0, 1, 1], [0, 2, 4]), (2, 2))
    asvrg.Ridge(random_state=0).fit(X, [0, 1]).predict(X)
    assert (X.indices.tolist(), X.data.tolist()) == ([1, 0, 1, 1], [1, 2, 3, 4])


def test_names_and_text_labels_come_back(iris):
    X, y = (
        pd.DataFrame(iris[0], columns=list("abcd")),
        pd.Series(iris[1]).map(dict(enumerate("zyx"))),
    )
    model = asvrg.LogisticRegression(random_state=0).fit(X, y.astype("category"))
    assert_array_equal(model.feature_names_in_, X.columns)
    assert_array_equal(model.classes_, ["x", "y", "z"])
    assert (model.predict(X) == y).mean() > 0.96


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(("part", "value"), [("indices", -1), ("indices", 3), ("indptr", 9)])
def test_a_damaged_sparse_matrix_is_refused(dtype, part, value):
    X = sparse.csr_array(np.eye(3))
    setattr(X, part, getattr(X, part).astype(dtype))
    getattr(X, part)[1] = value
    with pytest.raises(ValueError, match=r"index|offsets"):
        asvrg.Ridge(random_state=0).fit(X, [1, 2, 3])
    for y in ([1, 2, 3], np.eye(3)):
        with pytest.raises(ValueError, match=r"index|offsets"):
            asvrg.Ridge().fit(np.eye(3), y).predict(X)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (asvrg.LinearSVC(loss="hinge"), "squared_hinge"),
        (asvrg.LinearSVC(multi_class="crammer_singer"), "ovr"),
        (asvrg.LogisticRegression(multi_class="ovr"), "OneVsRestClassifier"),
        (asvrg.LogisticRegression(C=2, alpha=2), "not both"),
        (asvrg.LogisticRegression(C=0), "'C'"),
        (asvrg.LogisticRegression(class_weight={"0": 2}), "not in class_weight"),
        (asvrg.Ridge(solver="newton"), "'solver'"),
        (asvrg.Ridge(n_jobs=0), "'n_jobs'"),
        (asvrg.Ridge(n_jobs=10**6), "threads"),
        (asvrg.Ridge(random_state=-1), "'random_state'"),
        (asvrg.Ridge(solver="sgd", step=1e3), "diverged"),
        (asvrg.Lasso(alpha=np.nan), "'alpha'"),
        (asvrg.MLPClassifier((10, 0)), "'hidden_layer_sizes'"),
        (asvrg.MLPClassifier((10**9, 10**9)), "model size"),
        (asvrg.MLPClassifier(max_iter="200"), "'max_iter'"),
        (asvrg.FMRegressor(rank=10**30), "'rank'"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(estimator, message, iris):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*iris)


@pytest.mark.parametrize("kind", [asvrg.MLPRegressor, asvrg.Ridge, asvrg.FMRegressor])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_bad_values_are_refused(kind, form, value):
    with pytest.raises(ValueError, match="row"):
        kind().fit(form([[1.0], [value], [2.0]]), [1, 2, 3])


@pytest.mark.parametrize("kind", [asvrg.MLPRegressor, asvrg.Ridge, asvrg.FMRegressor])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_nan_is_refused_in_a_prediction_and_in_a_batch(kind, form):
    model = kind().partial_fit(form([[1.0, 0], [2, 0]]), [1, 2])
    for call in (model.predict, lambda X: model.partial_fit(X, [1, 2])):
        with pytest.raises(ValueError, match="row 2"):
            call(form([[1, 0], [1, np.nan]]))


@pytest.mark.parametrize(
    "labels",
    [
        np.int8([-128, 127]),
        np.uint64([2**64 - 1, 2**64 - 2]),
        np.int64([-(2**63), 2**63 - 1]),
        np.float32([-1, 1]),
        np.array([True, False]),
    ],
    ids=str,
)
def test_labels_keep_their_values_and_type(labels):
    X, y = np.tile(np.eye(2), (50, 1)), np.tile(labels, 50)
    assert_array_equal(asvrg.LogisticRegression().fit(X, y).predict(X), y, strict=True)
