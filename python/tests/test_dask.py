"""`asvrg.dask`, on one cluster of two worker processes."""

import os
import pickle
import re
import signal
import subprocess
import sys
from pathlib import Path

import asvrg
import asvrg.dask
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from asvrg import _asvrg
from asvrg._data import Data
from asvrg.dask import _shards, _transport
from distributed import Client, LocalCluster
from scipy import sparse
from scipy.special import logsumexp
from sklearn import datasets, linear_model
from sklearn.base import clone
from sklearn.metrics import log_loss


@pytest.fixture(scope="module")
def client():
    local = dict(processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as it:
        yield it


def in_blocks(values, ends):
    """A Dask array whose blocks end at these rows."""
    blocks = [values[first:end] for first, end in zip([0, *ends], [*ends, None], strict=True)]
    return da.concatenate([da.from_delayed(dask.delayed(b), b.shape, meta=b[:0]) for b in blocks])


def placed(client, X, ends):
    """The same, with the first half of the blocks on one worker and the rest on the other."""
    blocks = [X[first:end] for first, end in zip([0, *ends], [*ends, None], strict=True)]
    workers, chunks = sorted(client.nthreads()), []
    for k, block in enumerate(blocks):
        place = dict(workers=workers[2 * k // len(blocks)], allow_other_workers=True)
        future = client.submit(pickle.loads, pickle.dumps(block), pure=False, **place)
        future.exception()
        chunks.append(da.from_delayed(future, block.shape, meta=block[:0]))
    return da.concatenate(chunks)


def by_label(X, y):
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def logistic_objective(model, X, y, l1_ratio=0.0, weights=None):
    scores = X @ model.coef_.T.astype(np.float64) + model.intercept_
    scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    penalty = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * np.sum(model.coef_**2) / 2
    return np.sum(losses if weights is None else weights * losses) + penalty


def clicks(rng, rows, columns):
    """Three one-hot fields, whose values have effects of their own and in pairs."""
    values = (rng.random((rows, 3)) ** 2 * columns).astype(int) + columns * np.arange(3)
    X = sparse.csr_matrix(
        (np.ones(values.size), values.ravel(), 3 * np.arange(rows + 1)), (rows, 3 * columns)
    )
    own, factors = rng.normal(size=(2, 3 * columns))[:, values]
    return X, (own.sum(1) + 2 * factors[:, 0] * factors[:, 1] > rng.logistic(size=rows)).astype(int)


def test_raw_columns_on_sorted_uneven_and_empty_blocks(client):
    X, y = by_label(*datasets.load_breast_cancer(return_X_y=True))
    exact = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    model = asvrg.dask.LogisticRegression().fit(
        placed(client, X, [0, 3, 212, 212, 213]), da.from_array(y, 100)
    )
    assert model.report_["shards"] == 2
    assert logistic_objective(model, X, y) == pytest.approx(logistic_objective(exact, X, y), 1e-4)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_sorted_sparse_blocks_reach_the_local_optimum(client, rng, l1_ratio):
    X, y = by_label(*clicks(rng, 12_000, 1000))
    local = asvrg.LogisticRegression(l1_ratio=l1_ratio, tol=1e-7).fit(X, y)
    blocks = placed(client, X, [int(np.sum(y == 0))])
    model = asvrg.dask.LogisticRegression(l1_ratio=l1_ratio).fit(blocks, y)
    objectives = [logistic_objective(m, X, y, l1_ratio) for m in (model, local)]
    assert objectives[0] == pytest.approx(objectives[1], 1e-4)
    assert np.mean((model.coef_ == 0) == (local.coef_ == 0)) > 0.99


@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet", "LinearSVC"])
def test_other_linear_models_equal_the_local_ones(client, name):
    X, y = by_label(*datasets.load_diabetes(return_X_y=True, scaled=False))
    y = (y > 140).astype(int) if name == "LinearSVC" else y
    local = getattr(asvrg, name)(tol=1e-9).fit(X, y)
    model = getattr(asvrg.dask, name)().fit(placed(client, X, [300]), y)
    np.testing.assert_allclose(model.coef_, local.coef_, rtol=1e-3, atol=1e-5)


def test_frames_with_text_labels_and_weights(client, rng, tmp_path):
    table = datasets.load_wine(as_frame=True).frame
    codes = table.pop("target").to_numpy()
    names, weights = list(table), rng.integers(0, 3, len(table)) * (np.arange(len(table)) > 40)
    table = table.assign(wine=np.array(["a", "b", "c"])[codes], weight=weights)
    frame = dd.from_pandas(table, npartitions=5)
    model = asvrg.dask.LogisticRegression(class_weight="balanced")
    model.fit(frame[names], frame["wine"].repartition(npartitions=2), frame["weight"].values)
    local = asvrg.LogisticRegression(class_weight="balanced", tol=1e-9)
    local.fit(table[names], table["wine"], weights)

    assert (list(model.classes_), list(model.feature_names_in_)) == (["a", "b", "c"], names)
    expected = local.predict_proba(table[names])
    np.testing.assert_allclose(model.predict_proba(frame[names]).compute(), expected, atol=1e-3)
    assert model.score(frame[names], frame["wine"]) == local.score(table[names], table["wine"])
    model.save(tmp_path / "model")
    loaded = asvrg.load(tmp_path / "model")
    assert type(loaded) is type(model.to_local()) is asvrg.LogisticRegression
    np.testing.assert_allclose(loaded.predict_proba(table[names]), expected, atol=1e-3)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_network_is_as_accurate_as_a_local_one(client, is_sorted):
    shape = dict(n_informative=12, n_redundant=4, n_classes=4, class_sep=2.0, flip_y=0)
    X, y = datasets.make_classification(30_000, 16, **shape, random_state=0)
    train, test = (X[:10_000], y[:10_000]), (X[10_000:], y[10_000:])
    local = asvrg.MLPClassifier(random_state=0).fit(*train)
    X, y = by_label(*train) if is_sorted else train
    model = asvrg.dask.MLPClassifier(random_state=0).fit(placed(client, X, [5000]), y)
    assert model.report_["shards"] == 2
    assert model.score(*test) > local.score(*test) - 0.003


def test_factorization_machine_is_as_good_as_a_local_one(client, rng):
    X, y = clicks(rng, 40_000, 50)
    settings = dict(rank=4, max_iter=16, tol=0, random_state=0)
    local = asvrg.FMClassifier(**settings).fit(X[:30_000], y[:30_000])
    model = asvrg.dask.FMClassifier(**settings).fit(placed(client, X[:30_000], [9000]), y[:30_000])
    losses = [log_loss(y[30_000:], m.predict_proba(X[30_000:])) for m in (model, local)]
    assert losses[0] < losses[1] + 0.005


def test_replies_merge_in_a_tree(client, diabetes, monkeypatch):
    monkeypatch.setattr(_shards, "SHARD_BYTES", 1)
    X, y = diabetes
    model = asvrg.dask.Ridge().fit(da.from_array(X, (25, 4)), da.from_array(y, 60))
    assert model.report_["shards"] == 18 > _transport.FAN_IN**2
    np.testing.assert_allclose(model.coef_, linear_model.Ridge().fit(X, y).coef_, rtol=1e-4)


def test_long_messages_take_their_own_way(client, rng):
    X, y = clicks(rng, 15_000, 10_000)
    model = asvrg.dask.LogisticRegression().fit(placed(client, X, [5000]), y)
    assert 8 * np.count_nonzero(model.coef_) > _transport.SHORT_BYTES
    objectives = [
        logistic_objective(m, X, y) for m in (model, asvrg.LogisticRegression().fit(X, y))
    ]
    assert objectives[0] == pytest.approx(objectives[1], 1e-4)


def test_predictions_are_lazy(client, iris):
    X, y = iris
    model = asvrg.dask.LogisticRegression().fit(X, y)
    unreadable = da.from_delayed(dask.delayed(np.load)("no such file"), X.shape, float)
    assert model.predict_proba(unreadable).shape == (150, 3)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        lazy = getattr(model, method)(da.from_array(X, ((0, 70, 0, 80), 4)))
        assert lazy.numblocks[0] > 1
        np.testing.assert_array_equal(lazy.compute(), getattr(model, method)(X))
    assert type(clone(model)) is type(model)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(da.ones((5, 2)))


def test_errors_of_workers_reach_the_caller(client, iris):
    X, y = iris
    model = asvrg.dask.LogisticRegression()
    unreadable = da.from_delayed(dask.delayed(np.load)("no such file"), X.shape, float)
    with pytest.raises(FileNotFoundError, match="no such file"):
        model.fit(unreadable, y)
    X[120, 2] = np.nan
    with pytest.raises(ValueError, match="column 3 is NaN"):
        model.fit(in_blocks(X, [100]), y)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (asvrg.dask.Ridge(), np.ones(149), "X has 150 rows, but y has 149"),
        (asvrg.dask.LinearSVC(), np.ones(150), "class"),
        (asvrg.dask.LinearSVC(), np.linspace(0, 1, 150), "continuous"),
        (asvrg.dask.Ridge(solver="svrg"), np.ones(150), "auto for a fit over shards"),
        (asvrg.dask.Ridge(alpha=[1, 2]), np.ones((150, 2)), "alpha for each target"),
    ],
)
def test_bad_input_is_refused(client, iris, model, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(in_blocks(iris[0], [50]), labels)


@pytest.mark.parametrize("to_rows", [np.float32, np.uint8, sparse.csr_matrix])
def test_a_shard_survives_pickling(digits, to_rows):
    """Dask pickles a shard to move it, or to spill it to disk."""
    X, y = to_rows(16 * digits[0]), digits[1]
    blocks = [
        Data(X[part], y[part], 10, y[part] + 1.0).lend() for part in (slice(90), slice(90, 200))
    ]
    shard = _asvrg.Shard(blocks, 0, 1)
    rows, (labels, classes), weights = pickle.loads(pickle.dumps(shard)).parts()[0]
    whole = Data(X[:200], y[:200], 10, y[:200] + 1.0).lend()
    np.testing.assert_equal((rows, (labels, classes), weights), whole)


def test_no_cluster_is_started_and_dask_is_optional():
    program = """
import sys, asvrg
asvrg.Ridge().fit([[0], [1]], [0, 1])
assert "dask" not in sys.modules
import asvrg.dask, dask.array as da
asvrg.dask.Ridge().fit(da.ones((4, 2)), da.ones(4))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "No clients found" in result.stderr


def test_examples_of_the_manual(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/cluster.md").read_text("utf-8")
    connect, *examples = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    # The first starts a cluster like the one that is running.
    assert 'host="127.0.0.1"' in connect
    assert examples
    names = {"client": client}
    for example in examples:
        exec(compile(example, "cluster.md", "exec"), names)


def test_a_killed_worker_costs_only_time(client, rng, monkeypatch):
    X, y = by_label(*clicks(rng, 6000, 1000))
    blocks, model = (
        placed(client, X, [3000]),
        asvrg.dask.LogisticRegression(random_state=0, n_jobs=1),
    )
    undisturbed = clone(model).fit(blocks, y)
    victim, process = min(client.run(os.getpid).items())
    ask = _transport.Transport.ask

    def ask_and_kill(transport, request):
        if transport.rounds == 8:
            os.kill(process, signal.SIGKILL)
        ask(transport, request)

    monkeypatch.setattr(_transport.Transport, "ask", ask_and_kill)
    model.fit(blocks, y)
    assert model.report_["rounds"] > 8
    assert victim not in client.nthreads()
    np.testing.assert_array_equal(model.coef_, undisturbed.coef_)
    client.wait_for_workers(2)
