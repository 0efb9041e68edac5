"""Model files in both directions, the command, and the LIBSVM reader."""

import gzip
import io
import subprocess
import sysconfig
from pathlib import Path

import asvrg
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets

QUICK = {"max_iter": 10, "tol": 0, "random_state": 0}


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the installed command in a fresh folder, and returns its standard output."""
    monkeypatch.chdir(tmp_path)
    script = Path(sysconfig.get_path("scripts"), "asvrg")
    return lambda line: subprocess.check_output([script, *line.split()], text=True)


def predictions(output):
    return pd.read_csv(io.StringIO(output))["prediction"]


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (asvrg.MLPClassifier((6, 4), "tanh", class_weight={"01": 2}), ["01", "1", "b"]),
        (asvrg.MLPRegressor(5, loss="poisson"), [[0, 1], [2, 3], [5, 0]]),
        (asvrg.MLPClassifier(5), [[0, 1], [1, 1], [1, 0]]),
        (asvrg.LogisticRegression(C=np.inf), [True, False, True]),
        (asvrg.LinearSVC(), [-1.0, 10.0, 2.0]),
        (asvrg.ElasticNet(0.01), [0.5, 1, 2]),
        (asvrg.FMClassifier(2), [3, 10, 2]),
    ],
    ids=str,
)
def test_a_saved_estimator_comes_back(estimator, labels, iris, tmp_path):
    X, y = iris[0], np.array(labels)[iris[1]]
    estimator.set_params(**QUICK).fit(X, y).save(tmp_path / "model")
    loaded = asvrg.load(tmp_path / "model")
    assert type(loaded) is type(estimator)
    assert loaded.get_params().keys() == estimator.get_params().keys()
    assert (loaded.max_iter, getattr(loaded, "C", 0)) == (10, getattr(estimator, "C", 0))
    assert_array_equal(loaded.predict(X), estimator.predict(X), strict=True)
    loaded.partial_fit(X, y)


@pytest.fixture
def table(rng):
    frame = pd.DataFrame({"time": 1.7e9 + rng.normal(0, 5, 300), "size": rng.normal(9, 3, 300)})
    return frame.assign(
        price=frame["time"] - 1.7e9 + frame["size"], town=rng.choice(["a", "b,c"], 300)
    )


@pytest.mark.parametrize("kind", [asvrg.MLPRegressor, asvrg.Ridge, asvrg.FMRegressor])
def test_the_command_reads_our_models(kind, table, command):
    X = table[["time", "size"]]
    model = kind(**QUICK).fit(X, table["price"])
    model.save("model")
    table.iloc[:, ::-1].to_csv("table.csv", index=False)
    assert_allclose(predictions(command("predict model table.csv")), model.predict(X), atol=1e-3)
    assert_allclose(asvrg.load("model").predict(X), model.predict(X), atol=1e-3)


@pytest.mark.parametrize("model", ["mlp", "linear", "fm"])
@pytest.mark.parametrize("is_raw", [False, True])
def test_we_read_the_commands_models(model, is_raw, table, command):
    table = (
        table.assign(size=table["size"].mask(table.index < 9))
        if is_raw
        else table.drop(columns="town")
    )
    table.to_csv("table.csv", index=False)
    command(f"train table.csv --target price --model {model} --passes 10 --seed 0 -o model")
    expected = predictions(command("predict model table.csv"))
    asvrg.load("model").save("again")
    for path in ("model", "again"):
        assert_allclose(asvrg.load(path).predict(table.drop(columns="price")), expected, atol=1e-3)


def test_a_model_of_images_keeps_its_scale(digits, command):
    images = (digits[0][:300] * 255).astype(np.uint8)
    np.save("x.npy", images.reshape(-1, 8, 8))
    np.save("y.npy", digits[1][:300])
    command("train x.npy --labels y.npy --passes 5 --seed 0 -o model")
    assert_array_equal(
        asvrg.load("model").predict(images), predictions(command("predict model x.npy"))
    )


def test_recommenders_go_both_ways(ratings, command):
    pairs = pd.DataFrame(ratings[0], columns=["user", "item"])
    pairs.assign(rating=ratings[1])[["item", "user", "rating"]].to_csv("r.csv", index=False)
    ours = asvrg.MatrixFactorization(2, **QUICK).fit(pairs, ratings[1])
    ours.save("ours")
    assert_allclose(predictions(command("predict ours r.csv")), ours.predict(pairs), atol=1e-4)
    assert_array_equal(asvrg.load("ours").recommend(12)[0], ours.recommend(12)[0])
    command("train r.csv --target rating --user user --item item --passes 5 --seed 0 -o theirs")
    expected = predictions(command("predict theirs r.csv"))
    assert_allclose(asvrg.load("theirs").predict(pairs), expected, atol=1e-4)


def test_failures_have_their_usual_types(command):
    Path("junk").write_text("not a model")
    with pytest.raises(ValueError, match="junk"):
        asvrg.load("junk")
    with pytest.raises(FileNotFoundError):
        asvrg.load("absent")
    with pytest.raises(subprocess.CalledProcessError):
        command("inspect junk")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_is_read_as_scikit_learn_reads_it(zero_based, rng, tmp_path):
    X, path = sparse.random(50, 9, density=0.3, random_state=0), tmp_path / "rows.gz"
    with gzip.open(path, "wb") as file:
        datasets.dump_svmlight_file(X, rng.normal(size=50), file, zero_based=zero_based)
    for settings in ({}, {"n_features": 12, "zero_based": True}):
        ours = asvrg.load_svmlight_file(path, **settings)
        theirs = datasets.load_svmlight_file(path, dtype=np.float32, **settings)
        assert_array_equal(ours[0].toarray(), theirs[0].toarray(), strict=True)
        assert_array_equal(ours[1], theirs[1])
    with pytest.raises(ValueError, match="9 features"):
        asvrg.load_svmlight_file(path, n_features=3)
