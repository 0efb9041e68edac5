"""A gross outlier costs a model nothing, in whatever form it is shipped."""

import numpy as np
import pytest
from support import Asvrg
from test_model_format import predict  # noqa: F401
from test_onnx import run_exported


@pytest.mark.parametrize("kind", ["mlp", "fm"])
def test_bounds_travel_with_the_model(asvrg: Asvrg, predict, kind: str) -> None:  # noqa: F811
    x = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)
    y = x[:, 0] + 0.5 * x[:, 1]
    x[7, 0] = 1e9
    np.save(asvrg.folder / "x.npy", x)
    np.save(asvrg.folder / "y.npy", y)
    model = asvrg.train(f"x.npy --labels y.npy --model {kind}")
    found = asvrg.predict("x.npy", proba=False)
    assert np.median(np.abs(found[:, 0] - y)) < 0.15
    np.testing.assert_allclose(predict(model, x), found, rtol=1e-5, atol=1e-5)
    if kind == "mlp":
        np.testing.assert_allclose(run_exported(asvrg, x), found, rtol=1e-5, atol=1e-5)
