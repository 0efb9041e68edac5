"""LIBMF's matrix factorization. It has no biases, and its seed cannot be set.

This calls the C interface: through the package's own `fit` and `predict`, the test RMSE is 1.36.
"""

import contextlib
import ctypes
import io
import threading
from typing import Any

import numpy as np

from benchmarks.datasets import Array
from benchmarks.sparse.peers import Fitter, Options, Stopwatch
from benchmarks.sparse.tasks import Ratings

# On a small set its workers can finish one more epoch before they are told to stop, and then sleep
# for ever. Such a run is abandoned and repeated.
PATIENCE_SECONDS = 1.0


class _Problem(ctypes.Structure):
    _fields_ = (
        ("users", ctypes.c_int),
        ("items", ctypes.c_int),
        ("count", ctypes.c_longlong),
        ("ratings", ctypes.c_void_p),
    )


def prepare(task: Ratings) -> Fitter:
    with contextlib.redirect_stdout(io.StringIO()):
        from libmf.mf import MFParam, mf

    mf.mf_get_default_param.restype = MFParam
    mf.mf_train.restype, mf.mf_predict.restype = ctypes.c_void_p, ctypes.c_float
    columns, pairs = task.read("train").T, task.read("test")[:, :2].astype(int).tolist()
    users, items = (int(ids.max()) + 1 for ids in columns[:2])

    def fit(options: Options, threads: int, seed: int, watch: Stopwatch) -> Array:
        ratings: Any = np.rec.fromarrays(list(columns), dtype="i4,i4,f4")
        problem = _Problem(users, items, len(ratings), ratings.ctypes.data)
        settings = mf.mf_get_default_param()
        settings.k, settings.nr_threads = task.rank, threads
        settings.eta, settings.nr_iters = options["eta"], options["nr_iters"]
        settings.lambda_p2 = settings.lambda_q2 = options["l2"]
        # Its scheduler needs more than two bins for each thread.
        settings.nr_bins = max(options["nr_bins"], 2 * threads + 1)
        settings.quiet, settings.copy_data = True, False
        trained: list[ctypes.c_void_p] = []

        def train() -> None:
            with watch:
                trained.append(ctypes.c_void_p(mf.mf_train(ctypes.byref(problem), settings)))

        thread = threading.Thread(target=train, daemon=True)
        thread.start()
        thread.join(PATIENCE_SECONDS)
        if not trained:
            return fit(options, threads, seed, watch)
        model = trained[0]
        predictions = np.array([mf.mf_predict(model, *pair) for pair in pairs])
        mf.mf_destroy_model(ctypes.byref(model))
        return predictions.clip(columns[2].min(), columns[2].max())

    return fit
