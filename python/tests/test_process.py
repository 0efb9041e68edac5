"""A fit among threads, signals and forks."""

import multiprocessing
import signal
import sys
import threading

import asvrg
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

LONG = {"max_iter": 2e4, "tol": 0, "random_state": 0}


class Watcher:
    """Stands in for `sys.stdout`, to learn from the progress lines that a fit is well under way."""

    def __init__(self):
        self.has_trained = threading.Event()

    def write(self, text):
        if text.startswith("Iteration") and float(text.split()[4].rstrip(",")) < 0.8:
            self.has_trained.set()

    def flush(self):
        pass


# A linear fit on a small table runs on the caller's own thread.
@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        (asvrg.MLPClassifier, 1797),
        (asvrg.LogisticRegression, 1797),
        (asvrg.LogisticRegression, 150),
    ],
)
def test_ctrl_c_raises_and_leaves_a_usable_model(kind, rows, digits, monkeypatch):
    digits = digits[0][:rows], digits[1][:rows]
    watcher, model = Watcher(), kind(verbose=True, **LONG)
    monkeypatch.setattr(sys, "stdout", watcher)

    def interrupt():
        if watcher.has_trained.wait(600):
            signal.raise_signal(signal.SIGINT)

    # A process that a shell starts in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*digits)
    signal.signal(signal.SIGINT, previous)
    assert model.report_["stop_reason"] == "cancelled"
    assert model.score(*digits) > 0.8


def test_a_time_limit_ends_a_fit(digits):
    model = asvrg.MLPClassifier(max_time=1e-3, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert model.fit(*digits).report_["stop_reason"] == "time_limit"


def fit_on_two_threads(X, y):
    return asvrg.MLPClassifier(max_iter=3, tol=0, n_jobs=2, random_state=0).fit(X, y).coefs_[0]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit(digits):
    expected = fit_on_two_threads(*digits)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(fit_on_two_threads, digits).get(600), expected)
