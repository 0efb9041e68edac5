"""The solvers on the user's own finite sum."""

import ctypes
from _ctypes import CFuncPtr
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from asvrg import _asvrg, _parameters, _progress
from asvrg._base import RandomState
from asvrg._data import Array, contiguous

STATUS = {"converged": 0, "plateau": 0, "pass_limit": 1, "time_limit": 2, "cancelled": 3}


def minimize(
    fun: Any,
    x0: ArrayLike,
    n_terms: int,
    *,
    args: tuple[Any, ...] = (),
    user_data: Any = None,
    solver: str = "auto",
    step: float | str | None = None,
    lipschitz: float | None = None,
    batch_size: int | str = "auto",
    max_iter: float | None = None,
    tol: float | None = None,
    max_time: float | None = None,
    epoch_length: int | None = None,
    warm_passes: float | None = None,
    simulate_workers: int | None = None,
    smooth: bool = True,
    n_jobs: int | None = None,
    random_state: RandomState = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
    verbose: bool | int = False,
) -> OptimizeResult:
    """Minimise f(x) = (1/n) Σ fᵢ(x), starting from `x0`.

    Parameters
    ----------
    fun : callable, numba cfunc or ctypes function
        `fun(x, terms, *args)` returns the mean of fᵢ(x) and the mean of its gradient over the
        indices in `terms`. A compiled function runs on all threads without the GIL, so it must be
        thread-safe. It adds the mean gradient to zeros and returns the mean value::

            double fun(const T *x, size_t dimension, const size_t *terms, size_t count,
                       T *gradient, void *user_data)
    x0 : array-like
        Of any shape. If it is float32, so are T and the solver; otherwise they are float64.
    n_terms : int
    args : tuple, default=()
        Further arguments of a Python function.
    user_data : array, ctypes object or None, default=None
        What a compiled function's last argument points to.
    solver, step, max_iter, tol, max_time, random_state, verbose
        As for the estimators.
    lipschitz : float or None, default=None
        The terms' constant L, for `step="theory"`. By default it is estimated.
    batch_size : int or "auto", default="auto"
    epoch_length : int or None, default=None
        Updates between snapshots. By default one pass of them.
    warm_passes : float or None, default=None
        Passes of plain stochastic steps before variance reduction begins.
    simulate_workers : int or None, default=None
        Run this many logical workers in lock-step, on any number of threads.
    smooth : bool, default=True
        False if the gradient jumps or is random, as with ReLU or dropout.
    n_jobs : int or None, default=None
        By default one thread for a Python function, and all cores for a compiled one.
    callback : callable or None, default=None
        Called with each record of the trace while the solver goes on. `StopIteration` stops it.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With `x`, `fun`, `success`, `status`, `message`, `nit` (epochs), `passes`, `gradient_norm`,
        `trace` and the rest of the solver's report.
    """
    given = dict(locals())
    _parameters.check(
        given, {**_parameters.RULES, "solver": _parameters.one_of(*_parameters.SOLVERS)}
    )
    start = _check_start(x0)
    options = {**_parameters.solver_options(given), "measure_result": True}
    compiled = getattr(fun, "ctypes", fun)
    gradient: Any
    if isinstance(compiled, CFuncPtr):
        if args:
            raise TypeError("A compiled function takes user_data, not args.")
        gradient = _address(compiled, start.dtype), _data_address(user_data)
        # The library would judge the work by the length of x, but only the user knows its cost.
        options["threads"] = options["threads"] or _asvrg.available_threads()
    elif callable(fun) and user_data is None:
        gradient = _flattened(fun, args, start)
        if n_jobs == -1:
            options["threads"] = _asvrg.available_threads()
        options["threads"] = options["threads"] or 1
    else:
        raise TypeError("fun must be callable, and takes user_data only if it is compiled.")

    observers = [_progress.Progress()] * bool(verbose) + [callback] * (callback is not None)
    x, report, interruption = _asvrg.minimize(
        gradient, start.ravel(), int(n_terms), bool(smooth), options, _each_of(observers)
    )
    if interruption is not None and not isinstance(interruption, _Stopped):
        raise interruption
    if verbose:
        _progress.Progress.finish(report)
    status = STATUS[report["stop_reason"]]
    return OptimizeResult(
        x=x.reshape(start.shape),
        fun=report["objective"],
        success=status == 0,
        status=status,
        message=_progress.summary(report),
        nit=len(report["trace"]) - 1,
        **{key: value for key, value in report.items() if key != "objective"},
    )


class _Stopped(Exception):  # noqa: N818
    """The callback's `StopIteration`, told apart from one that escapes from the gradient."""


def _each_of(observers: list[Any]) -> Callable[[dict[str, Any]], None] | None:
    def observe(record: dict[str, Any]) -> None:
        try:
            for observer in observers:
                observer(record)
        except StopIteration:
            raise _Stopped from None

    return observe if observers else None


def _check_start(x0: ArrayLike) -> Array:
    start = np.atleast_1d(x0)
    if start.dtype.kind not in "biuf":
        raise TypeError(f"x0 must hold real numbers, not {start.dtype}.")
    if not np.isfinite(start).all():
        raise ValueError("x0 contains NaN or infinity.")
    return contiguous(start, np.float32 if start.dtype == np.float32 else np.float64)


def _flattened(
    fun: Callable[..., Any], args: tuple[Any, ...], start: Array
) -> Callable[[Array, Array], tuple[float, Array]]:
    def flat(x: Array, terms: Array) -> tuple[float, Array]:
        result = fun(x.reshape(start.shape), terms, *args)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError(f"fun must return (value, gradient), not {type(result).__name__}.")
        gradient = np.asarray(result[1])
        if gradient.ndim > 1 and gradient.shape != start.shape:
            raise ValueError(f"The gradient has shape {gradient.shape}, but x has {start.shape}.")
        return float(result[0]), contiguous(gradient, start.dtype).ravel()

    return flat


def _address(function: Any, dtype: np.dtype[Any]) -> int:
    """The extension trusts this address, so the declared signature must be the documented one."""
    real = ctypes.c_float if dtype == np.float32 else ctypes.c_double
    reals, sizes = [ctypes.POINTER(real)], [ctypes.c_size_t, ctypes.c_ssize_t]
    indices = [ctypes.POINTER(size) for size in sizes]
    allowed: list[list[Any]] = [reals, sizes, indices, sizes, reals, [ctypes.c_void_p]]
    declared = function.argtypes or ()
    fits = len(declared) == len(allowed) and all(map(list.__contains__, allowed, declared))
    address = ctypes.cast(function, ctypes.c_void_p).value
    if not (fits and function.restype is ctypes.c_double and address):
        name = real.__name__.removeprefix("c_")
        raise TypeError(
            f"For a {dtype} x0, a compiled function must be declared as double({name}*, size_t, "
            f"size_t*, size_t, {name}*, void*). With ctypes, set argtypes and restype."
        )
    return address


def _data_address(user_data: Any) -> int:
    if user_data is None:
        return 0
    if isinstance(user_data, np.ndarray):
        if not user_data.flags.c_contiguous:
            raise ValueError("user_data must be in C order.")
        return int(user_data.ctypes.data)
    if isinstance(user_data, ctypes.c_void_p | ctypes._Pointer):
        return ctypes.cast(user_data, ctypes.c_void_p).value or 0
    return ctypes.addressof(user_data)
