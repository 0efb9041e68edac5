"""`minimize` and the theory."""

import ctypes
import math

import asvrg
import numpy as np
import pytest
from asvrg.theory import Assumptions
from numpy.testing import assert_allclose

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(1000, 5))
A, B = TABLE[:, :4], TABLE[:, 4]
SOLUTION = np.linalg.lstsq(A, B, rcond=None)[0]


def least_squares(x, terms, a=A, b=B):
    errors = a[terms] @ x - b[terms]
    return errors @ errors / (2 * len(terms)), errors @ a[terms] / len(terms)


@pytest.mark.parametrize("solver", ["auto", "asvrg-wild", "asvrg-atom", "svrg"])
def test_variance_reduction_reaches_the_solution(solver):
    x0 = np.zeros(4)
    result = asvrg.minimize(least_squares, x0, 1000, solver=solver, tol=1e-8, random_state=0)
    assert result.success
    assert_allclose(result.x, SOLUTION, atol=1e-6)
    assert result.fun == pytest.approx(least_squares(SOLUTION, np.arange(1000))[0])
    assert result.trace[0]["objective"] > result.trace[-1]["objective"]
    assert not x0.any()


@pytest.mark.parametrize("solver", ["sgd", "hogwild"])
def test_a_pass_limit_is_no_success(solver):
    result = asvrg.minimize(
        least_squares,
        np.ones(4),
        1000,
        args=(A, -B),
        solver=solver,
        step=0.05,
        max_iter=20,
        random_state=0,
    )
    assert (result.success, result.status, result.passes) == (False, 1, 20)
    assert_allclose(result.x, -SOLUTION, atol=0.06)


def test_the_shape_and_float32_are_kept():
    def fun(x, terms):
        assert (x.shape, x.dtype) == ((2, 2), np.float32)
        value, gradient = least_squares(x.ravel(), terms)
        return value, np.asfortranarray(gradient.reshape(2, 2))

    result = asvrg.minimize(fun, np.zeros((2, 2), np.float32), 1000, tol=1e-5, random_state=0)
    assert_allclose(result.x, SOLUTION.reshape(2, 2), atol=1e-4)


def test_a_compiled_gradient_runs_on_two_threads():
    numba = pytest.importorskip("numba")

    @numba.cfunc("f8(CPointer(f8), intp, CPointer(intp), intp, CPointer(f8), voidptr)")
    def compiled(x, dimension, terms, count, gradient, data):
        table, total = numba.carray(data, (1000, 5), np.float64), 0.0
        for k in range(count):
            error = -table[terms[k], 4]
            for j in range(dimension):
                error += table[terms[k], j] * x[j]
            for j in range(dimension):
                gradient[j] += error * table[terms[k], j] / count
            total += error * error / 2
        return total / count

    settings = {"user_data": TABLE, "n_jobs": 2, "tol": 1e-8, "random_state": 0}
    result = asvrg.minimize(compiled, np.zeros(4), 1000, **settings)
    assert result.threads == 2
    assert_allclose(result.x, SOLUTION, atol=1e-6)
    with pytest.raises(TypeError, match=r"float\*"):
        asvrg.minimize(compiled, np.zeros(4, np.float32), 1000, **settings)


def test_a_ctypes_function_gets_its_data():
    real, size = ctypes.POINTER(ctypes.c_double), ctypes.c_size_t

    @ctypes.CFUNCTYPE(
        ctypes.c_double, real, size, ctypes.POINTER(size), size, real, ctypes.c_void_p
    )
    def distance(x, dimension, terms, count, gradient, data):
        gradient[0] = x[0] - ctypes.cast(data, real)[0]
        return gradient[0] ** 2 / 2

    result = asvrg.minimize(distance, 0, 10, user_data=ctypes.c_double(7), n_jobs=1, random_state=0)
    assert result.x == pytest.approx([7], rel=1e-3)


@pytest.mark.parametrize("failing_call", [1, 5, 300])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_exception_reaches_the_caller(failing_call, n_jobs):
    calls = iter(range(1, 10**9))

    def fun(x, terms):
        if next(calls) == failing_call:
            raise KeyError("mine")
        return least_squares(x, terms)

    with pytest.raises(KeyError, match="mine"):
        asvrg.minimize(fun, np.zeros(4), 1000, n_jobs=n_jobs, max_iter=1e9, tol=0, random_state=0)


def test_a_callback_can_stop_it():
    def stop(record):
        if record["passes"] > 5:
            raise StopIteration

    result = asvrg.minimize(least_squares, np.ones(4), 1000, max_iter=1e9, tol=0, callback=stop)
    assert (result.success, result.stop_reason) == (False, "cancelled")


@pytest.mark.parametrize(
    ("fun", "x0", "error"),
    [
        (lambda x, terms: (0.0, np.zeros(3)), [0, 0], ValueError),
        (lambda x, terms: (math.nan, x), [0, 0], ValueError),
        (lambda x, terms: x, [0, 0], TypeError),
        (least_squares, [], ValueError),
        (least_squares, [math.inf], ValueError),
        (12345, [0], TypeError),
        (ctypes.CFUNCTYPE(ctypes.c_double)(float), [0], TypeError),
    ],
)
def test_bad_arguments_are_refused(fun, x0, error):
    with pytest.raises(error):
        asvrg.minimize(fun, x0, 10)


def test_the_theory_gives_theorem_1():
    mu = 1 / (8 * math.e * (math.e - 1))
    guarantee = Assumptions(1000, 10, 2.0).guarantee()
    assert (guarantee.theorem, guarantee.epoch_length) == (1, 1000)
    assert guarantee.step == pytest.approx(mu / (2 * 100))
    assert guarantee.bound(gap=5, updates=10**6) == pytest.approx(3 * 2 * 100 * 5 / (mu * 10**6))
    assert Assumptions(1000, 11, 2.0).guarantee().theorem == 2
    with pytest.raises(ValueError, match="delay"):
        Assumptions(1000, 11, 2.0).guarantee(theorem=1)
    with pytest.raises(ValueError, match="count"):
        Assumptions(-1, 1, 1.0)


def test_the_theorys_step_is_used():
    result = asvrg.minimize(
        least_squares, np.zeros(4), 1000, step="theory", lipschitz=30, max_iter=2
    )
    assert result.step == Assumptions(1000, 0, 30).guarantee().step
